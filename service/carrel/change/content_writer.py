"""Writing kept content, so that a small change costs a small amount.

Large content is cut into chunks where its own bytes say (FastCDC), so an edit alters only the chunks round
it, and only chunks that are new are compressed and stored. What one call adds goes into the database, where it
shares the change's commit, until there is enough of it to be worth a pack's own syncs.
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

from carrel import disk
from carrel.change.content_reader import ContentReader, split_parts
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

_of_thread = threading.local()


class ContentWriter:
    """The content that one call adds. It counts as kept once `rows` are committed."""

    def __init__(
        self, contents: ContentReader, before_pack: Callable[[int], None], *, is_ahead: bool = False
    ) -> None:
        """`before_pack` is told how many bytes are about to be written to the disk, and may refuse.

        One that `is_ahead` works without the workspace's lock. Its packs stay hidden until another adopts it.
        """
        self._is_ahead = is_ahead
        self._hidden_packs: dict[str, str] = {}
        """Each one's hidden name, by the name that its rows give."""
        self._found_kept: set[str] = set()
        """Content that it did not store, since it was there."""
        self.rows: dict[str, dict[str, Any]] = {}
        self.made_packs = False
        self._contents = contents
        self._before_pack = before_pack
        self._in_database = 0
        self._pack: disk.Draft | None = None
        self._pack_name = ""
        self._spare_packs: dict[str, str] = {}
        """By digest, those that it has come across."""
        self._needs_sync = False

    def has(self, digest: str) -> bool:
        """Whether it is kept in full. A spare copy does not count."""
        if digest in self._found_kept or (digest in self.rows and not self.rows[digest]["spare"]):
            return True
        is_kept, spare_pack = self._contents.look_up(digest)
        if spare_pack:
            self._spare_packs[digest] = spare_pack
        if is_kept:
            self._found_kept.add(digest)
        return is_kept

    def adopt(self, ahead: "ContentWriter") -> None:
        """Take over its content, unless pruning has meanwhile removed parts that this is made of."""
        parts = {part for row in ahead.rows.values() for part in split_parts(row["parts"])}
        if self._contents.missing(parts - ahead.rows.keys(), counting_spares=False):
            return
        while ahead._hidden_packs:
            self._begin_packs()
            name, hidden = ahead._hidden_packs.popitem()
            os.rename(f"{self._contents.folder}/{hidden}", f"{self._contents.folder}/{name}")
        self.rows |= ahead.rows
        self._spare_packs |= ahead._spare_packs

    def lacks(self, digest: str) -> bool:
        """Whether there is not even a spare copy."""
        return digest not in self.rows and not self._contents.has(digest)

    def add_spare(self, digest: str, copy: disk.Draft) -> None:
        """`copy` lies in the history's folder, and its content is one that this `lacks`."""
        name = pack_name()
        copy.rename(name)
        self.made_packs = True
        self._spare_packs[digest] = name
        self.rows[digest] = self._row(digest) | {"size": copy.size, "pack": name, "start": 0, "spare": True}

    def delete_superseded(self) -> None:
        """After the commit: the spare copies of what is now kept in full."""
        for digest, name in self._spare_packs.items():
            if digest in self.rows and not self.rows[digest]["spare"]:
                os.unlink(f"{self._contents.folder}/{name}")

    def add(self, content: Iterable[bytes], size: int) -> str:
        """Returns the digest of what was read, which is not the expected one if the file changed meanwhile."""
        if size <= _ONE_CHUNK_BYTES:
            data = b"".join(content)
            self._store(digest := content_digest([data]), data)
            return digest
        running, parts = hashlib.sha256(), list[str]()
        for chunks in _chunked(content, size):
            digests = [content_digest([chunk]) for chunk in chunks]
            new = self._contents.missing(digests, counting_spares=False)
            for digest, chunk in zip(digests, chunks, strict=True):
                running.update(chunk)
                if digest in new:
                    self._store(digest, chunk)
            parts += digests
        if [digest := as_digest(running)] != parts:
            self._store(digest, b"", parts)
        return digest

    def offer(self, digest: str, content: Iterable[bytes], size: int) -> None:
        """`add`, for content that is sure to have this digest and may be kept already."""
        if size < _COMPRESSED_FROM and self._in_database + size <= _IN_DATABASE_BYTES:
            self._store(digest, b"".join(content))  # quicker than asking: the database drops a second copy
        elif not self.has(digest):
            self.add(content, size)

    def add_appended(self, digest: str, earlier: str, addition: bytes) -> bool:
        """As the earlier content and the addition, unless that would be slow to read or wasteful."""
        appends = (
            self.rows[earlier]["appends"] if earlier in self.rows else self._contents.appends_in(earlier)
        )
        if appends is None or appends >= _MOST_APPENDS:
            return False
        self._store(digest, addition, [earlier], appends + 1)
        return True

    def add_by_link(self, entry: Entry, digest: str, size: int) -> None:
        """For a file that is being deleted from a full disk: the file itself becomes a pack, which takes no room.

        Only then, since a program that has it open can still alter it. Reading would notice that.
        """
        name = self._new_pack_name()
        try:
            os.link(
                entry.name, f"{self._contents.folder}/{name}", src_dir_fd=entry.folder, follow_symlinks=False
            )
        except OSError as error:
            if error.errno in (errno.EXDEV, errno.EPERM, errno.ENOTSUP):  # only a copy would do
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            raise
        self.rows[digest] = self._row(digest) | {"size": size, "pack": name, "start": 0}

    def sync(self) -> None:
        """Return once all that `rows` refer to is durable."""
        self.end_pack()
        if self._needs_sync:
            disk.sync_folder(self._contents.folder)

    def end_pack(self) -> None:
        if self._pack:
            self._pack.sync()
            self._close_pack()

    def close(self) -> None:
        self._close_pack()
        while self._hidden_packs:
            with suppress(OSError):  # `carrel doctor` finds what stays
                os.unlink(f"{self._contents.folder}/{self._hidden_packs.popitem()[1]}")

    def _close_pack(self) -> None:
        if self._pack:
            self._pack.close()
            self._pack = None

    def _store(self, digest: str, data: bytes, parts: Iterable[str] = (), appends: int = 0) -> None:
        if digest in self.rows and not self.rows[digest]["spare"]:
            return
        row = self._row(digest) | {"appends": appends, "parts": bytes.fromhex("".join(parts)) or None}
        if len(data) >= _COMPRESSED_FROM and len(smaller := _compressed(data)) < len(data):
            data, row["compressed"] = smaller, True
        row["size"] = len(data)
        if not data or self._in_database + len(data) <= _IN_DATABASE_BYTES:
            self._in_database += len(data)
            row["data"] = data
        else:
            row["pack"], row["start"] = self._into_pack(data)
        self.rows[digest] = row

    def _row(self, digest: str) -> dict[str, Any]:
        empty = dict.fromkeys(("data", "parts", "pack", "start"))
        return {
            "workspace_id": self._contents.workspace_id,
            "digest": digest,
            "compressed": False,
            "appends": 0,
            "spare": False,
        } | empty

    def _into_pack(self, data: bytes) -> tuple[str, int]:
        if self._pack and self._pack.size >= PACK_BYTES:
            self.end_pack()
        self._before_pack(len(data))
        if self._pack is None:
            self._pack_name = self._new_pack_name()
            self._pack = disk.Draft.within(self._contents.folder, 0o600)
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
            self._contents.make_folder()


def pack_name() -> str:
    return f"pack-{secrets.token_hex(8)}"


def _chunked(content: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """The chunks, a few MiB of them at a time."""
    cutter, buffer = FastCDC(16 * KIB if size < _HUGE_BYTES else 128 * KIB), b""
    for piece in itertools.chain(filter(None, content), [b""]):
        buffer += piece
        if len(buffer) >= 4 * MIB or not piece:
            chunks = [bytes(chunk.data) for chunk in cutter.cut_buf(buffer)]
            buffer = chunks.pop() if piece else b""  # the last one ended only because the buffer did
            yield chunks


def _compressed(data: bytes) -> bytes:
    if not hasattr(_of_thread, "compressor"):
        _of_thread.compressor = zstandard.ZstdCompressor()
    compressed: bytes = _of_thread.compressor.compress(data)
    return compressed
