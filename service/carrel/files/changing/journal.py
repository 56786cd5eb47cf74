"""What a change to a workspace is, and the journal that every changing function reports to."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.files.versions import HASHED_UP_TO, version_of, version_of_bytes
from carrel.jail import Entry, Kind, OpenFile, kind_of


class State(NamedTuple):
    """What is at a path. A link's content is its target; a folder has none."""

    kind: Kind
    version: str | None = None
    size: int = 0
    mode: int | None = None


FOLDER = State("directory")


class Change(NamedTuple):
    path: str
    before: State | None
    after: State | None
    implied: bool = False
    """Follows from another change of the same call, as a file's does from its folder's."""
    source: str | None = None
    destination: str | None = None


class Journal(Protocol):
    """A change goes: `admit`, `keep` what it replaces, `secure`, the change itself, `changes.append`."""

    changes: list[Change]

    def admit(self, size: int, files: int) -> None:
        """Refuse if the workspace may not grow by this much."""

    def keep(self, state: State, content: bytes | OpenFile) -> None:
        """Hold on to content that is about to be replaced."""

    def secure(self) -> None:
        """Return once all that was given to `keep` is durable."""

    def offer(self, state: State, content: bytes) -> None:
        """New content, to keep if that is cheap."""


class Found(NamedTuple):
    """An entry as it is now. Its content is bytes or, for a large file, the open file."""

    state: State
    content: bytes | OpenFile

    def chunks(self) -> Iterable[bytes]:
        return [self.content] if isinstance(self.content, bytes) else disk.read_chunks(self.content.fd)

    def whole(self, path: str, limit: int) -> bytes:
        if self.state.size > limit:
            raise too_large_to_edit(path, limit)
        return self.content if isinstance(self.content, bytes) else self.content.read()


@contextmanager
def examine(entry: Entry) -> Iterator[Found]:
    """Read an entry that exists, without following it."""
    if entry.kind == "file":
        with entry.open_file() as file:
            data = file.read() if file.stat.st_size <= HASHED_UP_TO else None
            size = file.stat.st_size if data is None else len(data)
            state = State("file", version_of(file, data), size, file.stat.st_mode & 0o777)
            yield Found(state, file if data is None else data)
    elif entry.kind == "symlink":
        target = os.fsencode(entry.read_link())
        yield Found(State("symlink", version_of_bytes(b"link\0" + target)), target)
    else:
        yield Found(State(kind_of(entry.lstat())), b"")


def state_of(entry: Entry) -> State | None:
    if entry.kind is None:
        return None
    with examine(entry) as found:
        return found.state


def keep_entry(journal: Journal, entry: Entry) -> State:
    with examine(entry) as found:
        journal.keep(*found)
        return found.state


def usage(states: Iterable[State | None]) -> tuple[int, int]:
    """The bytes and the files that count towards a quota."""
    sizes = [state.size for state in states if state and state.kind != "directory"]
    return sum(sizes), len(sizes)


def check_version(path: str, current: State | None, expected: str | None) -> None:
    if expected is not None and (current is None or current.version != expected.strip('"')):
        raise CarrelError(
            "version_conflict",
            f"{quoted(path)} {'has changed since' if current else 'does not exist, so it is not at'} that version.",
            "Read it again, make your change on what is there now, and pass the new version.",
        )


def too_large_to_edit(path: str, limit: int) -> CarrelError:
    return CarrelError(
        "too_large",
        f"{quoted(path)} is or would be larger than {limit:d} bytes, the limit for editing.",
        "Split it into smaller files, or replace it whole with a raw PUT.",
        for_programs=True,
    )
