"""Reading kept content. It is named by its digest, and each workspace has its own.

A row of `content_reader` is the content of its `parts`, followed by bytes of its own. That one rule gives a small
file or a chunk (no parts), a large file (its chunks), and an append (the earlier content, and the addition).
A row's own bytes are in the database, or in a *pack* under `history/`. `content_writer` writes them.
"""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import zstandard
from sqlalchemy import ColumnElement, bindparam, select

from carrel import disk
from carrel.db.schema import contents
from carrel.errors import CarrelError
from carrel.files.versions import as_digest
from carrel.store import Store

_DIGEST_BYTES = 16
_ASKED_AT_ONCE = 500
_QUICKER_TO_LIST_FROM = 5000

_ROW = (contents.c.workspace_id == bindparam("workspace_id"), contents.c.digest == bindparam("digest"))
_APPENDS = select(contents.c.appends).where(*_ROW)
_SPARE_PACK = select(contents.c.spare, contents.c.pack).where(*_ROW)
_STORED = select(*contents.c["parts", "data", "pack", "start", "size", "compressed"]).where(*_ROW)


class DamagedContentError(CarrelError):
    def __init__(self) -> None:
        super().__init__(
            "not_found",
            "Content that history should hold is missing or damaged. Nothing was changed.",
            "Ask the operator to run `carrel doctor --fix`, or use another version.",
        )


class ContentReader:
    """Add to it and remove from it only under the workspace's lock."""

    def __init__(self, store: Store, workspace_id: str) -> None:
        self.store = store
        self.workspace_id = workspace_id
        self.folder = f"{store.data.history}/{workspace_id}"

    @property
    def own(self) -> ColumnElement[bool]:
        return contents.c.workspace_id == self.workspace_id

    def appends_in(self, digest: str) -> int | None:
        """How many appends it is stored as, or None if it is not kept."""
        row = self.store.db.direct((_APPENDS, {"workspace_id": self.workspace_id, "digest": digest}))
        return row[0] if row else None

    def has(self, digest: str) -> bool:
        return self.appends_in(digest) is not None

    def look_up(self, digest: str) -> tuple[bool, str | None]:
        """Whether it is kept in full and, if it is kept only as a spare copy, that copy's pack."""
        row = self.store.db.direct((_SPARE_PACK, {"workspace_id": self.workspace_id, "digest": digest}))
        if row is None:
            return False, None
        is_spare, pack = row
        return (False, pack) if is_spare else (True, None)

    def missing(self, digests: Collection[str], *, counting_spares: bool = True) -> set[str]:
        missing = set(digests)
        kept = select(contents.c.digest).where(self.own)
        if not counting_spares:
            kept = kept.where(~contents.c.spare)
        with self.store.db.read() as connection:
            if len(missing) >= _QUICKER_TO_LIST_FROM:
                return missing.difference(connection.scalars(kept))
            asked = sorted(missing)
            for start in range(0, len(asked), _ASKED_AT_ONCE):
                among = contents.c.digest.in_(asked[start : start + _ASKED_AT_ONCE])
                missing.difference_update(connection.scalars(kept.where(among)))
        return missing

    def read(self, digest: str) -> Iterator[bytes]:
        """The content in pieces. The last comes only once all of it has proved to have that digest."""
        running, held = hashlib.sha256(), b""
        for piece in self._pieces(digest):
            running.update(piece)
            if len(held) >= disk.CHUNK:
                yield held
                held = b""
            held += piece
        if as_digest(running) != digest:
            raise DamagedContentError
        yield held

    def make_folder(self) -> None:
        with suppress(FileExistsError):
            os.mkdir(self.folder)
            disk.sync_folder(self.store.data.history)

    def packs(self) -> set[str]:
        """Those that rows refer to."""
        with self.store.db.read() as connection:
            query = select(contents.c.pack).where(self.own, contents.c.pack.is_not(None)).distinct()
            return set(connection.scalars(query))

    def files(self) -> set[str]:
        """The packs on disk."""
        with suppress(FileNotFoundError):
            return {name for name in os.listdir(self.folder) if not name.startswith(disk.TEMPORARY_PREFIX)}
        return set()

    def delete_unused_packs(self) -> None:
        for name in self.files() - self.packs():
            os.unlink(os.path.join(self.folder, name))

    def _pieces(self, digest: str) -> Iterator[bytes]:
        ahead: list[tuple[str, Sequence[Any] | None]] = [(digest, None)]
        while ahead:
            digest, row = ahead.pop()
            if row is not None:
                yield from self._own_bytes(digest, row)
                continue
            row = self._row(digest)
            ahead.append((digest, row))
            ahead.extend((part, None) for part in reversed(split_parts(row[0])))

    def _row(self, digest: str) -> Sequence[Any]:
        row = self.store.db.direct((_STORED, {"workspace_id": self.workspace_id, "digest": digest}))
        if row is None:
            raise DamagedContentError
        return row

    def _own_bytes(self, digest: str, row: Sequence[Any]) -> Iterator[bytes]:
        _, data, pack, start, size, compressed = row
        if pack is None:
            if data:
                yield _decompressed(data) if compressed else data
            return
        try:
            fd = os.open(os.path.join(self.folder, pack), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            if (newer := self._row(digest)) == row:
                raise DamagedContentError from None
            # Pruning has just moved it to another pack, or a spare copy has given way to one with parts.
            yield from self._own_bytes(digest, newer) if newer[0] == row[0] else self._pieces(digest)
            return
        try:
            pieces = disk.read_chunks(fd, start, start + size)
            yield from [_decompressed(b"".join(pieces))] if compressed else pieces
        finally:
            os.close(fd)


def split_parts(parts: bytes | None) -> list[str]:
    return parts.hex(" ", _DIGEST_BYTES).split() if parts else []


def _decompressed(data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except zstandard.ZstdError:
        raise DamagedContentError from None
