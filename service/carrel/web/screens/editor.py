"""The editor. Changes to other lines are merged. Any others are shown, and never overwritten unseen."""

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.files.notes import is_note
from carrel.web.diffs import compare
from carrel.web.page_request import PageRequest
from carrel.web.screen import screen
from carrel.web.workspace_page import ShownWorkspace, in_places, place_of
from carrel.workspaces.editor import Editable, as_typed, open_text, save_typed

_CONFLICTS = ("version_conflict", "already_exists")


@screen(*in_places("/edit"))
def editor(visit: PageRequest) -> Response:
    """A refused text keeps the version that it was typed over, so sending it again is refused again."""
    place, failure, typed = place_of(visit), visit.failure, as_typed(visit.form.text("text"))
    if failure and "text" not in visit.form:
        raise failure
    saved = _saved(place, visit)
    # Even then there is an editor: the tab may still hold text that was typed for the file.
    is_gone = not (saved or failure or "new" in visit.query)
    conflict = failure is not None and failure.code in _CONFLICTS
    return visit.render(
        "editor.html",
        404 if is_gone else 200,
        is_gone=is_gone,
        place=place,
        path=saved.path if saved else visit.path,
        saved=saved,
        text=typed if failure else saved.text if saved else "",
        version=_version_typed_over(visit) if failure else saved.version if saved else "",
        is_note=is_note(visit.path),
        conflict=conflict,
        diff=compare(saved.text, typed) if conflict and saved else None,
    )


@editor.change("save")
def save(visit: PageRequest) -> Response:
    place, form, encoding = place_of(visit), visit.form, visit.query.get("encoding") or None
    if "text" not in form:
        raise CarrelError("invalid_argument", "The form has no text. Nothing was changed.", "Save it again.")
    version, as_utf8 = _version_typed_over(visit) or None, "as_utf8" in form
    saved = save_typed(place.workspace, visit.path, form["text"], version, named=encoding, as_utf8=as_utf8)
    notice = "Saved, together with what someone else changed meanwhile." if saved.is_merged else "Saved."
    return visit.redirect(
        place.url("", saved.path, encoding=None if as_utf8 else encoding) + "#saved", notice
    )


def _version_typed_over(visit: PageRequest) -> str:
    """`over` is the box that says "I have read their changes", and holds the version that was read, if any."""
    return visit.form.get("over", visit.form.text("version"))


def _saved(place: ShownWorkspace, visit: PageRequest) -> Editable | None:
    try:
        return open_text(place.workspace, visit.path, visit.query.get("encoding") or None)
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return None
