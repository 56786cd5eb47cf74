"""Copying rows between two databases of one revision, of either kind."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, Table, delete, func, insert, select, update

from carrel.db import migration_tables  # noqa: F401  (adds its tables to the metadata)
from carrel.db.database import Database
from carrel.db.schema import changes, checkpoints, contents, inventories, metadata, workspaces
from carrel.db.upgrade import upgrade

_MOST_ROWS, _MOST_BYTES = 500, 8 << 20
_FETCHED = 20  # at a time from PostgreSQL: a message or a manifest may have megabytes
# Each table's key, and then the only column of a row that can change.
_COMPARED = (changes.c["id", "id"], contents.c["digest", "pack"], checkpoints.c["id", "signature"])


@contextmanager
def sqlite_file(path: Path, data_dir: Path, digests: Mapping[str, str] | None = None) -> Iterator[Database]:
    """A database in this file, brought up to this release's revision. Afterwards the file holds all of it."""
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
    """Every read in the block sees one moment, and holds up no writer."""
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
    for table in metadata.sorted_tables:
        _copy(source, target, table)
        if (counted := table.autoincrement_column) is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, counted.name)
            target.execute(select(func.setval(sequence, func.max(counted))))


def catch_up(source: Connection, target: Connection, workspace_id: str) -> bool:
    """Bring up to date what the workspace's lock guards. False if the workspace is no more."""
    this = workspaces.c.id == workspace_id
    counts = select(*workspaces.c["bytes_used", "files_used", "folders_used", "last_change"])
    if (row := source.execute(counts.where(this)).first()) is None:
        target.execute(delete(workspaces).where(this))
        return False
    target.execute(update(workspaces).where(this).values(row._asdict()))
    for key, changing in _COMPARED:
        own = key.table.c.workspace_id == workspace_id
        wanted, held = (
            set(map(tuple, each.execute(select(key, changing).where(own)))) for each in (source, target)
        )
        for keys in _batches(sorted(row[0] for row in held - wanted)):
            target.execute(delete(key.table).where(own, key.in_(keys)))
        for keys in _batches(sorted(row[0] for row in wanted - held)):
            _copy(source, target, key.table, own, key.in_(keys))
    target.execute(delete(inventories).where(inventories.c.workspace_id == workspace_id))
    _copy(source, target, inventories, inventories.c.workspace_id == workspace_id)
    return True


def tables_with_rows(connection: Connection) -> list[str]:
    return [
        table.name for table in metadata.sorted_tables if connection.scalar(select(select(table).exists()))
    ]


def _copy(source: Connection, target: Connection, table: Table, *conditions: ColumnElement[bool]) -> None:
    batch: list[dict[str, Any]] = []
    size = 0
    for row in source.execute(select(table).where(*conditions).execution_options(yield_per=_FETCHED)):
        batch.append(row._asdict())
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(batch) >= _MOST_ROWS or size >= _MOST_BYTES:
            target.execute(insert(table), batch)
            batch, size = [], 0
    if batch:
        target.execute(insert(table), batch)


def _batches(keys: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (keys[start : start + _MOST_ROWS] for start in range(0, len(keys), _MOST_ROWS))
