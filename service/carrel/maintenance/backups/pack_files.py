"""Reading trees into a backup's index and contents. No link is followed, and only regular files are opened."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from carrel import disk
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint, settled
from carrel.jail import Entry, OpenFile, walk
from carrel.maintenance.backups.layout import Item, Skipped

_TRIES = 3  # at a file that another program is writing


class _UnreadableError(Exception):
    """Sets a fault of one source file, after which the backup goes on, apart from a fault of the target."""


@dataclass
class Packer:
    index: BinaryIO
    contents: BinaryIO
    files: int = 0
    size: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    failed: list[Skipped] = field(default_factory=list)
    _ahead: dict[tuple[int, ...], tuple[int, int, str]] = field(default_factory=dict)

    def read_ahead(self, *roots: Path) -> None:
        """Copy the bytes with no lock held. The `add_tree` that follows reads only what changed since."""
        self._ahead = {}
        for entry in (entry for root in roots for entry in self._entries(root, None)):
            try:
                if entry.kind == "file":
                    with _open(entry) as file:
                        if settled(file.stat, time.time_ns()):
                            self._ahead[_identity(file.stat)] = self._append(file)
            except _UnreadableError:
                continue

    def add_tree(self, root: Path, name: str) -> None:
        """Add a folder, which may itself be reached by a link, under this path of the data directory."""
        for entry in self._entries(root, name):
            self.add(entry, name if entry.path == "." else f"{name}/{entry.path}")

    def add(self, entry: Entry, path: str) -> None:
        if entry.kind == "other":
            self.skipped.append(Skipped(path=path, reason="It is a pipe, socket or device."))
            return
        try:
            item = self._file(entry, path) if entry.kind == "file" else _folder_or_link(entry, path)
        except _UnreadableError as error:
            self._fail(path, error.__cause__)
        else:
            self.index.write(json.dumps(item, separators=(",", ":")).encode() + b"\n")

    def _entries(self, root: Path, name: str | None) -> Iterator[Entry]:
        def on_error(path: str, error: OSError) -> None:
            if name is not None:
                self._fail(f"{name}/{path}", error)

        try:
            with disk.open_folder(root) as fd:
                yield (top := Entry(fd, ".", ".", "directory"))
                yield from walk(top, on_error=on_error)
        except OSError as error:
            on_error(".", error)

    def _fail(self, path: str, error: BaseException | None) -> None:
        if not isinstance(error, FileNotFoundError):  # another program deleted it meanwhile
            reason = error.strerror if isinstance(error, OSError) else "It changed while it was read"
            self.failed.append(Skipped(path=os.path.normpath(path), reason=f"{reason}."))

    def _file(self, entry: Entry, path: str) -> Item:
        for _ in range(_TRIES):
            with _open(entry) as file:
                offset, size, digest = self._ahead.get(_identity(file.stat)) or self._append(file)
                now = os.fstat(file.fd)
            if (now.st_size, now.st_mtime_ns) == (file.stat.st_size, file.stat.st_mtime_ns):
                break
        else:
            self.failed.append(
                Skipped(path=path, reason="Another program kept writing it, so its copy may be torn.")
            )
        item = Item(
            path=path, type="file", mode=stat.S_IMODE(file.stat.st_mode), mtime_ns=file.stat.st_mtime_ns
        )
        item["offset"], item["size"], item["sha256"] = offset, size, digest
        self.files, self.size = self.files + 1, self.size + size
        return item

    def _append(self, file: OpenFile) -> tuple[int, int, str]:
        offset, digest = self.contents.tell(), hashlib.sha256()
        for chunk in _chunks(file):
            self.contents.write(chunk)
            digest.update(chunk)
        return offset, self.contents.tell() - offset, digest.hexdigest()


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


def _folder_or_link(entry: Entry, path: str) -> Item:
    try:
        status = entry.lstat()
        item = Item(
            path=path, type="directory", mode=stat.S_IMODE(status.st_mode), mtime_ns=status.st_mtime_ns
        )
        if entry.kind == "symlink":
            item["type"], item["target"] = "symlink", entry.read_link()
    except OSError as error:
        raise _UnreadableError from error
    return item
