"""The hop from an event loop to a thread, where the synchronous core runs.

anyio's and asyncio's own hops take as long as a whole read does, so this one is bare: a queue there, and a future
back. The benchmark's group `shortcuts` shows what it gains.
"""

import asyncio
import contextvars
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

_STALLED_SECONDS = 0.002
_LENT_SECONDS = 0.008


class _Outcome(asyncio.Future[Any]):
    def cancel(self, msg: Any = None) -> bool:
        """A thread cannot be stopped. Its caller is cancelled afterwards, so it closes no file under it."""
        return False


_Job = tuple[_Outcome, contextvars.Context, Callable[[], Any]]
_Report = tuple[Callable[[Any], None], Any]


class Threads:
    """Up to `most`, which start when they are needed. One of these serves one event loop.

    Threads that run side by side pass the interpreter back and forth at every system call, which costs more than
    a short job does. So for `brief` jobs the loop gives all that have arrived to one thread, and stands still while
    that makes progress. If it stalls, the loop goes on, and gives the rest to another.
    """

    def __init__(self, name: str, most: int, *, brief: bool = False) -> None:
        self._name, self._most, self._brief = name, most, brief
        self._batches = SimpleQueue[_Batch | None]()
        self._arrived: deque[_Job] = deque()
        self._started = 0
        self._unfinished: set[_Batch] = set()

    def run(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        outcome = _Outcome(loop=loop)
        self._arrived.append((outcome, contextvars.copy_context(), work))
        if not self._brief:
            self._hand_over(loop)
        elif len(self._arrived) == 1:
            loop.call_soon(self._lend, loop)
        return outcome

    def _hand_over(self, loop: asyncio.AbstractEventLoop, *, watched: bool = False) -> "_Batch":
        if self._started <= len(self._unfinished) < self._most:
            with suppress(RuntimeError):  # at the system's limit, the others do the work
                threading.Thread(target=_work, args=(self._batches,), name=self._name, daemon=True).start()
                weakref.finalize(self, self._batches.put, None)
                self._started += 1
        batch = _Batch(loop, self._arrived, self._unfinished, watched)
        self._arrived = deque()
        self._unfinished.add(batch)
        self._batches.put(batch)
        return batch

    def _lend(self, loop: asyncio.AbstractEventLoop) -> None:
        if len(self._unfinished) >= self._most:  # it will have to wait for a thread
            self._hand_over(loop)
            return
        self._arrived = self._hand_over(loop, watched=True).watch()
        if self._arrived:
            loop.call_soon(self._lend, loop)


class _Batch:
    def __init__(
        self, loop: asyncio.AbstractEventLoop, jobs: deque[_Job], unfinished: set["_Batch"], watched: bool
    ) -> None:
        self._loop, self._jobs, self._unfinished = loop, jobs, unfinished
        self._reports: list[_Report] | None = [] if watched else None
        """While the loop watches. After that, each is sent to it."""
        self._begun = 0
        self._guard, self._running = threading.Lock(), threading.Lock()
        self._running.acquire()

    def work(self) -> None:
        """In the thread."""
        while True:
            with self._guard:
                if not self._jobs:
                    break
                outcome, context, work = self._jobs.popleft()
                self._begun += 1
            self._report(_do(outcome, context, work))
            del outcome, context, work
        self._unfinished.discard(self)
        self._running.release()

    def watch(self) -> deque[_Job]:
        """In the loop. Returns the jobs that are left for another thread."""
        until, seen = time.monotonic() + _LENT_SECONDS, 1
        while not self._running.acquire(timeout=_STALLED_SECONDS):
            if self._begun <= seen or time.monotonic() > until:
                break
            seen = self._begun
        with self._guard:
            reports, self._reports = self._reports, None
            left = self._jobs if self._begun else deque()
            self._jobs = deque() if self._begun else self._jobs
        for report, value in reports or ():
            report(value)
        return left

    def _report(self, report: _Report) -> None:
        with self._guard:
            if self._reports is not None:
                self._reports.append(report)
                return
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(report[0], report[1])


def _work(batches: SimpleQueue[_Batch | None]) -> None:
    while batch := batches.get():
        batch.work()
        del batch


def _do(outcome: _Outcome, context: contextvars.Context, work: Callable[[], Any]) -> _Report:
    try:
        return outcome.set_result, context.run(work)
    except StopIteration as error:  # which a future refuses to carry
        return outcome.set_exception, RuntimeError(repr(error))
    except BaseException as error:
        return outcome.set_exception, error
    finally:
        del outcome  # an error refers to this frame; a cycle would hold the request's body until a collection
