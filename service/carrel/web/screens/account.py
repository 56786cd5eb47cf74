"""The screens for signing in and out, and for one's own password and tokens."""

from starlette.responses import Response

from carrel.accounts import sign_in, tokens
from carrel.accounts.users import MIN_PASSWORD_CHARS
from carrel.clock import now_ms, rfc3339
from carrel.errors import CarrelError
from carrel.web.guards import local_url
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.web.sign_in_forms import replace_sign_in, sign_in_from_form
from carrel.web.token_forms import LIFETIMES, chosen_lifetime


@screen("/sign-in", audience="anyone")
def sign_in_page(visit: PageVisit) -> Response:
    if visit.caller and not visit.failure:
        return visit.redirect(local_url(visit.query.text("next")))
    return visit.render("sign_in.html")


@sign_in_page.action("sign-in")
def submit_sign_in(visit: PageVisit) -> Response:
    sign_in_from_form(visit)
    return visit.redirect(local_url(visit.query.text("next")))


@sign_in_page.action("sign-out")
def sign_out(visit: PageVisit) -> Response:
    """Sign out. This form is on a screen that is open to anyone, so it also works once the sign-in has ended."""
    replace_sign_in(visit, "")
    return visit.redirect("/sign-in", "You have signed out.")


@screen(sign_in.LINK_PATH, audience="anyone", thread_pool="write")
def follow_link(visit: PageVisit) -> Response:
    """Sign in with a link that works once, such as the one that the first start prints."""
    headers = visit.request.headers
    if visit.request.method == "HEAD" or "prefetch" in headers.get("sec-purpose", ""):
        return Response(status_code=204)  # nobody has followed it yet, so it is not spent
    try:
        replace_sign_in(visit, sign_in.sign_in_with_link(visit.store, visit.query.text("code")))
    except CarrelError as error:
        if visit.caller is None:
            visit.failure = error
            return visit.render("sign_in.html")
    return visit.redirect("/")


@screen("/account")
def account(visit: PageVisit) -> Response:
    return _account_screen(visit, None)


@account.action("password")
def change_password(visit: PageVisit) -> Response:
    current = visit.form.text("current_password")
    new = visit.form.text("password")
    fresh = sign_in.change_password(visit.store, visit.require_caller(), current, new, visit.address)
    replace_sign_in(visit, fresh)
    return visit.redirect("/account", "Your password is set. Other browsers have been signed out.")


@account.action("token")
def new_token(visit: PageVisit) -> Response:
    form = visit.form
    token = sign_in.issue_own_token(
        visit.store,
        visit.require_caller(),
        form.text("current_password"),
        visit.address,
        name=form.line("name") or None,
        expires_in=chosen_lifetime(form),
    )
    return _account_screen(visit, token)


@account.action("revoke")
def revoke(visit: PageVisit) -> Response:
    tokens.revoke_own_token(visit.store, visit.user, visit.form.text("token"))
    return visit.redirect(visit.here(), "The token no longer works.")


def _account_screen(visit: PageVisit, minted: str | None) -> Response:
    return visit.render(
        "account.html",
        has_password=sign_in.has_password(visit.store, visit.user),
        needs_current=sign_in.needs_current_password(visit.store, visit.require_caller()),
        shortest=MIN_PASSWORD_CHARS,
        tokens=tokens.list_own_tokens(visit.store, visit.user, visit.paging(25)),
        minted=minted,
        lifetimes=LIFETIMES,
        now=rfc3339(now_ms()),
    )
