"""Syncing, and publishing a file that is written by its path, as SQLite must. This runs on Windows too.

A file that is written through a descriptor is a `disk.Draft`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "darwin":
    import fcntl


def sync(fd: int) -> None:
    """Return once the file or folder is on the medium."""
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def sync_folder(path: str | Path) -> None:
    if sys.platform != "win32":  # Windows cannot open a folder
        fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            sync(fd)
        finally:
            os.close(fd)


@contextmanager
def drafting(draft: Path, mode: int = 0o600) -> Iterator[Path]:
    """An empty file, in place of any that a killed run left. It is removed unless it gets its final name."""
    draft.unlink(missing_ok=True)
    draft.touch(mode)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(draft: Path, final: Path) -> None:
    """Give a finished file its name, in a way that survives a power cut."""
    with draft.open("rb+") as file:
        sync(file.fileno())
    draft.replace(final)
    sync_folder(final.parent)
