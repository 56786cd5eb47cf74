"""Asking for the status of many files in one folder.

On a shared volume each `lstat` waits for the network, and no call asks about several files. So several threads ask
at once. Nothing is remembered from one walk to the next.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Protocol

from carrel.shared_volumes import is_shared

_THREADS = 8
_NAMES_AHEAD = 128  # a caller may stop early, at the end of its page


class Lstat(Protocol):
    def __call__(self, name: str, /, *, dir_fd: int) -> os.stat_result: ...


def lstat_for(folder: int, names: list[str]) -> Lstat:
    """The quickest `os.lstat` for a caller who is going to ask about these names of a folder, in this order."""
    if len(names) >= _THREADS and is_shared(os.fstat(folder).st_dev):
        return _LstatAhead(names)
    return os.lstat


class _LstatAhead:
    """An `lstat` that asks about the next names too."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._statuses: dict[str, os.stat_result | None] = {}

    def __call__(self, name: str, /, *, dir_fd: int) -> os.stat_result:
        if name not in self._statuses:
            start = self._names.index(name)
            ahead = self._names[start : start + _NAMES_AHEAD]
            with ThreadPoolExecutor(_THREADS, "lstat") as threads:
                statuses = threads.map(partial(_status_if_any, dir_fd), ahead)
                self._statuses = dict(zip(ahead, statuses, strict=True))
        return self._statuses[name] or os.lstat(name, dir_fd=dir_fd)  # which raises the name's own error


def _status_if_any(folder: int, name: str) -> os.stat_result | None:
    with suppress(OSError):
        return os.lstat(name, dir_fd=folder)
    return None
