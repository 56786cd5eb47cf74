"""An export's kept content, indexed on disk so that it can be read and proved against its digests.

The exporter leaves out what fails that proof, and the importer refuses it. So whatever Carrel exports, it imports.
"""

import hashlib
import sqlite3
from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain

import zstandard

from carrel.change.content_reader import DamagedContentError, split_parts
from carrel.errors import CarrelError
from carrel.files.versions import as_digest, content_digest
from carrel.maintenance.exports.records import ContentRecord
from carrel.maintenance.exports.spool import Extent, Spool
from carrel.settings import KIB, MIB

_LARGEST_COMPRESSED_BYTES = 256 * MIB  # once unpacked. An append is compressed as one piece
_DEEPEST = 10_000  # parts within parts
_LOOK_UP_BYTES = 4 * KIB  # what finding a part counts for, so that empty parts count too
_MOST_HASHES_REMEMBERED = 10_000
_COLUMNS = "digest, parts, start, size, zstd, appends, spare"


class ContentIndex:
    """The records of kept content, whose bytes lie in `spool`. Close it after use."""

    def __init__(self, spool: Spool, most_bytes_read: int | None = None) -> None:
        """Parts can make a little content stand for a vast amount. `most_bytes_read` bounds that."""
        self.spool = spool
        self.stored_bytes = 0
        """The room that all the added records take in a workspace's history."""
        self._most_bytes_read = most_bytes_read
        self._bytes_read = 0
        self._hashes: OrderedDict[str, hashlib._Hash] = OrderedDict()
        """Of the content that was proved last, so that an append to it is proved without reading it again."""
        self._db = sqlite3.connect("")  # on disk once it is large, and with no name
        self._db.execute(f"CREATE TABLE content ({_COLUMNS}, length, UNIQUE (digest))")

    def add(self, record: ContentRecord) -> None:
        """Add a record, whose `start` is a place in the spool. Of two with one digest, the first counts."""
        parts = bytes.fromhex("".join(record.parts))
        values = (record.digest, parts, record.start, record.size, record.zstd, record.appends, record.spare)
        statement = f"INSERT OR IGNORE INTO content ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        if self._db.execute(statement, values).rowcount:
            self.stored_bytes += record.size + len(parts)

    def add_bytes(self, data: bytes) -> str:
        """Add new content, and return its digest."""
        digest = content_digest([data])
        if not self.has(digest):
            stored = min(data, zstandard.compress(data), key=len)
            start, size = self.spool.add([stored])
            self.add(ContentRecord(digest=digest, start=start, size=size, zstd=stored is not data))
            self._set_length(digest, len(data))
        return digest

    def records(self, order: str = "rowid") -> Iterator[ContentRecord]:
        return map(_record_of, self._db.execute(f"SELECT {_COLUMNS} FROM content ORDER BY {order}"))

    def has(self, digest: str) -> bool:
        return self._db.execute("SELECT 1 FROM content WHERE digest = ?", (digest,)).fetchone() is not None

    def length_of(self, digest: str) -> int | None:
        """The length of proved content, once it is put together. None if it is not kept."""
        row = self._db.execute("SELECT length FROM content WHERE digest = ?", (digest,)).fetchone()
        return row[0] if row else None

    def remove(self, digest: str) -> None:
        self._db.execute("DELETE FROM content WHERE digest = ?", (digest,))

    def read(self, digest: str, most_bytes: int) -> bytes | None:
        """Proved content, or None if it is not kept or is longer than `most_bytes`."""
        if not self.has(digest):
            return None
        data = bytearray()
        for piece in self._pieces(digest):
            data += piece
            if len(data) > most_bytes:
                return None
        return bytes(data)

    def unsound(self) -> Iterator[ContentRecord]:
        """The records that lack a part, rest on an unsound one, or do not give the content that their digest names."""
        for record in self.records("appends, rowid"):
            try:
                self._prove(record)
            except DamagedContentError:
                yield record

    def close(self) -> None:
        self._db.close()

    def _prove(self, record: ContentRecord) -> None:
        parts = record.parts
        if parts and parts[0] in self._hashes:
            running = self._hashes[parts[0]].copy()
            length = self.length_of(parts[0]) or 0
            parts = parts[1:]
        else:
            running = hashlib.sha256()
            length = 0
        for piece in chain(chain.from_iterable(map(self._pieces, parts)), self._own_bytes(record)):
            running.update(piece)
            length += len(piece)
        if as_digest(running) != record.digest:
            raise DamagedContentError
        self._set_length(record.digest, length)
        self._hashes[record.digest] = running
        if len(self._hashes) > _MOST_HASHES_REMEMBERED:
            self._hashes.popitem(last=False)

    def _set_length(self, digest: str, length: int) -> None:
        self._db.execute("UPDATE content SET length = ? WHERE digest = ?", (length, digest))

    def _pieces(self, digest: str) -> Iterator[bytes]:
        """The content, unchecked. The stack has each record on the way down, with the parts that are still to come."""
        top = self._find(digest)
        stack = [(top, iter(top.parts))]
        on_the_way = {digest}
        while stack:
            record, parts = stack[-1]
            part = next(parts, None)
            if part is None:
                stack.pop()
                on_the_way.remove(record.digest)
                yield from self._own_bytes(record)
                continue
            if part in on_the_way or len(stack) > _DEEPEST:
                raise DamagedContentError
            inner = self._find(part)
            stack.append((inner, iter(inner.parts)))
            on_the_way.add(part)

    def _find(self, digest: str) -> ContentRecord:
        self._count(_LOOK_UP_BYTES)
        row = self._db.execute(f"SELECT {_COLUMNS} FROM content WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            raise DamagedContentError
        return _record_of(row)

    def _own_bytes(self, record: ContentRecord) -> Iterator[bytes]:
        pieces = self.spool.read(Extent(record.start, record.size))
        if record.zstd:
            if record.size > _LARGEST_COMPRESSED_BYTES:
                raise DamagedContentError
            pieces = iter([_decompressed(b"".join(pieces))])
        for piece in pieces:
            self._count(len(piece))
            yield piece

    def _count(self, size: int) -> None:
        self._bytes_read += size
        if self._most_bytes_read is not None and self._bytes_read > self._most_bytes_read:
            raise CarrelError(
                "too_large",
                f"The export's versions come to more than {self._most_bytes_read:d} bytes. Nothing was imported.",
                "Ask the operator for a larger quota, or have the history pruned before it is exported.",
            )


def _record_of(row: tuple[str, bytes, int, int, int, int, int]) -> ContentRecord:
    digest, parts, start, size, zstd, appends, spare = row
    return ContentRecord(
        digest=digest,
        parts=split_parts(parts),
        start=start,
        size=size,
        zstd=bool(zstd),
        appends=appends,
        spare=bool(spare),
    )


def _decompressed(data: bytes) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(data) <= _LARGEST_COMPRESSED_BYTES:
            raise DamagedContentError
        return zstandard.decompress(data)
    except zstandard.ZstdError:
        raise DamagedContentError from None
