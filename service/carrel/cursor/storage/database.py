"""One of Cursor's SQLite files. Every query names a key or a range of keys, so size does not matter."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from carrel.cursor.json_values import parse
from carrel.cursor.results import REPORT_IT
from carrel.cursor.storage.last_use import keeping_last_use
from carrel.cursor.storage.store import CursorStore, sidecar
from carrel.errors import CarrelError

ITEMS, CONTENT = "ItemTable", "cursorDiskKV"
QUIT_CURSOR = "Quit Cursor, and any other program that has its storage open, then try again."

Row = dict[str, Any]

_WAIT_SECONDS = 1.0
_TEXT = "CAST(? AS TEXT)"  # text is bound as bytes, so a value that is not valid UTF-8 survives


class Database:
    """A file that does not exist reads as empty."""

    _if_corrupt = "Restore the file from a backup."

    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label
        self.exists = os.path.exists(self.path)
        self.tables: frozenset[str] = frozenset()
        self._connection: sqlite3.Connection | None = None
        self._unlocked_at: tuple[int, ...] | None = None
        self._wal_unread = False
        self._columns: dict[str, list[str]] = {}

    def open_to_read(self) -> Self:
        self._unlocked_at, self._wal_unread = None, False
        # Even a read-only connection creates -wal and -shm files. Without a log there is nothing in
        # one to see and no program writing, so the file is read as it lies.
        if not any(os.path.exists(sidecar(self.path, kind)) for kind in ("wal", "journal")):
            return self._open_as_it_lies()
        try:
            return self._open("mode=ro")
        except CarrelError as error:
            # A read-only volume, or a Windows drive in WSL, cannot share the log's index.
            if not _is(error.__cause__, "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY"):
                raise
            self._wal_unread = True
            return self._open_as_it_lies()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Take the file for one transaction. In WAL mode that fails while any program has it open, even idle."""
        pragmas = ("locking_mode = EXCLUSIVE", "synchronous = FULL", "fullfsync = ON")
        self.close()
        try:
            with self._around_write(), closing(self):
                self._open("mode=rw", *(f"PRAGMA {pragma}" for pragma in pragmas), "BEGIN EXCLUSIVE")
                assert self._connection
                with self._translated(), self._connection:
                    yield
        finally:
            self.open_to_read()

    def _around_write(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _open_as_it_lies(self) -> Self:
        self._unlocked_at = _signature(self.path)
        return self._open("mode=ro&immutable=1")

    def _open(self, options: str, *statements: str) -> Self:
        try:
            with self._translated():
                uri = f"{_file_uri(self.path)}?{options}" if self.exists else ":memory:"
                self._connection = sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)
                self._connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            for statement in statements:
                self.query(statement)
            self.tables = frozenset(name for name, _ in self.schema("table"))
        except CarrelError:
            self.close()
            raise
        return self

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def doubt(self) -> CarrelError | None:
        """Why what was read may be incomplete."""
        if self._wal_unread:
            detail = f"The log of {self.label} cannot be read from here, so recent chats may be missing."
            return CarrelError("database_locked", detail, QUIT_CURSOR)
        if self._unlocked_at is not None and self._unlocked_at != _signature(self.path):
            detail = f"A program changed {self.label} while it was read."
            return CarrelError("database_locked", detail, "Run the command again.")
        return None

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        assert self._connection
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        assert self._connection
        with self._translated():
            yield from self._connection.execute(sql, parameters)

    def schema(self, kind: str) -> list[tuple[str, str]]:
        """The name and the SQL of each table or index."""
        sql = "SELECT name, sql FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*'"
        return self.query(sql, [kind])

    def columns(self, table: str) -> list[str]:
        if table not in self._columns:
            self._columns[table] = [row[1] for row in self.query(f"PRAGMA table_info({name(table)})")]
        return self._columns[table]

    def row(self, table: str, key_column: str, key: str) -> Row | None:
        """A whole row, with each value in its stored type."""
        if table not in self.tables:
            return None
        found = self.query(f"SELECT * FROM {name(table)} WHERE {name(key_column)} = {_TEXT}", [_bound(key)])
        return dict(zip(self.columns(table), found[0], strict=True)) if found else None

    def put(self, table: str, key_column: str, key: str, row: Row | None) -> None:
        """Change a row in place, add it, or with None delete it."""
        where = f"WHERE {name(key_column)} = {_TEXT}"
        if row is None:
            self.query(f"DELETE FROM {name(table)} {where}", [_bound(key)])
            return
        columns = ", ".join(map(name, row))
        marks = ", ".join(_TEXT if isinstance(value, str) else "?" for value in row.values())
        values = list(map(_bound, row.values()))
        if self.query(f"SELECT 1 FROM {name(table)} {where}", [_bound(key)]):
            self.query(f"UPDATE {name(table)} SET ({columns}) = ({marks}) {where}", [*values, _bound(key)])
        else:
            self.query(f"INSERT INTO {name(table)} ({columns}) VALUES ({marks})", values)

    def not_understood(self, what: str, why: str = "has a form that Carrel does not know") -> CarrelError:
        return CarrelError(
            "unsupported_layout", f"{what} in {self.label} {why}.", REPORT_IT, for_programs=True
        )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> CarrelError:
        if _is(error, "SQLITE_BUSY", "SQLITE_LOCKED"):
            return CarrelError("database_locked", f"Another program holds {self.label}.", QUIT_CURSOR)
        if _is(error, "SQLITE_FULL"):
            return CarrelError("disk_full", "The disk is full.", "Free some space and try again.")
        if _is(error, "SQLITE_ERROR", "SQLITE_CONSTRAINT"):
            return self.not_understood("A table", f"is not as Carrel expects ({error})")
        if _is(error, "SQLITE_CORRUPT", "SQLITE_NOTADB"):
            detail = f"SQLite finds {self.label} corrupt ({error})."
            return CarrelError("source_unavailable", detail, self._if_corrupt)
        hint = "Check the permissions of the file and of its folder."
        return CarrelError("source_unavailable", f"SQLite cannot use {self.label} ({error}).", hint)


class StateDb(Database):
    """One of the editor's. `workspace_id` is None for the global database."""

    _if_corrupt = "Quit Cursor, keep a copy of the file, and try the state.vscdb.backup beside it."

    def __init__(self, store: CursorStore, workspace_id: str | None) -> None:
        label = f"the database of workspace {workspace_id}" if workspace_id else "the global database"
        super().__init__(store.database(workspace_id), label)
        self.workspace_id = workspace_id

    def _around_write(self) -> AbstractContextManager[None]:
        return keeping_last_use(self.path) if self.workspace_id else nullcontext()

    def raw(self, key: str, table: str = ITEMS) -> bytes | None:
        if table not in self.tables:
            return None
        found = self.query(f"SELECT CAST(value AS BLOB) FROM {table} WHERE key = {_TEXT}", [_bound(key)])
        return found[0][0] if found else None

    def document(self, key: str) -> Any:
        """The JSON under a key of `ItemTable`, or None if there is no value. Anything else is an error."""
        raw = self.raw(key)
        document = parse(raw)
        if document is None and raw and raw.strip() != b"null":
            raise self.not_understood(f"The value of {key}", "is not JSON")
        return document

    def keys(self, prefix: str, table: str = CONTENT) -> list[str]:
        return self.keys_between(prefix, past(prefix), table)

    def keys_between(self, start: str, end: str, table: str = CONTENT) -> list[str]:
        if table not in self.tables:
            return []
        sql = f"SELECT key FROM {table} WHERE key >= {_TEXT} AND key < {_TEXT} ORDER BY key"
        return [key for (key,) in self.query(sql, [_bound(start), _bound(end)])]

    def first_key(self, start: str) -> str | None:
        """The first content key that is not before `start`."""
        if CONTENT not in self.tables:
            return None
        sql = f"SELECT key FROM {CONTENT} WHERE key >= {_TEXT} AND key < x'' ORDER BY key LIMIT 1"
        found = self.query(sql, [_bound(start)])
        return found[0][0] if found else None


def past(prefix: str) -> str:
    """The first key after all that start with `prefix`, which ends in an ASCII character."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _bound(value: Any) -> Any:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def _is(error: BaseException | None, *codes: str) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith(codes)


def _file_uri(path: Path) -> str:
    # SQLite refuses a host in a URI, so the server of a UNC path goes into the path.
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else "file:////" + uri.removeprefix("file://")


def _signature(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size  # a migration puts the first back
