"""Reading Carrel's database for a backup, and filling it from one. Either may be SQLite or PostgreSQL.

The service goes on working during a backup. So a workspace's history is not read with the other tables, but later,
as of a moment under its lock, to agree with its files.

A restore gathers the rows in a SQLite file with the backup's revision of the schema, and upgrades that.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from sqlalchemy import URL, ColumnElement, Connection, Table, func, insert, select

from carrel.db import migration_tables, oauth_tables, reference_tables, webhook_tables  # noqa: F401  (each adds its tables to the metadata)
from carrel.db.database import Database
from carrel.db.schema import changes, checkpoints, contents, inventories, metadata, workspaces
from carrel.db.upgrade import create_schema, upgrade
from carrel.maintenance.backups.row_files import write_rows

_BATCH_ROWS = 500
_BATCH_BYTES = 8 << 20
_ROWS_PER_FETCH = 20  # at a time from PostgreSQL: a message or a manifest may have megabytes

_HISTORY_TABLES = (changes, contents, checkpoints, inventories)
_COUNTS = [
    workspaces.c[name]
    for name in ("id", "bytes_used", "files_used", "folders_used", "last_change", "send_at", "clean_at")
]
"""The columns of a workspace's own row that its lock guards."""


@contextmanager
def upgraded(path: Path, data_dir: Path, digests: Mapping[str, str]) -> Iterator[Connection]:
    """Upgrade a scratch SQLite file to this release's revision, and give a connection that reads it."""
    with closing(_open_sqlite(path)) as db:
        upgrade(db, path.with_name("upgrade.lock"), data_dir, digests)
        with db.read() as connection:
            yield connection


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


def dump_installation(source: Connection, file: IO[bytes], new_folders: Mapping[str, str]) -> None:
    """Write every table but those of history. `new_folders` has another folder for some workspaces, by id."""
    for table in metadata.sorted_tables:
        if table not in _HISTORY_TABLES:
            _dump(source, file, table)
    write_rows(file, [workspaces.c.id, workspaces.c.folder], new_folders.items(), update=True)


def dump_workspace(source: Connection, file: IO[bytes], workspace_id: str) -> None:
    """Write the rows that a workspace's lock guards: its counts and its history."""
    counts = source.execute(select(*_COUNTS).where(workspaces.c.id == workspace_id))
    write_rows(file, _COUNTS, counts, update=True)
    for table in _HISTORY_TABLES:
        _dump(source, file, table, table.c.workspace_id == workspace_id)


def _dump(source: Connection, file: IO[bytes], table: Table, *conditions: ColumnElement[bool]) -> None:
    query = select(table).where(*conditions).order_by(*table.primary_key)
    write_rows(file, list(table.c), source.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)))


@contextmanager
def new_sqlite_file(path: Path, data_dir: Path, revision: str) -> Iterator[sqlite3.Connection]:
    """Make a scratch database with an empty schema of this revision, and give a transaction on it."""
    with closing(_open_sqlite(path)) as db:
        with db.write() as connection:
            create_schema(connection, data_dir, revision)
        with db.write() as connection:
            yield cast(sqlite3.Connection, connection.connection.driver_connection)


def _open_sqlite(path: Path) -> Database:
    return Database(URL.create("sqlite", database=str(path)).render_as_string())


def copy_tables(source: Connection, target: Connection) -> None:
    """Copy every row of every table. On PostgreSQL, each sequence then goes on after the copied ids."""
    for table in metadata.sorted_tables:
        _copy(source, target, table)
        serial = table.autoincrement_column
        if serial is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.max(serial))))


def tables_with_rows(connection: Connection) -> list[str]:
    return [
        table.name for table in metadata.sorted_tables if connection.scalar(select(select(table).exists()))
    ]


def _copy(source: Connection, target: Connection, table: Table) -> None:
    batch: list[dict[str, Any]] = []
    size = 0
    for row in source.execute(select(table).execution_options(yield_per=_ROWS_PER_FETCH)):
        batch.append(row._asdict())
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
            target.execute(insert(table), batch)
            batch = []
            size = 0
    if batch:
        target.execute(insert(table), batch)
