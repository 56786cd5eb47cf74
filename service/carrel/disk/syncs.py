"""Making many files durable for less than one wait each. To sync a single file, use `sync`."""

import ctypes
import os

from carrel.durable import sync
from carrel.shared_volumes import is_shared

# Only Linux has these.
_libc = ctypes.CDLL(None, use_errno=True)
_sync_range = getattr(_libc, "sync_file_range", None)
_sync_filesystem = getattr(_libc, "syncfs", None)
_SYNC_FILE_RANGE_WRITE = 2


def start_writing(fd: int) -> None:
    """Have a file sent to the disk without waiting for that, so that several syncs can share one wait."""
    if _sync_range is not None:
        whole_file = (ctypes.c_int64(0), ctypes.c_int64(0))  # offset and length
        _sync_range(fd, *whole_file, _SYNC_FILE_RANGE_WRITE)


def sync_later(fd: int) -> None:
    """Prepare one of many files and folders for the `sync_all` that will make them all durable."""
    if _sync_filesystem is None:
        os.fsync(fd)  # on macOS this is cheap, since it stops at the drive's cache
    elif is_shared(os.fstat(fd).st_dev):
        os.fsync(fd)  # FUSE answers `syncfs` itself, and tells its server nothing


def sync_all(folder: int) -> None:
    """Make durable all that `sync_later` was given on this folder's filesystem, and the folder itself."""
    if _sync_filesystem is not None and _sync_filesystem(folder) != 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    sync(folder)
