"""Restoring an earlier version to the file that had it, whatever that file is called by now.

`find_home` says where a version belongs, and `restore_version` puts it there. Another file that has taken the name
is replaced only if the caller says so.
"""

import itertools
import posixpath
from contextlib import suppress
from typing import NamedTuple

from carrel.change.change_rows import ChangeRow
from carrel.errors import CarrelError
from carrel.files.states import examine_at
from carrel.history.conflicts import changed_since_review
from carrel.history.log import change_row, lineage_of, path_in_history
from carrel.history.undo import restore_file
from carrel.history.whereabouts import Fate, Whereabouts, whereabouts
from carrel.jail import Jail
from carrel.results.history import RestoreResult
from carrel.workspaces.access import Workspace


class VersionHome(NamedTuple):
    """Where a version belongs, and what is there."""

    path: str
    fate: Fate
    current: str | None
    """The version of the file that is at the path."""
    free_path: str | None
    """Set if something else has taken the path, or its folder's: a vacant one to restore it to."""


def find_home(workspace: Workspace, path: str, version: str, change_id: int = 0) -> VersionHome:
    """Follow the file that had this version in the change `change_id` or, without one, last had it at `path`."""
    log = workspace.log()
    with workspace.open() as jail:
        row: ChangeRow | None
        if change_id:
            row = change_row(log, change_id)
        else:
            path = path_in_history(workspace, jail, path, follow=True)
            row = log.last(lineage_of(log, jail, path).rows(), log.has_version(version))
        now = Whereabouts(path, "there")
        if row and version in (row.version, row.old_version):  # a folder's move has no version
            now = whereabouts(log, row, before=row.version != version)
        elif change_id:
            return find_home(workspace, path, version)
        current = version_at(jail, now.path)
        is_own_file = bool(current) and now.fate == "there"
        free_path = None if is_own_file or _is_vacant(jail, now.path) else _free_path(jail, now.path)
        return VersionHome(now.path, now.fate, current, free_path)


def restore_version(
    workspace: Workspace, home: VersionHome, version: str, seen: str, *, replacing: bool
) -> RestoreResult:
    """Restore a version to its home, where the caller saw the version `seen`, or no file if that is empty.

    `replacing` allows it to take the place of another file. Call this with the lock under which `home` was found.
    """
    if home.free_path and not replacing:
        raise changed_since_review()
    return restore_file(workspace, home.path, version, expected_version=seen, expect_absent=not seen)


def restore_beside(workspace: Workspace, home: VersionHome, version: str) -> RestoreResult:
    """Restore a version whose name has been taken under a free one."""
    if not home.free_path:
        raise changed_since_review()
    return restore_file(workspace, home.free_path, version, expect_absent=True)


def version_at(jail: Jail, path: str) -> str | None:
    """The version of the file at a path, or None if no file is there."""
    with suppress(CarrelError), examine_at(jail, path) as found:
        if found and found.version:
            return found.version
    return None


def _is_vacant(jail: Jail, path: str) -> bool:
    """Whether a file could be made at a path. Not so if a file has the name of one of its folders."""
    with jail.locate_if_possible(path) as location:
        return location is not None and location.kind is None


def _free_path(jail: Jail, path: str) -> str:
    """A path such as `brief (restored).txt`, in the nearest folder that can hold it."""
    folder, name = posixpath.split(path)
    while folder and not _can_hold_files(jail, folder):
        folder = posixpath.dirname(folder)
    stem, extension = posixpath.splitext(name)
    remarks = itertools.chain(["restored"], (f"restored {number}" for number in itertools.count(2)))
    candidates = (posixpath.join(folder, f"{stem[:50]} ({remark}){extension[:10]}") for remark in remarks)
    return next(candidate for candidate in candidates if not _is_taken(jail, candidate))


def _can_hold_files(jail: Jail, folder: str) -> bool:
    with jail.locate_if_possible(folder) as location:
        return location is not None and location.kind in (None, "directory")


def _is_taken(jail: Jail, path: str) -> bool:
    with jail.locate_if_possible(path) as location:
        return location is not None and location.kind is not None
