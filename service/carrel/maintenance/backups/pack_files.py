"""Copying folders into a backup's `index.jsonl` and `contents.bin`, for `create_backup.py`.

No link is followed, and only regular files are opened.
"""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from carrel import disk
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint, settled
from carrel.jail import Entry, OpenFile, walk
from carrel.maintenance.backups.layout import BackupItem, SkippedPath

_TRIES = 3  # at a file that another program is writing


class _UnreadableError(Exception):
    """One source file cannot be read, and the backup goes on. An `OSError` is the target's, and ends it."""


class _Extent(NamedTuple):
    """Where one file's bytes lie in `contents.bin`."""

    offset: int
    size: int
    sha256: str


@dataclass
class Packer:
    """Appends to a backup's index and contents, and counts what it has added and left out."""

    index: BinaryIO
    contents: BinaryIO
    files: int = 0
    size: int = 0
    skipped: list[SkippedPath] = field(default_factory=list)
    failed: list[SkippedPath] = field(default_factory=list)
    _copied_ahead: dict[tuple[int, ...], _Extent] = field(default_factory=dict)
    """What `read_ahead` has copied, by each file's device, inode, size and times."""

    def read_ahead(self, *roots: Path) -> None:
        """Copy the bytes with no lock held. The `add_tree` that follows reads only what changed since."""
        self._copied_ahead = {}
        for root in roots:
            for entry in self._entries(root, None):
                if entry.kind != "file":
                    continue
                with suppress(_UnreadableError), _open(entry) as file:
                    if settled(file.stat, time.time_ns()):
                        self._copied_ahead[_identity(file.stat)] = self._append(file)

    def add_tree(self, root: Path, name: str) -> None:
        """Add a folder, which may itself be reached by a link, under this path of the data directory."""
        for entry in self._entries(root, name):
            self.add(entry, name if entry.path == "." else f"{name}/{entry.path}")

    def add(self, entry: Entry, path: str) -> None:
        """Add one file, folder or link under this path of the data directory."""
        if entry.kind == "other":
            self.skipped.append(SkippedPath(path=path, reason="It is a pipe, socket or device."))
            return
        try:
            item = self._pack_file(entry, path) if entry.kind == "file" else _folder_or_link(entry, path)
        except _UnreadableError as error:
            self._fail(path, error.__cause__)
        else:
            self.index.write(json.dumps(item, separators=(",", ":")).encode() + b"\n")

    def _entries(self, root: Path, name: str | None) -> Iterator[Entry]:
        """Walk a folder, starting with itself. With no `name`, what cannot be read goes unreported."""

        def on_error(path: str, error: OSError) -> None:
            if name is not None:
                self._fail(f"{name}/{path}", error)

        try:
            with disk.open_folder(root) as fd:
                top = Entry(fd, ".", ".", "directory")
                yield top
                yield from walk(top, on_error=on_error)
        except OSError as error:
            on_error(".", error)

    def _fail(self, path: str, error: BaseException | None) -> None:
        if not isinstance(error, FileNotFoundError):  # another program deleted it meanwhile
            reason = error.strerror if isinstance(error, OSError) else "It changed while it was read"
            self.failed.append(SkippedPath(path=os.path.normpath(path), reason=f"{reason}."))

    def _pack_file(self, entry: Entry, path: str) -> BackupItem:
        """Copy a file's bytes, unless `read_ahead` has, and return its line for the index."""
        for _ in range(_TRIES):
            with _open(entry) as file:
                before = file.stat
                extent = self._copied_ahead.get(_identity(before)) or self._append(file)
                after = os.fstat(file.fd)
            if after.st_size == before.st_size and after.st_mtime_ns == before.st_mtime_ns:
                break
        else:
            self.failed.append(
                SkippedPath(path=path, reason="Another program kept writing it, so its copy may be torn.")
            )
        self.files += 1
        self.size += extent.size
        return BackupItem(
            path=path,
            type="file",
            mode=stat.S_IMODE(before.st_mode),
            mtime_ns=before.st_mtime_ns,
            offset=extent.offset,
            size=extent.size,
            sha256=extent.sha256,
        )

    def _append(self, file: OpenFile) -> _Extent:
        offset = self.contents.tell()
        digest = hashlib.sha256()
        for chunk in _chunks(file):
            self.contents.write(chunk)
            digest.update(chunk)
        return _Extent(offset, self.contents.tell() - offset, digest.hexdigest())


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, *fingerprint(status)


def _open(entry: Entry) -> OpenFile:
    try:
        return entry.open_file()
    except (OSError, CarrelError) as error:
        raise _UnreadableError from error


def _chunks(file: OpenFile) -> Iterator[bytes]:
    try:
        yield from disk.read_chunks(file.fd, 0, file.stat.st_size)
    except OSError as error:
        raise _UnreadableError from error


def _folder_or_link(entry: Entry, path: str) -> BackupItem:
    try:
        status = entry.lstat()
        item = BackupItem(
            path=path, type="directory", mode=stat.S_IMODE(status.st_mode), mtime_ns=status.st_mtime_ns
        )
        if entry.kind == "symlink":
            item["type"] = "symlink"
            item["target"] = entry.read_link()
    except OSError as error:
        raise _UnreadableError from error
    return item
