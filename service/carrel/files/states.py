"""The values that describe files and their changes.

A `State` is what a path holds, a `Change` is two of those, and a `ExaminedEntry` is an open entry whose state is read
only when it is asked for.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.files import append_state
from carrel.files.versions import (
    HASHED_UP_TO,
    content_digest,
    digest_of_file,
    large_version,
    unquoted_version,
)
from carrel.jail import Entry, Jail, Kind, OpenFile, kind_of, walk


class State(NamedTuple):
    """What a path holds. A link's content is its target, and a folder has none. Compare two with `same`."""

    kind: Kind
    digest: str | None = None
    size: int = 0
    mode: int | None = None
    version: str | None = None


FOLDER = State("directory")
"""One whose mode is not known, or does not matter."""


def same(left: State | None, right: State | None) -> bool:
    """Whether two states have the same kind, content and mode. A mode that is not known matches any."""
    if left is None or right is None:
        return left is right
    if left.kind != right.kind or left.digest != right.digest:
        return False
    return left.mode == right.mode or None in (left.mode, right.mode)


def file_state(status: os.stat_result, digest: str) -> State:
    return State("file", digest, status.st_size, status.st_mode & 0o777, large_version(status) or digest)


def folder_state(status: os.stat_result) -> State:
    return State("directory", mode=stat.S_IMODE(status.st_mode))


class Change(NamedTuple):
    """What happened to one path, as history records it. A state of None means that nothing is there."""

    path: str
    before: State | None
    after: State | None
    implied: bool = False
    """Follows from another change of the same call, as a file's does from its folder's."""
    source: str | None = None
    """Where it was copied or moved from."""
    left: State | None = None
    """Only for a move: as it left `source`, with all that it holds. `before` is what it replaced."""
    revives: int | None = None
    """Only for an undo: the change that had removed it."""
    reverses: Sequence[int] = ()
    """Only for an undo: the changes that it takes back."""
    old_path: str | None = None
    """Where `before` was last seen, if that was at another path."""


class ExaminedEntry:
    """An entry as it is now. Nothing is read until it is asked for."""

    def __init__(self, entry: Entry, file: OpenFile | None) -> None:
        self.entry = entry
        self.file = file
        self.status = file.stat if file else entry.lstat()
        self._data: bytes | None = None
        self._state: State | None = None

    @property
    def size(self) -> int:
        return self.status.st_size if self.file else 0

    @property
    def mode(self) -> int | None:
        if self.entry.kind == "directory":
            return stat.S_IMODE(self.status.st_mode)
        return self.status.st_mode & 0o777 if self.file else None

    @property
    def state(self) -> State:
        self._state = self._state or self._read_state()
        return self._state

    @property
    def version(self) -> str:
        """The version that callers see. It is empty for a folder."""
        if self.file and (version := large_version(self.status)):
            return version
        return self.state.version or ""

    def last_modified(self) -> float:
        """When it was last modified, in seconds. A folder's time is the latest of all that it holds."""
        latest = self.status.st_mtime
        if self.entry.kind == "directory":
            for entry in walk(self.entry):
                latest = max(latest, entry.lstat().st_mtime)
        return latest

    def pieces(self) -> Iterable[bytes]:
        """The content, in pieces if it is large."""
        if self.file and self.size > HASHED_UP_TO:
            return disk.read_chunks(self.file.fd, 0, self.size)
        return [self.read()]

    def read(self) -> bytes:
        """The whole content of a file, or the target of a link."""
        if self._data is None:
            self._data = self.file.read() if self.file else os.fsencode(self.entry.read_link())
        return self._data

    def start(self, size: int) -> bytes:
        """A file's first bytes."""
        assert self.file is not None
        return self.read() if self.size <= size else os.pread(self.file.fd, size, 0)

    def known_append_state(self) -> append_state.AppendState | None:
        return append_state.recall(self.status)

    def _read_state(self) -> State:
        if self.file:
            is_large = self.size > HASHED_UP_TO
            digest = digest_of_file(self.file) if is_large else content_digest([self.read()])
            return file_state(self.status, digest)
        if self.entry.kind == "symlink":
            target = self.read()
            return State("symlink", content_digest([target]), version=content_digest([b"link\0", target]))
        return folder_state(self.status) if kind_of(self.status) == "directory" else State("other")


class PlannedFile(ExaminedEntry):
    """An entry as a plan is going to leave it. It has no `status`."""

    def __init__(
        self,
        path: str,
        wanted: State,
        pieces: Callable[[], Iterable[bytes]],
        ending: append_state.AppendState | None,
    ) -> None:
        self.entry = Entry(-1, os.path.basename(path), path, wanted.kind)
        self.file = None
        self._data = None
        self._state = None
        self._wanted = wanted
        self._pieces = pieces
        self._ending = ending

    @property
    def size(self) -> int:
        return self._wanted.size

    @property
    def mode(self) -> int | None:
        return self._wanted.mode

    def pieces(self) -> Iterable[bytes]:
        return self._pieces()

    def read(self) -> bytes:
        if self._data is None:
            self._data = b"".join(self._pieces())
        return self._data

    def start(self, size: int) -> bytes:
        return first_bytes(self._pieces(), size)

    def known_append_state(self) -> append_state.AppendState | None:
        return self._ending

    def _read_state(self) -> State:
        if self._wanted.kind != "file" or self._wanted.digest:
            return self._wanted
        digest = content_digest(self._pieces())  # that of a copy
        return self._wanted._replace(digest=digest, version=digest)


def first_bytes(pieces: Iterable[bytes], size: int) -> bytes:
    """The start of content that comes in pieces. No more of them are taken than that needs."""
    data = b""
    for piece in pieces:
        data += piece
        if len(data) >= size:
            break
    return data[:size]


@contextmanager
def examine(entry: Entry) -> Iterator[ExaminedEntry]:
    """Open an entry that exists. A link is not followed."""
    if entry.kind == "file":
        with entry.open_file() as file:
            yield ExaminedEntry(entry, file)
    else:
        yield ExaminedEntry(entry, None)


@contextmanager
def examine_at(jail: Jail, path: str) -> Iterator[ExaminedEntry | None]:
    """What is at a path that Carrel itself reported, if anything is."""
    with jail.locate_if_possible(path) as location:
        if location is None or location.kind is None:
            yield None
        else:
            with examine(location) as found:
                yield found


def state_at(jail: Jail, path: str) -> State | None:
    with examine_at(jail, path) as found:
        return found.state if found else None


def usage(states: Iterable[State | None]) -> tuple[int, int]:
    """The bytes and the files that count towards a quota."""
    sizes = [state.size for state in states if state and state.kind != "directory"]
    return sum(sizes), len(sizes)


def check_version(path: str, current: str | None, expected: str | None) -> None:
    """Refuse if the caller expects a version, and the file is at another."""
    if expected is not None and current != unquoted_version(expected):
        raise stale_version(path, exists=current is not None)


def stale_version(path: str, *, exists: bool) -> CarrelError:
    fault = "has changed since" if exists else "does not exist, so it is not at"
    return CarrelError(
        "version_conflict",
        f"{quoted(path)} {fault} that version.",
        "Read it again, make your change on what is there now, and pass the new version.",
        for_programs=True,
    )
