"""Room on the disk that only deleting may use. Even a delete must write: its intent, and its rows of history.

Carrel's own writes stop short of the last few MiB. Against other programs, a file of that size holds the room,
and is given up when the disk is full.
"""

import errno
import os
from contextlib import suppress

from carrel.datadir import DataDir

_MOST_BYTES = 16 << 20


def has_room(place: int | str | os.PathLike[str], size: int) -> bool:
    """Whether the disk that a folder is on can take this much, and still have the reserve free."""
    volume = os.statvfs(place)
    free = volume.f_bfree if os.geteuid() == 0 else volume.f_bavail
    # Some network filesystems report no size.
    return not volume.f_blocks or free * volume.f_frsize >= size + _size_on(volume)


def require_room(place: int | str, size: int) -> None:
    if not has_room(place, size):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def hold(data: DataDir) -> None:
    """Make the file, if it is not there and there is room."""
    with suppress(OSError):
        size = _size_on(os.statvfs(data.locks))
        if not data.reserve.exists() and has_room(data.locks, 2 * size):
            with open(data.reserve, "xb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, size)
                else:
                    file.write(bytes(size))


def release_if_full(data: DataDir) -> None:
    if not has_room(data.locks, 0):
        data.reserve.unlink(missing_ok=True)


def _size_on(volume: os.statvfs_result) -> int:
    return min(_MOST_BYTES, volume.f_blocks * volume.f_frsize // 25)
