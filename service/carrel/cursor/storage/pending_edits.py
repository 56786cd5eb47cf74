"""Edits to a database's lists of chats, collected in memory.

While a migration is planned, each layout makes its edits here. The planner then writes `changes()` into the
journal. Nothing here writes to the database.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from carrel.cursor.json_values import dump_json, parse_json
from carrel.cursor.storage.database import RowAddress, StateDb, StoredRow, item_address


class RowChange(NamedTuple):
    """One row before and after a migration. None stands for a row that does not exist."""

    address: RowAddress
    before: StoredRow | None
    after: StoredRow | None


class PendingEdits:
    """The edits that are planned for one database."""

    def __init__(self, database: StateDb) -> None:
        self.database = database
        self._documents: dict[str, Any] = {}
        self._rows: dict[RowAddress, StoredRow | None] = {}

    def document(self, key: str, default: Any = None) -> Any:
        """The JSON under a key of `ItemTable`, to change in place. If there is none, `default` becomes it."""
        if self._documents.get(key) is None:
            stored = self.database.document(key)
            self._documents[key] = default if stored is None else stored
        return self._documents[key]

    def put(self, address: RowAddress, row: StoredRow | None) -> None:
        """Plan to write a whole row, or with None to delete it."""
        self._rows[address] = row

    def changes(self) -> Iterator[RowChange]:
        """The rows that now differ from those in the database."""
        for key, document in self._documents.items():
            address = item_address(key)
            before = self.database.row(address)
            row = before or {"key": key, "value": None}
            if document is not None and document != parse_json(row["value"]):
                yield RowChange(address, before, row | {"value": dump_json(document, like=row["value"])})
        for address, after in self._rows.items():
            before = self.database.row(address)
            if before != after:
                yield RowChange(address, before, after)
