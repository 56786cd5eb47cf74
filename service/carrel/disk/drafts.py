"""Writing a file so that it appears whole or not at all: first under a hidden name, then synced and renamed."""

import os
from contextlib import suppress
from pathlib import Path

from carrel.disk.files import copy_bytes, open_folder, write_all
from carrel.disk.renames import rename_new
from carrel.durable import sync
from carrel.shared_volumes import try_flock

TEMPORARY_PREFIX = ".carrel-tmp-"
"""Marks a file that is still being written. The jail neither shows nor opens such a name."""


def temporary_name() -> str:
    """A new hidden name."""
    return TEMPORARY_PREFIX + os.urandom(8).hex()


class Draft:
    """A file being written under a hidden name. `publish` shows it whole; closing without that removes it."""

    def __init__(self, folder: int, mode: int = 0o666, name: str | None = None) -> None:
        self._name: str | None = name or temporary_name()
        self.fd = os.open(self._name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
        with suppress(OSError):  # tells `carrel doctor` that this is no leftover of a crash
            try_flock(self.fd)
        self.folder = os.dup(folder)
        self.size = 0

    @classmethod
    def within(cls, folder: str | Path, mode: int = 0o666) -> "Draft":
        """A draft in one of Carrel's own folders, which is given by its path."""
        with open_folder(folder) as fd:
            return cls(fd, mode)

    def write(self, data: bytes) -> None:
        write_all(self.fd, data)
        self.size += len(data)

    def copy_from(self, source: int, size: int) -> None:
        """Add the first `size` bytes of another open file."""
        copy_bytes(source, size, self.fd)
        self.size += size

    def give_up(self) -> str:
        """Hand the file over, and return its hidden name. From now on it is the caller's to rename or delete."""
        assert self._name is not None, "a draft is published once"
        name = self._name
        self._name = None
        return name

    def sync(self) -> None:
        sync(self.fd)

    def rename(self, name: str, folder: int | None = None, *, replace: bool = True) -> None:
        """Give the file its name, in `folder` or else in its own. The caller syncs the file and the folder."""
        assert self._name is not None, "a draft is published once"
        folder = self.folder if folder is None else folder
        if replace:
            os.rename(self._name, name, src_dir_fd=self.folder, dst_dir_fd=folder)
        else:
            rename_new(self.folder, self._name, folder, name)
        self._name = None

    def publish(self, name: str, *, replace: bool = True) -> None:
        """Give the file its name, durably, in the folder that it was drafted in."""
        self.sync()
        self.rename(name, replace=replace)
        sync(self.folder)

    def close(self) -> None:
        try:
            os.close(self.fd)
        finally:
            if self._name is not None:
                with suppress(OSError):  # `carrel doctor` finds what stays
                    os.unlink(self._name, dir_fd=self.folder)
            os.close(self.folder)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def write_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace one of Carrel's own files, atomically and durably."""
    with Draft.within(path.parent, mode) as draft:
        draft.write(data)
        draft.publish(path.name)
