"""Who changed what, the difference that it made, and taking it back."""

from collections.abc import Iterable
from contextlib import suppress

from starlette.responses import Response

from carrel.cases.sessions import get_session
from carrel.errors import CarrelError
from carrel.files.changing.states import examine_at
from carrel.history.calls import call_sizes
from carrel.history.log import ChangeInfo, get_change, history_page, path_now
from carrel.history.past import find_version, read_content
from carrel.history.undo import restore_file, undo_change
from carrel.jail import Jail
from carrel.settings import MIB
from carrel.text import encodings
from carrel.web import wording
from carrel.web.diffs import Diff, compare
from carrel.web.place import UNTITLED, ShownWorkspace, in_places, place_of, session_url
from carrel.web.screen import screen
from carrel.web.visit import Visit
from carrel.web.wording import name_of
from carrel.workspaces.access import Workspace, reach_session

_MOST_COMPARED = 4 * MIB


@screen(*in_places("/history"))
def history(visit: Visit) -> Response:
    place = place_of(visit)
    page = history_page(place.workspace, visit.paging(50), visit.path)
    with place.workspace.open() as jail:
        current = _version_now(jail, visit.path)
    return visit.render(
        "history.html",
        place=place,
        path=visit.path,
        changes=page,
        current=current,
        sessions=_sessions_of(place, page["items"]),
        together=call_sizes(place.workspace, [change["id"] for change in page["items"]]),
        deed=_deed,
    )


@screen(*in_places("/change"))
def one_change(visit: Visit) -> Response:
    place = place_of(visit)
    change = get_change(place.workspace, visit.query.number("id"))
    diff, no_diff = None, None
    with place.workspace.open() as jail:
        current = _version_now(jail, path_now(place.workspace, change))
        try:
            diff = _diff_of(place.workspace, jail, change)
        except CarrelError as error:
            no_diff = error.code
    return visit.render(
        "change.html",
        place=place,
        change=change,
        current=current,
        diff=diff,
        no_diff=no_diff,
        sessions=_sessions_of(place, [change]),
        together=call_sizes(place.workspace, [change["id"]]),
        deed=_deed,
    )


@history.action("undo")
@one_change.action("undo")
def undo(visit: Visit) -> Response:
    place = place_of(visit)
    change = get_change(place.workspace, visit.form.number("change"))
    undone = undo_change(place.workspace, change["id"], force="force" in visit.form)
    size, name = call_sizes(place.workspace, [change["id"]]).get(change["id"], 1), name_of(change["path"])
    what = (
        f"That change to {name} is" if size == 1 else f"All {size:,} changes, that to {name} among them, are"
    )
    notice = undone.get("detail") or f"{what} taken back."
    return visit.redirect(place.url("/history", visit.path), notice + wording.not_restored(undone["skipped"]))


@history.action("restore")
@one_change.action("restore")
def restore(visit: Visit) -> Response:
    place = place_of(visit)
    change = get_change(place.workspace, visit.form.number("change"))
    if change["version"] is None:
        raise CarrelError("invalid_argument", "That change left no file.", "Take it back instead.")
    path = restore_file(place.workspace, path_now(place.workspace, change), change["version"])["path"]
    return visit.redirect(place.url("", path), "Restored. The version that it replaced is in the history.")


def _deed(change: ChangeInfo) -> str:
    if "source" in change or "destination" in change:
        return "moved"
    if change["action"] == "delete" or (change["previous_version"] and not change["version"]):
        return "deleted"
    if change["action"] == "restore":
        return "restored"
    return "changed" if change["previous_version"] else "added"


def _sessions_of(place: ShownWorkspace, changes: Iterable[ChangeInfo]) -> dict[str, tuple[str, str]]:
    """The name and URL of each session that made one of the changes, and still exists."""
    named, workspace = {}, place.workspace
    for session_id in filter(None, {change["session_id"] for change in changes} if place.case else ()):
        with suppress(CarrelError):
            session = get_session(reach_session(workspace.store, workspace.caller, session_id))
            named[session_id] = session["name"] or UNTITLED, session_url(session_id) + "/messages"
    return named


def _version_now(jail: Jail, path: str) -> str | None:
    with suppress(CarrelError), examine_at(jail, path) as found:
        return (found.version or None) if found else None
    return None


def _diff_of(workspace: Workspace, jail: Jail, change: ChangeInfo) -> Diff | None:
    if change["type"] != "file" or _deed(change) == "moved":
        return None
    old, new = (
        _text_of(workspace, jail, change["path"], each)
        for each in (change["previous_version"], change["version"])
    )
    return compare(old, new)


def _text_of(workspace: Workspace, jail: Jail, path: str, version: str | None) -> str:
    if version is None:
        return ""
    state = find_version(workspace, jail, path, version, anywhere=True)
    if state.size > _MOST_COMPARED:
        raise CarrelError("too_large", "The file is too large to compare.", "Restore it to see it.")
    with read_content(workspace, jail, state) as pieces:
        data = b"".join(pieces)
    encoding = encodings.detect(data, jail.settings.encodings, complete=False)
    if encoding is None:
        raise encodings.binary_file(version)
    return encoding.show(data[len(encoding.bom) :])
