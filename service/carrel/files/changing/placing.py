"""The steps that put something at a location, atomically and durably, and report it to the journal."""

import os
from collections.abc import Iterable
from contextlib import suppress

from carrel import disk
from carrel.files.changing.journal import FOLDER, Change, Journal, State
from carrel.files.versions import HASHED_UP_TO, version_of
from carrel.jail import Location, OpenFile


def make_parents(journal: Journal, location: Location) -> None:
    journal.changes += (Change(path, None, FOLDER, implied=True) for path in location.make_parents())


def place_folder(journal: Journal, location: Location) -> None:
    make_parents(journal, location)
    os.mkdir(location.name, dir_fd=location.folder)
    journal.changes.append(Change(location.path, None, FOLDER))
    disk.sync(location.folder)


def place_content(
    journal: Journal,
    location: Location,
    before: State | None,
    chunks: Iterable[bytes],
    mode: int | None = None,
) -> State:
    with disk.Draft(location.folder) as draft:
        for chunk in chunks:
            draft.write(chunk)
        return place_draft(journal, location, before, draft, mode)


def place_draft(
    journal: Journal, location: Location, before: State | None, draft: disk.Draft, mode: int | None = None
) -> State:
    """Publish a draft. `before` has been given to `journal.keep`, and lends its mode if none is given."""
    if mode is None and before:
        mode = before.mode
    if mode is not None:
        os.fchmod(draft.fd, mode)
    draft.sync()
    journal.secure()
    make_parents(journal, location)
    draft.rename(location.name, location.folder, replace=before is not None)
    written = OpenFile(draft.fd)  # after the rename, which a large file's version depends on
    data = written.read() if draft.size <= HASHED_UP_TO else None
    after = State("file", version_of(written, data), draft.size, written.stat.st_mode & 0o777)
    journal.changes.append(Change(location.path, before, after))
    disk.sync(location.folder)
    if data is not None:
        journal.offer(after, data)
    return after


def place_link(
    journal: Journal, location: Location, before: State | None, after: State, target: bytes
) -> None:
    journal.secure()
    make_parents(journal, location)
    name = disk.temporary_name()
    os.symlink(target, name, dir_fd=location.folder)
    try:
        rename(location.folder, name, location, replace=before is not None)
    except OSError:
        with suppress(OSError):
            os.unlink(name, dir_fd=location.folder)
        raise
    journal.changes.append(Change(location.path, before, after))
    disk.sync(location.folder)
    journal.offer(after, target)


def rename(folder: int, name: str, target: Location, *, replace: bool) -> None:
    if replace:
        os.rename(name, target.name, src_dir_fd=folder, dst_dir_fd=target.folder)
    else:
        disk.rename_new(folder, name, target.folder, target.name)
