"""Reading and writing Cursor's SQLite files.

`CursorDatabase` is any such file. `StateDb` is a `state.vscdb` of the editor, which has two tables of keys and
values. A store can have gigabytes, so every query on those tables names a key or a range of keys.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Self

from carrel.cursor.json_values import parse_json
from carrel.cursor.problems import BUG_REPORT_HINT
from carrel.cursor.storage.last_use import keeping_last_use
from carrel.cursor.storage.store import CursorStore, sidecar
from carrel.errors import CarrelError

ITEMS = "ItemTable"  # the editor's state, with the lists of chats
CONTENT = "cursorDiskKV"  # the chats' records and messages
QUIT_CURSOR_HINT = "Quit Cursor, and any other program that has its storage open, then try again."

# A whole row, by column name. It is a dict because Cursor adds columns, and those must survive a migration.
StoredRow = dict[str, Any]

_WAIT_SECONDS = 1.0
_TEXT = "CAST(? AS TEXT)"  # text is bound as bytes, so a value that is not valid UTF-8 survives
_BEGIN_WRITING = (
    "PRAGMA locking_mode = EXCLUSIVE",
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",
    "BEGIN EXCLUSIVE",
)


class RowAddress(NamedTuple):
    """Names one row of a database."""

    table: str
    key_column: str
    key: str


class SchemaRow(NamedTuple):
    """A table or an index, with the statement that creates it."""

    name: str
    sql: str


class CursorDatabase:
    """One of Cursor's SQLite files. Its errors are `CarrelError`, and a file that is missing reads as empty."""

    _corruption_hint = "Restore the file from a backup."

    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label  # what error messages call it, since they hold no path
        self.exists = os.path.exists(self.path)
        self.tables: frozenset[str] = frozenset()
        self._connection: sqlite3.Connection | None = None
        self._signature_at_open: tuple[int, ...] | None = None  # set while the file is read without locks
        self._log_is_unread = False
        self._columns: dict[str, list[str]] = {}

    def open_to_read(self) -> Self:
        """Open the file without creating or changing anything. This works while Cursor runs."""
        self._signature_at_open = None
        self._log_is_unread = False
        # Even a read-only connection creates -wal and -shm files. Without a log there is nothing in
        # one to see and no program writing, so the file is read without locks.
        if not any(os.path.exists(sidecar(self.path, kind)) for kind in ("wal", "journal")):
            return self._open_without_locks()
        try:
            return self._open("mode=ro")
        except CarrelError as error:
            # A read-only volume, or a Windows drive in WSL, cannot share the log's index.
            if not _has_code(error.__cause__, "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY"):
                raise
            self._log_is_unread = True
            return self._open_without_locks()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the file exclusively for one transaction, and then open it to read again.

        In WAL mode this fails while any other program has the file open, even an idle one.
        """
        self.close()
        try:
            with self._around_write(), closing(self):
                self._open("mode=rw", *_BEGIN_WRITING)
                assert self._connection
                with self._translating_errors(), self._connection:
                    yield
        finally:
            self.open_to_read()

    def _around_write(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _open_without_locks(self) -> Self:
        self._signature_at_open = _file_signature(self.path)
        return self._open("mode=ro&immutable=1")

    def _open(self, options: str, *statements: str) -> Self:
        try:
            with self._translating_errors():
                uri = f"{_file_uri(self.path)}?{options}" if self.exists else ":memory:"
                self._connection = sqlite3.connect(uri, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
                self._connection.text_factory = _decode_text
            for statement in statements:
                self._execute(statement)
            self.tables = frozenset(table.name for table in self.schema("table"))
        except CarrelError:
            self.close()
            raise
        return self

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def incomplete_read(self) -> CarrelError | None:
        """The reason why what has been read may be incomplete, if there is one."""
        if self._log_is_unread:
            detail = f"The log of {self.label} cannot be read from here, so recent chats may be missing."
            return CarrelError("database_locked", detail, QUIT_CURSOR_HINT)
        if self._signature_at_open is not None and self._signature_at_open != _file_signature(self.path):
            detail = f"A program changed {self.label} while it was read."
            return CarrelError("database_locked", detail, "Run the command again.")
        return None

    def _execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        assert self._connection
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def values(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The values of a query that selects one column."""
        return [value for (value,) in self._execute(sql, parameters)]

    def first_value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first value of a query that selects one column, or None if it finds no row."""
        for (value,) in self._execute(sql, parameters):
            return value
        return None

    def stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """The rows of a query one at a time, for tables whose columns are not known in advance."""
        assert self._connection
        with self._translating_errors():
            yield from self._connection.execute(sql)

    def schema(self, kind: str) -> list[SchemaRow]:
        """Each `table` or each `index`, without SQLite's own."""
        sql = "SELECT name, sql FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*'"
        return [SchemaRow._make(row) for row in self._execute(sql, [kind])]

    def columns(self, table: str) -> list[str]:
        """The names of a table's columns, in their order."""
        if table not in self._columns:
            self._columns[table] = self.values("SELECT name FROM pragma_table_info(?) ORDER BY cid", [table])
        return self._columns[table]

    def all_rows(self, table: str) -> Iterator[StoredRow]:
        columns = self.columns(table)
        for values in self.stream(f"SELECT * FROM {quote_name(table)}"):
            yield dict(zip(columns, values, strict=True))

    def row(self, address: RowAddress) -> StoredRow | None:
        """A whole row, with each value in its stored type."""
        if address.table not in self.tables:
            return None
        sql = f"SELECT * FROM {quote_name(address.table)} WHERE {quote_name(address.key_column)} = {_TEXT}"
        for values in self._execute(sql, [_bindable(address.key)]):
            return dict(zip(self.columns(address.table), values, strict=True))
        return None

    def put(self, address: RowAddress, row: StoredRow | None) -> None:
        """Change a row in place, add it, or with None delete it."""
        table = quote_name(address.table)
        where = f"WHERE {quote_name(address.key_column)} = {_TEXT}"
        key = _bindable(address.key)
        if row is None:
            self._execute(f"DELETE FROM {table} {where}", [key])
            return
        columns = ", ".join(map(quote_name, row))
        placeholders = ", ".join(_TEXT if isinstance(value, str) else "?" for value in row.values())
        values = [_bindable(value) for value in row.values()]
        if self.first_value(f"SELECT 1 FROM {table} {where}", [key]):
            self._execute(f"UPDATE {table} SET ({columns}) = ({placeholders}) {where}", [*values, key])
        else:
            self._execute(f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", values)

    def not_understood(self, what: str, why: str = "has a form that Carrel does not know") -> CarrelError:
        """The error for something in this database that Carrel cannot interpret."""
        detail = f"{what} in {self.label} {why}."
        return CarrelError("unsupported_layout", detail, BUG_REPORT_HINT, for_programs=True)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def _translate(self, error: sqlite3.Error) -> CarrelError:
        if _has_code(error, "SQLITE_BUSY", "SQLITE_LOCKED"):
            return CarrelError("database_locked", f"Another program holds {self.label}.", QUIT_CURSOR_HINT)
        if _has_code(error, "SQLITE_FULL"):
            return CarrelError("disk_full", "The disk is full.", "Free some space and try again.")
        if _has_code(error, "SQLITE_ERROR", "SQLITE_CONSTRAINT"):
            return self.not_understood("A table", f"is not as Carrel expects ({error})")
        if _has_code(error, "SQLITE_CORRUPT", "SQLITE_NOTADB"):
            detail = f"SQLite finds {self.label} corrupt ({error})."
            return CarrelError("source_unavailable", detail, self._corruption_hint)
        hint = "Check the permissions of the file and of its folder."
        return CarrelError("source_unavailable", f"SQLite cannot use {self.label} ({error}).", hint)


class StateDb(CursorDatabase):
    """The `state.vscdb` of a workspace, or the global one if `workspace_id` is None."""

    _corruption_hint = "Quit Cursor, keep a copy of the file, and try the state.vscdb.backup beside it."

    def __init__(self, store: CursorStore, workspace_id: str | None) -> None:
        label = f"the database of workspace {workspace_id}" if workspace_id else "the global database"
        super().__init__(store.database(workspace_id), label)
        self.workspace_id = workspace_id

    @property
    def is_global(self) -> bool:
        return self.workspace_id is None

    def _around_write(self) -> AbstractContextManager[None]:
        return nullcontext() if self.is_global else keeping_last_use(self.path)

    def raw(self, key: str, table: str = ITEMS) -> bytes | None:
        """The bytes under a key, or None if the row is missing or its value is NULL."""
        if table not in self.tables:
            return None
        sql = f"SELECT CAST(value AS BLOB) FROM {table} WHERE key = {_TEXT}"
        value: bytes | None = self.first_value(sql, [_bindable(key)])
        return value

    def json_or_none(self, key: str, table: str = ITEMS) -> Any:
        """The JSON under a key, or None if there is no value or it is not JSON."""
        return parse_json(self.raw(key, table))

    def document(self, key: str) -> Any:
        """The JSON under a key of `ItemTable`, or None if there is no value. Raises if it is not JSON."""
        raw = self.raw(key)
        document = parse_json(raw)
        if document is None and raw and raw.strip() != b"null":
            raise self.not_understood(f"The value of {key}", "is not JSON")
        return document

    def keys(self, prefix: str, table: str = CONTENT) -> list[str]:
        """The keys that start with `prefix`, in order."""
        return self.keys_between(prefix, key_after_prefix(prefix), table)

    def keys_between(self, start: str, end: str, table: str = CONTENT) -> list[str]:
        """The keys from `start` up to but without `end`, in order."""
        if table not in self.tables:
            return []
        sql = f"SELECT key FROM {table} WHERE key >= {_TEXT} AND key < {_TEXT} ORDER BY key"
        return self.values(sql, [_bindable(start), _bindable(end)])

    def first_key(self, start: str) -> str | None:
        """The first key of the content table that is not before `start`."""
        if CONTENT not in self.tables:
            return None
        # SQLite sorts text before blobs, so `< x''` leaves out keys that are blobs.
        sql = f"SELECT key FROM {CONTENT} WHERE key >= {_TEXT} AND key < x'' ORDER BY key LIMIT 1"
        key: str | None = self.first_value(sql, [_bindable(start)])
        return key

    def count_keys(self, prefix: str) -> int:
        """How many keys of the content table start with `prefix`. Only the index is read."""
        sql = f"SELECT count(*) FROM {CONTENT} WHERE key >= ? AND key < ?"
        return int(self.first_value(sql, [prefix, key_after_prefix(prefix)]))


class ScratchDb(StateDb):
    """A database of Carrel's own, with the two tables. SQLite keeps it in an unnamed file, which goes with it."""

    def __init__(self) -> None:
        CursorDatabase.__init__(self, Path(), "the pack's temporary file")
        self.workspace_id = None
        self.tables = frozenset((ITEMS, CONTENT))
        self._connection = sqlite3.connect("", isolation_level=None)
        self._connection.text_factory = _decode_text
        for table in self.tables:
            self._execute(f"CREATE TABLE {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")

    def add(self, table: str, key: str, value: Any) -> None:
        placeholder = _TEXT if isinstance(value, str) else "?"
        self._execute(
            f"INSERT INTO {table} VALUES ({_TEXT}, {placeholder})", [_bindable(key), _bindable(value)]
        )

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        assert self._connection
        with self._translating_errors(), self._connection:
            self._execute("BEGIN")
            yield


def item_address(key: str) -> RowAddress:
    return RowAddress(ITEMS, "key", key)


def content_address(key: str) -> RowAddress:
    return RowAddress(CONTENT, "key", key)


def key_after_prefix(prefix: str) -> str:
    """The first key after all that start with `prefix`, which must end in an ASCII character."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def quote_name(identifier: str) -> str:
    """The name of a table or column, quoted for SQL."""
    return '"' + identifier.replace('"', '""') + '"'


def _decode_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _bindable(value: Any) -> Any:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def _has_code(error: BaseException | None, *codes: str) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith(codes)


def _file_uri(path: Path) -> str:
    uri = path.as_uri()
    if uri.startswith("file:///"):
        return uri
    # SQLite refuses a host in a URI, so the server of a UNC path goes into the path.
    return "file:////" + uri.removeprefix("file://")


def _file_signature(path: Path) -> tuple[int, ...]:
    """A value that changes when the file does. It has the ctime too, since a migration puts the mtime back."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
