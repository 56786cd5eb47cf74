"""Reading *kept content*: the copies of files' bytes from which history restores earlier versions.

Content is named by its digest, and each workspace has its own. A row of the table `contents` stands for the
content of its `parts`, which are other rows, followed by bytes of its own. That one rule covers three cases:

    a small file, or a chunk   no parts                     its own bytes
    a large file               its chunks                   no bytes of its own
    an append                  the content before it        the added bytes

A row's own bytes are in the database, or in a *pack*, a file under `history/<workspace id>/`. `content_writer.py`
writes them.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import zstandard
from sqlalchemy import ColumnElement, bindparam, select

from carrel import disk
from carrel.db.rows import columns_for
from carrel.db.schema import contents
from carrel.errors import CarrelError
from carrel.files.versions import as_digest
from carrel.store import Store

_DIGEST_BYTES = 16
_ASKED_AT_ONCE = 500
_QUICKER_TO_LIST_FROM = 5000  # with this many digests, listing all is quicker than asking for each


class _ContentRow(NamedTuple):
    """Where the bytes of one row of `contents` are."""

    parts: bytes | None
    data: bytes | None
    pack: str | None
    start: int | None
    size: int
    compressed: bool


_THIS_ROW = (contents.c.workspace_id == bindparam("workspace_id"), contents.c.digest == bindparam("digest"))
_APPENDS = select(contents.c.appends).where(*_THIS_ROW)
_SPARE_PACK = select(contents.c.spare, contents.c.pack).where(*_THIS_ROW)
_STORED = select(*columns_for(_ContentRow, contents)).where(*_THIS_ROW)


class DamagedContentError(CarrelError):
    """Kept content is missing, or does not match its digest."""

    def __init__(self) -> None:
        super().__init__(
            "not_found",
            "Content that history should hold is missing or damaged. Nothing was changed.",
            "Ask the operator to run `carrel doctor --fix`, or use another version.",
        )


class ContentReader:
    """One workspace's kept content. Add to it and remove from it only under the workspace's lock."""

    def __init__(self, store: Store, workspace_id: str) -> None:
        self.store = store
        self.workspace_id = workspace_id
        self.folder = f"{store.data.history}/{workspace_id}"

    @property
    def own(self) -> ColumnElement[bool]:
        """The condition that a row of `contents` is this workspace's."""
        return contents.c.workspace_id == self.workspace_id

    def appends_in(self, digest: str) -> int | None:
        """How many appends the content is stored as, or None if it is not kept."""
        row = self.store.db.direct((_APPENDS, {"workspace_id": self.workspace_id, "digest": digest}))
        if row is None:
            return None
        (appends,) = row
        return int(appends)

    def has(self, digest: str) -> bool:
        """Whether the content is kept, in full or as a spare copy."""
        return self.appends_in(digest) is not None

    def look_up(self, digest: str) -> tuple[bool, str | None]:
        """Whether the content is kept in full and, if it is kept only as a spare copy, that copy's pack."""
        row = self.store.db.direct((_SPARE_PACK, {"workspace_id": self.workspace_id, "digest": digest}))
        if row is None:
            return False, None
        is_spare, pack = row
        return (False, pack) if is_spare else (True, None)

    def missing(self, digests: Collection[str], *, counting_spares: bool = True) -> set[str]:
        """Those of the digests whose content is not kept."""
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
        hasher = hashlib.sha256()
        held_back = b""
        for piece in self._pieces(digest):
            hasher.update(piece)
            if len(held_back) >= disk.CHUNK:
                yield held_back
                held_back = b""
            held_back += piece
        if as_digest(hasher) != digest:
            raise DamagedContentError
        yield held_back

    def make_folder(self) -> None:
        """Make the workspace's folder of packs, durably, if it is not there yet."""
        with suppress(FileExistsError):
            os.mkdir(self.folder)
            disk.sync_folder(self.store.data.history)

    def packs(self) -> set[str]:
        """The names of the packs that rows refer to."""
        with self.store.db.read() as connection:
            query = select(contents.c.pack).where(self.own, contents.c.pack.is_not(None)).distinct()
            return set(connection.scalars(query))

    def files(self) -> set[str]:
        """The names of the packs on disk."""
        with suppress(FileNotFoundError):
            return {name for name in os.listdir(self.folder) if not name.startswith(disk.TEMPORARY_PREFIX)}
        return set()

    def delete_unused_packs(self) -> None:
        for name in self.files() - self.packs():
            os.unlink(os.path.join(self.folder, name))

    def _pieces(self, digest: str) -> Iterator[bytes]:
        """The content, unchecked. A row is on the stack twice: to be looked up, and again behind its parts."""
        stack: list[tuple[str, _ContentRow | None]] = [(digest, None)]
        while stack:
            digest, row = stack.pop()
            if row is not None:
                yield from self._own_bytes(digest, row)
                continue
            row = self._row(digest)
            stack.append((digest, row))
            stack.extend((part, None) for part in reversed(split_parts(row.parts)))

    def _row(self, digest: str) -> _ContentRow:
        row = self.store.db.direct((_STORED, {"workspace_id": self.workspace_id, "digest": digest}))
        if row is None:
            raise DamagedContentError
        return _ContentRow._make(row)

    def _own_bytes(self, digest: str, row: _ContentRow) -> Iterator[bytes]:
        if row.pack is None:
            if row.data:
                yield _decompressed(row.data) if row.compressed else row.data
            return
        try:
            fd = os.open(os.path.join(self.folder, row.pack), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            newer = self._row(digest)
            if newer == row:
                raise DamagedContentError from None
            if newer.parts == row.parts:  # pruning has just moved it to another pack
                yield from self._own_bytes(digest, newer)
            else:  # a spare copy has just given way to content with parts
                yield from self._pieces(digest)
            return
        try:
            assert row.start is not None
            pieces = disk.read_chunks(fd, row.start, row.start + row.size)
            if row.compressed:
                yield _decompressed(b"".join(pieces))
            else:
                yield from pieces
        finally:
            os.close(fd)


def split_parts(parts: bytes | None) -> list[str]:
    """The digests in the column `parts`, which holds their bytes one after another."""
    return parts.hex(" ", _DIGEST_BYTES).split() if parts else []


def _decompressed(data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except zstandard.ZstdError:
        raise DamagedContentError from None
