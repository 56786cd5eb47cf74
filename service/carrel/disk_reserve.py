"""Keeps a few MiB of the disk free, so that deleting still works when the disk is full.

Even a delete must write: its intent, and its rows of history. Carrel's own writes therefore stop short of the last
few MiB (`has_room`). Against other programs, a file of that size holds the room. It is given up for each delete on
a full disk (`release_if_full`), and `Store.lock` makes it again afterwards (`hold_if_due`).
"""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from carrel.datadir import DataDir

_MAX_RESERVE_BYTES = 16 << 20
_MAX_PERCENT_OF_DISK = 4
_TRUSTED_SECONDS = 10

_seen_whole_at: dict[Path, float] = {}
"""When this process last found each reserve file at its full size."""


def has_room(place: int | str | os.PathLike[str], size: int) -> bool:
    """Whether the disk of a path or descriptor can take `size` more bytes, and still have the reserve free."""
    volume = os.statvfs(place)
    if not volume.f_blocks:  # some network filesystems report no size
        return True
    return _free_bytes(volume) >= size + _reserve_bytes(volume)


def require_room(place: int | str, size: int) -> None:
    """Fail as a full disk does, unless `has_room` says yes."""
    if not has_room(place, size):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def hold(data: DataDir) -> None:
    """Create the reserve file, or bring it up to its size. On a nearly full disk it takes half of what is left."""
    _seen_whole_at.pop(data.reserve, None)
    with suppress(OSError):
        held = _size_of(data.reserve)
        if held >= _MAX_RESERVE_BYTES:
            _seen_whole_at[data.reserve] = time.monotonic()
            return
        volume = os.statvfs(data.locks)
        wanted = min(_reserve_bytes(volume), (held + _free_bytes(volume)) // 2)
        if wanted > held:
            with open(data.reserve, "ab") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, wanted)
                else:
                    file.write(bytes(wanted - held))


def hold_if_due(data: DataDir) -> None:
    """`hold`, unless the reserve was whole a moment ago. Whoever has given it up since makes it again."""
    seen_at = _seen_whole_at.get(data.reserve)
    if seen_at is None or time.monotonic() - seen_at > _TRUSTED_SECONDS:
        hold(data)


def release_if_full(data: DataDir) -> None:
    """Delete the reserve file if the disk is full. Call this before work that frees space."""
    if not has_room(data.locks, 0):
        data.reserve.unlink(missing_ok=True)
        _seen_whole_at.pop(data.reserve, None)


def _size_of(reserve: Path) -> int:
    try:
        return reserve.stat().st_size
    except FileNotFoundError:
        return 0


def _free_bytes(volume: os.statvfs_result) -> int:
    blocks = volume.f_bfree if os.geteuid() == 0 else volume.f_bavail
    return blocks * volume.f_frsize


def _reserve_bytes(volume: os.statvfs_result) -> int:
    disk_bytes = volume.f_blocks * volume.f_frsize
    return min(_MAX_RESERVE_BYTES, disk_bytes * _MAX_PERCENT_OF_DISK // 100)
