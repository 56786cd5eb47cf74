"""Reading a container from start to end, and refusing one that is not whole."""

import json
from collections.abc import Iterator
from typing import Any, Protocol

import xxhash

from carrel.container import headers
from carrel.container.members import CHUNK, CLOSING, OPENING, Kind, Member, stays_inside
from carrel.container.writer import closing_bytes
from carrel.errors import CarrelError, quoted

_MAX_EXTENDED_BYTES = 1 << 16
_MAX_JSON_BYTES = 16 << 20
_DECOMPRESSORS = {
    b"\x1f\x8b": "gunzip",
    b"\x28\xb5\x2f\xfd": "unzstd",
    b"\xfd7zXZ\0": "unxz",
    b"BZh": "bunzip2",
    b"PK\x03\x04": "unzip",
}
_COMMANDS = {"backup": "carrel restore", "export": "carrel import", "pack": "carrel cursor unpack"}


class Source(Protocol):
    """A file, a pipe or a request's body. It may give fewer bytes than were asked for, and gives none at its end."""

    def read(self, size: int, /) -> bytes: ...


class ContainerReader:
    """Checks a container's kind and format at once, and gives its members when it is iterated.

    The digest comes last. So nothing that was read can be trusted, or be made final, until the loop has ended
    without an error. No member's name leads out of a folder, or through a link that came before it. A link is
    refused unless `links` is set. Two members may have one name, so create each with `O_EXCL`.
    """

    def __init__(self, source: Source, kind: Kind, *, links: bool = False) -> None:
        self._source = source
        self._kind = kind
        self._takes_links = links
        self._links: set[str] = set()
        self._digest = xxhash.xxh3_128()
        self._unread = 0  # of the current member's content
        self.about = self._read_opening()
        """What the writer wanted known first, with `kind` and `format`."""

    def __iter__(self) -> Iterator[Member]:
        while True:
            digest = self._digest.hexdigest()
            block = self._read(headers.BLOCK)
            member = self._read_header(block)
            if member.name == CLOSING:
                self._check_closing(block, digest)
                return
            self._check_place(member)
            self._unread = member.size
            yield member._replace(chunks=self._content())
            for _ in self._content():
                pass
            self._read(len(headers.padding(member.size)))

    def read_bytes(self, member: Member, limit: int) -> bytes:
        """The current member's content, which is refused unread if it has over `limit` bytes."""
        if member.size > limit:
            raise self._kind.damaged(f"{quoted(member.name)} has over {limit:,} bytes")
        return b"".join(member.chunks)

    def read_json(self, member: Member, limit: int = _MAX_JSON_BYTES) -> Any:
        """The current member's content as JSON, whose shape the caller must check."""
        try:
            return json.loads(self.read_bytes(member, limit))
        except (ValueError, RecursionError):
            raise self._kind.damaged(f"{quoted(member.name)} is not JSON") from None

    def _read_opening(self) -> dict[str, Any]:
        block = self._read_up_to(headers.BLOCK)
        if not block.startswith(OPENING.encode() + b"\0"):
            raise self._no_container(block)
        member = self._read_header(block + self._read(headers.BLOCK - len(block)))
        self._unread = member.size
        about = self.read_json(member._replace(chunks=self._content()))
        self._read(len(headers.padding(member.size)))
        match about:
            case {"kind": str(name)} if name != self._kind.name:
                raise self._other_kind(name)
            case {"kind": str(), "format": int(number)} if number > self._kind.format:
                raise self._kind.too_new()
            case {"kind": str(), "format": int()}:
                return dict(about)
        raise self._kind.damaged(f"{OPENING} lacks the kind or the format")

    def _no_container(self, start: bytes) -> CarrelError:
        name = self._kind.name
        if not start:
            return self._wrong_kind("It is empty.", "Check the program that wrote or sent it.")
        for signature, program in _DECOMPRESSORS.items():
            if start.startswith(signature):
                hint = f"If it holds the {name}, get that out first, as with `{program}`."
                return self._wrong_kind("It is compressed.", hint)
        if start.startswith(b"--") and b"form-data" in start:
            hint = "Send the file itself as the body, as with `curl -X POST --upload-file`."
            return self._wrong_kind("It is a form.", hint)
        hint = f"Give the {name} as Carrel wrote it: not compressed, and not unpacked and packed again."
        return self._wrong_kind(f"It does not start with {OPENING}.", hint)

    def _other_kind(self, name: str) -> CarrelError:
        hint = f"`{_COMMANDS[name]}` reads that kind." if name in _COMMANDS else "Name another file."
        return self._wrong_kind(f"Its kind is {quoted(name, 40)}.", hint)

    def _wrong_kind(self, reason: str, hint: str) -> CarrelError:
        return CarrelError("invalid_argument", f"This is not a Carrel {self._kind.name}. {reason}", hint)

    def _read_header(self, data: bytes) -> Member:
        try:
            block = headers.parse_block(data)
            extended = b""
            if block.flag == headers.EXTENDED and block.size <= _MAX_EXTENDED_BYTES:
                extended = self._read(block.size)
                self._read(len(headers.padding(block.size)))
                block = headers.parse_block(self._read(headers.BLOCK))
            return headers.member_of(block, extended)
        except ValueError:
            raise self._kind.damaged("a header is not as it was written") from None

    def _check_place(self, member: Member) -> None:
        if not stays_inside(member.name) or self._is_behind_link(member.name):
            raise self._kind.damaged(f"the path {quoted(member.name)} leads out of its place")
        if member.type == "symlink":
            if not self._takes_links or not member.target or "\0" in member.target:
                raise self._kind.damaged(f"{quoted(member.name)} is a link that it cannot hold")
            self._links.add(member.name)

    def _is_behind_link(self, name: str) -> bool:
        while name and self._links:
            if name in self._links:
                return True
            name = name.rpartition("/")[0]
        return False

    def _check_closing(self, block: bytes, digest: str) -> None:
        expected = closing_bytes(digest)
        if block + self._read(len(expected) - len(block)) != expected:
            raise self._kind.damaged("its content is not as it was written")
        if self._source.read(1):
            raise self._kind.damaged("something follows its end")

    def _content(self) -> Iterator[bytes]:
        while self._unread:
            chunk = self._read(min(self._unread, CHUNK))
            self._unread -= len(chunk)
            yield chunk

    def _read(self, size: int) -> bytes:
        data = self._read_up_to(size)
        if len(data) < size:
            raise self._kind.damaged("it is cut off")
        return data

    def _read_up_to(self, size: int) -> bytes:
        pieces = []
        while size and (piece := self._source.read(size)):
            pieces.append(piece)
            size -= len(piece)
        data = b"".join(pieces)
        self._digest.update(data)
        return data
