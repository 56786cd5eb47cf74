"""Writing a container, as bytes that are made when they are asked for."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

import xxhash

from carrel.container import headers
from carrel.container.members import (
    CHUNK,
    CLOSING,
    OPENING,
    Kind,
    Member,
    bytes_member,
    json_member,
    stays_inside,
)
from carrel.errors import CarrelError, quoted


def container_bytes(
    kind: Kind, members: Iterable[Member], about: Mapping[str, Any] | None = None
) -> Generator[bytes, None, None]:
    """A container's bytes, for a response's body or for `file.writelines`. The same members give the same bytes.

    A member is asked for only when the one before it has been read, so `members` may yield from within a `with`.
    A reader has `about` before any member. If this stops early, for any cause, every reader refuses the result.
    """
    opening = json_member(OPENING, {"kind": kind.name, "format": kind.format, **(about or {})})
    digest = xxhash.xxh3_128()
    for chunk in _gathered(_pieces(itertools.chain([opening], members))):
        digest.update(chunk)
        yield chunk
    yield closing_bytes(digest.hexdigest())


def closing_bytes(digest: str) -> bytes:
    """How a container with this digest ends."""
    return b"".join(_pieces([bytes_member(CLOSING, f"{digest}\n".encode())])) + headers.END


def _pieces(members: Iterable[Member]) -> Iterator[bytes]:
    for member in members:
        if not stays_inside(member.name):
            raise ValueError(f"{member.name!r} cannot be a member's name")
        yield headers.header_of(member)
        size = 0
        for chunk in member.chunks:
            size += len(chunk)
            yield chunk
        if size != member.size:
            detail = f"{quoted(member.name)} changed while it was read."
            raise CarrelError("version_conflict", detail, "Try again when nothing is writing it.")
        yield headers.padding(size)


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces into chunks. A large one is passed on as it is, which spares a copy."""
    waiting: list[bytes] = []
    size = 0
    for piece in pieces:
        if len(piece) >= CHUNK and waiting:
            yield b"".join(waiting)
            waiting = []
            size = 0
        waiting.append(piece)
        size += len(piece)
        if size >= CHUNK:
            yield b"".join(waiting)
            waiting = []
            size = 0
    if size:
        yield b"".join(waiting)
