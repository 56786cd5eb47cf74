"""A table's archive: JSON Lines, with its definition first, then one line for each row, then a checksum."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from carrel import disk, durable
from carrel.clock import now_ms
from carrel.errors import CarrelError
from carrel.legacy.source.column_mapping import ColumnPath, Fields
from carrel.legacy.source.database import Table
from carrel.legacy.source.values import short_digest
from carrel.store import Store

_FORMAT = {"format": "carrel-table-archive", "version": 1}
DRAFT = f"{disk.TEMPORARY_PREFIX}archive"  # one name, so that the next run replaces what a killed run left


@dataclass(frozen=True)
class Definition:
    """All that makes a table again. Indexes and triggers come after the rows, so no trigger fires."""

    columns: list[str]
    computed: list[str]
    """Those of the columns that the database fills itself."""
    before_rows: list[str]
    after_rows: list[str]


class Tally(NamedTuple):
    """Equal for the same rows, in whatever order a database gives them."""

    rows: int = 0
    checksum: int = 0

    def plus(self, line: bytes) -> "Tally":
        checksum = self.checksum + int.from_bytes(hashlib.sha256(line).digest())
        return Tally(self.rows + 1, checksum % (1 << 256))


@dataclass(frozen=True)
class Archive:
    path: Path
    dialect: str
    table: Table
    fields: Fields
    definition: Definition

    def rows(self) -> Iterator[list[Any]]:
        """The rows. After the last, this raises if the file is not as it was written."""
        with open(self.path, "rb") as file:
            head, tally = file.readline(), Tally()
            for line in file:
                if not line.startswith(b"["):
                    if line == _last_line(head, tally) and not file.read(1):
                        return
                    break
                tally = tally.plus(line)
                try:
                    row = [_decoded(value) for value in json.loads(line)]
                except (ValueError, KeyError, TypeError):
                    break
                if len(row) != len(self.definition.columns):
                    break
                yield row
        raise _damaged(self.path)


def tally_of(rows: Iterable[Sequence[Any]]) -> Tally:
    tally = Tally()
    for row in rows:
        tally = tally.plus(_line(row))
    return tally


def new_path(store: Store, kind: str, source: str, suffix: str) -> Path:
    """A name in the archives that sorts after every earlier one of this kind and source."""
    store.data.archives.mkdir(mode=0o700, exist_ok=True)
    disk.sync_folder(store.data.root)
    earlier = [int(path.stem.rpartition("-")[2]) + 1 for path in _paths(store, kind, source, suffix)]
    return store.data.archives / f"{kind}-{short_digest(source)}-{max([now_ms(), *earlier])}{suffix}"


def write(archive: Archive, rows: Iterable[Sequence[Any]]) -> None:
    about = {"dialect": archive.dialect, "table": archive.table, "fields": archive.fields}
    head, tally = json.dumps(_FORMAT | about | asdict(archive.definition)).encode() + b"\n", Tally()
    with durable.drafting(archive.path.with_name(DRAFT)) as draft:
        with open(draft, "wb") as file:
            file.write(head)
            for line in map(_line, rows):
                file.write(line)
                tally = tally.plus(line)
            file.write(_last_line(head, tally))
        durable.publish(draft, archive.path)
    if hasattr(os, "posix_fadvise"):  # so that reading it back asks the disk
        with open(archive.path, "rb") as published:
            os.posix_fadvise(published.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read(path: Path) -> Archive:
    try:
        with open(path, "rb") as file:
            head = json.loads(file.readline())
        if (head["format"], head["version"]) != tuple(_FORMAT.values()):
            raise CarrelError(
                "migration_failed", f"The archive {path.name} is from a newer release.", "Upgrade Carrel."
            )
        fields = {name: ColumnPath(column, tuple(keys)) for name, (column, keys) in head["fields"].items()}
        definition = Definition(head["columns"], head["computed"], head["before_rows"], head["after_rows"])
        return Archive(path, head["dialect"], Table(*head["table"]), fields, definition)
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None


def newest(store: Store, source: str, table: str | None) -> Archive | None:
    """The last archive made from a source, of this table or of any."""
    for archive in map(read, sorted(_paths(store, "notes", source, ".jsonl"), reverse=True)):
        if table is None or table.lower() in (str(archive.table).lower(), archive.table.name.lower()):
            return archive
    return None


def _paths(store: Store, kind: str, source: str, suffix: str) -> Iterable[Path]:
    return store.data.archives.glob(f"{kind}-{short_digest(source)}-{'[0-9]' * 13}{suffix}")


def _line(row: Sequence[Any]) -> bytes:
    # ASCII, because then the surrogates that stand for undecodable bytes come back as they were.
    return json.dumps([_encoded(value) for value in row]).encode() + b"\n"


def _last_line(head: bytes, tally: Tally) -> bytes:
    return json.dumps({"rows": tally.rows, "checksum": f"{tally.plus(head).checksum:064x}"}).encode() + b"\n"


def _encoded(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return {"base64": base64.b64encode(value).decode()}
    return {"real": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return float(value["real"]) if "real" in value else base64.b64decode(value["base64"])


def _damaged(path: Path) -> CarrelError:
    return CarrelError(
        "migration_failed",
        f"The archive {path.name} is damaged. The source was not changed.",
        "Put a copy from a backup of the data directory in its place.",
    )
