"""Copying rows between Carrel's database and a backup's `database.db`, in either direction.

Both have the same revision of the schema. Either may be SQLite, and Carrel's own may be PostgreSQL.

The service goes on working during a backup. So all rows are copied first, and each workspace's are copied again
(`catch_up`) under its lock, to agree with its files.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import URL, Column, ColumnElement, Connection, Table, delete, func, insert, select, update

from carrel.db import migration_tables, oauth_tables, reference_tables, webhook_tables  # noqa: F401  (each adds its tables to the metadata)
from carrel.db.database import Database
from carrel.db.rows import columns_for, each_row, first_row
from carrel.db.schema import changes, checkpoints, contents, inventories, metadata, workspaces
from carrel.db.upgrade import upgrade

_BATCH_ROWS = 500
_BATCH_BYTES = 8 << 20
_ROWS_PER_FETCH = 20  # at a time from PostgreSQL: a message or a manifest may have megabytes


class _HistoryTable(NamedTuple):
    """A table of a workspace's history, as `catch_up` compares it."""

    key: Column[Any]
    mutable: Column[Any]
    """The only column of a row that can change, or the key again if none can."""


_HISTORY_TABLES = (
    _HistoryTable(changes.c.id, changes.c.id),
    _HistoryTable(contents.c.digest, contents.c.pack),
    _HistoryTable(checkpoints.c.id, checkpoints.c.signature),
)


class _RowVersion(NamedTuple):
    key: int | str
    mutable: int | str | None


class _WorkspaceCounts(NamedTuple):
    bytes_used: int
    files_used: int
    folders_used: int
    last_change: int
    send_at: int | None


@contextmanager
def sqlite_file(path: Path, data_dir: Path, digests: Mapping[str, str] | None = None) -> Iterator[Database]:
    """Open a SQLite file as a database, upgraded to this release's revision. Afterwards it has no log beside it."""
    db = Database(URL.create("sqlite", database=str(path)).render_as_string())
    try:
        with tempfile.TemporaryDirectory() as scratch:  # a backup's disk need not have locks
            upgrade(db, Path(scratch, "lock"), data_dir, digests)
        with db.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=DELETE")
        yield db
    finally:
        db.close()


@contextmanager
def snapshot(db: Database) -> Iterator[Connection]:
    """A connection on which every read sees one moment, and holds up no writer."""
    with db.read() as connection:
        if db.is_sqlite:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        try:
            yield connection
        finally:
            if not connection.invalidated:
                connection.connection.rollback()


def copy_tables(source: Connection, target: Connection) -> None:
    """Copy every row of every table. On PostgreSQL, each sequence then goes on after the copied ids."""
    for table in metadata.sorted_tables:
        _copy(source, target, table)
        serial = table.autoincrement_column
        if serial is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.max(serial))))


def catch_up(source: Connection, target: Connection, workspace_id: str) -> None:
    """Bring the target up to date with the rows that a workspace's lock guards: its counts and its history.

    A workspace that the source no longer has is deleted from the target.
    """
    is_this = workspaces.c.id == workspace_id
    query = select(*columns_for(_WorkspaceCounts, workspaces)).where(is_this)
    counts = first_row(_WorkspaceCounts, source.execute(query))
    if counts is None:
        target.execute(delete(workspaces).where(is_this))
        return
    target.execute(update(workspaces).where(is_this).values(counts._asdict()))
    for history_table in _HISTORY_TABLES:
        _copy_differences(source, target, history_table, workspace_id)
    target.execute(delete(inventories).where(inventories.c.workspace_id == workspace_id))
    _copy(source, target, inventories, inventories.c.workspace_id == workspace_id)


def _copy_differences(
    source: Connection, target: Connection, history_table: _HistoryTable, workspace_id: str
) -> None:
    key = history_table.key
    in_workspace = key.table.c.workspace_id == workspace_id
    query = select(key.label("key"), history_table.mutable.label("mutable")).where(in_workspace)
    in_source = set(each_row(_RowVersion, source.execute(query)))
    in_target = set(each_row(_RowVersion, target.execute(query)))
    for keys in _batches(sorted(row.key for row in in_target - in_source)):
        target.execute(delete(key.table).where(in_workspace, key.in_(keys)))
    for keys in _batches(sorted(row.key for row in in_source - in_target)):
        _copy(source, target, key.table, in_workspace, key.in_(keys))


def tables_with_rows(connection: Connection) -> list[str]:
    return [
        table.name for table in metadata.sorted_tables if connection.scalar(select(select(table).exists()))
    ]


def _copy(source: Connection, target: Connection, table: Table, *conditions: ColumnElement[bool]) -> None:
    batch: list[dict[str, Any]] = []
    size = 0
    for row in source.execute(select(table).where(*conditions).execution_options(yield_per=_ROWS_PER_FETCH)):
        batch.append(row._asdict())
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
            target.execute(insert(table), batch)
            batch = []
            size = 0
    if batch:
        target.execute(insert(table), batch)


def _batches(keys: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (keys[start : start + _BATCH_ROWS] for start in range(0, len(keys), _BATCH_ROWS))
