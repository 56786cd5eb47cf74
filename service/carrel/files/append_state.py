"""What an append must know of the file that it adds to, remembered from the last append.

The new version is a hash of the whole file. Keeping the unfinished hash means that an append to a large log
costs no more than one to a small file.
"""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache

from carrel.file_cache import fingerprint
from carrel.text.encodings import Encoding

_REMEMBERED_FROM = 256 << 10


@dataclass(frozen=True)
class AppendState:
    """What is known of a file after an append."""

    running: "hashlib._Hash"
    """The unfinished hash of all its content."""
    encoding: Encoding
    line_end: str
    named: str | None
    """The `encoding` that the caller gave, which holds for no other call."""


def recall(status: os.stat_result) -> AppendState | None:
    """What is known of a large file, if it has not changed since this process last added to it."""
    if status.st_size < _REMEMBERED_FROM:
        return None
    return _slot(status.st_dev, status.st_ino).get(fingerprint(status))


def remember(status: os.stat_result, ending: AppendState) -> None:
    """Note what an append has left.

    This is not kept in a `FileCache`, which waits for the clock to tick. An append destroys nothing, so it can do
    without.
    """
    if status.st_size >= _REMEMBERED_FROM:
        slot = _slot(status.st_dev, status.st_ino)
        slot.clear()
        slot[fingerprint(status)] = ending


@lru_cache(maxsize=1024)
def _slot(device: int, inode: int) -> dict[tuple[int, ...], AppendState]:
    """The place for one file's latest `AppendState`. The cache forgets the files that were used longest ago."""
    return {}
