"""The editor. A file that changed meanwhile is shown as a conflict, and is never overwritten unseen."""

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.files.notes import is_note
from carrel.web.diffs import compare
from carrel.web.place import ShownWorkspace, in_places, place_of
from carrel.web.screen import screen
from carrel.web.visit import Visit
from carrel.workspaces.editor import Editable, as_typed, open_text, save_typed

_CONFLICTS = ("version_conflict", "already_exists")


@screen(*in_places("/edit"))
def editor(visit: Visit) -> Response:
    place, failure = place_of(visit), visit.failure
    typed, version = as_typed(visit.form.text("text")), visit.form.text("version")
    if failure and "text" not in visit.form:
        raise failure
    saved = _saved(place, visit.path, required=not failure and "new" not in visit.query)
    conflict = failure is not None and failure.code in _CONFLICTS
    if conflict or not failure:
        version = saved.version if saved else ""
    return visit.render(
        "editor.html",
        place=place,
        path=saved.path if saved else visit.path,
        saved=saved,
        text=typed if failure else saved.text if saved else "",
        version=version,
        is_note=is_note(visit.path),
        conflict=conflict,
        diff=compare(saved.text, typed) if conflict and saved else None,
    )


@editor.action("save")
def save(visit: Visit) -> Response:
    place, form = place_of(visit), visit.form
    if "text" not in form:
        raise CarrelError("invalid_argument", "The form has no text. Nothing was changed.", "Save it again.")
    version = form.text("version") or None
    saved = save_typed(place.workspace, visit.path, form["text"], version, as_utf8="as_utf8" in form)
    return visit.redirect(place.url("", saved["path"]), "Saved.")


def _saved(place: ShownWorkspace, path: str, *, required: bool) -> Editable | None:
    try:
        return open_text(place.workspace, path)
    except CarrelError as error:
        if required or error.code != "not_found":
            raise
        return None
