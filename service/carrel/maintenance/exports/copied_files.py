"""Copying a workspace's files into a spool, as of one moment and with its writers hardly held up.

`read_ahead` copies with no lock. `catch_up`, under the lock, walks the folder again and copies only what has changed.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.file_cache import fingerprint, settled
from carrel.files.manifests import raise_unless_out_of_reach
from carrel.files.versions import content_digest
from carrel.jail import Entry, Jail, walk
from carrel.maintenance.exports.links import portable_target
from carrel.maintenance.exports.spool import Extent, Spool

_TRIES = 5  # at a file that another program is writing


class CopiedEntry(NamedTuple):
    """One file, folder or link of the export."""

    path: str
    kind: Literal["file", "directory", "symlink"]
    mode: int
    modified_ns: int
    extent: Extent = Extent(0, 0)
    target: str = ""


class CopiedFiles:
    """The copy of one workspace's files."""

    def __init__(self, jail: Jail, spool: Spool) -> None:
        self.entries: list[CopiedEntry] = []
        """After `catch_up`: all of them, each folder before what it holds."""
        self.skip_reasons: dict[str, str] = {}
        self._jail = jail
        self._spool = spool
        self._copied_ahead: dict[tuple[int, ...], Extent] = {}

    def read_ahead(self) -> None:
        for entry in self._walk():
            if entry.kind != "file":
                continue
            with suppress(CarrelError, FileNotFoundError, PermissionError), entry.open_file() as file:
                if settled(file.stat, time.time_ns()):
                    extent = self._spool.add(disk.read_chunks(file.fd, 0, file.stat.st_size))
                    self._copied_ahead[_identity(file.stat)] = extent

    def catch_up(self) -> None:
        self.skip_reasons.clear()
        for entry in self._walk():
            try:
                self._add(entry)
            except OSError as error:
                self._skip(entry.path, error)
        self._copied_ahead.clear()

    def _walk(self) -> Iterator[Entry]:
        with self._jail.locate_exactly(".") as top:
            yield from walk(top, on_error=self._skip)

    def _skip(self, path: str, error: OSError) -> None:
        """Leave out a path that has gone or may not be read. Any other error is raised."""
        raise_unless_out_of_reach(error)
        if isinstance(error, PermissionError):
            self.skip_reasons[path] = "Carrel may not read it."

    def _add(self, entry: Entry) -> None:
        status = entry.lstat()
        mode = stat.S_IMODE(status.st_mode) & 0o777
        if entry.kind == "directory":
            self.entries.append(CopiedEntry(entry.path, "directory", mode, status.st_mtime_ns))
        elif entry.kind == "file":
            extent = self._copied_ahead.get(_identity(status)) or self._copy(entry)
            self.entries.append(CopiedEntry(entry.path, "file", mode, status.st_mtime_ns, extent))
        elif entry.kind == "other":
            self.skip_reasons[entry.path] = "It is a pipe, socket or device."
        elif target := portable_target(self._jail.root, entry.path, entry.read_link()):
            self.entries.append(CopiedEntry(entry.path, "symlink", mode, status.st_mtime_ns, target=target))
        else:
            self.skip_reasons[entry.path] = "It is a link that may lead out of the workspace."

    def _copy(self, entry: Entry) -> Extent:
        """Copy a file whole. The lock does not stop other programs, so one that changed meanwhile is copied again."""
        for _ in range(_TRIES):
            with entry.open_file() as file:
                extent = self._spool.add(disk.read_chunks(file.fd, 0, file.stat.st_size))
                after = os.fstat(file.fd)
                if fingerprint(after) == fingerprint(file.stat):
                    return extent
                # A log that is being written never comes to rest, and any start of it is a version that it had.
                start = disk.read_chunks(file.fd, 0, extent.size)
                has_grown = after.st_size > extent.size
                if has_grown and content_digest(start) == content_digest(self._spool.read(extent)):
                    return extent
        raise CarrelError(
            "version_conflict",
            f"Another program keeps changing {quoted(entry.path)}. No export was made.",
            "Try again when it has finished.",
            paths=[entry.path],
        )


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, *fingerprint(status)
