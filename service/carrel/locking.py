"""Locks between threads, processes and machines (Linux and macOS). One dies with its holder."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from carrel import waiting

_WHAT = "another change to finish"
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.02


@contextmanager
def lock(path: str | Path, seconds: float) -> Iterator[None]:
    """Raises `BusyError` after `seconds`. This process's callers queue, so only the first of them polls the file."""
    path, call = os.fspath(path), waiting.current.get()
    queued_for = call.locks.pop(path, None) if call else None
    held = queued_for if isinstance(queued_for, _Lock) else _Lock(path)
    try:
        held.acquire(seconds)
    except waiting.MustWait:
        assert call is not None
        call.locks[path] = held
        raise
    except BaseException:
        held.release()
        raise
    try:
        yield
    finally:
        held.release()


def is_locked(path: str | Path, folder: int | None = None) -> bool:
    """Whether any process, on any machine, holds this regular file's lock."""
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        return not _try_lock(fd, fcntl.LOCK_SH)
    finally:
        os.close(fd)


class _Lock:
    def __init__(self, path: str) -> None:
        self._path = path
        self._turn = waiting.Turn(path, 1)
        self._fd: int | None = None
        self._polled: Future[None] | None = None
        self._released = False

    def acquire(self, seconds: float) -> None:
        """After a `MustWait`, calling this again goes on from there."""
        started = time.monotonic()
        if self._turn.granted:
            waiting.wait_for(self._turn.granted, _WHAT, seconds)
        if self._fd is None:
            self._fd = os.open(
                self._path, os.O_RDWR | os.O_CREAT, 0o666
            )  # NFS locks only what is open for writing
            if not _try_lock(self._fd):
                if not seconds:
                    raise waiting.BusyError(_WHAT, 0)
                self._polled = Future()
                self._polled.set_running_or_notify_cancel()
                threading.Thread(
                    target=self._poll, args=(os.dup(self._fd), self._polled), daemon=True
                ).start()
        if self._polled:
            try:
                waiting.wait_for(
                    self._polled, _WHAT, max(seconds - (time.monotonic() - started), _SHORTEST_PAUSE)
                )
            except waiting.BusyError:
                raise waiting.BusyError(_WHAT, seconds) from None

    def release(self) -> None:
        self._released = True
        try:
            if self._fd is not None:
                os.close(self._fd)
        finally:
            self._turn.release()

    def _poll(self, fd: int, polled: Future[None]) -> None:
        """A lock belongs to the open file, and so to `_fd` as well."""
        started = time.monotonic()
        try:
            try:
                while not (self._released or _try_lock(fd)):
                    time.sleep(min(max((time.monotonic() - started) / 100, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            finally:
                os.close(fd)
        except OSError as error:
            polled.set_exception(error)
        else:
            polled.set_result(None)


def _try_lock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
