"""The SQLite side of archiving a table and restoring it, for `notes/drop_table.py`.

`postgres_tables.py` has the same five functions for PostgreSQL. The case migration also uses `define` and
`insert`, to rebuild its table.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from carrel.db.rows import all_rows, each_row, first_row
from carrel.errors import CarrelError, quoted
from carrel.legacy.source.archives import TableDefinition
from carrel.legacy.source.database import SourceDb, SourceRow, SourceTable
from carrel.legacy.source.values import bytes_of

_UNDECODABLE = re.compile("[\udc80-\udcff]")
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_OWN_OBJECTS = """
SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL ORDER BY rowid
"""
_OTHER_OBJECTS = """
SELECT type, name, sql FROM sqlite_master
WHERE tbl_name != ? COLLATE NOCASE AND (type IN ('view', 'trigger') OR sql LIKE 'CREATE VIRTUAL%')
"""
_CHILDREN = """
SELECT DISTINCT child.name FROM sqlite_master child, pragma_foreign_key_list(child.name) key
WHERE child.type = 'table' AND key."table" = ?1 COLLATE NOCASE AND child.name != ?1
"""


class _SchemaObject(NamedTuple):
    """A table, index, trigger or view, with the statement that created it."""

    type: str
    name: str
    sql: str


class _Column(NamedTuple):
    name: str
    hidden: int
    """Not zero for a generated column."""


class _Sequence(NamedTuple):
    """A row of `sqlite_sequence`, with each value quoted for SQL."""

    name: str
    seq: str


def block_writers(source: SourceDb, table: SourceTable) -> None:
    """Keep other writers out until the transaction ends. Refuses a table that cannot be archived."""
    source.begin_writing()
    itself, *_ = all_rows(_SchemaObject, source.run(_OWN_OBJECTS, (table.name,)))
    if not itself.sql.upper().startswith("CREATE TABLE"):
        raise CarrelError(
            "migration_failed",
            f"{quoted(table.name)} is a view or a virtual table, which cannot be archived.",
            "Name a plain table with --table.",
        )
    source.run(f"DELETE FROM {source.quote(table.name)} WHERE 0")  # a caller's transaction has no lock yet


def dependents(source: SourceDb, table: SourceTable) -> list[str]:
    """Name what refers to the table, and will stay behind. Refuses if dropping the table would change it."""
    children = source.run(_CHILDREN, (table.name,)).scalars().all()
    if children and source.run("PRAGMA foreign_keys").scalar():
        raise CarrelError(
            "migration_failed",
            f"With foreign keys on, dropping {quoted(table.name)} would cascade into {quoted(children[0])}.",
            "Run PRAGMA foreign_keys=OFF before the transaction, or pass the URL instead of the connection.",
        )
    others = each_row(_SchemaObject, source.run(_OTHER_OBJECTS, (table.name,)))
    mention = re.compile(rf"\b{re.escape(table.name)}\b", re.IGNORECASE)
    named = [f"{row.type} {row.name}" for row in others if mention.search(row.sql)]
    return [f"table {name}" for name in children] + named


def define(source: SourceDb, table: SourceTable) -> TableDefinition:
    """Read the table's definition from the schema."""
    objects = all_rows(_SchemaObject, source.run(_OWN_OBJECTS, (table.name,)))
    columns = all_rows(_Column, source.run("SELECT name, hidden FROM pragma_table_xinfo(?)", (table.name,)))
    names = [column.name for column in columns]
    if rowid := _separate_rowid(source, table, names):
        names.insert(0, rowid)
    indexes_and_triggers = [row.sql for row in objects if row.type != "table"]
    return TableDefinition(
        columns=names,
        computed=[column.name for column in columns if column.hidden],
        before_rows=[row.sql for row in objects if row.type == "table"],
        after_rows=indexes_and_triggers + _autoincrement_statements(source, table),
    )


def insert(source: SourceDb, table: SourceTable, columns: Sequence[str], rows: Iterable[SourceRow]) -> None:
    """Insert rows exactly as they were read. Neighbours with the same placeholders share a statement."""
    start = f"INSERT INTO {source.quote(table.name)} ({', '.join(map(source.quote, columns))}) VALUES"
    for placeholders, alike in itertools.groupby(rows, _placeholders):
        source.run(f"{start} ({placeholders})", [_parameters(row) for row in alike])


def finish(source: SourceDb, statement: str) -> str | None:
    """Run one of the statements that follow the rows. On SQLite there is never a warning to return."""
    source.run(statement)
    return None


def _placeholders(row: SourceRow) -> str:
    return ", ".join("CAST(? AS TEXT)" if _is_undecodable(value) else "?" for value in row)


def _parameters(row: SourceRow) -> SourceRow:
    return tuple(bytes_of(value) if _is_undecodable(value) else value for value in row)


def _is_undecodable(value: Any) -> bool:
    """Whether it is text that is not UTF-8, which can only be bound as bytes."""
    return isinstance(value, str) and _UNDECODABLE.search(value) is not None


def _separate_rowid(source: SourceDb, table: SourceTable, columns: Sequence[str]) -> str | None:
    """A name for the rowid, if the table has one that no column holds. Search tables refer to rows by it."""
    key = source.run("SELECT type FROM pragma_table_info(?) WHERE pk", (table.name,)).scalars().all()
    index = source.run("SELECT name FROM pragma_index_list(?) WHERE origin = 'pk'", (table.name,)).scalar()
    if key and not index:  # INTEGER PRIMARY KEY
        return None
    if index and not source.run("SELECT 1 FROM pragma_index_xinfo(?) WHERE cid = -1", (index,)).all():
        return None  # WITHOUT ROWID
    taken = {name.lower() for name in columns}
    return next((name for name in _ROWID_NAMES if name not in taken), None)


def _autoincrement_statements(source: SourceDb, table: SourceTable) -> list[str]:
    """The statements that restore AUTOINCREMENT's counter, which may be past the last row."""
    if not source.run("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").all():
        return []
    query = "SELECT quote(name) AS name, quote(seq) AS seq FROM sqlite_sequence WHERE name = ?"
    row = first_row(_Sequence, source.run(query, (table.name,)))
    if row is None:
        return []
    return [
        f"DELETE FROM sqlite_sequence WHERE name = {row.name}",
        f"INSERT INTO sqlite_sequence VALUES ({row.name}, {row.seq})",
    ]
