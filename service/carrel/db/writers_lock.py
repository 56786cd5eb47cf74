"""The lock that every write to SQLite and every checkpoint of its log holds, in any thread or process.

Before 3.51.3, SQLite can lose commits if a checkpoint starts while another connection's commit resets the log
(the WAL-reset bug, sqlite.org/wal.html). Its own write lock does not keep the two apart. The automatic checkpoint
runs after COMMIT has let go of it, and even a TRUNCATE checkpoint goes on without it once its wait is over. The
checkpoint on closing is safe, since only the last connection makes it, with the whole file locked.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carrel.errors import from_os_error
from carrel.queues import BusyError

_SHORTEST_PAUSE = 0.0005
_LONGEST_PAUSE = 0.005


class WritersLock:
    """A lock on one file, between threads and processes.

    Unlike `file_locks.lock`, a waiter keeps its thread, and waits as long as asked, whatever time its call has
    left.
    """

    def __init__(self, path: Path | None) -> None:
        """`path` is the lock file, or None for a database that no other process opens."""
        self.path = path
        self._thread_lock = threading.Lock()  # so that only one thread of each process polls the file

    @contextmanager
    def held(self, seconds: float) -> Iterator[None]:
        """Hold the lock during the block, or raise `BusyError` after waiting `seconds`."""
        started = time.monotonic()
        if not self._thread_lock.acquire(timeout=seconds):
            raise BusyError("the database", seconds)
        fd = None
        try:
            if self.path is not None:
                fd = _lock_file(self.path, started, seconds)
            yield
        finally:
            if fd is not None:
                os.close(fd)
            self._thread_lock.release()


def _lock_file(path: Path, started: float, seconds: float) -> int:
    """Open and lock the file. The descriptor that is returned holds the lock until it is closed."""
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            _poll(fd, started, seconds)
        except BaseException:
            os.close(fd)
            raise
    except OSError as error:
        raise from_os_error(error) from error
    return fd


def _poll(fd: int, started: float, seconds: float) -> None:
    while True:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            waited = time.monotonic() - started
        if waited >= seconds:
            raise BusyError("the database", seconds)
        time.sleep(min(_SHORTEST_PAUSE + waited / 100, _LONGEST_PAUSE))
