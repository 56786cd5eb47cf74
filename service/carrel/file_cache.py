"""A cache in memory for values that are derived from files, such as digests and line counts.

A value is looked up by the file's present status, so a file that has changed never gets a stale one. `fingerprint`
and `settled` state that rule, for code that keeps such values elsewhere.
"""

import os
import stat
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from operator import attrgetter
from typing import Generic, TypeVar

from carrel.shared_volumes import is_shared

T = TypeVar("T")

ENTRY_BYTES = 450
"""What Python spends on one entry, apart from its value."""

_SECOND_NS = 1_000_000_000
_COARSE_TICK_NS = 2 * _SECOND_NS  # on a filesystem that stores whole seconds
_FINE_TICK_NS = 50_000_000
# On a shared volume a change may leave the times as they are for much longer. JuiceFS does not move a folder's for
# 100 ms after the last change, and GlusterFS moves none back for a machine whose clock is behind. A file that Carrel
# changes gets another inode or size. A folder has only its times, so it is given far longer.
_SHARED_FILE_TICK_NS = 2 * _SECOND_NS
_SHARED_FOLDER_TICK_NS = 60 * _SECOND_NS

_Key = tuple[int, ...]
# `fingerprint` and the device, in a form that runs no Python code: a search asks for every file.
_key_of = attrgetter("st_ino", "st_dev", "st_size", "st_mtime_ns", "st_ctime_ns")


def fingerprint(status: os.stat_result) -> tuple[int, int, int, int]:
    """A file's inode, size, mtime and ctime.

    They differ after any change to a file that was `settled`, since no program can set the ctime back.
    """
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled(status: os.stat_result, now_ns: int | None = None) -> bool:
    """Whether the clock tick of the file's last change is over, so that the next change will show.

    Only then may something derived from the file be cached under its fingerprint. Take `now_ns`
    before reading the content.
    """
    return (now_ns or time.time_ns()) - status.st_ctime_ns > _tick_ns(status)


def _tick_ns(status: os.stat_result) -> int:
    if is_shared(status.st_dev):
        return _SHARED_FOLDER_TICK_NS if stat.S_ISDIR(status.st_mode) else _SHARED_FILE_TICK_NS
    whole_seconds = status.st_ctime_ns % _SECOND_NS == 0
    return _COARSE_TICK_NS if whole_seconds else _FINE_TICK_NS


class FileCache(Generic[T]):
    """A cache of one value for each file, of at most `capacity` bytes. The oldest entries make room for new ones."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._used = 0
        self._values: dict[_Key, T] = {}
        # Each entry's key and size, the oldest first.
        self._by_inode: OrderedDict[int, tuple[_Key, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, status: os.stat_result) -> T | None:
        return self._values.get(_key_of(status))

    def get_all(self, statuses: Iterable[os.stat_result]) -> list[T | None]:
        return list(map(self._values.get, map(_key_of, statuses)))

    def put(self, status: os.stat_result, read_at_ns: int, value: T, size: int) -> None:
        """Keep `value`, which takes `size` bytes, unless it is too large or the file has only just changed.

        `read_at_ns` is a time from before the content was read.
        """
        size += ENTRY_BYTES
        if size > self.capacity or not settled(status, read_at_ns):
            return
        key = _key_of(status)
        with self._lock:
            if status.st_ino in self._by_inode:
                self._drop(status.st_ino)
            self._values[key] = value
            self._by_inode[status.st_ino] = key, size
            self._used += size
            while self._used > self.capacity:
                oldest = next(iter(self._by_inode))
                self._drop(oldest)

    def _drop(self, inode: int) -> None:
        key, size = self._by_inode.pop(inode)
        del self._values[key]
        self._used -= size
