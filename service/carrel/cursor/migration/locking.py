"""Sole access to Cursor's databases. A running Cursor would write its own state back over ours."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from carrel.cursor.storage.database import QUIT_CURSOR, StateDb
from carrel.cursor.storage.store import CursorStore, default_root, require
from carrel.errors import CarrelError

_PROGRAMS = ("cursor", "cursor.exe")
_DATA_DIR_FLAG = "--user-data-dir"


class Databases:
    """Opens each database once, and holds it until the migration ends."""

    def __init__(self, store: CursorStore, stack: ExitStack, writing: bool) -> None:
        self.store = store
        self._stack = stack
        self._writing = writing
        self._open: dict[str | None, StateDb] = {}

    def __getitem__(self, workspace_id: str | None) -> StateDb:
        if workspace_id not in self._open:
            database = StateDb(self.store, workspace_id)
            opened = database.open_to_write() if self._writing else database.open_to_read()
            self._open[workspace_id] = self._stack.enter_context(closing(opened))
        return self._open[workspace_id]

    def release_workspaces(self) -> None:
        """Let go of all but the global database, whose lock keeps other migrations out."""
        for workspace_id in [key for key in self._open if key is not None]:
            self._open.pop(workspace_id).close()


@contextmanager
def access(store: CursorStore, *, writing: bool) -> Iterator[Databases]:
    require(store)
    if writing:
        _refuse_if_running(store)
    with ExitStack() as stack:
        databases = Databases(store, stack, writing)
        databases[None]
        yield databases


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
