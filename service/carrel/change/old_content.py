"""Keeping what a change replaces or deletes.

It is kept *ahead*, while a failure still leaves nothing to reverse. Another program may write at any moment after
that, so whatever comes out under a hidden name is looked at again, and kept too if it differs.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from carrel.change.recorder import Recorder
from carrel.file_cache import settled
from carrel.files.states import Found, State, examine
from carrel.jail import Entry, Jail, kind_of, walk


class OldContent:
    def __init__(self, jail: Jail, journal: Recorder) -> None:
        self._jail = jail
        self._journal = journal
        self._kept: dict[tuple[int, int, int], tuple[State, bool]] = {}
        """By inode, size and time, which a rename leaves as they are. Also whether those prove the content."""

    def keep_ahead(self, path: str, *, is_deleted: bool = False) -> State | None:
        """All that is at a path. Returns its own state."""
        with self._jail.locate_if_possible(path) as top:
            if top is None or top.kind is None:
                return None
            if is_deleted:
                self._journal.make_room_to_delete(_size_of(top))
            return self._keep_all(top).get(path)

    def look_at(self, hidden: str, path: str) -> dict[str, State]:
        """What has come out of `path` and lies under a hidden name, by path, each folder before what it holds."""
        with self._jail.parent_of(hidden) as at:
            try:
                kind = kind_of(os.lstat(at.name, dir_fd=at.folder))
            except FileNotFoundError:
                return {}
            return self._keep_all(Entry(at.folder, at.name, path, kind))

    def _keep_all(self, top: Entry) -> dict[str, State]:
        states = {}
        for entry in _with_all_it_holds(top):
            with suppress(FileNotFoundError), examine(entry) as found:
                states[entry.path] = self._keep(found)
        return states

    def _keep(self, found: Found) -> State:
        if found.file is None:
            return self._journal.keep(found)
        key = found.status.st_ino, found.status.st_size, found.status.st_mtime_ns
        earlier, is_proof = self._kept.get(key, (None, False))
        if earlier and (is_proof or earlier.digest == found.state.digest):
            return earlier
        is_proof = settled(found.status)
        state = self._journal.keep(found)
        self._kept[key] = state, is_proof
        return state


def _with_all_it_holds(top: Entry) -> Iterator[Entry]:
    yield top
    if top.kind == "directory":
        yield from walk(top, on_error=_unless_gone)


def _unless_gone(path: str, error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _size_of(top: Entry) -> int:
    size = 0
    for entry in _with_all_it_holds(top):
        with suppress(FileNotFoundError):
            size += entry.lstat().st_size
    return size
