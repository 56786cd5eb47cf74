"""Backing up a workspace's database before a migration, as a `.bak` file beside it.

The copy is made row by row. A copy of the file would carry sign-in tokens, even deleted ones in its free pages.
"""

import sqlite3
from contextlib import closing

from carrel import durable
from carrel.cursor.storage.database import StateDb, quote_name
from carrel.errors import CarrelError

_SECRET_KEY_PATTERNS = ("cursorAuth/*", "secret://*")


def back_up(database: StateDb, migration_id: str) -> None:
    """Write `state.vscdb.bak`, or if that name is taken, `state.vscdb.<migration id>.bak`."""
    path = database.path
    backup = path.with_name(f"{path.name}.bak")
    if backup.exists():  # an older backup may be the one that matters
        backup = path.with_name(f"{path.name}.{migration_id}.bak")
    try:
        with durable.drafting(path.with_name(f"{path.name}.partial")) as draft:
            with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
                for table in database.schema("table"):
                    copy.execute(table.sql)
                    _copy_rows(database, table.name, copy)
                for index in database.schema("index"):
                    copy.execute(index.sql)
                copy.execute("COMMIT")
            durable.publish(draft, backup)
    except sqlite3.Error as error:
        detail = f"No backup could be made of {database.label}: {error}."
        raise CarrelError("migration_failed", detail, "Nothing was changed. Check the free space.") from error


def _copy_rows(database: StateDb, table: str, copy: sqlite3.Connection) -> None:
    """Copy a table's rows, but for those with a secret key.

    Python cannot bind text that is not valid UTF-8. So each value crosses as two: a flag that says whether it is
    text, and the value, with text as bytes.
    """
    columns = database.columns(table)
    selected = []
    inserted = []
    for position, column in enumerate(map(quote_name, columns)):
        is_text = f"typeof({column}) = 'text'"
        selected += [is_text, f"iif({is_text}, CAST({column} AS BLOB), {column})"]
        flag = f"?{2 * position + 1}"
        value = f"?{2 * position + 2}"
        inserted.append(f"iif({flag}, CAST({value} AS TEXT), {value})")
    query = f"SELECT {', '.join(selected)} FROM {quote_name(table)}"
    if "key" in columns:
        is_secret = " OR ".join(f"CAST(key AS TEXT) GLOB '{pattern}'" for pattern in _SECRET_KEY_PATTERNS)
        query += f" WHERE key IS NULL OR NOT ({is_secret})"
    copy.executemany(
        f"INSERT INTO {quote_name(table)} VALUES ({', '.join(inserted)})", database.stream(query)
    )
