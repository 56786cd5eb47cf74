"""Opening and locking Cursor's databases for a migration. Start at `open_databases`.

A running Cursor would write its own state back over ours. One that starts and finds a database busy for two
seconds falls back to its backup, and loses chats. So a database is held only for a short transaction, and
a migration stops as soon as another program is seen.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from carrel.cursor.migration.running_cursor import require_cursor_closed
from carrel.cursor.storage.agent_chats import WHY_IMMOVABLE
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.store import (
    CursorStore,
    has_editor,
    lacks_named_root,
    missing_root_error,
    require_store,
)
from carrel.errors import CarrelError

_WORK_SLICE_SECONDS = 0.25  # after this long, a migration pauses and looks for a running Cursor
_PAUSE_SECONDS = 0.11  # a program that waits for SQLite tries again at least every 0.1 s


class MigrationDatabases:
    """The databases that one migration uses. Each is opened once, to read, when it is first asked for."""

    def __init__(self, store: CursorStore, stack: ExitStack, writing: bool) -> None:
        self.store = store
        self._stack = stack
        self._writing = writing
        self._opened: dict[str | None, StateDb] = {}
        self._processes_checked_at = time.monotonic()
        self._seconds_held = 0.0  # since the last pause
        self.global_db = self.get(None)

    def get(self, workspace_id: str | None) -> StateDb:
        """A workspace's database, or with None the global one. For writing, no other program may have it open."""
        if workspace_id not in self._opened:
            database = self._stack.enter_context(closing(StateDb(self.store, workspace_id)))
            if self._writing:
                _require_lockable(database)
            else:
                database.open_to_read()
            self._opened[workspace_id] = database
        return self._opened[workspace_id]

    def require_undisturbed(self) -> None:
        """Raise if another program has opened or changed a database since it was read."""
        self._check_for_other_programs()
        for database in self._opened.values():
            _require_lockable(database)

    @contextmanager
    def transaction(self, workspace_id: str | None) -> Iterator[None]:
        """Hold one database for a transaction. Now and then this pauses first, to let a waiting program in."""
        if self._seconds_held > _WORK_SLICE_SECONDS:
            self._seconds_held = 0
            time.sleep(_PAUSE_SECONDS)
        self._check_for_other_programs()
        start = time.monotonic()
        with self.get(workspace_id).transaction():
            yield
        self._seconds_held += time.monotonic() - start

    def _check_for_other_programs(self) -> None:
        if time.monotonic() - self._processes_checked_at > _WORK_SLICE_SECONDS:
            require_cursor_closed(self.store)
            self._processes_checked_at = time.monotonic()
        for database in self._opened.values():
            if error := database.incomplete_read():
                raise error


def _require_lockable(database: StateDb) -> None:
    """Raise if another program has the database open. Afterwards it is open to read."""
    with database.transaction():
        pass


@contextmanager
def open_databases(store: CursorStore, *, writing: bool) -> Iterator[MigrationDatabases]:
    """The store's databases for a migration. For `writing`, Cursor must be closed and no other migration run."""
    require_store(store)
    if lacks_named_root(store):
        raise missing_root_error()
    if not has_editor(store):
        detail = f"Carrel can move or copy no chat of this machine. For each, {WHY_IMMOVABLE}."
        raise CarrelError("unsupported_layout", detail, "Export or import them instead.")
    with ExitStack() as stack:
        if writing:
            require_cursor_closed(store)
            stack.enter_context(_migration_lock(store))
        yield MigrationDatabases(store, stack, writing)


@contextmanager
def _migration_lock(store: CursorStore) -> Iterator[None]:
    """Keep other migrations out, with SQLite's lock on an empty file. That works on every system and dies with us."""
    file = store.root / "carrel.lock"
    with ExitStack() as stack:
        try:
            file.touch()
            status_before = file.stat()
            lock = stack.enter_context(closing(sqlite3.connect(file, timeout=0, isolation_level=None)))
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            if not os.path.samestat(status_before, file.stat()):  # its last holder has just removed it
                raise FileNotFoundError
        except (sqlite3.OperationalError, FileNotFoundError) as error:
            detail = "Another move, copy or undo is running on this Cursor folder."
            raise CarrelError("database_locked", detail, "Try again when it has ended.") from error
        except (sqlite3.Error, OSError) as error:
            detail = "Carrel cannot make the file carrel.lock in Cursor's User folder."
            raise CarrelError("source_unavailable", detail, "Check the folder's permissions.") from error
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no open file
                file.unlink()
