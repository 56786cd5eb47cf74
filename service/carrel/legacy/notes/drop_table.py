"""Archiving a notes table and dropping it, for `--decommission`, and putting it back, for `--restore`.

The SQL that differs between databases is in `source/sqlite_tables.py` and `source/postgres_tables.py`.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from carrel.errors import CarrelError, quoted
from carrel.legacy.reports import NotesReport
from carrel.legacy.source import archives, postgres_tables, sqlite_tables
from carrel.legacy.source.archives import TableArchive, TableDefinition
from carrel.legacy.source.column_mapping import Fields
from carrel.legacy.source.database import SourceDb, SourceRow, SourceTable
from carrel.store import Store

_BYTES_AT_ONCE = 2 << 20
_BYTES_PER_VALUE = 64  # roughly what a value takes in memory, beyond its text


class Dialect(Protocol):
    """The functions that the module for one kind of database has."""

    def block_writers(self, source: SourceDb, table: SourceTable) -> None: ...
    def dependents(self, source: SourceDb, table: SourceTable) -> list[str]: ...
    def define(self, source: SourceDb, table: SourceTable) -> TableDefinition: ...
    def insert(
        self, source: SourceDb, table: SourceTable, columns: Sequence[str], rows: Iterable[SourceRow]
    ) -> None: ...
    def finish(self, source: SourceDb, statement: str) -> str | None: ...


def dialect_of(source: SourceDb) -> Dialect:
    """The module for the source's kind of database. Refuses any but SQLite and PostgreSQL."""
    if source.dialect == "sqlite":
        return sqlite_tables
    if source.dialect == "postgresql":
        return postgres_tables
    raise CarrelError(
        "migration_failed",
        f"Only SQLite and PostgreSQL tables can be archived and dropped, and this is {source.dialect}.",
        "Check the notes with --verify, save the table with that database's own tools, and drop it by hand.",
    )


def archive_and_drop(
    store: Store, source: SourceDb, table: SourceTable, fields: Fields, report: NotesReport
) -> None:
    """Save the table to an archive, read that back, and only then drop the table.

    The caller has blocked writers, and `report` is of a verification since then that found no fault.
    """
    dialect = dialect_of(source)
    left_behind = dialect.dependents(source, table)
    definition = dialect.define(source, table)
    path = archives.new_path(store, "notes", source.identity, ".jsonl")
    archive = TableArchive(path, source.dialect, table, fields, definition)
    archives.write(archive, source.rows(table, definition.columns))
    try:
        saved = archives.read(path)
        tally = archives.tally_of(saved.rows())
        is_same = saved.definition == definition and _table_matches(source, archive, tally)
        if not is_same or tally.rows != report.verified:
            raise CarrelError(
                "migration_failed",
                "The table no longer equals what was verified and archived. It stays.",
                "Run the migration, and then --decommission again.",
            )
        source.run(f"DROP TABLE {source.quote(table.schema, table.name)}")
    except Exception:
        path.unlink()  # nothing is committed, and --restore must never meet an archive that was not checked
        raise
    report.decommissioned = True
    report.archive = path.name
    for name in left_behind:
        report.warn(name, "It refers to the dropped table, and was left as it is.")


def put_back(source: SourceDb, archive: TableArchive, report: NotesReport) -> None:
    """Create the table again from its archive. If it is there already with the same rows, do nothing."""
    dialect = dialect_of(source)
    table = archive.table
    definition = archive.definition
    if archive.dialect != source.dialect:
        raise CarrelError(
            "migration_failed", f"The archive is of a {archive.dialect} table.", "Check --from and --archive."
        )
    tally = archives.tally_of(archive.rows())  # a damaged archive is refused before any of it is run
    report.found = tally.rows
    report.archive = archive.path.name
    if source.dialect == "sqlite":
        source.begin_writing()
    if table.name in source.tables(table.schema, views=True):
        if dialect.define(source, table).columns != definition.columns or not _table_matches(
            source, archive, tally
        ):
            raise CarrelError(
                "migration_failed",
                f"There is a table {quoted(str(table))} already, and it differs from the archive.",
                "Nothing was changed. To get the archived one back, rename or drop that table first.",
            )
        report.unchanged = tally.rows
        return
    for statement in definition.before_rows:
        source.run(statement)
    _insert_rows(source, dialect, archive)
    if not _table_matches(source, archive, tally):
        raise CarrelError(
            "migration_failed",
            "The rows did not come back exactly as they were archived, so nothing was restored.",
            "Restore into a database with the same version and encoding as the original.",
        )
    for statement in definition.after_rows:
        if warning := dialect.finish(source, statement):
            report.warn(str(table), warning)
    report.restored = tally.rows


def _table_matches(source: SourceDb, archive: TableArchive, tally: archives.RowTally) -> bool:
    """Whether the rows that the table has now give this tally."""
    return archives.tally_of(source.rows(archive.table, archive.definition.columns)) == tally


def _insert_rows(source: SourceDb, dialect: Dialect, archive: TableArchive) -> None:
    """Insert the archive's rows, without the columns that the database computes."""
    definition = archive.definition
    is_stored = [name not in definition.computed for name in definition.columns]
    columns = list(itertools.compress(definition.columns, is_stored))
    rows = (list(itertools.compress(row, is_stored)) for row in archive.rows())
    for batch in _in_batches(rows):
        dialect.insert(source, archive.table, columns, batch)


def _in_batches(rows: Iterable[SourceRow]) -> Iterator[list[SourceRow]]:
    batch = []
    size = 0
    for row in rows:
        batch.append(row)
        size += _BYTES_PER_VALUE * len(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if size > _BYTES_AT_ONCE:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch
