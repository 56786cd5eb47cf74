"""When Cursor last used a workspace. Only the times of its files tell, so Carrel's own writes must not show."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from carrel.cursor.storage.store import CursorStore, StoredWorkspace, sidecar
from carrel.errors import CarrelError

_LONGEST_WRITE_NS = 60 * 10**9


def last_used(store: CursorStore, workspace: StoredWorkspace) -> int | None:
    """In nanoseconds. None if the workspace has no database."""
    return _last_used(store.database(workspace.id)) if workspace.on_disk else None


def latest(store: CursorStore, twins: Iterable[StoredWorkspace]) -> StoredWorkspace | None:
    """Of one folder's workspaces, the one that Cursor opens."""
    used = {twin: at for twin in twins if (at := last_used(store, twin)) is not None}
    return max(used, key=lambda twin: (used[twin], twin.id), default=None)


@contextmanager
def keeping_last_use(database: Path) -> Iterator[None]:
    """Around a write to a workspace's database. Meanwhile a note holds the time, in case of a kill."""
    used, note = _last_used(database), _note(database)
    if used is None:
        yield
        return
    with suppress(OSError):  # where no note can be made, SQLite cannot write either, and says why
        note.write_text(f"{used} {time.time_ns()}")
    is_cursors = False
    try:
        yield
    except CarrelError as error:
        is_cursors = error.code == "database_locked"
        raise
    finally:
        with suppress(OSError):  # only a file's owner may set its time; the note then stays
            if not is_cursors:
                _set_time(_witness(database), used)
            note.unlink(missing_ok=True)


def _last_used(database: Path) -> int | None:
    try:
        used = _witness(database).stat().st_mtime_ns
        database.stat()
    except OSError:
        return None
    with suppress(OSError):
        log = sidecar(database, "wal").stat()
        if log.st_size:  # Cursor has the workspace open, or crashed
            used = max(used, log.st_mtime_ns)
    with suppress(OSError, ValueError):
        before, write_began = map(int, _note(database).read_text().split())
        if used < write_began + _LONGEST_WRITE_NS:
            return before
    return used


def _witness(database: Path) -> Path:
    """Cursor writes a `.backup` whenever it closes a workspace, and other programs leave that alone."""
    closed = database.with_name(f"{database.name}.backup")
    return closed if os.path.exists(closed) else database


def _note(database: Path) -> Path:
    return database.with_name("carrel-last-use")


def _set_time(file: Path, modified: int) -> None:
    status = file.stat()
    if status.st_mtime_ns != modified:
        os.utime(file, ns=(status.st_atime_ns, modified))
