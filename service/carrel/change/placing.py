"""Putting files, links and folders in place. Each is staged under a hidden name, and shows when it is published."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from carrel import disk
from carrel.change.journal import Journal
from carrel.change.steps import MakeFolder, Rename
from carrel.files.states import FOLDER, Change, State, file_state, folder_state
from carrel.files.versions import HASHED_UP_TO, digest_of, large_version
from carrel.jail import Jail, Location


class Piece(NamedTuple):
    """Something to be made at a path. A mode of None is the usual one."""

    path: str
    state: State
    content: Iterable[bytes] = ()


def make_parents(journal: Journal, location: Location) -> None:
    """The folders that a location lacks. They are there after the next `publish`."""
    names = location.path.split("/")
    if location.missing:
        journal.admit(0, 0, len(location.missing))
    for end in range(len(names) - len(location.missing), len(names)):
        make_folder(journal, "/".join(names[:end]), implied=True)


def make_folder(journal: Journal, path: str, *, implied: bool = False) -> None:
    journal.transaction.add(MakeFolder(path))
    journal.record(Change(path, None, FOLDER, implied))


def place(
    jail: Jail, journal: Journal, piece: Piece, before: State | None, *, implied: bool = False
) -> State:
    """Put one file or link in place now. `before` is what `journal.keep` gave for what is there."""
    (after,) = stage(jail, journal, [piece], before).values()
    journal.transaction.publish()
    after = as_published(jail, piece.path, after)
    journal.record(Change(piece.path, before, after, implied))
    return after


def stage(jail: Jail, journal: Journal, pieces: Iterable[Piece], before: State | None) -> dict[str, State]:
    """Make the first piece, and inside it the others, each folder before what it holds.

    One rename will show them all. Returns what was made, by path.
    """
    pieces = iter(pieces)
    top = next(pieces)
    with jail.locate_exactly(top.path) as location:
        # It is made in the nearest folder that exists.
        hidden = journal.transaction.hidden_beside(top.path.rsplit("/", len(location.missing))[0])
        name = os.path.basename(hidden)
        made = {top.path: _make(location.folder, name, top)}
        if top.state.kind == "directory":
            with jail.below(location.folder, name) as inside:
                made |= _fill(inside, top, pieces)
        make_parents(journal, location)
    publish_over(journal, hidden, top.path, replaces=before is not None, atomic=top.state.kind != "directory")
    return made


def publish_over(journal: Journal, source: str, path: str, *, replaces: bool, atomic: bool = True) -> None:
    if replaces:
        journal.transaction.set_aside(path, stays=atomic)
    journal.transaction.add(Rename(source, path, replaces and atomic))


def as_published(jail: Jail, path: str, state: State) -> State:
    """A rename changes a file's ctime, and so a large one's version."""
    if state.size <= HASHED_UP_TO:
        return state
    with jail.locate_exactly(path) as location:
        return state._replace(version=large_version(location.lstat()))


def _fill(inside: Jail, top: Piece, pieces: Iterable[Piece]) -> dict[str, State]:
    made, folders = {}, [top]
    for piece in pieces:
        with inside.parent_of(piece.path[len(top.path) + 1 :]) as at:
            made[piece.path] = _make(at.folder, at.name, piece)
        if piece.state.kind == "directory":
            folders.append(piece)
    for folder in reversed(folders):  # last, since a folder's mode may forbid filling it
        with inside.folder_at(folder.path[len(top.path) + 1 :]) as at:
            if folder.state.mode is not None:
                os.fchmod(at.folder, folder.state.mode)
            disk.sync(at.folder)
            made[folder.path] = folder_state(os.fstat(at.folder))
    return made


def _make(folder: int, name: str, piece: Piece) -> State:
    kind, digest, _, mode, _ = piece.state
    if kind == "directory":
        os.mkdir(name, 0o777 if mode is None else 0o700, dir_fd=folder)
        return piece.state
    if kind == "symlink":
        os.symlink(b"".join(piece.content), name, dir_fd=folder)
        return piece.state
    fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600, dir_fd=folder)
    try:
        if digest is None:
            digest = digest_of(_written(fd, piece.content))
        else:
            for part in piece.content:
                disk.write_all(fd, part)
        if mode is not None:
            os.fchmod(fd, mode)
        disk.sync(fd)
        return file_state(os.fstat(fd), digest)
    finally:
        os.close(fd)


def _written(fd: int, content: Iterable[bytes]) -> Iterator[bytes]:
    for part in content:
        disk.write_all(fd, part)
        yield part
