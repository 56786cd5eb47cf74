"""Finding out whether Cursor is running on a store. If it is, it would write its own state over a migration's."""

import os
from contextlib import suppress
from pathlib import Path

from carrel.cursor.storage.database import QUIT_CURSOR_HINT
from carrel.cursor.storage.store import CursorStore, default_root
from carrel.errors import CarrelError

_PROCESS_NAMES = ("cursor", "cursor.exe")
_USER_DATA_FLAG = "--user-data-dir"


def require_cursor_closed(store: CursorStore) -> None:
    """Raise `database_locked` if Cursor is running on this store."""
    user_data_dir = store.root.parent
    lock_file = user_data_dir / "code.lock"
    if "WSL_DISTRO_NAME" in os.environ and store.root.is_relative_to("/mnt") and lock_file.exists():
        # From WSL, neither the processes of Windows nor their locks can be seen.
        hint = "Quit Cursor. If it is not running, it crashed: start it and quit it once."
        raise CarrelError("database_locked", "Cursor's lock file says that it is running in Windows.", hint)
    if pid := _find_cursor_process(user_data_dir, lock_file):
        detail = f"Cursor is running on this folder (process {pid})."
        raise CarrelError("database_locked", detail, QUIT_CURSOR_HINT)


def _find_cursor_process(user_data_dir: Path, lock_file: Path) -> int | None:
    """The id of a Cursor process that the lock file names, or whose command line leads to this folder."""
    import psutil

    pid_in_lock_file = ""
    with suppress(OSError):
        pid_in_lock_file = lock_file.read_text(errors="replace").strip()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name().lower() not in _PROCESS_NAMES or process.status() == psutil.STATUS_ZOMBIE:
                continue
            is_same_user = process.username() == psutil.Process().username()
            folder = _user_data_dir_of(process.cmdline(), is_same_user)
            uses_folder = folder is not None and os.path.realpath(folder) == os.path.realpath(user_data_dir)
            if uses_folder or str(process.pid) == pid_in_lock_file:
                return process.pid
    return None


def _user_data_dir_of(arguments: list[str], is_same_user: bool) -> Path | None:
    """The folder that a Cursor process with this command line runs on, if that can be told."""
    remaining = iter(arguments)
    for argument in remaining:
        flag, _, value = argument.partition("=")
        if flag == _USER_DATA_FLAG:
            return Path(value or next(remaining, ""))
    # Only the main process implies the default. Its child processes have a `--type`.
    is_child = any(argument.startswith("--type=") for argument in arguments)
    return default_root().parent if is_same_user and not is_child else None
