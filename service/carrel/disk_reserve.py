"""Room on the disk that only deleting may use. Even a delete must write: its intent, and its rows of history.

Carrel's own writes stop short of the last few MiB. Against other programs, a file of that size holds the room,
and is given up for each delete on a full disk. `Store.lock` takes it again afterwards.
"""

import errno
import os
from contextlib import suppress

from carrel.datadir import DataDir

_MOST_BYTES = 16 << 20


def has_room(place: int | str | os.PathLike[str], size: int) -> bool:
    """Whether the disk that a folder is on can take this much, and still have the reserve free."""
    volume = os.statvfs(place)
    # Some network filesystems report no size.
    return not volume.f_blocks or _free_on(volume) >= size + _size_on(volume)


def require_room(place: int | str, size: int) -> None:
    if not has_room(place, size):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def hold(data: DataDir) -> None:
    """Make the file, or bring it up to its size. On a disk that is nearly full it takes half of what is left."""
    with suppress(OSError):
        held = data.reserve.stat().st_size if data.reserve.exists() else 0
        if held >= _MOST_BYTES:
            return
        volume = os.statvfs(data.locks)
        wanted = min(_size_on(volume), (held + _free_on(volume)) // 2)
        if wanted > held:
            with open(data.reserve, "ab") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, wanted)
                else:
                    file.write(bytes(wanted - held))


def release_if_full(data: DataDir) -> None:
    if not has_room(data.locks, 0):
        data.reserve.unlink(missing_ok=True)


def _free_on(volume: os.statvfs_result) -> int:
    blocks = volume.f_bfree if os.geteuid() == 0 else volume.f_bavail
    return blocks * volume.f_frsize


def _size_on(volume: os.statvfs_result) -> int:
    return min(_MOST_BYTES, volume.f_blocks * volume.f_frsize // 25)
