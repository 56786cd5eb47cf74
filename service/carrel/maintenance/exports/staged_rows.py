"""Rows that wait in a spool for the import's one commit, which then has nothing to do but insert them."""

import marshal
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table

from carrel.maintenance.exports.spool import Extent, Spool
from carrel.settings import MIB

_BATCH_BYTES = MIB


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

    def insert(self, connection: Connection) -> None:
        for table, extent in self._batches:
            batch = marshal.loads(b"".join(self._spool.read(extent)))
            connection.execute(table.insert(), [marshal.loads(columns) for columns in batch])

    def _add_batch(self, table: Table, batch: list[bytes]) -> None:
        self._batches.append((table, self._spool.add([marshal.dumps(batch)])))
