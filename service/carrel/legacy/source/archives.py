"""Writing and reading the archive file in which a notes table is saved before it is dropped.

An archive is JSON Lines: a header with the table's definition, a line for each row, and then a checksum.
`notes/drop_table.py` writes one for `--decommission`, and reads it for `--restore`.
"""

import base64
import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from carrel import disk, durable
from carrel.clock import now_ms
from carrel.errors import CarrelError
from carrel.legacy.source.column_mapping import ColumnPath, Fields
from carrel.legacy.source.database import SourceRow, SourceTable
from carrel.legacy.source.values import short_digest
from carrel.store import Store

_FORMAT = {"format": "carrel-table-archive", "version": 1}
DRAFT = f"{disk.TEMPORARY_PREFIX}archive"  # one name, so that the next run replaces what a killed run left
_CHECKSUM_MODULUS = 1 << 256
_TIMESTAMP_GLOB = "[0-9]" * 13  # milliseconds since 1970


@dataclass(frozen=True)
class TableDefinition:
    """The columns of a table, and the SQL statements that create it again."""

    columns: list[str]
    computed: list[str]
    """Those of the columns that the database fills itself."""
    before_rows: list[str]
    after_rows: list[str]
    """Indexes and triggers come after the rows, so that no trigger fires."""


class RowTally(NamedTuple):
    """The count and checksum of some rows. It does not depend on the order in which a database gives them."""

    rows: int = 0
    checksum: int = 0

    def plus(self, line: bytes) -> "RowTally":
        checksum = self.checksum + int.from_bytes(hashlib.sha256(line).digest())
        return RowTally(self.rows + 1, checksum % _CHECKSUM_MODULUS)


@dataclass(frozen=True)
class TableArchive:
    """An archive file, and what its header says about the table."""

    path: Path
    dialect: str
    table: SourceTable
    fields: Fields
    definition: TableDefinition

    def rows(self) -> Iterator[SourceRow]:
        """Read the rows. After the last, this raises if the file is not as it was written."""
        tally = RowTally()
        with open(self.path, "rb") as file:
            header = file.readline()
            for line in file:
                is_row = line.startswith(b"[")
                if not is_row:
                    if line == _checksum_line(header, tally) and not file.read(1):
                        return
                    break
                tally = tally.plus(line)
                yield self._parse_row(line)
        raise _damaged(self.path)

    def _parse_row(self, line: bytes) -> SourceRow:
        try:
            row = [_from_json(value) for value in json.loads(line)]
        except (ValueError, KeyError, TypeError):
            raise _damaged(self.path) from None
        if len(row) != len(self.definition.columns):
            raise _damaged(self.path)
        return row


def tally_of(rows: Iterable[SourceRow]) -> RowTally:
    tally = RowTally()
    for row in rows:
        tally = tally.plus(_row_line(row))
    return tally


def new_path(store: Store, kind: str, source: str, suffix: str) -> Path:
    """A name in `archives/` that sorts after every earlier one of this kind and source."""
    store.data.archives.mkdir(mode=0o700, exist_ok=True)
    disk.sync_folder(store.data.root)
    timestamp = now_ms()
    for earlier in _paths(store, kind, source, suffix):
        _, _, earlier_timestamp = earlier.stem.rpartition("-")
        timestamp = max(timestamp, int(earlier_timestamp) + 1)
    return store.data.archives / f"{kind}-{short_digest(source)}-{timestamp}{suffix}"


def write(archive: TableArchive, rows: Iterable[SourceRow]) -> None:
    """Write the archive's file durably. It appears whole or not at all."""
    about = {"dialect": archive.dialect, "table": archive.table, "fields": archive.fields}
    header = json.dumps(_FORMAT | about | asdict(archive.definition)).encode() + b"\n"
    tally = RowTally()
    with durable.drafting(archive.path.with_name(DRAFT)) as draft:
        with open(draft, "wb") as file:
            file.write(header)
            for line in map(_row_line, rows):
                file.write(line)
                tally = tally.plus(line)
            file.write(_checksum_line(header, tally))
        durable.publish(draft, archive.path)
    if hasattr(os, "posix_fadvise"):  # so that reading it back asks the disk
        with open(archive.path, "rb") as published:
            os.posix_fadvise(published.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read(path: Path) -> TableArchive:
    """Read an archive's header. Its rows are checked only as they are read."""
    try:
        with open(path, "rb") as file:
            header = json.loads(file.readline())
        if (header["format"], header["version"]) != tuple(_FORMAT.values()):
            raise CarrelError(
                "migration_failed", f"The archive {path.name} is from a newer release.", "Upgrade Carrel."
            )
        fields = {name: ColumnPath(column, tuple(keys)) for name, (column, keys) in header["fields"].items()}
        definition = TableDefinition(
            header["columns"], header["computed"], header["before_rows"], header["after_rows"]
        )
        return TableArchive(path, header["dialect"], SourceTable(*header["table"]), fields, definition)
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None


def newest(store: Store, source: str, table: str | None) -> TableArchive | None:
    """The last archive made from a source, of this table or of any."""
    for archive in map(read, sorted(_paths(store, "notes", source, ".jsonl"), reverse=True)):
        if table is None or table.lower() in (str(archive.table).lower(), archive.table.name.lower()):
            return archive
    return None


def _paths(store: Store, kind: str, source: str, suffix: str) -> Iterable[Path]:
    return store.data.archives.glob(f"{kind}-{short_digest(source)}-{_TIMESTAMP_GLOB}{suffix}")


def _row_line(row: SourceRow) -> bytes:
    # ASCII, because then the surrogates that stand for undecodable bytes come back as they were.
    return json.dumps([_to_json(value) for value in row]).encode() + b"\n"


def _checksum_line(header: bytes, tally: RowTally) -> bytes:
    checksum = tally.plus(header).checksum
    return json.dumps({"rows": tally.rows, "checksum": f"{checksum:064x}"}).encode() + b"\n"


def _to_json(value: Any) -> Any:
    """Wrap the values that JSON lacks: bytes, infinity and NaN."""
    if isinstance(value, bytes | memoryview):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"real": str(value)}
    return value


def _from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "real" in value:
        return float(value["real"])
    return base64.b64decode(value["base64"])


def _damaged(path: Path) -> CarrelError:
    return CarrelError(
        "migration_failed",
        f"The archive {path.name} is damaged. The source was not changed.",
        "Put a copy from a backup of the data directory in its place.",
    )
