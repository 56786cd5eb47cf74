"""Access to Cursor's databases for a migration.

A running Cursor would write its own state back over ours. One that starts and finds a database busy for two
seconds falls back to its backup, and loses chats. So a database is held only for a short transaction, and
a migration stops as soon as another program is seen.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from carrel.cursor.storage.agent_chats import WHY_FIXED
from carrel.cursor.storage.database import QUIT_CURSOR, StateDb
from carrel.cursor.storage.store import CursorStore, default_root, has_editor, require
from carrel.errors import CarrelError

_PROGRAMS = ("cursor", "cursor.exe")
_DATA_DIR_FLAG = "--user-data-dir"
_STRETCH_SECONDS = 0.25
_PAUSE_SECONDS = 0.11  # a program that waits for SQLite tries again at least every 0.1 s


class Databases:
    """Opens each database once, to read. One that will be written must be free of other programs."""

    def __init__(self, store: CursorStore, stack: ExitStack, writing: bool) -> None:
        self.store = store
        self._stack = stack
        self._writing = writing
        self._open: dict[str | None, StateDb] = {}
        self._looked_at = time.monotonic()
        self._held_seconds = 0.0

    def __getitem__(self, workspace_id: str | None) -> StateDb:
        if workspace_id not in self._open:
            database = self._stack.enter_context(closing(StateDb(self.store, workspace_id)))
            if self._writing:
                _try_out(database)
            else:
                database.open_to_read()
            self._open[workspace_id] = database
        return self._open[workspace_id]

    def require_undisturbed(self) -> None:
        """No program has opened or changed a database since it was read."""
        self._look_around()
        for database in self._open.values():
            _try_out(database)

    @contextmanager
    def transaction(self, workspace_id: str | None) -> Iterator[None]:
        if self._held_seconds > _STRETCH_SECONDS:
            self._held_seconds = 0
            time.sleep(_PAUSE_SECONDS)
        self._look_around()
        start = time.monotonic()
        with self[workspace_id].transaction():
            yield
        self._held_seconds += time.monotonic() - start

    def _look_around(self) -> None:
        if time.monotonic() - self._looked_at > _STRETCH_SECONDS:
            _refuse_if_running(self.store)
            self._looked_at = time.monotonic()
        for database in self._open.values():
            if doubt := database.doubt():
                raise doubt


def _try_out(database: StateDb) -> None:
    with database.transaction():
        pass


@contextmanager
def access(store: CursorStore, *, writing: bool) -> Iterator[Databases]:
    if missing := require(store):
        raise missing
    if not has_editor(store):
        detail = f"Carrel can move or copy no chat of this machine. For each, {WHY_FIXED}."
        raise CarrelError("unsupported_layout", detail, "Export or import them instead.")
    with ExitStack() as stack:
        if writing:
            _refuse_if_running(store)
            stack.enter_context(_sole_migration(store))
        databases = Databases(store, stack, writing)
        databases[None]
        yield databases


@contextmanager
def _sole_migration(store: CursorStore) -> Iterator[None]:
    """SQLite's lock on an empty file, since it works on every system and dies with its holder."""
    file = store.root / "carrel.lock"
    with ExitStack() as stack:
        try:
            file.touch()
            named = file.stat()
            lock = stack.enter_context(closing(sqlite3.connect(file, timeout=0, isolation_level=None)))
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            if not os.path.samestat(named, file.stat()):  # its last holder has just removed it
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


def _refuse_if_running(store: CursorStore) -> None:
    lock = store.root.parent / "code.lock"
    if "WSL_DISTRO_NAME" in os.environ and store.root.is_relative_to("/mnt") and lock.exists():
        # From WSL, neither the processes of Windows nor their locks can be seen.
        hint = "Quit Cursor. If it is not running, it crashed: start it and quit it once."
        raise CarrelError("database_locked", "Cursor's lock file says that it is running in Windows.", hint)
    if pid := _running_on(store.root.parent, lock):
        raise CarrelError(
            "database_locked", f"Cursor is running on this folder (process {pid}).", QUIT_CURSOR
        )


def _running_on(data_dir: Path, lock: Path) -> int | None:
    import psutil

    holder = ""
    with suppress(OSError):
        holder = lock.read_text(errors="replace").strip()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name().lower() not in _PROGRAMS or process.status() == psutil.STATUS_ZOMBIE:
                continue
            used = _data_dir(process.cmdline(), process.username() == psutil.Process().username())
            if str(process.pid) == holder or (used and os.path.realpath(used) == os.path.realpath(data_dir)):
                return process.pid
    return None


def _data_dir(arguments: list[str], is_ours: bool) -> Path | None:
    """The folder that a Cursor process runs on. Its helpers have a `--type`, and only repeat it."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, _, value = argument.partition("=")
        if flag == _DATA_DIR_FLAG:
            return Path(value or following)
    is_main = is_ours and not any(argument.startswith("--type=") for argument in arguments)
    return default_root().parent if is_main else None
