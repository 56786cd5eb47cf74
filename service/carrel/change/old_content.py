"""Copying what a change replaces or deletes into history, so that it can be restored. `publish.py` calls this
twice.

1. `keep_ahead`, before any step is taken, while a failure still leaves nothing to reverse.
2. `keep_displaced`, once a step has moved the old file to a hidden name. Another program may have written to it
   in between, and then that content is kept too.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from carrel.change.recorder import Recorder
from carrel.file_cache import settled
from carrel.files.states import ExaminedEntry, State, examine
from carrel.jail import Entry, Jail, kind_of, walk


class _KeptFile(NamedTuple):
    state: State
    is_settled: bool
    """It was old enough that any later write must change its time, so it need not be read again."""


class OldContent:
    """Keeps the content that one change displaces, and avoids reading a file twice."""

    def __init__(self, jail: Jail, recorder: Recorder) -> None:
        self._jail = jail
        self._recorder = recorder
        self._kept: dict[tuple[int, int, int], _KeptFile] = {}
        """By inode, size and time, which a rename leaves as they are."""

    def keep_ahead(self, path: str, *, is_deleted: bool = False) -> None:
        """Keep the file at a path, or all that the folder there holds."""
        with self._jail.locate_if_possible(path) as top:
            if top is None or top.kind is None:
                return
            if is_deleted:
                self._recorder.make_room_to_delete(_size_of(top))
            self._keep_all(top)

    def keep_displaced(self, hidden: str, path: str) -> dict[str, State]:
        """Keep what a step has moved from `path` to a hidden name.

        Returns its states by their former paths, each folder before what it holds.
        """
        with self._jail.parent_of(hidden) as parent:
            try:
                status = os.lstat(parent.name, dir_fd=parent.folder)
            except FileNotFoundError:
                return {}
            kind = kind_of(status)
            earlier = self._kept.get(_key_of(status))
            if kind == "file" and earlier and earlier.is_settled:
                return {path: earlier.state}
            return self._keep_all(Entry(parent.folder, parent.name, path, kind))

    def _keep_all(self, top: Entry) -> dict[str, State]:
        states = {}
        for entry in _with_all_it_holds(top):
            with suppress(FileNotFoundError), examine(entry) as found:
                states[entry.path] = self._keep(found)
        return states

    def _keep(self, found: ExaminedEntry) -> State:
        if found.file is None:
            return self._recorder.keep(found)
        key = _key_of(found.status)
        earlier = self._kept.get(key)
        if earlier and (earlier.is_settled or earlier.state.digest == found.state.digest):
            return earlier.state
        is_settled = settled(found.status)
        state = self._recorder.keep(found)
        self._kept[key] = _KeptFile(state, is_settled)
        return state


def _key_of(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _with_all_it_holds(top: Entry) -> Iterator[Entry]:
    yield top
    if top.kind == "directory":
        yield from walk(top, on_error=_raise_unless_gone)


def _raise_unless_gone(path: str, error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _size_of(top: Entry) -> int:
    size = 0
    for entry in _with_all_it_holds(top):
        with suppress(FileNotFoundError):
            size += entry.lstat().st_size
    return size
