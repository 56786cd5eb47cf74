"""What a container is of, and the files, folders and links in it."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any, Literal, NamedTuple

from carrel.errors import CarrelError

OPENING = "carrel.json"
CLOSING = "carrel.digest"
CHUNK = 1 << 18  # small enough to stay in the processor's cache between reading, hashing and writing

MemberType = Literal["file", "directory", "symlink"]


class Kind(NamedTuple):
    """What a container holds."""

    name: str
    """As it is stored, and as errors call it: "backup"."""
    format: int
    """The format that this release writes, which is the newest that it reads."""

    def damaged(self, fault: str) -> CarrelError:
        """The error for a container that is not as it was written. `fault` is a clause."""
        return CarrelError(
            "invalid_argument",
            f"The {self.name} is damaged: {fault}.",
            f"Copy the {self.name} again, or use another one. Nothing was changed.",
        )

    def too_new(self) -> CarrelError:
        return CarrelError(
            "invalid_argument",
            f"The {self.name} was made by a later release of Carrel.",
            "Upgrade Carrel. Nothing was changed.",
        )


class Member(NamedTuple):
    """A file, folder or link."""

    name: str
    """A relative path with `/`. A byte that is not UTF-8 is a lone surrogate, as in Python."""
    type: MemberType = "file"
    size: int = 0
    chunks: Iterable[bytes] = ()
    """A file's `size` bytes. They can be read once, and only until the next member is asked for."""
    mode: int = 0o600
    mtime_ns: int = 0
    target: str = ""
    """Where a link points. This is only text, and may name any place."""


def bytes_member(name: str, data: bytes) -> Member:
    return Member(name, size=len(data), chunks=(data,))


def json_member(name: str, value: Any) -> Member:
    return bytes_member(name, json.dumps(value, indent=2).encode() + b"\n")


def file_member(name: str, file: IO[bytes]) -> Member:
    """All of an open file, which must stay open until the member is written."""
    size = file.seek(0, os.SEEK_END)
    return Member(name, size=size, chunks=_from_start(file))


def _from_start(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(CHUNK):
        yield chunk


def stays_inside(name: str) -> bool:
    """Whether a name, joined to a folder on this system, names something in that folder."""
    if sys.platform == "win32" and ("\\" in name or ":" in name):
        return False
    enclosed = f"/{name}/"
    return not ("//" in enclosed or "/./" in enclosed or "/../" in enclosed or "\0" in name)
