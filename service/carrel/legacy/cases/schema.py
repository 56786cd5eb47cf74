"""The case database's own schema: its version, and the column that version 10 adds."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from carrel import durable
from carrel.errors import CarrelError
from carrel.legacy.reports import MigrationError
from carrel.legacy.source import archives, sqlite_tables
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.values import id_of
from carrel.store import Store

CASES = Table("case_files")
PATH = "workspace_path"

_NEEDED = {"id", "title", "user_id", "created_at"}
_PATH_COLUMN = re.compile(rf"""\b{PATH}["`\]]?\s+TEXT\b""", re.IGNORECASE)


def version_of(source: SourceDb) -> int:
    if source.dialect != "sqlite":
        raise _not_a_case_database("It is not a SQLite database.")
    if CASES.name not in source.tables():
        raise _not_a_case_database(f"It has no table {CASES.name}.")
    columns = source.columns(CASES)
    if lacking := _NEEDED - set(columns):
        raise _not_a_case_database(f"Its table {CASES.name} lacks {', '.join(sorted(lacking))}.")
    stated = max(_pragma_version(source), _configs_version(source))
    if stated not in (9, 10):
        raise _not_a_case_database(
            f"It is at version {stated}, by PRAGMA user_version and configs.db_version."
        )
    if stated == 10 and PATH not in columns:
        raise _not_a_case_database(f"It says version 10, but {CASES.name} has no {PATH}.")
    return stated


def back_up(store: Store, source: SourceDb, version: int) -> Path:
    """A checked copy in the archives. Writers are blocked, and nothing has been changed yet."""
    path = archives.new_path(store, f"cases-v{version}", source.identity, ".db")
    try:
        with durable.drafting(path.with_name(archives.DRAFT)) as draft:
            # SQLite does not copy from a connection that is in a write transaction.
            with closing(sqlite3.connect(source.file)) as original, closing(sqlite3.connect(draft)) as copy:
                copy.execute("PRAGMA journal_mode=OFF")
                original.backup(copy)
                (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)
            durable.publish(draft, path)
    except sqlite3.Error as error:
        full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        raise MigrationError(
            "disk_full" if full else "migration_failed",
            f"No sound backup could be made: {error}. Nothing was changed.",
            "Check the free space, and the database with PRAGMA integrity_check, and run again.",
        ) from None
    return path


def upgrade(source: SourceDb, folders: Mapping[str, str]) -> None:
    """Rebuild the table from its own definition, so that whatever else a fork added to it stays.

    Foreign keys are off, or the DROP would cascade. Columns are copied by name, and before the
    triggers are back. Nothing is renamed, so no other table's or view's text changes.
    """
    if PATH not in source.columns(CASES):
        source.run(f"ALTER TABLE case_files ADD COLUMN {PATH} TEXT")
    definition = sqlite_tables.define(source, CASES)
    columns = [name for name in definition.columns if name not in (PATH, *definition.computed)]
    rows = [[*row, folders[id_of(row[columns.index("id")])]] for row in source.rows(CASES, columns)]
    (create,) = definition.before_rows
    is_required = "SELECT \"notnull\" FROM pragma_table_info('case_files') WHERE name = ?"
    if not source.run(is_required, (PATH,)).scalar():
        create = _PATH_COLUMN.sub(r"\g<0> NOT NULL", create)
    source.run("DROP TABLE case_files")
    source.run(create)
    sqlite_tables.insert(source, CASES, [*columns, PATH], rows)
    for statement in definition.after_rows:
        source.run(statement)
    _set_version(source, 10)


def downgrade(source: SourceDb) -> None:
    on_path = (
        "SELECT l.name FROM pragma_index_list('case_files') l, pragma_index_info(l.name) i WHERE i.name = ?"
    )
    for index in source.run(on_path, (PATH,)).scalars().all():
        source.run(f"DROP INDEX {source.quote(index)}")
    source.run(f"ALTER TABLE case_files DROP COLUMN {PATH}")
    _set_version(source, 9)


def _set_version(source: SourceDb, version: int) -> None:
    """Only where the database keeps it."""
    if _configs_version(source) in (9, 10):
        source.run(
            "UPDATE configs SET value = iif(typeof(value) = 'integer', ?1, replace(value, ?2, ?1)) "
            "WHERE key = 'db_version'",
            (version, _configs_version(source)),
        )
    if _pragma_version(source) in (9, 10):
        source.run(f"PRAGMA user_version = {version}")


def _pragma_version(source: SourceDb) -> int:
    return int(source.run("PRAGMA user_version").scalar_one())


def _configs_version(source: SourceDb) -> int:
    if "configs" not in source.tables() or not {"key", "value"} <= set(source.columns(Table("configs"))):
        return 0
    value = id_of(source.run("SELECT value FROM configs WHERE key = 'db_version'").scalar()).strip('" \n')
    return int(value) if value.isdecimal() else 0


def _not_a_case_database(cause: str) -> CarrelError:
    return CarrelError(
        "source_not_understood",
        f"This is not a case database of version 9 or 10. {cause}",
        "Check --from. If it is older, let its own application bring it to version 9 first.",
    )
