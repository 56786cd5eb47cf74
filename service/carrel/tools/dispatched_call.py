"""One call in a lane: its shares of the threads, and its waits on the event loop and in a thread."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, Future
from concurrent.futures import wait as wait_for_futures
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from carrel.accounts.tokens import Caller
from carrel.errors import CarrelError
from carrel.file_locks import Lock
from carrel.queues import BusyError, Call, Turn, queue_is_full
from carrel.tools.threads import Threads
from carrel.workspaces.access import Workspace

Admitted = Workspace | Caller | None
"""Whose call it is, as its check of access found. None is a visitor who has not signed in."""

HangUp = Callable[[], Coroutine[Any, Any, Any]]
"""Returns when the caller has gone, or has cancelled the call."""

T = TypeVar("T")
A = TypeVar("A", bound=Admitted)

_GRACE_SECONDS = 1  # for a call whose wait ended just in time to get its thread


class Shares(NamedTuple):
    """How many threads of a lane one workspace and one user may have at once."""

    lane: str
    workspace: int
    user: int


class _NotStarted(NamedTuple):
    admitted: Admitted


class DispatchedCall(Call):
    """A call that a door runs. At the end of its `with` it gives back all that it still holds."""

    def __init__(
        self, seconds: float, most_waiting: int, threads: Threads, shares: Shares, hang_up: HangUp | None
    ) -> None:
        super().__init__(seconds, most_waiting)
        self.lock: Lock | None = None
        """Its claim to its workspace, if it is a change."""
        self._loop = asyncio.get_running_loop()
        self._threads, self._shares, self._hang_up = threads, shares, hang_up
        self._reach: Callable[[], Admitted] | None = None
        self._wanted: list[tuple[str, int]] = []
        """The owners whose shares it needs, each with the size of the share."""
        self._turns: list[Turn] = []
        self._is_aside = False

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._leave_shares()
        if self.lock:
            self.lock.release()

    # On the event loop

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Run `work` in one of the lane's threads."""
        queued_at = time.monotonic()

        def in_time() -> T:
            self.waited += time.monotonic() - queued_at
            if self.seconds_left < -_GRACE_SECONDS:
                raise BusyError("a thread", self.seconds)
            return work()

        result: T = await self._threads.run(in_time)
        return result

    async def within_shares(self, reach: Callable[[], A], work: Callable[[A], T]) -> T:
        """Check access, take the caller's shares, and run `work`. If they are free, that is one hop."""
        self._reach = reach

        def run(admitted: A) -> T:
            try:
                return work(admitted)
            finally:
                self._leave_shares()

        def start() -> T | _NotStarted:
            admitted = reach()
            self._want_shares_of(admitted)
            if self._next_share():
                return _NotStarted(admitted)
            return run(admitted)

        result = await self.in_thread(start)
        if not isinstance(result, _NotStarted):
            return result
        await self._wait_for_shares()
        return await self.in_thread(lambda: run(reach()))

    async def admit(self, reach: Callable[[], A]) -> A:
        """Check access, and take the caller's shares for the rest of the call."""
        admitted = await self.in_thread(reach)
        if self._reach is None:  # a route may check twice, as for a user and then for a workspace
            self._reach = reach
            if await self.take_shares(admitted):
                return await self.in_thread(reach)
        return admitted

    async def take_shares(self, admitted: Admitted) -> bool:
        """Returns whether it had to wait."""
        self._want_shares_of(admitted)
        return await self._wait_for_shares()

    async def wait_on_loop(self, until: Future[Any] | None, what: str) -> None:
        if until is not None:
            await wait_on_loop(until, what, self, self._hang_up)

    async def _wait_for_shares(self) -> bool:
        has_waited = False
        while granted := self._next_share():
            await self.wait_on_loop(granted, "its turn")
            has_waited = True
        return has_waited

    # In a thread

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Give up the shares for the block, and have the lane replace this thread."""
        if self._is_aside:
            yield
            return
        user_id = self.owners[-1] if self.owners else None
        place = Turn(("aside", user_id), self.most_waiting)
        try:
            if place.granted:
                raise queue_is_full(self.most_waiting)
            self._is_aside = True
            had_shares = bool(self._turns)
            self._leave_shares()
            self._threads.replace_this_thread()
            yield
            if had_shares:
                self._take_shares_again()
        finally:
            self._is_aside = False
            place.release()

    def wait_in_thread(self, until: Future[Any], seconds: float) -> None:
        """It also ends when the caller goes, and checks access again."""
        gone: Future[Any] = Future()
        if self._hang_up:
            gone = asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop)
        with self.aside():
            wait_for_futures([until, gone], seconds, FIRST_COMPLETED)
            if not gone.cancel():
                raise caller_left()
        if self._reach and until.done():
            self._reach()

    def _take_shares_again(self) -> None:
        """The call may have made its change by now, so it goes on without them rather than fail."""
        deadline = time.monotonic() + self.seconds_left
        with suppress(CarrelError, TimeoutError):
            while granted := self._next_share():
                granted.result(max(deadline - time.monotonic(), 0))

    # In either

    def _want_shares_of(self, admitted: Admitted) -> None:
        if isinstance(admitted, Workspace):
            self.owners = (admitted.id, admitted.caller.user.id)
            self._wanted = [(admitted.id, self._shares.workspace), (self.owners[1], self._shares.user)]
        elif admitted is not None:
            self.owners = self.owners or (admitted.user.id,)
            self._wanted = [(admitted.user.id, self._shares.user)]

    def _next_share(self) -> Future[None] | None:
        """Take the shares that are free, in order. Returns the first that it must wait for."""
        for position, (owner, size) in enumerate(self._wanted):
            if position == len(self._turns):
                self._turns.append(Turn((self._shares.lane, owner), size))
            granted = self._turns[position].granted
            if granted and not granted.done():
                return granted
        return None

    def _leave_shares(self) -> None:
        while self._turns:
            self._turns.pop().release()


async def wait_on_loop(until: Future[Any], what: str, call: Call, hang_up: HangUp | None = None) -> None:
    """Wait within the call's time, unless its caller goes first."""
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ready.set)

    until.add_done_callback(wake)
    watching = asyncio.ensure_future(hang_up()) if hang_up else loop.create_future()
    watching.add_done_callback(wake)
    started = time.monotonic()
    try:
        async with asyncio.timeout(call.seconds_left):
            await ready.wait()
        if watching.done():
            raise caller_left()
        until.result()
    except TimeoutError:
        raise BusyError(what, call.seconds) from None
    finally:
        watching.cancel()
        call.waited += time.monotonic() - started


def caller_left() -> CarrelError:
    return CarrelError(
        "unavailable",
        "The caller left or cancelled while it waited. Nothing was changed.",
        "Send it again if it is still wanted.",
    )
