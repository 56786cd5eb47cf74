"""When Cursor last used a workspace, which decides the twin that it opens for a folder.

Only the modification times of the workspace's files tell. So when Carrel writes to one, it puts the time back.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from carrel.cursor.storage.store import CursorStore, sidecar
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.errors import CarrelError

_LONGEST_WRITE_NS = 60 * 10**9


def last_used_ns(store: CursorStore, workspace: StoredWorkspace) -> int | None:
    """When Cursor last used the workspace, in nanoseconds. None if the workspace has no database."""
    return _last_used_ns(store.database(workspace.id)) if workspace.on_disk else None


def latest_twin(store: CursorStore, twins: Iterable[StoredWorkspace]) -> StoredWorkspace | None:
    """Of one folder's workspaces, the one that Cursor opens. None if none has a database."""
    times = {}
    for twin in twins:
        used_ns = last_used_ns(store, twin)
        if used_ns is not None:
            times[twin] = used_ns
    return max(times, key=lambda twin: (times[twin], twin.id), default=None)


@contextmanager
def keeping_last_use(database: Path) -> Iterator[None]:
    """Keep the time of last use across a write to a workspace's database.

    During the write a marker file holds the time, in case Carrel is killed.
    """
    used_ns = _last_used_ns(database)
    if used_ns is None:
        yield
        return
    marker = _marker_file(database)
    with suppress(OSError):  # where no marker can be made, SQLite cannot write either, and says why
        marker.write_text(f"{used_ns} {time.time_ns()}")
    cursor_is_using_it = False
    try:
        yield
    except CarrelError as error:
        cursor_is_using_it = error.code == "database_locked"
        raise
    finally:
        with suppress(OSError):  # only a file's owner may set its time; the marker then stays
            if not cursor_is_using_it:
                _set_modified(_file_that_shows_use(database), used_ns)
            marker.unlink(missing_ok=True)


def _last_used_ns(database: Path) -> int | None:
    try:
        used_ns = _file_that_shows_use(database).stat().st_mtime_ns
        database.stat()  # a backup without its database does not count
    except OSError:
        return None
    with suppress(OSError):
        log = sidecar(database, "wal").stat()
        if log.st_size:  # Cursor has the workspace open, or crashed
            used_ns = max(used_ns, log.st_mtime_ns)
    with suppress(OSError, ValueError):
        used_before_write, write_began = map(int, _marker_file(database).read_text().split())
        if used_ns < write_began + _LONGEST_WRITE_NS:  # the time is that of Carrel's interrupted write
            return used_before_write
    return used_ns


def _file_that_shows_use(database: Path) -> Path:
    """The `.backup` if there is one: Cursor writes it on closing a workspace, and others leave it alone."""
    backup = database.with_name(f"{database.name}.backup")
    return backup if os.path.exists(backup) else database


def _marker_file(database: Path) -> Path:
    return database.with_name("carrel-last-use")


def _set_modified(file: Path, modified_ns: int) -> None:
    status = file.stat()
    if status.st_mtime_ns != modified_ns:
        os.utime(file, ns=(status.st_atime_ns, modified_ns))
