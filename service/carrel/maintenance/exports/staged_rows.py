"""Rows that wait in a spool until all of an import has been checked, and are then inserted a batch at a time."""

import marshal
import time
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Table

from carrel.db.database import Database
from carrel.db.schema import metadata
from carrel.maintenance.exports.spool import Extent, Spool
from carrel.settings import KIB

_BATCH_BYTES = 256 * KIB


class StagedRows:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._batches: list[tuple[Table, Extent]] = []

    def add(self, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
        """Stage rows, which must all have the same columns."""
        batch: list[bytes] = []
        size = 0
        for columns in rows:
            batch.append(marshal.dumps(dict(columns)))
            size += len(batch[-1])
            if size >= _BATCH_BYTES:
                self._add_batch(table, batch)
                batch = []
                size = 0
        if batch:
            self._add_batch(table, batch)

    def insert(self, db: Database) -> None:
        """Commit each batch by itself, since SQLite's other writers wait for each transaction."""
        tables = metadata.sorted_tables  # each after those that it refers to
        for table, extent in sorted(self._batches, key=lambda batch: tables.index(batch[0])):
            batch = marshal.loads(b"".join(self._spool.read(extent)))
            rows = [marshal.loads(columns) for columns in batch]
            with db.write() as connection:
                started = time.monotonic()
                connection.execute(table.insert(), rows)
            if db.is_sqlite:
                time.sleep(time.monotonic() - started)  # other writers get half of the time

    def _add_batch(self, table: Table, batch: list[bytes]) -> None:
        self._batches.append((table, self._spool.add([marshal.dumps(batch)])))
