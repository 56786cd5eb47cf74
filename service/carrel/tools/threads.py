"""A thread pool that takes jobs from an event loop, and keeps few threads running side by side.

Threads that run side by side pass the interpreter back and forth at every system call, which costs more than a
short job does. So only a few take jobs at once, and another joins when one of those has been at its job for long.
The benchmark's group `shortcuts` shows what this gains over anyio's threads.

A *runner* is one thread's spell of taking jobs, one after another, until none is left. Between such spells the
thread is idle. Start at `ThreadPool.run`.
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

_LONGEST_LOOP_PAUSE_SECONDS = 0.008


class _JobFuture(asyncio.Future[Any]):
    """A job's result, which cannot be cancelled."""

    def cancel(self, msg: Any = None) -> bool:
        """A thread cannot be stopped. Its caller is cancelled afterwards, so it closes no file under it."""
        return False


_Job = tuple[_JobFuture, contextvars.Context, Callable[[], Any]]
_Report = tuple[Callable[[Any], None], Any]
"""How a job ended: its future's `set_result` or `set_exception`, and the value. Only the loop may make that call."""


class _Runner:
    """One thread's spell of taking jobs."""

    def __init__(self, *, loop_waits: bool) -> None:
        self.job_since = time.monotonic()
        self.reports: list[_Report] | None = [] if loop_waits else None
        """Reports gather here while the loop waits for this runner. When it is None, each is sent to the loop."""
        self.running = threading.Lock()
        """Held until the runner ends."""
        self.running.acquire()


_this_thread = threading.local()
"""Its `runner` is the running thread's, or None once that thread has been replaced."""


class ThreadPool:
    """A pool of up to `most` threads, of which `at_once` may be at a job that is not yet `long_after` seconds old.

    With `at_once` of 1 the loop does not compete either: it stands still while that thread makes progress.
    One pool serves one event loop.
    """

    def __init__(self, name: str, *, most: int, at_once: int, long_after: float) -> None:
        self._name = name
        self._most = most
        self._at_once = at_once
        self._long_after = long_after
        self._jobs: deque[_Job] = deque()
        self._runners: set[_Runner] = set()
        self._guard = threading.Lock()
        self._to_start = SimpleQueue[Callable[[], None] | None]()
        """Idle threads take runners from here. None tells them to end."""
        self._thread_count = 0
        weakref.finalize(self, self._to_start.put, None)
        self._next_check: asyncio.Handle | None = None

    def run(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        """Queue `work`, and return the future of its result. Call this on the event loop."""
        loop = asyncio.get_running_loop()
        future = _JobFuture(loop=loop)
        self._jobs.append((future, contextvars.copy_context(), work))
        if self._at_once > 1:
            self._start_runner_if_needed(loop)
        elif len(self._jobs) == 1:  # those that arrive in this turn of the loop go together
            loop.call_soon(self._start_runner_if_needed, loop)
        return future

    def replace_this_thread(self) -> None:
        """Take the running thread out of the pool, since its job is about to wait. It ends when the job does."""
        runner = getattr(_this_thread, "runner", None)
        with self._guard:
            if runner in self._runners:
                self._runners.remove(runner)
                self._thread_count -= 1
                _this_thread.runner = None

    # On the event loop

    def _start_runner_if_needed(self, loop: asyncio.AbstractEventLoop) -> None:
        runner = None
        with self._guard:
            if self._jobs and len(self._runners) < self._most and self._count_short_jobs() < self._at_once:
                runner = _Runner(loop_waits=self._at_once == 1)
                self._runners.add(runner)
        if runner:
            self._give_to_thread(runner, loop)
            if runner.reports is not None:
                self._pause_loop_for(runner)
        if self._jobs and self._next_check is None:
            self._next_check = loop.call_later(self._long_after / 2, self._check_again, loop)

    def _check_again(self, loop: asyncio.AbstractEventLoop) -> None:
        self._next_check = None
        self._start_runner_if_needed(loop)

    def _give_to_thread(self, runner: _Runner, loop: asyncio.AbstractEventLoop) -> None:
        if self._thread_count < len(self._runners):
            with suppress(RuntimeError):  # at the system's limit, the others do the work
                threading.Thread(target=_serve, args=(self._to_start,), name=self._name, daemon=True).start()
                with self._guard:
                    self._thread_count += 1
        self._to_start.put(partial(self._run_jobs, runner, loop))

    def _pause_loop_for(self, runner: _Runner) -> None:
        """Block the loop until the runner ends or turns out slow, and then deliver the results that it has."""
        deadline = time.monotonic() + _LONGEST_LOOP_PAUSE_SECONDS
        while not runner.running.acquire(timeout=self._long_after):
            now = time.monotonic()
            if now > deadline or now > runner.job_since + self._long_after:
                break
        with self._guard:
            reports = runner.reports or []
            runner.reports = None
        for deliver, value in reports:
            deliver(value)

    # In a thread

    def _run_jobs(self, runner: _Runner, loop: asyncio.AbstractEventLoop) -> None:
        _this_thread.runner = runner
        while _this_thread.runner and (job := self._take_job(runner)):
            deliver, value = _run_job(*job)
            with self._guard:
                if runner.reports is not None:
                    runner.reports.append((deliver, value))
                    continue
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(deliver, value)
        runner.running.release()

    def _take_job(self, runner: _Runner) -> _Job | None:
        """The runner's next job. None ends the runner: no job is left, or enough others are at short ones."""
        with self._guard:
            self._runners.remove(runner)
            if not self._jobs or (self._runners and self._count_short_jobs() >= self._at_once):
                return None
            runner.job_since = time.monotonic()
            self._runners.add(runner)
            return self._jobs.popleft()

    # In either, with the guard held

    def _count_short_jobs(self) -> int:
        """How many runners are at a job that has not yet turned out long."""
        since = time.monotonic() - self._long_after
        return sum(1 for runner in self._runners if runner.job_since > since)


def _serve(to_start: SimpleQueue[Callable[[], None] | None]) -> None:
    """The life of one thread: it takes runners until it is replaced, or its pool is gone."""
    while run_jobs := to_start.get():
        run_jobs()
        del run_jobs  # or an idle thread would keep its pool alive
        if _this_thread.runner is None:
            return
    to_start.put(None)  # for the next thread


def _run_job(future: _JobFuture, context: contextvars.Context, work: Callable[[], Any]) -> _Report:
    try:
        return future.set_result, context.run(work)
    except StopIteration as error:  # which a future refuses to carry
        return future.set_exception, RuntimeError(repr(error))
    except BaseException as error:
        return future.set_exception, error
    finally:
        del future  # an error refers to this frame; a cycle would hold the request's body until a collection
