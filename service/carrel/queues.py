"""Queues for scarce resources within one process, and the deadline of the call that waits in them.

A `QueueTurn` is a place in a queue, and a `Call` counts how long the running work has waited.

REST, MCP and the web page wait for a call's turn on the event loop, before the work starts (`tools/dispatcher.py`).
What the work meets only on its way, such as a parser, it waits for in its thread, with `wait_for` or `turn`. A
dispatched call *steps aside* for that: it gives up its share of the threads, and its thread is replaced, so that it
holds nobody else up.
"""

import threading
import time
from collections import deque
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from carrel.errors import CarrelError

T = TypeVar("T")


class BusyError(CarrelError):
    """The call gave up after waiting `seconds` for `what`."""

    def __init__(self, what: str, seconds: float) -> None:
        super().__init__(
            "unavailable",
            f"This call waited {seconds:g} seconds for {what}, and gave up. Nothing was changed.",
            "Try again in a moment.",
            unchanged=True,
        )


def queue_is_full(length: int) -> CarrelError:
    """The refusal of a call that has too many others waiting ahead of it."""
    return CarrelError(
        "rate_limited",
        f"{length} calls are waiting ahead of this one. Nothing was changed.",
        "Wait a moment, and make fewer calls at once.",
    )


@dataclass(slots=True)
class _Queue:
    """One queue. It exists only while somebody holds a turn in it."""

    free: int
    """The capacity that is not in use."""
    holders: int = 0
    waiting: deque["QueueTurn"] = field(default_factory=deque)


_queues: dict[Hashable, _Queue] = {}
_queues_lock = threading.Lock()


class QueueTurn:
    """A place in this process's queue for something that only a few may use at once. First come, first served.

    Creating one joins the queue. Wait for `granted`, if there is one, and call `release` in any case.
    """

    __slots__ = ("_key", "_state", "_weight", "granted")

    def __init__(self, key: Hashable, capacity: int, weight: int = 1) -> None:
        """`key` names the queue, and `weight` is how much of its `capacity` this turn takes."""
        self._key = key
        self._weight = min(weight, capacity)
        self.granted: Future[None] | None = None
        """Completes when the turn has come. None if there was no need to wait."""
        with _queues_lock:
            queue = _queues.get(key)
            if queue is None:
                queue = _Queue(capacity)
                _queues[key] = queue
            if not queue.waiting and queue.free >= self._weight:
                self._take(queue)
                return
            call = current.get()
            if call and len(queue.waiting) >= call.most_waiting:
                raise queue_is_full(len(queue.waiting))
            self._state = "waiting"
            self.granted = Future()
            self.granted.set_running_or_notify_cancel()  # only `release` withdraws it
            queue.waiting.append(self)

    def release(self) -> None:
        """Give the turn back or leave the queue, and admit those who now fit. Doing so again does nothing."""
        admitted = []
        with _queues_lock:
            if self._state == "released":
                return
            queue = _queues[self._key]
            if self._state == "waiting":
                queue.waiting.remove(self)
            else:
                queue.free += self._weight
                queue.holders -= 1
            self._state = "released"
            while queue.waiting and queue.free >= queue.waiting[0]._weight:
                turn = queue.waiting.popleft()
                turn._take(queue)
                admitted.append(turn)
            if not queue.holders:
                del _queues[self._key]
        for turn in admitted:
            assert turn.granted is not None
            turn.granted.set_result(None)

    def _take(self, queue: _Queue) -> None:
        self._state = "taken"
        queue.free -= self._weight
        queue.holders += 1


class Call:
    """The waiting limits of one piece of work. It is the `current` call within its `with`.

    It may wait for `seconds` in all, and joins no queue in which `most_waiting` others wait already.
    """

    def __init__(
        self, seconds: float, most_waiting: int = 1000, database_seconds: float | None = None
    ) -> None:
        self.seconds = seconds
        self.most_waiting = most_waiting
        self.database_seconds = database_seconds
        """How long it waits for the database, if that differs from the setting of this name."""
        self.waited = 0.0
        self.owners: tuple[str, ...] = ()
        """Its workspace and its user, once they are known."""
        self.abandoned: Future[CarrelError] | None = None
        """For work that can be stopped: gets the error to end with, if the caller leaves or cancels."""

    @property
    def seconds_left(self) -> float:
        return self.seconds - self.waited

    def aside(self) -> AbstractContextManager[None]:
        """Step aside during the block. Only a dispatched call has anything to give up, so it overrides this."""
        return nullcontext()

    def wait_in_thread(self, until: Future[Any], seconds: float) -> None:
        """Block until the future is done, or for `seconds` at most."""
        with suppress(TimeoutError):
            until.exception(seconds)

    def __enter__(self) -> Self:
        self._outer = current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        current.reset(self._outer)


current: ContextVar[Call | None] = ContextVar("call", default=None)


def aside() -> AbstractContextManager[None]:
    """Have the current call step aside during the block.

    Use it both for a wait and for holding what the wait brings, which others may be waiting for in their turn.
    """
    call = current.get()
    return call.aside() if call else nullcontext()


def wait_for(future: Future[T], what: str, seconds: float | None) -> T:
    """Wait in this thread for a future's result.

    Raises `BusyError`, which names `what`, after `seconds` or when the current call has no time left.
    """
    call = current.get()
    if call is None:
        with suppress(TimeoutError):
            future.exception(seconds)
    elif not future.done():
        started = time.monotonic()
        limit = call.seconds_left if seconds is None else min(seconds, call.seconds_left)
        call.wait_in_thread(future, max(limit, 0))
        call.waited += time.monotonic() - started
    if not future.done():
        allowed = call.seconds if call else round(seconds or 0, 1)
        raise BusyError(what, allowed)
    return future.result()


@contextmanager
def turn(key: Hashable, capacity: int, what: str) -> Iterator[None]:
    """Let at most `capacity` threads into the blocks of this `key` at once. The others wait for `what`."""
    ticket = QueueTurn(key, capacity)
    with ExitStack() as stack:
        try:
            if ticket.granted:
                stack.enter_context(aside())
                wait_for(ticket.granted, what, None)
            yield
        finally:
            ticket.release()
