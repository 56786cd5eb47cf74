"""Taking a SQLite table out, and putting it back."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from carrel.errors import CarrelError, quoted
from carrel.legacy.source.archives import Definition
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.values import bytes_of

_UNDECODABLE = re.compile("[\udc80-\udcff]")
_OWN = (
    "SELECT type, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL ORDER BY rowid"
)
_CHILDREN = """
SELECT DISTINCT child.name FROM sqlite_master child, pragma_foreign_key_list(child.name) key
WHERE child.type = 'table' AND key."table" = ?1 COLLATE NOCASE AND child.name != ?1
"""


def block_writers(source: SourceDb, table: Table) -> None:
    source.begin_writing()
    if not source.run(_OWN, (table.name,)).all()[0].sql.upper().startswith("CREATE TABLE"):
        raise CarrelError(
            "migration_failed",
            f"{quoted(table.name)} is a view or a virtual table, which cannot be archived.",
            "Name a plain table with --table.",
        )
    source.run(f"DELETE FROM {source.quote(table.name)} WHERE 0")  # a caller's transaction has no lock yet


def dependents(source: SourceDb, table: Table) -> list[str]:
    """What will stay behind and point at nothing. Refuses if dropping the table would change it."""
    children = source.run(_CHILDREN, (table.name,)).scalars().all()
    if children and source.run("PRAGMA foreign_keys").scalar():
        raise CarrelError(
            "migration_failed",
            f"With foreign keys on, dropping {quoted(table.name)} would cascade into {quoted(children[0])}.",
            "Run PRAGMA foreign_keys=OFF before the transaction, or pass the URL instead of the connection.",
        )
    others = source.run(
        "SELECT type, name, sql FROM sqlite_master WHERE tbl_name != ? COLLATE NOCASE "
        "AND (type IN ('view', 'trigger') OR sql LIKE 'CREATE VIRTUAL%')",
        (table.name,),
    )
    mention = re.compile(rf"\b{re.escape(table.name)}\b", re.IGNORECASE)
    named = [f"{row.type} {row.name}" for row in others if mention.search(row.sql)]
    return [f"table {name}" for name in children] + named


def define(source: SourceDb, table: Table) -> Definition:
    own = source.run(_OWN, (table.name,)).all()
    columns = source.run("SELECT name, hidden FROM pragma_table_xinfo(?)", (table.name,)).all()
    names = [column.name for column in columns]
    after = [row.sql for row in own if row.type != "table"] + _counter(source, table)
    return Definition(
        columns=_rowid(source, table, names) + names,
        computed=[column.name for column in columns if column.hidden],
        before_rows=[row.sql for row in own if row.type == "table"],
        after_rows=after,
    )


def insert(source: SourceDb, table: Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    start = f"INSERT INTO {source.quote(table.name)} ({', '.join(map(source.quote, columns))}) VALUES"
    for marks, alike in itertools.groupby(rows, lambda row: ", ".join(map(_mark, row))):
        bound = [tuple(value if _mark(value) == "?" else bytes_of(value) for value in row) for row in alike]
        source.run(f"{start} ({marks})", bound)


def finish(source: SourceDb, statement: str) -> str | None:
    source.run(statement)
    return None


def _mark(value: Any) -> str:
    """Text that is not UTF-8 can only be bound as bytes."""
    return "CAST(? AS TEXT)" if isinstance(value, str) and _UNDECODABLE.search(value) else "?"


def _rowid(source: SourceDb, table: Table, columns: Sequence[str]) -> list[str]:
    """The rowid, if no column holds it. Search tables refer to rows by it."""
    key = source.run("SELECT type FROM pragma_table_info(?) WHERE pk", (table.name,)).scalars().all()
    index = source.run("SELECT name FROM pragma_index_list(?) WHERE origin = 'pk'", (table.name,)).scalar()
    if key and not index:  # INTEGER PRIMARY KEY
        return []
    if index and not source.run("SELECT 1 FROM pragma_index_xinfo(?) WHERE cid = -1", (index,)).all():
        return []  # WITHOUT ROWID
    taken = {name.lower() for name in columns}
    return [name for name in ("rowid", "_rowid_", "oid") if name not in taken][:1]


def _counter(source: SourceDb, table: Table) -> list[str]:
    """AUTOINCREMENT's, which may be past the last row."""
    if not source.run("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").all():
        return []
    query = "SELECT quote(name) AS name, quote(seq) AS seq FROM sqlite_sequence WHERE name = ?"
    if (row := source.run(query, (table.name,)).first()) is None:
        return []
    return [
        f"DELETE FROM sqlite_sequence WHERE name = {row.name}",
        f"INSERT INTO sqlite_sequence VALUES ({row.name}, {row.seq})",
    ]
