"""The kept content of an import: proving it, and writing it into packs of the new workspace."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from carrel import disk, disk_reserve
from carrel.change.content_reader import ContentReader
from carrel.change.content_writer import PACK_BYTES, pack_name
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.records import ContentRecord, damaged
from carrel.maintenance.exports.spool import Extent


def index_content(index: ContentIndex, records: Iterable[ContentRecord], content_bytes: Extent) -> None:
    """Fill the index, and refuse content that is not what its digest says. `content_bytes` is where its bytes lie."""
    end = 0
    for record in records:
        if record.start != end or record.start + record.size > content_bytes.size:
            raise damaged("kept content does not lie where its record says")
        if record.spare and (record.parts or record.zstd or not record.size):
            raise damaged("a spare copy is not a plain one")
        end += record.size
        index.add(record.model_copy(update={"start": content_bytes.start + record.start}))
    if next(index.unsound(), None):
        raise damaged("kept content does not match its digest")


def content_rows(index: ContentIndex, reader: ContentReader) -> Iterator[dict[str, Any]]:
    """Write the packs, and yield the rows of `contents`. All is durable once the last has been taken.

    No bytes go into the database, which keeps the import's transactions few.
    """
    with _Packs(reader) as packs:
        for record in index.records():
            pack = start = None
            if record.size:
                pieces = index.spool.read(Extent(record.start, record.size))
                pack, start = packs.add(pieces, record.size, alone=record.spare)
            yield {
                "workspace_id": reader.workspace_id,
                "digest": record.digest,
                "size": record.size,
                "data": None if pack else b"",
                "parts": bytes.fromhex("".join(record.parts)) or None,
                "pack": pack,
                "start": start,
                "compressed": record.zstd,
                "appends": record.appends,
                "spare": record.spare,
            }
        packs.end_pack()


class _Packs(ExitStack):
    """Writes one pack after another."""

    def __init__(self, reader: ContentReader) -> None:
        super().__init__()
        self._reader = reader
        self._pack: disk.Draft | None = None
        self._name = ""

    def add(self, pieces: Iterable[bytes], size: int, *, alone: bool) -> tuple[str, int]:
        """Returns the pack's name and the start in it. A spare copy is `alone`, since it is deleted with its pack."""
        if alone or (self._pack and self._pack.size >= PACK_BYTES):
            self.end_pack()
        if self._pack is None:
            self._reader.make_folder()
            self._pack = self.enter_context(disk.Draft.within(self._reader.folder, 0o600))
            self._name = pack_name()
        disk_reserve.require_room(self._pack.fd, size)
        start = self._pack.size
        for piece in pieces:
            self._pack.write(piece)
        if alone:
            self.end_pack()
        return self._name, start

    def end_pack(self) -> None:
        if self._pack:
            self._pack.publish(self._name)
            self._pack = None
            self.close()
