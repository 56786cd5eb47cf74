"""The two names of a file's content: its digest, by which it is kept, and its version, which callers see."""

import hashlib
import os
import time
from collections.abc import Iterable

from carrel import disk
from carrel.file_cache import FileCache, fingerprint
from carrel.jail import OpenFile, PartFile

HASHED_UP_TO = 8 << 20
"""Up to this size a file's version is its digest. A larger one's comes from its inode, size and times,
so that the first page of a huge file does not cost a read of all of it. That is an ETag, and never a key."""

_DIGEST_BYTES = 80  # what a remembered digest takes in memory
_digests = FileCache[str](1 << 20)


def content_digest(pieces: Iterable[bytes]) -> str:
    """The digest of some content: the first 128 bits of its SHA-256, in hexadecimal."""
    running = hashlib.sha256()
    for piece in pieces:
        running.update(piece)
    return as_digest(running)


def as_digest(running: "hashlib._Hash") -> str:
    return running.hexdigest()[:32]


def digest_of_file(file: OpenFile) -> str:
    """The digest of an open file, which is remembered until the file changes."""
    digest = _digests.get(file.stat)
    if digest is None:
        now = time.time_ns()
        digest = content_digest(disk.read_chunks(file.fd, 0, file.stat.st_size))
        _digests.put(file.stat, now, digest, _DIGEST_BYTES)
    return digest


def version_of(file: OpenFile, data: bytes | None = None) -> str:
    """The version of an open file. Pass its whole content if that has been read already.

    A part has the version of the file that holds it.
    """
    if isinstance(file, PartFile):
        return large_version(file.outermost.stat) or digest_of_file(file.outermost)
    return large_version(file.stat) or content_digest([file.read() if data is None else data])


def unquoted_version(version: str) -> str:
    """A version without the quotes that it has as an ETag. Callers may send it either way."""
    return version.strip('"')


def large_version(status: os.stat_result) -> str | None:
    """The version of a file that is too large to hash on each read. None for a smaller one."""
    if status.st_size <= HASHED_UP_TO:
        return None
    return "s" + content_digest([repr(fingerprint(status)).encode()])[1:]
