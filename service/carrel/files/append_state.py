"""What must be known of a file to add to it, remembered so that an append's cost does not grow with the file."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache

from carrel.file_cache import fingerprint
from carrel.text.encodings import Encoding

_REMEMBERED_FROM = 256 << 10


@dataclass(frozen=True)
class Ending:
    running: "hashlib._Hash"
    """Of all its content."""
    encoding: Encoding
    line_end: str
    named: str | None
    """The `encoding` that the caller gave, which holds for no other call."""


def recall(status: os.stat_result) -> Ending | None:
    """For a large file that has not changed since this process last added to it."""
    if status.st_size < _REMEMBERED_FROM:
        return None
    return _slot(status.st_dev, status.st_ino).get(fingerprint(status))


def remember(status: os.stat_result, ending: Ending) -> None:
    """Not in a `Memo`, which waits for the clock to tick. An append destroys nothing, so it can do without."""
    if status.st_size >= _REMEMBERED_FROM:
        slot = _slot(status.st_dev, status.st_ino)
        slot.clear()
        slot[fingerprint(status)] = ending


@lru_cache(maxsize=1024)
def _slot(device: int, inode: int) -> dict[tuple[int, ...], Ending]:
    return {}
