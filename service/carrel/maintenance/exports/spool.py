"""A `Spool` is a temporary file with no name, in which an export waits. Not even a kill leaves anything of it."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from carrel import disk, disk_reserve
from carrel.maintenance.exports.records import R, Record, damaged, parse
from carrel.settings import MIB
from carrel.store import Store

_LONGEST_LINE_BYTES = 128 * MIB


class Extent(NamedTuple):
    """Where some bytes lie in a spool."""

    start: int
    size: int


class Spool:
    """Bytes are added at its end, and read from anywhere. Close it, or use it in a `with`."""

    def __init__(self, store: Store) -> None:
        store.data.cache.mkdir(exist_ok=True)
        self.file = tempfile.TemporaryFile(  # noqa: SIM115
            buffering=disk.CHUNK, dir=store.data.cache, prefix=disk.TEMPORARY_PREFIX
        )
        self.size = 0
        self._room_checked_up_to = 0

    def add(self, pieces: Iterable[bytes]) -> Extent:
        start = self.size
        for piece in pieces:
            if self.size + len(piece) > self._room_checked_up_to:
                disk_reserve.require_room(self.file.fileno(), len(piece) + disk.CHUNK)
                self._room_checked_up_to = self.size + len(piece) + disk.CHUNK
            self.size += self.file.write(piece)
        return Extent(start, self.size - start)

    def add_records(self, records: Iterable[Record]) -> Extent:
        return self.add(record.line() for record in records)

    def read(self, extent: Extent) -> Iterator[bytes]:
        self.file.flush()
        end = extent.start + extent.size
        for offset in range(extent.start, end, disk.CHUNK):
            yield os.pread(self.file.fileno(), min(disk.CHUNK, end - offset), offset)

    def records(self, kind: type[R], extent: Extent, part: str) -> Iterator[R]:
        """The checked records of the export's part `part`, which lies at `extent`."""
        unended = bytearray()
        for piece in self.read(extent):
            *lines, rest = piece.split(b"\n")
            for line in lines:
                yield parse(kind, bytes(unended + line), part)
                unended.clear()
            unended += rest
            if len(unended) > _LONGEST_LINE_BYTES:
                raise damaged(f"a line of {part} is longer than {_LONGEST_LINE_BYTES} bytes")
        if unended:
            raise damaged(f"the last line of {part} is cut off")

    def close(self) -> None:
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
