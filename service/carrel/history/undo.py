"""Putting paths back as they were, byte for byte. A restore is a change like any other."""

import os
from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement
from typing_extensions import TypedDict

from carrel.db.schema import changes
from carrel.errors import CarrelError, quoted
from carrel.files.changing.deleting import is_empty, remove
from carrel.files.changing.journal import Journal, State, keep_entry, state_of, usage
from carrel.files.changing.placing import place_content, place_folder, place_link
from carrel.history.log import (
    at_or_below,
    at_path,
    canonical,
    get_change,
    last_row,
    not_kept,
    open_version,
    rows_of,
)
from carrel.jail import NOTES, Jail
from carrel.workspaces.access import Workspace
from carrel.workspaces.recorder import states_of

Wanted = Mapping[str, State | None]
"""What is to be at each path. None is nothing."""


class RestoreResult(TypedDict):
    path: str
    version: str | None
    exists: bool


def restore_file(workspace: Workspace, path: str, version: str | None = None) -> RestoreResult:
    with workspace.change("restore") as (jail, journal):
        path = canonical(workspace, jail, path)
        if path == ".":
            raise CarrelError("invalid_path", "The root cannot be restored.", "Name a file or folder in it.")
        if version is None:
            wanted = _before_last_change(workspace, jail, path)
        else:
            wanted = {path: _state_with_version(workspace, jail, path, version.strip('"'))}
        apply(workspace, jail, journal, wanted)
        state = _state_at(jail, path)
        return RestoreResult(path=path, version=state.version if state else None, exists=state is not None)


def undo_change(workspace: Workspace, change_id: int) -> None:
    """Put back everything that one call changed: both ends of a move, all of a deleted folder."""
    with workspace.change("restore") as (jail, journal):
        get_change(workspace, change_id)
        row = last_row(workspace, changes.c.id == change_id)
        apply(workspace, jail, journal, _before_batch(workspace, row))


def apply(workspace: Workspace, jail: Jail, journal: Journal, wanted: Wanted) -> None:
    """Make the workspace match. Nothing changes unless all the content is there and fits the quota."""
    now = {path: _state_at(jail, path) for path in wanted}
    todo = {
        path: state for path, state in sorted(wanted.items()) if state != now[path] and not _is_special(state)
    }
    for version in {state.version for state in todo.values() if state and state.version}:
        with open_version(workspace, jail, version):
            pass
    (new_size, new_files), (old_size, old_files) = usage(todo.values()), usage(now[path] for path in todo)
    journal.admit(new_size - old_size, new_files - old_files)
    for path, state in reversed(todo.items()):
        if (found := now[path]) and (
            state is None or (state.kind == "directory") != (found.kind == "directory")
        ):
            _clear(jail, journal, path, must=state is not None)
    for path, state in todo.items():
        if state:
            _place(workspace, jail, journal, path, state)


def _clear(jail: Jail, journal: Journal, path: str, *, must: bool) -> None:
    """A folder that has since gained other files stays, unless a file needs its place."""
    with jail.locate_exactly(path) as location:
        if location.kind != "directory" or must or (path != NOTES and is_empty(location)):
            remove(journal, location)


def _place(workspace: Workspace, jail: Jail, journal: Journal, path: str, state: State) -> None:
    with jail.locate_exactly(path) as location:
        if state.version is None:
            if location.kind is None:
                place_folder(journal, location)
            return
        before = keep_entry(journal, location) if location.kind else None
        journal.secure()
        with open_version(workspace, jail, state.version) as chunks:
            if state.kind == "symlink":
                place_link(journal, location, before, state, b"".join(chunks))
            else:
                place_content(journal, location, before, chunks, state.mode)


def _before_last_change(workspace: Workspace, jail: Jail, path: str) -> Wanted:
    within = at_or_below(workspace, path)
    row = last_row(workspace, within)
    if row is None:
        raise CarrelError(
            "not_found",
            f"{quoted(path)} has no recorded change.",
            "file_history shows what can be restored.",
            for_programs=True,
        )
    left, found = states_of(row)[1], _state_at(jail, path)
    if os.fsdecode(row.path) == path and left and left.version and left.version != (found and found.version):
        return {path: left}  # the last change was another program's
    return _before_batch(workspace, row, within)


def _before_batch(workspace: Workspace, row: Any, *conditions: ColumnElement[bool]) -> Wanted:
    same_call = changes.c.id >= row.batch, changes.c.batch == row.batch
    query = rows_of(workspace).where(*same_call, *conditions).order_by(changes.c.id.desc())
    with workspace.store.db.read() as connection:  # of two changes to one path, the earlier one wins
        return {os.fsdecode(each.path): states_of(each)[0] for each in connection.execute(query)}


def _state_with_version(workspace: Workspace, jail: Jail, path: str, version: str) -> State:
    """A version of this path or, since a file may have been moved, of any other."""
    with jail.locate_exactly(path) as location:
        found = state_of(location)
        if found and found.version == version:
            return found
        if location.kind == "directory":
            raise location.not_a_file(location.kind)
        has_it = (changes.c.version == version) | (changes.c.old_version == version)
        row = version.isalnum() and last_row(workspace, at_path(path), has_it)
        if not row:
            location.check_new_names()
            row = version.isalnum() and last_row(workspace, has_it)
    if not row:
        raise not_kept(version)
    return next(state for state in reversed(states_of(row)) if state and state.version == version)


def _state_at(jail: Jail, path: str) -> State | None:
    try:
        with jail.locate_exactly(path) as location:
            return state_of(location)
    except CarrelError as error:
        if error.code != "not_a_directory":
            raise
        return None


def _is_special(state: State | None) -> bool:
    return state is not None and state.kind == "other"
