"""Dropping a notes table once it is safely archived, and putting it back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from carrel.errors import CarrelError, quoted
from carrel.legacy.reports import Finding, NotesReport
from carrel.legacy.source import archives, postgres_tables, sqlite_tables
from carrel.legacy.source.archives import Archive, Definition
from carrel.legacy.source.column_mapping import Fields
from carrel.legacy.source.database import SourceDb, Table
from carrel.store import Store

_BYTES_AT_ONCE = 2 << 20


class Dialect(Protocol):
    def block_writers(self, source: SourceDb, table: Table) -> None: ...
    def dependents(self, source: SourceDb, table: Table) -> list[str]: ...
    def define(self, source: SourceDb, table: Table) -> Definition: ...
    def insert(
        self, source: SourceDb, table: Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]
    ) -> None: ...
    def finish(self, source: SourceDb, statement: str) -> str | None: ...


def dialect_of(source: SourceDb) -> Dialect:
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
    store: Store, source: SourceDb, table: Table, fields: Fields, report: NotesReport
) -> None:
    """Writers are blocked, and `report` is of a verification since then that found no fault."""
    dialect = dialect_of(source)
    left_behind, definition = dialect.dependents(source, table), dialect.define(source, table)
    path = archives.new_path(store, "notes", source.identity, ".jsonl")
    archive = Archive(path, source.dialect, table, fields, definition)
    archives.write(archive, source.rows(table, definition.columns))
    try:
        saved = archives.read(path)
        tally = archives.tally_of(saved.rows())
        same = saved.definition == definition and _holds(source, archive, tally)
        if not same or tally.rows != report.verified:
            raise CarrelError(
                "migration_failed",
                "The table no longer equals what was verified and archived. It stays.",
                "Run the migration, and then --decommission again.",
            )
        source.run(f"DROP TABLE {source.quote(table.schema, table.name)}")
    except Exception:
        path.unlink()  # nothing is committed, and --restore must never meet an archive that was not checked
        raise
    report.decommissioned, report.archive = True, path.name
    report.warnings += (
        Finding(id=name, cause="It refers to the dropped table, and was left as it is.")
        for name in left_behind
    )


def put_back(source: SourceDb, archive: Archive, report: NotesReport) -> None:
    dialect, table, definition = dialect_of(source), archive.table, archive.definition
    if archive.dialect != source.dialect:
        raise CarrelError(
            "migration_failed", f"The archive is of a {archive.dialect} table.", "Check --from and --archive."
        )
    tally = archives.tally_of(archive.rows())  # a damaged archive is refused before any of it is run
    report.found, report.archive = tally.rows, archive.path.name
    if source.dialect == "sqlite":
        source.begin_writing()
    if table.name in source.tables(table.schema, views=True):
        if dialect.define(source, table).columns != definition.columns or not _holds(source, archive, tally):
            raise CarrelError(
                "migration_failed",
                f"There is a table {quoted(str(table))} already, and it differs from the archive.",
                "Nothing was changed. To get the archived one back, rename or drop that table first.",
            )
        report.unchanged = tally.rows
        return
    for statement in definition.before_rows:
        source.run(statement)
    stored = [at for at, name in enumerate(definition.columns) if name not in definition.computed]
    for rows in _in_parts([row[at] for at in stored] for row in archive.rows()):
        dialect.insert(source, table, [definition.columns[at] for at in stored], rows)
    if not _holds(source, archive, tally):
        raise CarrelError(
            "migration_failed",
            "The rows did not come back exactly as they were archived, so nothing was restored.",
            "Restore into a database with the same version and encoding as the original.",
        )
    for statement in definition.after_rows:
        if warning := dialect.finish(source, statement):
            report.warnings.append(Finding(id=str(table), cause=warning))
    report.restored = tally.rows


def _holds(source: SourceDb, archive: Archive, tally: archives.Tally) -> bool:
    return archives.tally_of(source.rows(archive.table, archive.definition.columns)) == tally


def _in_parts(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    part, size = [], 0
    for row in rows:
        part.append(row)
        size += sum(len(value) + 64 if isinstance(value, str | bytes) else 64 for value in row)
        if size > _BYTES_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part
