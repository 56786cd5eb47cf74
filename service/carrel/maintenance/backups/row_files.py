"""A backup's `.rows` files, which hold rows from either kind of database.

Such a file is lines of JSON. An object starts a section, and each array after it is a row:

    {"table": "users", "columns": ["id", "name"], "blobs": [], "update": false}
    ["u1", "admin"]

`blobs` are the positions of the binary columns. There a row has a length, and that many bytes follow its line.
With `update`, the first column picks a row that came earlier, and the others are its new values.

Unlike a database's own file, this has no page numbers or offsets, so a new row leaves the bytes of the others alone.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import orjson
from sqlalchemy import Column, LargeBinary

from carrel.maintenance.backups.layout import BACKUP


def write_rows(
    file: IO[bytes], columns: Sequence[Column[Any]], rows: Iterable[Sequence[Any]], *, update: bool = False
) -> None:
    """Write one section: some columns of one table."""
    blobs = [position for position, column in enumerate(columns) if isinstance(column.type, LargeBinary)]
    names = [str(column.name) for column in columns]
    section = {"table": str(columns[0].table.name), "columns": names, "blobs": blobs, "update": update}
    file.write(orjson.dumps(section, option=orjson.OPT_APPEND_NEWLINE))
    for row in rows:
        values = list(row)
        after_line = []
        for position in blobs:
            if values[position] is not None:
                after_line.append(values[position])
                values[position] = len(values[position])
        file.write(b"".join([orjson.dumps(values, option=orjson.OPT_APPEND_NEWLINE), *after_line]))


def load_rows(file: IO[bytes], database: sqlite3.Connection) -> None:
    """Put a file's rows into a SQLite database that has the schema which they were written from."""
    try:
        for statement, values in _statements(file):
            database.execute(statement, values)
    except (ValueError, LookupError, TypeError, OverflowError, MemoryError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise
        raise BACKUP.damaged("its rows are not as they were written") from error


def _statements(file: IO[bytes]) -> Iterator[tuple[str, list[Any]]]:
    statement = ""
    blobs: list[int] = []
    while line := file.readline():
        parsed = orjson.loads(line)
        if isinstance(parsed, dict):
            statement = _statement_for(parsed)
            blobs = parsed["blobs"]
            continue
        for position in blobs:
            if parsed[position] is not None:
                parsed[position] = file.read(parsed[position])
        yield statement, parsed


def _statement_for(section: dict[str, Any]) -> str:
    table = _quoted(section["table"])
    columns = [_quoted(name) for name in section["columns"]]
    if section["update"]:
        assignments = [f"{column} = ?{number}" for number, column in enumerate(columns[1:], 2)]
        return f"UPDATE {table} SET {', '.join(assignments)} WHERE {columns[0]} = ?1"
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def _quoted(name: str) -> str:
    if not str.isidentifier(name):
        raise ValueError("not a name in the schema")
    return f'"{name}"'
