"""Queues and deadlines.

A door waits for a call's turn on the event loop, before the work starts (`tools/dispatcher.py`). What the work meets
only on its way, such as a parser, it waits for in its thread, with `wait_for`. A door's call *steps aside* for
that: it gives up its share of the threads, and its thread is replaced, so that it holds nobody else up.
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
    def __init__(self, what: str, seconds: float) -> None:
        super().__init__(
            "unavailable",
            f"This call waited {seconds:g} seconds for {what}, and gave up. Nothing was changed.",
            "Try again in a moment.",
        )


def queue_is_full(length: int) -> CarrelError:
    return CarrelError(
        "rate_limited",
        f"{length} calls are waiting ahead of this one. Nothing was changed.",
        "Wait a moment, and make fewer calls at once.",
    )


@dataclass(slots=True)
class _Queue:
    free: int
    taken: int = 0
    waiting: deque["Turn"] = field(default_factory=deque)


_queues: dict[Hashable, _Queue] = {}
_guard = threading.Lock()


class Turn:
    """A place in this process's queue for something of which there is `capacity`. First come, first served."""

    __slots__ = ("_key", "_state", "_weight", "granted")

    def __init__(self, key: Hashable, capacity: int, weight: int = 1) -> None:
        self._key, self._weight = key, min(weight, capacity)
        self.granted: Future[None] | None = None
        """None if there was no need to wait."""
        with _guard:
            queue = _queues.get(key) or _queues.setdefault(key, _Queue(capacity))
            if not queue.waiting and queue.free >= self._weight:
                self._take(queue)
                return
            if (call := current.get()) and len(queue.waiting) >= call.most_waiting:
                raise queue_is_full(len(queue.waiting))
            self._state, self.granted = "waiting", Future()
            self.granted.set_running_or_notify_cancel()  # only `release` withdraws it
            queue.waiting.append(self)

    def release(self) -> None:
        """Give it back, or leave the queue."""
        next_up = []
        with _guard:
            if self._state == "released":
                return
            queue = _queues[self._key]
            if self._state == "waiting":
                queue.waiting.remove(self)
            else:
                queue.free += self._weight
                queue.taken -= 1
            self._state = "released"
            while queue.waiting and queue.free >= queue.waiting[0]._weight:
                next_up.append(turn := queue.waiting.popleft())
                turn._take(queue)
            if not queue.taken:
                del _queues[self._key]
        for turn in next_up:
            assert turn.granted is not None
            turn.granted.set_result(None)

    def _take(self, queue: _Queue) -> None:
        self._state = "taken"
        queue.free -= self._weight
        queue.taken += 1


class Call:
    """A piece of work that may wait for `seconds` in all. It is the `current` one within its `with`."""

    def __init__(
        self, seconds: float, most_waiting: int = 1000, database_seconds: float | None = None
    ) -> None:
        self.seconds = seconds
        self.most_waiting = most_waiting
        self.database_seconds = database_seconds
        """In place of the setting."""
        self.waited = 0.0
        self.owners: tuple[str, ...] = ()
        """Its workspace and its user, once they are known."""

    @property
    def seconds_left(self) -> float:
        return self.seconds - self.waited

    def aside(self) -> AbstractContextManager[None]:
        """Keep nobody from a thread during the block. Only a door's call has anything to give up."""
        return nullcontext()

    def wait_in_thread(self, until: Future[Any], seconds: float) -> None:
        with suppress(TimeoutError):
            until.exception(seconds)

    def __enter__(self) -> Self:
        self._outer = current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        current.reset(self._outer)


current: ContextVar[Call | None] = ContextVar("call", default=None)


def aside() -> AbstractContextManager[None]:
    """For a wait and for holding what it brings, which others may be waiting for in their turn."""
    call = current.get()
    return call.aside() if call else nullcontext()


def wait_for(future: Future[T], what: str, seconds: float | None) -> T:
    """Its result, within `seconds` and the call's own time."""
    call = current.get()
    if call is None:
        with suppress(TimeoutError):
            future.exception(seconds)
    elif not future.done():
        started = time.monotonic()
        patience = call.seconds_left if seconds is None else min(seconds, call.seconds_left)
        call.wait_in_thread(future, max(patience, 0))
        call.waited += time.monotonic() - started
    if not future.done():
        raise BusyError(what, call.seconds if call else round(seconds or 0, 1))
    return future.result()


@contextmanager
def turn(key: Hashable, capacity: int, what: str) -> Iterator[None]:
    """Be one of at most `capacity` in the block."""
    place = Turn(key, capacity)
    with ExitStack() as stack:
        try:
            if place.granted:
                stack.enter_context(aside())
                wait_for(place.granted, what, None)
            yield
        finally:
            place.release()
