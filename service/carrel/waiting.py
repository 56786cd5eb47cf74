"""Waiting for one's turn, without holding a thread.

The core is synchronous, but a caller who has to wait must not keep a thread from everyone else. So where it would
block, it takes a place in a queue and raises `MustWait`. The door (`tools/lanes.py`) waits on the event loop, and
then runs the call again from its start, which also checks its access again. That is safe only while the call has
changed nothing; after that, and for commands and upkeep, the wait is in the thread.
"""

import threading
import time
from collections import deque
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from carrel.errors import CarrelError

T = TypeVar("T")


class BusyError(CarrelError):
    def __init__(self, what: str, seconds: float) -> None:
        super().__init__(
            "unavailable",
            f"This call waited {seconds:g} seconds for {what}, and gave up. Nothing was changed.",
            "Try again in a moment.",
        )


class MustWait(BaseException):
    """Not an `Exception`, so that no handler of failures takes it for one."""

    def __init__(self, until: Future[Any], what: str) -> None:
        self.until = until
        self.what = what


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
                raise CarrelError(
                    "rate_limited",
                    f"{len(queue.waiting)} calls are waiting ahead of this one. Nothing was changed.",
                    "Wait a moment, and make fewer calls at once.",
                )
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


class Held(Protocol):
    def release(self) -> None: ...


class Shares(NamedTuple):
    """How many threads of a kind one workspace and one user may have at once."""

    kind: str
    workspace: int
    user: int


@dataclass(slots=True)
class Call:
    """One piece of a request's work, across its attempts. It is the `current` one within its `with`."""

    seconds: float
    shares: Shares | None = None
    most_waiting: int = 1000
    database_seconds: float | None = None
    """In place of the setting."""
    started: float = field(default_factory=time.monotonic)
    may_repeat: bool = True
    owners: tuple[str, ...] = ()
    """Its workspace and its user, once they are known."""
    threads: dict[Hashable, Turn] = field(default_factory=dict)
    locks: dict[Hashable, Held] = field(default_factory=dict)
    """Those that it has queued for, until the next attempt takes them up."""
    results: dict[Hashable, Future[Any]] = field(default_factory=dict)
    """Work that it has waited for, which the next attempt must not start again."""

    _outer: Token["Call | None"] = field(init=False)

    @property
    def seconds_left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def leave_threads(self) -> None:
        while self.threads:
            self.threads.popitem()[1].release()

    def __enter__(self) -> None:
        self._outer = current.set(self)

    def __exit__(self, *exception: object) -> None:
        current.reset(self._outer)
        self.leave_threads()
        while self.locks:
            self.locks.popitem()[1].release()


current: ContextVar[Call | None] = ContextVar("call", default=None)


def claim_thread(user_id: str, workspace_id: str | None = None) -> None:
    """Count the running call against its workspace's and its user's share, so that neither can take every thread."""
    call, owners = current.get(), (workspace_id, user_id) if workspace_id else (user_id,)
    if call is None or call.shares is None or call.owners not in ((), owners):  # only its first claim counts
        return
    call.owners = owners
    for owner in owners:
        if (key := (call.shares.kind, owner)) not in call.threads:
            call.threads[key] = Turn(key, call.shares.user if owner == user_id else call.shares.workspace)
        if granted := call.threads[key].granted:
            wait_for(granted, "its turn", None, keep_threads=True)


def wait_for(future: Future[T], what: str, seconds: float | None, *, keep_threads: bool = False) -> T:
    """Its result, within `seconds` and the call's own time."""
    call = current.get()
    if call and not future.done() and seconds != 0:
        if call.may_repeat:
            if not keep_threads:
                call.leave_threads()
            raise MustWait(future, what)
        seconds = max(min(call.seconds_left, call.seconds if seconds is None else seconds), 0)
    with suppress(TimeoutError):
        future.exception(seconds)
    if not future.done():
        raise BusyError(what, call.seconds if call else seconds or 0)
    return future.result()


@contextmanager
def turn(key: Hashable, capacity: int, what: str) -> Iterator[None]:
    """Be one of at most `capacity` in the block. The place is kept while the call waits."""
    call = current.get()
    places: dict[Hashable, Any] = call.locks if call else {}
    if key not in places:
        places[key] = Turn(key, capacity)
    if granted := places[key].granted:
        wait_for(granted, what, None)
    try:
        yield
    finally:
        places.pop(key).release()


def note_change() -> None:
    """The running call has changed something, and so must not be run again."""
    if call := current.get():
        call.may_repeat = False


@contextmanager
def repeatable() -> Iterator[None]:
    """What the block changes does no harm when the call is run again."""
    call = current.get()
    may_repeat = call is not None and call.may_repeat
    yield
    if call:
        call.may_repeat = may_repeat
