"""Making files survive a power cut. Unlike `carrel.disk`, this module runs on Windows too.

`drafting` and `publish` are for a file that must be written by its path, as a SQLite database is. For a file that
is written through a descriptor, use `disk.Draft`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "darwin":
    import fcntl


def sync(fd: int) -> None:
    """Wait until an open file or folder has reached the storage medium."""
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def sync_folder(path: str | Path) -> None:
    """Make the names in a folder durable."""
    if sys.platform != "win32":  # Windows cannot open a folder
        fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            sync(fd)
        finally:
            os.close(fd)


@contextmanager
def drafting(draft: Path, mode: int = 0o600) -> Iterator[Path]:
    """Create an empty file to write in, and remove it at the end unless `publish` has renamed it.

    It replaces any draft that a killed run left at that path.
    """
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
