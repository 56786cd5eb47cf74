"""What has become of the file that a change was about: where it is now, or how it went.

A change names a path, but by now that name may be another file's. Whatever acts on "the file of this change", as
restoring one of its versions does, must ask here first. The same goes for a form, which names a path and is sent
later. It carries `as_of`, the `latest_change` when it was shown.
"""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from carrel.change.change_log import ChangeLog, at_path
from carrel.change.change_rows import ChangeRow
from carrel.change.paths import with_ancestors
from carrel.db.schema import changes
from carrel.errors import CarrelError, quoted
from carrel.files.states import examine_at
from carrel.history.file_identity import TrackedFile, join_path
from carrel.history.timeline import Timeline
from carrel.workspaces.access import Workspace

Fate = Literal["there", "deleted", "replaced"]


class Whereabouts(NamedTuple):
    """A file as history knows it now."""

    path: str
    """Where it is. If it was deleted, where it would return to, and if it was replaced, where its successor is."""
    fate: Fate


def whereabouts(log: ChangeLog, row: ChangeRow, *, before: bool = False) -> Whereabouts:
    """Follow the file that a row left or, with `before`, the one that it found. A move onto a file has both."""
    changed = Timeline(log, row.id - 1, changes.c.id == row.id).of_row(row)
    if not changed:
        return Whereabouts(os.fsdecode(row.path), "there")
    file = changed[0].file if before and not row.destination else changed[-1].file
    return _whereabouts_of(file)


def latest_change(workspace: Workspace) -> int:
    """The id of the newest change, or 0. Ask before reading what is to be shown."""
    row = workspace.log().last()
    return row.id if row else 0


def follow(workspace: Workspace, path: str, as_of: int | None) -> Whereabouts:
    """Follow what was at a path just after the change `as_of`. With None, that is what is there now."""
    if as_of is None:
        return Whereabouts(path, "there")
    return _follow(_timeline_since(workspace, as_of), path, as_of)


def require_same_files(workspace: Workspace, paths: Iterable[str], as_of: int | None) -> None:
    """Refuse if, since the change `as_of`, one of these names has passed to another file or folder."""
    if as_of is None:
        return
    timeline = _timeline_since(workspace, as_of)
    with workspace.open() as jail:
        for path in paths:
            now = _follow(timeline, path, as_of)
            if now.path == path and now.fate != "deleted":
                continue
            with examine_at(jail, path) as other:
                if other:
                    raise _name_taken(path, now)


def has_changed(workspace: Workspace, path: str, as_of: int) -> bool:
    """Whether the file at a path was written or came there, alone or with its folder, since the change `as_of`."""
    return workspace.log().last(changes.c.id > as_of, at_path(*with_ancestors(path))) is not None


def _name_taken(path: str, now: Whereabouts) -> CarrelError:
    fate = "deleted" if now.fate == "deleted" else f"moved to {quoted(now.path)}"
    return CarrelError(
        "version_conflict",
        f"{quoted(path)} was {fate} meanwhile, and something else has its name now. Nothing was changed.",
        "Look at what is there before you go on.",
    )


def _timeline_since(workspace: Workspace, as_of: int) -> Timeline:
    is_creation = changes.c.old_kind.is_(None)
    return Timeline(workspace.log(), as_of, is_creation)


def _follow(timeline: Timeline, path: str, as_of: int) -> Whereabouts:
    file, rest = timeline.find_as_of(path, as_of)
    now = _whereabouts_of(file)
    return now._replace(path=join_path(now.path, rest)) if rest else now


def _whereabouts_of(file: TrackedFile) -> Whereabouts:
    successor = file.successor
    if successor.removal:
        return Whereabouts(successor.path, "deleted")
    is_replaced = successor is not file and not file.is_folder
    return Whereabouts(successor.path, "replaced" if is_replaced else "there")
