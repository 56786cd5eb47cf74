"""The hop from an event loop to a thread, where the synchronous core runs.

Threads that run side by side pass the interpreter back and forth at every system call, which costs more than a
short job does. So only a few take jobs at once, and another joins when one of those has been at its job for long.
The benchmark's group `shortcuts` shows what this gains over anyio's threads.
"""

import asyncio
import contextvars
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

_LENT_SECONDS = 0.008


class _Outcome(asyncio.Future[Any]):
    def cancel(self, msg: Any = None) -> bool:
        """A thread cannot be stopped. Its caller is cancelled afterwards, so it closes no file under it."""
        return False


_Job = tuple[_Outcome, contextvars.Context, Callable[[], Any]]
_Report = tuple[Callable[[Any], None], Any]


class _Shift:
    """One thread's run of jobs, until none is left."""

    def __init__(self, *, watched: bool) -> None:
        self.job_since = time.monotonic()
        self.reports: list[_Report] | None = [] if watched else None
        """While the loop waits for it. After that, each is sent to the loop."""
        self.running = threading.Lock()
        self.running.acquire()


_serving = threading.local()
"""`shift` is the running thread's, or None once that thread has been replaced."""


class Threads:
    """Up to `most`, of which `at_once` may be at a job that is not yet `long_after` seconds old.

    With `at_once` of 1 the loop does not compete either: it stands still while that thread makes progress.
    One of these serves one event loop.
    """

    def __init__(self, name: str, *, most: int, at_once: int, long_after: float) -> None:
        self._name, self._most, self._at_once, self._long_after = name, most, at_once, long_after
        self._jobs: deque[_Job] = deque()
        self._shifts: set[_Shift] = set()
        self._guard = threading.Lock()
        self._to_start = SimpleQueue[Callable[[], None] | None]()
        self._threads = 0
        weakref.finalize(self, self._to_start.put, None)
        self._next_look: asyncio.Handle | None = None

    def run(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        outcome = _Outcome(loop=loop)
        self._jobs.append((outcome, contextvars.copy_context(), work))
        if self._at_once > 1:
            self._start_shift(loop)
        elif len(self._jobs) == 1:  # those that arrive in this turn of the loop go together
            loop.call_soon(self._start_shift, loop)
        return outcome

    def replace_this_thread(self) -> None:
        """For a job that is about to wait. Its thread counts no more, and ends when the job does."""
        shift = getattr(_serving, "shift", None)
        with self._guard:
            if shift in self._shifts:
                self._shifts.remove(shift)
                self._threads -= 1
                _serving.shift = None

    def _start_shift(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._guard:
            wanted = self._jobs and len(self._shifts) < self._most and self._at_short_jobs() < self._at_once
            if wanted:
                self._shifts.add(shift := _Shift(watched=self._at_once == 1))
        if wanted:
            self._hand_over(shift, loop)
            if shift.reports is not None:
                self._watch(shift)
        if self._jobs and self._next_look is None:
            self._next_look = loop.call_later(self._long_after / 2, self._look_again, loop)

    def _look_again(self, loop: asyncio.AbstractEventLoop) -> None:
        self._next_look = None
        self._start_shift(loop)

    def _at_short_jobs(self) -> int:
        since = time.monotonic() - self._long_after
        return sum(shift.job_since > since for shift in self._shifts)

    def _hand_over(self, shift: _Shift, loop: asyncio.AbstractEventLoop) -> None:
        if self._threads < len(self._shifts):
            with suppress(RuntimeError):  # at the system's limit, the others do the work
                threading.Thread(target=_serve, args=(self._to_start,), name=self._name, daemon=True).start()
                with self._guard:
                    self._threads += 1
        self._to_start.put(partial(self._work, shift, loop))

    def _watch(self, shift: _Shift) -> None:
        until = time.monotonic() + _LENT_SECONDS
        while not shift.running.acquire(timeout=self._long_after):
            if (now := time.monotonic()) > until or now > shift.job_since + self._long_after:
                break
        with self._guard:
            reports, shift.reports = shift.reports, None
        for report, value in reports or ():
            report(value)

    def _work(self, shift: _Shift, loop: asyncio.AbstractEventLoop) -> None:
        """In a thread."""
        _serving.shift = shift
        while _serving.shift and (job := self._next_job(shift)):
            report = _do(*job)
            with self._guard:
                if shift.reports is not None:
                    shift.reports.append(report)
                    continue
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(report[0], report[1])
        shift.running.release()

    def _next_job(self, shift: _Shift) -> _Job | None:
        with self._guard:
            self._shifts.remove(shift)
            if not self._jobs or (self._shifts and self._at_short_jobs() >= self._at_once):
                return None
            shift.job_since = time.monotonic()
            self._shifts.add(shift)
            return self._jobs.popleft()


def _serve(to_start: SimpleQueue[Callable[[], None] | None]) -> None:
    while work := to_start.get():
        work()
        del work  # or an idle thread would keep its `Threads` alive
        if _serving.shift is None:
            return
    to_start.put(None)  # for the next thread


def _do(outcome: _Outcome, context: contextvars.Context, work: Callable[[], Any]) -> _Report:
    try:
        return outcome.set_result, context.run(work)
    except StopIteration as error:  # which a future refuses to carry
        return outcome.set_exception, RuntimeError(repr(error))
    except BaseException as error:
        return outcome.set_exception, error
    finally:
        del outcome  # an error refers to this frame; a cycle would hold the request's body until a collection
