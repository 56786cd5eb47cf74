"""Locks that work between threads, processes and machines, built on `flock` (Linux and macOS).

Most code wants `lock`, a context manager that waits in its thread. The dispatcher waits on the event loop instead.
It takes a `LockClaim` step by step, and passes it to the work with `handing_over`. A lock ends when its process dies.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from carrel import queues
from carrel.shared_volumes import try_flock

ANOTHER_CHANGE = "another change to finish"
"""What a `BusyError` says that the call was waiting for."""
_SHORTEST_PAUSE = 0.001
_LONGEST_PAUSE = 0.02


class LockClaim:
    """One caller's claim to a lock file.

    No method waits, so either a thread or the event loop can do the waiting. The caller first waits for `turn`, its
    place among this process's callers, and then calls `lock_file`.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.turn = queues.QueueTurn(path, 1)
        self._fd: int | None = None
        self._released = False

    def try_now(self) -> bool:
        """Take the lock if nobody holds it and nobody is ahead in the queue. Returns whether it was taken."""
        return self.turn.granted is None and self._try_file()

    def lock_file(self) -> Future[None] | None:
        """Lock the file against other processes.

        Returns None if that worked at once, or else a future that completes when the lock is held.
        """
        if self._try_file():
            return None
        assert self._fd is not None
        polled = Future[None]()
        polled.set_running_or_notify_cancel()
        threading.Thread(target=self._poll, args=(os.dup(self._fd), polled), daemon=True).start()
        return polled

    def release(self) -> None:
        """Give the lock back, or stop waiting for it. Doing so again does nothing."""
        self._released = True
        fd = self._fd
        self._fd = None
        try:
            if fd is not None:
                os.close(fd)
        finally:
            self.turn.release()

    def _try_file(self) -> bool:
        if self._fd is None:
            self._fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)  # NFS locks only what may be written
        return try_flock(self._fd)

    def _poll(self, fd: int, polled: Future[None]) -> None:
        """Try the lock until it is held or the claim is given up.

        `fd` is a duplicate of `_fd`. A lock belongs to the open file, so `_fd` goes on holding it.
        """
        started = time.monotonic()
        try:
            try:
                while not (self._released or try_flock(fd)):
                    time.sleep(_pause_after(time.monotonic() - started))
            finally:
                os.close(fd)
        except OSError as error:
            polled.set_exception(error)
        else:
            polled.set_result(None)


_handed_over: ContextVar[LockClaim | None] = ContextVar("handed_over", default=None)
"""The lock that was taken for the running work, while no block of `lock` is using it."""


@contextmanager
def lock(path: str | Path, seconds: float) -> Iterator[None]:
    """Hold a lock for the block, or raise `BusyError` after `seconds`. Blocks for one path do not nest."""
    path = os.fspath(path)
    handed_over = _handed_over.get()
    if handed_over is not None and handed_over.path == path:
        _handed_over.set(None)
        try:
            yield
        finally:
            _handed_over.set(handed_over)
        return
    claim = LockClaim(path)
    with ExitStack() as stack:
        try:
            if not claim.try_now():
                if not seconds:
                    raise queues.BusyError(ANOTHER_CHANGE, 0)
                stack.enter_context(queues.aside())
                _wait_in_thread(claim, seconds)
            yield
        finally:
            claim.release()


@contextmanager
def handing_over(held: LockClaim) -> Iterator[None]:
    """Let the work in the block use a lock that is held already, and release that lock at the end.

    Within the block, `lock` for the same path does not queue again.
    """
    outer = _handed_over.set(held)
    try:
        yield
    finally:
        _handed_over.reset(outer)
        held.release()


def release_early(path: str) -> None:
    """Release a lock that was handed over, before its block ends. A later `lock` queues for it afresh."""
    handed_over = _handed_over.get()
    if handed_over is not None and handed_over.path == path:
        _handed_over.set(None)
        handed_over.release()


def is_locked(path: str | Path, folder: int | None = None) -> bool:
    """Whether any process, on any machine, holds this regular file's lock."""
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        return not try_flock(fd, fcntl.LOCK_SH)
    finally:
        os.close(fd)


def _wait_in_thread(claim: LockClaim, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    if claim.turn.granted:
        queues.wait_for(claim.turn.granted, ANOTHER_CHANGE, seconds)
    if polled := claim.lock_file():
        queues.wait_for(polled, ANOTHER_CHANGE, max(deadline - time.monotonic(), _SHORTEST_PAUSE))


def _pause_after(waited: float) -> float:
    """The pause between two tries: a hundredth of the wait so far, within bounds."""
    return min(max(waited / 100, _SHORTEST_PAUSE), _LONGEST_PAUSE)
