"""Signing in from a form, and keeping a form that was sent after its sign-in had ended.

Such a form is not dropped. It comes back *held* inside a form that signs in and then sends it again.
"""

from starlette.responses import Response

from carrel.accounts import sign_in
from carrel.errors import CarrelError
from carrel.web import guards
from carrel.web.action_names import action_name
from carrel.web.human_text import counted
from carrel.web.page_visit import PageVisit

_PASSWORD_LABELS = {"current_password": "The current password, again", "password": "The new password, again"}


def sign_in_from_form(visit: PageVisit) -> None:
    """Sign in with the form's token, or else with its name and password."""
    form = visit.form
    if token := form.line("sign_in_token"):
        fresh = sign_in.sign_in_with_token(visit.store, token, visit.address)
    else:
        name = form.line("sign_in_name")
        password = form.text("sign_in_password")
        fresh = sign_in.sign_in_with_password(visit.store, name, password, visit.address)
    replace_sign_in(visit, fresh)


def replace_sign_in(visit: PageVisit, fresh: str) -> None:
    """End the browser's sign-in, and give it the token `fresh`. An empty one leaves it signed out."""
    if visit.sign_in:
        sign_in.sign_out(visit.store, visit.sign_in)
    visit.sign_in = fresh
    visit.identify()


def hold_unless_signed_in(visit: PageVisit, route: str) -> Response | None:
    """The page that holds the form, or None if the form may be carried out now.

    No password is put into a page, so those are asked for again, and the form waits until they are there.
    """
    form = visit.form
    if "sign_in_name" in form:
        try:
            sign_in_from_form(visit)
        except CarrelError as error:
            visit.failure = error
        is_signed_in = visit.failure is None
    else:
        has_form_token = guards.is_form_token(form.text("form_token"), visit.sign_in)
        is_signed_in = visit.caller is not None and has_form_token
    has_passwords = all(form.text(name) for name in form.getlist("retyped"))
    if is_signed_in and has_passwords:
        return None
    return held_form_page(visit, route)


def held_form_page(visit: PageVisit, route: str) -> Response:
    """A sign-in form that carries the fields of the form that was sent to `route`, and says what that will do."""
    form = visit.form
    retyped = {}
    for name, label in _PASSWORD_LABELS.items():
        if form.text(name) or name in form.getlist("retyped"):
            retyped[name] = label
    held = []
    for name, value in form.multi_items():
        if not name.startswith("sign_in_") and name not in (*retyped, "retyped", "form_token"):
            held.append((name, value))
    status = visit.failure.status if visit.failure else 403
    doing = action_name(route, form.text("do"))
    return visit.render("held.html", status, held=held, retyped=retyped, doing=doing, about=_subjects(visit))


def _subjects(visit: PageVisit) -> list[str]:
    """What the form is about. It all comes from the request, since nothing may be looked up for a stranger."""
    form = visit.form
    paths = form.paths("picked") or visit.query.getlist("path")
    subjects = [*form.getlist("about"), visit.query.text("name"), form.line("name"), form.line("title")]
    if paths:
        subjects.append(paths[0] if len(paths) == 1 else counted(len(paths), "item"))
    return [each for each in dict.fromkeys(subjects) if each not in ("", ".")]
