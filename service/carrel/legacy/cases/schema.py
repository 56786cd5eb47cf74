"""Reading a case database's version, backing the database up, and changing its schema between versions 9 and 10.

Version 10 adds the column `case_files.workspace_path`. The version is kept in `PRAGMA user_version`, or in the
row `db_version` of the table `configs`.
"""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from carrel import durable
from carrel.errors import CarrelError
from carrel.legacy.reports import MigrationError
from carrel.legacy.source import archives, sqlite_tables
from carrel.legacy.source.database import SourceDb, SourceTable
from carrel.legacy.source.values import id_of
from carrel.store import Store

CASES = SourceTable("case_files")
PATH_COLUMN = "workspace_path"
OLD_VERSION = 9
NEW_VERSION = 10

_VERSIONS = (OLD_VERSION, NEW_VERSION)
_NEEDED_COLUMNS = {"id", "title", "user_id", "created_at"}
_PATH_DECLARATION = re.compile(rf"""\b{PATH_COLUMN}["`\]]?\s+TEXT\b""", re.IGNORECASE)


def version_of(source: SourceDb) -> int:
    """The source's version, 9 or 10. Refuses a database that is no case database of those versions."""
    if source.dialect != "sqlite":
        raise _not_a_case_database("It is not a SQLite database.")
    if CASES.name not in source.tables():
        raise _not_a_case_database(f"It has no table {CASES.name}.")
    columns = source.columns(CASES)
    if lacking := _NEEDED_COLUMNS - set(columns):
        raise _not_a_case_database(f"Its table {CASES.name} lacks {', '.join(sorted(lacking))}.")
    stated = max(_pragma_version(source), _configs_version(source))
    if stated not in _VERSIONS:
        raise _not_a_case_database(
            f"It is at version {stated}, by PRAGMA user_version and configs.db_version."
        )
    if stated == NEW_VERSION and PATH_COLUMN not in columns:
        raise _not_a_case_database(f"It says version 10, but {CASES.name} has no {PATH_COLUMN}.")
    return stated


def back_up(store: Store, source: SourceDb, version: int) -> Path:
    """Copy the source to `archives/`, and check the copy. Call it with writers blocked, before any change."""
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
        is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        raise MigrationError(
            "disk_full" if is_full else "migration_failed",
            f"No sound backup could be made: {error}. Nothing was changed.",
            "Check the free space, and the database with PRAGMA integrity_check, and run again.",
        ) from None
    return path


def upgrade(source: SourceDb, folders: Mapping[str, str]) -> None:
    """Go to version 10: add the column, fill it from `folders`, and make it NOT NULL.

    The table is rebuilt from its own definition, so that whatever else a fork added to it stays. Foreign keys are
    off, or the DROP would cascade. Columns are copied by name, and before the triggers are back. Nothing is
    renamed, so no other table's or view's text changes.
    """
    if PATH_COLUMN not in source.columns(CASES):
        source.run(f"ALTER TABLE case_files ADD COLUMN {PATH_COLUMN} TEXT")
    definition = sqlite_tables.define(source, CASES)
    columns = [name for name in definition.columns if name not in (PATH_COLUMN, *definition.computed)]
    rows = [[*row.values(), folders[id_of(row["id"])]] for row in source.records(CASES, columns)]
    (create,) = definition.before_rows
    is_required = "SELECT \"notnull\" FROM pragma_table_info('case_files') WHERE name = ?"
    if not source.run(is_required, (PATH_COLUMN,)).scalar():
        create = _PATH_DECLARATION.sub(r"\g<0> NOT NULL", create)
    source.run("DROP TABLE case_files")
    source.run(create)
    sqlite_tables.insert(source, CASES, [*columns, PATH_COLUMN], rows)
    for statement in definition.after_rows:
        source.run(statement)
    _set_version(source, NEW_VERSION)


def downgrade(source: SourceDb) -> None:
    """Go back to version 9: drop the column, and any index on it."""
    indexes_on_path = (
        "SELECT l.name FROM pragma_index_list('case_files') l, pragma_index_info(l.name) i WHERE i.name = ?"
    )
    for index in source.run(indexes_on_path, (PATH_COLUMN,)).scalars().all():
        source.run(f"DROP INDEX {source.quote(index)}")
    source.run(f"ALTER TABLE case_files DROP COLUMN {PATH_COLUMN}")
    _set_version(source, OLD_VERSION)


def _set_version(source: SourceDb, version: int) -> None:
    """Write the version in each of the two places that has one already."""
    if _configs_version(source) in _VERSIONS:
        source.run(
            "UPDATE configs SET value = iif(typeof(value) = 'integer', ?1, replace(value, ?2, ?1)) "
            "WHERE key = 'db_version'",
            (version, _configs_version(source)),
        )
    if _pragma_version(source) in _VERSIONS:
        source.run(f"PRAGMA user_version = {version}")


def _pragma_version(source: SourceDb) -> int:
    return int(source.run("PRAGMA user_version").scalar_one())


def _configs_version(source: SourceDb) -> int:
    if "configs" not in source.tables() or not {"key", "value"} <= set(
        source.columns(SourceTable("configs"))
    ):
        return 0
    value = id_of(source.run("SELECT value FROM configs WHERE key = 'db_version'").scalar()).strip('" \n')
    return int(value) if value.isdecimal() else 0


def _not_a_case_database(cause: str) -> CarrelError:
    return CarrelError(
        "source_not_understood",
        f"This is not a case database of version 9 or 10. {cause}",
        "Check --from. If it is older, let its own application bring it to version 9 first.",
    )
