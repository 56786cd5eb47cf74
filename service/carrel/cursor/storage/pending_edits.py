"""Edits to a database's lists, kept in memory until the journal has them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from carrel.cursor.json_values import dump, parse
from carrel.cursor.storage.database import ITEMS, Row, StateDb


class RowChange(NamedTuple):
    """One row before and after. None is a row that does not exist."""

    table: str
    key_column: str
    key: str
    before: Row | None
    after: Row | None


class Edits:
    def __init__(self, database: StateDb) -> None:
        self.database = database
        self._documents: dict[str, Any] = {}
        self._rows: dict[tuple[str, str, str], Row | None] = {}

    def document(self, key: str, default: Any = None) -> Any:
        """The JSON under a key of `ItemTable`, to change in place. If there is none, `default` becomes it."""
        if self._documents.get(key) is None:
            stored = self.database.document(key)
            self._documents[key] = default if stored is None else stored
        return self._documents[key]

    def put(self, table: str, key_column: str, key: str, row: Row | None) -> None:
        self._rows[table, key_column, key] = row

    def changes(self) -> Iterator[RowChange]:
        for key, document in self._documents.items():
            before = self.database.row(ITEMS, "key", key)
            row = before or {"key": key, "value": None}
            if document is not None and document != parse(row["value"]):
                yield RowChange(ITEMS, "key", key, before, row | {"value": dump(document, like=row["value"])})
        for address, after in self._rows.items():
            if (before := self.database.row(*address)) != after:
                yield RowChange(*address, before, after)
