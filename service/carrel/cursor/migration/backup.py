"""The `.bak` that a workspace's database gets before a migration."""

import sqlite3
from contextlib import closing

from carrel import durable
from carrel.cursor.storage.database import StateDb, name
from carrel.errors import CarrelError

_SECRET_KEYS = ("cursorAuth/*", "secret://*")


def back_up(database: StateDb, migration_id: str) -> None:
    """Copied row by row: a copy of the file would carry sign-in tokens, even deleted ones in free pages."""
    final = database.path.with_name(f"{database.path.name}.bak")
    if final.exists():  # an older backup may be the one that matters
        final = database.path.with_name(f"{database.path.name}.{migration_id}.bak")
    try:
        with durable.drafting(database.path.with_name(f"{database.path.name}.partial")) as draft:
            with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
                for table, definition in database.schema("table"):
                    copy.execute(definition)
                    _copy_rows(database, table, copy)
                for _, definition in database.schema("index"):
                    copy.execute(definition)
                copy.execute("COMMIT")
            durable.publish(draft, final)
    except sqlite3.Error as error:
        detail = f"No backup could be made of {database.label}: {error}."
        raise CarrelError("migration_failed", detail, "Nothing was changed. Check the free space.") from error


def _copy_rows(database: StateDb, table: str, copy: sqlite3.Connection) -> None:
    columns = list(map(name, database.columns(table)))
    # Text crosses as bytes with a flag, because Python cannot bind text that is not valid UTF-8.
    read = ", ".join(
        f"typeof({c}) = 'text', iif(typeof({c}) = 'text', CAST({c} AS BLOB), {c})" for c in columns
    )
    written = ", ".join(f"iif(?{n}, CAST(?{n + 1} AS TEXT), ?{n + 1})" for n in range(1, 2 * len(columns), 2))
    secret = " OR ".join(f"CAST(key AS TEXT) GLOB '{pattern}'" for pattern in _SECRET_KEYS)
    where = f"WHERE key IS NULL OR NOT ({secret})" if '"key"' in columns else ""
    rows = database.stream(f"SELECT {read} FROM {name(table)} {where}")
    copy.executemany(f"INSERT INTO {name(table)} VALUES ({written})", rows)
