"""Reading, writing and copying files by their descriptors. Nothing here syncs."""

import ctypes
import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CHUNK = 1 << 20
"""The bytes that are read at a time."""

_clone_file = getattr(ctypes.CDLL(None), "fclonefileat", None)  # macOS


@contextmanager
def open_folder(path: str | Path) -> Iterator[int]:
    """Open one of Carrel's own folders, and give its descriptor. A caller's path goes through the jail instead."""
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)


def write_all(fd: int, data: bytes) -> None:
    """Write all of `data`, even if the system takes only a part at a time."""
    rest = memoryview(data)
    while rest:
        written = os.write(fd, rest)
        rest = rest[written:]


def read_chunks(fd: int, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """Read from `start` up to `end`, or to the end of the file. The descriptor's position does not move."""
    while True:
        size = CHUNK if end is None else min(CHUNK, end - start)
        chunk = os.pread(fd, size, start)
        if not chunk:
            return
        start += len(chunk)
        yield chunk


def new_file(folder: int, name: str) -> int:
    """Create a file that only its owner may use, and return its descriptor. The name must be free."""
    return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)


def copy_file(source: int, size: int, folder: int, name: str) -> int:
    """Create a file with the first `size` bytes of the file `source`, and return a descriptor that can read it.

    On APFS, Btrfs, XFS and ZFS the two share their blocks until either changes. NFS 4.2 copies on its server.
    """
    if _clone_file and _clone_file(source, folder, os.fsencode(name), 0) == 0:
        if os.lstat(name, dir_fd=folder).st_size == size:
            return os.open(name, os.O_RDONLY, dir_fd=folder)
        os.unlink(name, dir_fd=folder)
    fd = new_file(folder, name)
    try:
        copy_bytes(source, size, fd)
    except BaseException:
        os.close(fd)
        raise
    return fd


def copy_bytes(source: int, size: int, target: int) -> None:
    """Write the first `size` bytes of one open file to another, within the kernel where that is possible."""
    done = 0
    if hasattr(os, "copy_file_range"):  # macOS lacks it, and so does a Python that was built for an old glibc
        # This fails between two filesystems, for one. A real fault shows again in the plain copy below.
        with suppress(OSError):
            while done < size:
                copied = os.copy_file_range(source, target, size - done, done)
                if not copied:
                    break
                done += copied
    if done < size:
        for chunk in read_chunks(source, done, size):
            write_all(target, chunk)


def file_not_found() -> FileNotFoundError:
    """The system's own error for a missing file. Raise it where something else has taken a file's place."""
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
