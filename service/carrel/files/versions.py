"""A file's version: an opaque value that changes whenever its content does."""

import hashlib

from carrel.jail import OpenFile
from carrel.memo import fingerprint

HASHED_UP_TO = 8 << 20
"""A file up to this size is known by its content. A larger one is known by its inode, size and
times, so that the first page of a huge file does not cost a read of all of it."""


def version_of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def version_of(file: OpenFile, data: bytes | None = None) -> str:
    """The version of an open file. Pass its whole content if that has been read already."""
    if file.stat.st_size > HASHED_UP_TO:
        return "s" + version_of_bytes(repr(fingerprint(file.stat)).encode())[1:]
    return version_of_bytes(file.read() if data is None else data)
