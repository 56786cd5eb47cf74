"""Writing kept content, so that a small change takes little room and time. `content_reader.py` describes the
format.

Large content is cut into chunks at places that its own bytes decide (FastCDC). An edit then alters only the chunks
around it, and only new chunks are compressed and stored.

What one call adds goes into the database, where it shares the change's commit. Once there is enough of it to be
worth the extra syncs, the rest goes into a pack.
"""

import errno
import hashlib
import itertools
import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import zstandard
from pyfastcdc import FastCDC
from sqlalchemy import text

from carrel import disk
from carrel.change.content_reader import ContentReader, split_parts
from carrel.db.schema import contents
from carrel.files.versions import as_digest, content_digest
from carrel.jail import Entry
from carrel.settings import KIB, MIB

PACK_BYTES = 16 * MIB
"""Pruning rewrites a pack to free a part of it, and needs this much room to."""

_IN_DATABASE_BYTES = 256 * KIB
_ONE_CHUNK_BYTES = 64 * KIB
_HUGE_BYTES = 64 * MIB  # from here on chunks are larger, so that a file's list of them stays short
_MOST_APPENDS = 500  # reading a version costs a query for each
_COMPRESSED_FROM = 8 * KIB  # below this, compressing slows a write more than it saves

_CHUNK_BYTES = 16 * KIB  # on average
_HUGE_CHUNK_BYTES = 128 * KIB
_CUT_AT_ONCE_BYTES = 4 * MIB

_COLUMNS = contents.c.keys()
_UPDATES = [f"{column.name} = excluded.{column.name}" for column in contents.c if not column.primary_key]
INSERT_CONTENT = text(
    f"INSERT INTO contents ({', '.join(_COLUMNS)}) VALUES (:{', :'.join(_COLUMNS)}) "
    f"ON CONFLICT (workspace_id, digest) DO UPDATE SET {', '.join(_UPDATES)} "
    "WHERE contents.spare AND NOT excluded.spare"
)
"""Inserts a writer's `rows`. A row that is there already stays, unless a full copy replaces a spare one."""

_thread_local = threading.local()


class ContentWriter:
    """Collects the content that one call adds. It counts as kept once `rows` have been committed."""

    def __init__(
        self, reader: ContentReader, before_pack: Callable[[int], None], *, is_ahead: bool = False
    ) -> None:
        """`before_pack` is told how many bytes are about to be written to the disk, and may refuse.

        A writer that `is_ahead` works without the workspace's lock, as for a checkpoint. Its packs keep hidden
        names until a writer that holds the lock adopts it.
        """
        self._is_ahead = is_ahead
        self._hidden_packs: dict[str, str] = {}
        """Each pack's hidden name, by the name that its rows give it."""
        self._already_kept: set[str] = set()
        """The digests that the database was found to hold in full."""
        self.rows: dict[str, dict[str, Any]] = {}
        """The rows to insert into `contents`, by digest."""
        self.made_packs = False
        self._reader = reader
        self._before_pack = before_pack
        self._bytes_in_database = 0
        self._pack: disk.Draft | None = None
        self._pack_name = ""
        self._spare_packs: dict[str, str] = {}
        """The pack of each spare copy that this writer has come across, by digest."""
        self._needs_sync = False

    def has(self, digest: str) -> bool:
        """Whether the content is kept in full, or is about to be. A spare copy does not count."""
        if digest in self._already_kept or self._adds_in_full(digest):
            return True
        is_kept, spare_pack = self._reader.look_up(digest)
        if spare_pack:
            self._spare_packs[digest] = spare_pack
        if is_kept:
            self._already_kept.add(digest)
        return is_kept

    def adopt(self, ahead: "ContentWriter") -> None:
        """Take over what a writer without the lock has added, unless pruning has since removed parts of it."""
        parts = {part for row in ahead.rows.values() for part in split_parts(row["parts"])}
        if self._reader.missing(parts - ahead.rows.keys(), counting_spares=False):
            return
        while ahead._hidden_packs:
            self._begin_packs()
            name, hidden = ahead._hidden_packs.popitem()
            os.rename(f"{self._reader.folder}/{hidden}", f"{self._reader.folder}/{name}")
        self.rows |= ahead.rows
        self._spare_packs |= ahead._spare_packs

    def lacks(self, digest: str) -> bool:
        """Whether there is not even a spare copy of the content."""
        return digest not in self.rows and not self._reader.has(digest)

    def add_spare(self, digest: str, copy: disk.Draft) -> None:
        """Keep `copy` as a spare copy. It lies in the folder of packs, and holds content that this writer `lacks`."""
        name = pack_name()
        copy.rename(name)
        self.made_packs = True
        self._spare_packs[digest] = name
        self.rows[digest] = self._empty_row(digest) | {
            "size": copy.size,
            "pack": name,
            "start": 0,
            "spare": True,
        }

    def delete_superseded(self) -> None:
        """Delete the spare copies of what is now kept in full. Call it after the commit."""
        for digest, name in self._spare_packs.items():
            if self._adds_in_full(digest):
                os.unlink(f"{self._reader.folder}/{name}")

    def add(self, content: Iterable[bytes], size: int) -> str:
        """Keep content, and return its digest. That is not the expected one if the file changed while it was read."""
        if size <= _ONE_CHUNK_BYTES:
            data = b"".join(content)
            digest = content_digest([data])
            self._store(digest, data)
            return digest
        hasher = hashlib.sha256()
        parts: list[str] = []
        for chunks in _chunked(content, size):
            chunk_digests = [content_digest([chunk]) for chunk in chunks]
            new = self._reader.missing(chunk_digests, counting_spares=False)
            for chunk_digest, chunk in zip(chunk_digests, chunks, strict=True):
                hasher.update(chunk)
                if chunk_digest in new:
                    self._store(chunk_digest, chunk)
            parts += chunk_digests
        digest = as_digest(hasher)
        if parts != [digest]:  # a lone chunk is the whole content already
            self._store(digest, b"", parts)
        return digest

    def offer(self, digest: str, content: Iterable[bytes], size: int) -> None:
        """Keep content that is sure to have this digest, unless it is kept already."""
        if size < _COMPRESSED_FROM and self._bytes_in_database + size <= _IN_DATABASE_BYTES:
            self._store(digest, b"".join(content))  # quicker than asking: the database drops a second copy
        elif not self.has(digest):
            self.add(content, size)

    def add_appended(self, digest: str, earlier: str, addition: bytes) -> bool:
        """Keep content as the `earlier` content and an addition.

        Returns False, and keeps nothing, if the earlier content is not kept or is too long a chain of appends.
        """
        appends = self.rows[earlier]["appends"] if earlier in self.rows else self._reader.appends_in(earlier)
        if appends is None or appends >= _MOST_APPENDS:
            return False
        self._store(digest, addition, [earlier], appends + 1)
        return True

    def add_by_link(self, entry: Entry, digest: str, size: int) -> None:
        """Keep a file that is being deleted from a full disk, by a hard link that makes the file itself a pack.

        That takes no room. It is done only then, since a program that has the file open can still alter it.
        Reading would notice that by the digest.
        """
        name = self._new_pack_name()
        try:
            os.link(
                entry.name, f"{self._reader.folder}/{name}", src_dir_fd=entry.folder, follow_symlinks=False
            )
        except OSError as error:
            if error.errno in (errno.EXDEV, errno.EPERM, errno.ENOTSUP):  # only a copy would do
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            raise
        self.rows[digest] = self._empty_row(digest) | {"size": size, "pack": name, "start": 0}

    def sync(self) -> None:
        """Return once all that `rows` refer to is durable."""
        self.end_pack()
        if self._needs_sync:
            disk.sync_folder(self._reader.folder)

    def end_pack(self) -> None:
        """Sync and close the pack that is being written, if there is one."""
        if self._pack:
            self._pack.sync()
            self._close_pack()

    def close(self) -> None:
        """Close the open pack, and delete the hidden packs that nobody has adopted."""
        self._close_pack()
        while self._hidden_packs:
            _, hidden = self._hidden_packs.popitem()
            with suppress(OSError):  # `carrel doctor` finds what stays
                os.unlink(f"{self._reader.folder}/{hidden}")

    def _adds_in_full(self, digest: str) -> bool:
        return digest in self.rows and not self.rows[digest]["spare"]

    def _close_pack(self) -> None:
        if self._pack:
            self._pack.close()
            self._pack = None

    def _store(self, digest: str, data: bytes, parts: Iterable[str] = (), appends: int = 0) -> None:
        if self._adds_in_full(digest):
            return
        row = self._empty_row(digest) | {"appends": appends, "parts": bytes.fromhex("".join(parts)) or None}
        if len(data) >= _COMPRESSED_FROM:
            compressed = _compressed(data)
            if len(compressed) < len(data):
                data = compressed
                row["compressed"] = True
        row["size"] = len(data)
        if not data or self._bytes_in_database + len(data) <= _IN_DATABASE_BYTES:
            self._bytes_in_database += len(data)
            row["data"] = data
        else:
            row["pack"], row["start"] = self._into_pack(data)
        self.rows[digest] = row

    def _empty_row(self, digest: str) -> dict[str, Any]:
        return {
            "workspace_id": self._reader.workspace_id,
            "digest": digest,
            "compressed": False,
            "appends": 0,
            "spare": False,
            "data": None,
            "parts": None,
            "pack": None,
            "start": None,
        }

    def _into_pack(self, data: bytes) -> tuple[str, int]:
        """Write to the open pack, or to a new one. Returns the pack's name and where the data starts in it."""
        if self._pack and self._pack.size >= PACK_BYTES:
            self.end_pack()
        self._before_pack(len(data))
        if self._pack is None:
            self._pack_name = self._new_pack_name()
            self._pack = disk.Draft.within(self._reader.folder, 0o600)
            if self._is_ahead:  # the lock's holder deletes any pack that no row refers to
                self._hidden_packs[self._pack_name] = self._pack.give_up()
            else:
                self._pack.rename(self._pack_name)
        start = self._pack.size
        self._pack.write(data)
        return self._pack_name, start

    def _new_pack_name(self) -> str:
        self._begin_packs()
        return pack_name()

    def _begin_packs(self) -> None:
        if not self._needs_sync:
            self._before_pack(0)
            self.made_packs = True
            self._needs_sync = True
            self._reader.make_folder()


def pack_name() -> str:
    """A new, random name for a pack."""
    return f"pack-{secrets.token_hex(8)}"


def _chunked(content: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """The chunks, a few MiB of them at a time."""
    cutter = FastCDC(_CHUNK_BYTES if size < _HUGE_BYTES else _HUGE_CHUNK_BYTES)
    buffer = b""
    for piece in itertools.chain(filter(None, content), [b""]):  # an empty piece marks the end
        buffer += piece
        if len(buffer) >= _CUT_AT_ONCE_BYTES or not piece:
            chunks = [bytes(chunk.data) for chunk in cutter.cut_buf(buffer)]
            buffer = chunks.pop() if piece else b""  # the last one ended only because the buffer did
            yield chunks


def _compressed(data: bytes) -> bytes:
    if not hasattr(_thread_local, "compressor"):
        _thread_local.compressor = zstandard.ZstdCompressor()
    compressed: bytes = _thread_local.compressor.compress(data)
    return compressed
