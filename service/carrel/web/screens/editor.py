"""The screen that edits a text file.

What others changed meanwhile in other lines is merged. Any other change is shown, and never overwritten unseen.
"""

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.files.notes import is_note
from carrel.web.case_or_session import CaseOrSession, place_of, workspace_routes
from carrel.web.diffs import diff_table
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.workspaces.editor import EditableText, as_typed, open_text, save_typed

_CONFLICTS = ("version_conflict", "already_exists")


@screen(*workspace_routes("/edit"))
def editor(visit: PageVisit) -> Response:
    """Show the saved text or, after a refusal, the typed one.

    A refused text keeps the version that it was typed over, so sending it again is refused again.
    """
    place = place_of(visit)
    failure = visit.failure
    if failure and "text" not in visit.form:
        raise failure
    saved = _saved_text(place, visit)
    if failure:
        text = as_typed(visit.form.text("text"))
        version = _version_typed_over(visit)
    elif saved:
        text = saved.text
        version = saved.version
    else:
        text = version = ""
    # A file that is gone still gets an editor: the tab may hold text that was typed for it.
    is_gone = not (saved or failure or "new" in visit.query)
    is_conflict = failure is not None and failure.code in _CONFLICTS
    return visit.render(
        "editor.html",
        404 if is_gone else 200,
        is_gone=is_gone,
        place=place,
        path=saved.path if saved else visit.path,
        saved=saved,
        text=text,
        version=version,
        is_note=is_note(visit.path),
        conflict=is_conflict,
        diff=diff_table(saved.text, text) if is_conflict and saved else None,
    )


@editor.change("save")
def save(visit: PageVisit) -> Response:
    place = place_of(visit)
    form = visit.form
    encoding = visit.query.get("encoding") or None
    if "text" not in form:
        raise CarrelError("invalid_argument", "The form has no text. Nothing was changed.", "Save it again.")
    version = _version_typed_over(visit) or None
    as_utf8 = "as_utf8" in form
    saved = save_typed(place.workspace, visit.path, form["text"], version, named=encoding, as_utf8=as_utf8)
    notice = "Saved, together with what someone else changed meanwhile." if saved.is_merged else "Saved."
    notice = " ".join([notice, *saved.warnings])
    return visit.redirect(
        place.url("", saved.path, encoding=None if as_utf8 else encoding) + "#saved", notice
    )


def _version_typed_over(visit: PageVisit) -> str:
    """The version that the typed text is to replace.

    The field `over` is the box that says "I have read their changes", and holds the version that was read.
    """
    return visit.form.get("over", visit.form.text("version"))


def _saved_text(place: CaseOrSession, visit: PageVisit) -> EditableText | None:
    try:
        return open_text(place.workspace, visit.path, visit.query.get("encoding") or None)
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return None
