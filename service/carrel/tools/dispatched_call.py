"""One call that the `Dispatcher` runs: its deadline, its shares of a thread pool, and the ways in which it waits.

A *share* is how many of a pool's threads one workspace, or one user, may have at once. A call takes a place in both
shares before its work starts, and waits for them on the event loop, where waiting costs no thread.

Some waits show only once the work is running, such as that for a parser. The call then *steps aside*: it gives up
its shares, and the pool starts another thread in place of the one that waits.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, Future
from concurrent.futures import wait as wait_for_futures
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from carrel.accounts.tokens import Caller
from carrel.errors import CarrelError
from carrel.file_locks import LockClaim
from carrel.queues import BusyError, Call, QueueTurn, queue_is_full
from carrel.tools.threads import ThreadPool
from carrel.workspaces.access import Workspace

Admitted = Workspace | Caller | None
"""Whose call it is, as its check of access found. None is a visitor who has not signed in."""

HangUp = Callable[[], Coroutine[Any, Any, Any]]
"""Returns when the caller has gone, or has cancelled the call."""

T = TypeVar("T")
A = TypeVar("A", bound=Admitted)

_GRACE_SECONDS = 1  # for a call whose wait ended just in time to get its thread
_UNWATCHED_SECONDS = 0.1


class Shares(NamedTuple):
    """How many threads of a pool one workspace and one user may have at once."""

    thread_pool: str
    workspace: int
    user: int


class _WantedShare(NamedTuple):
    owner_id: str
    """A workspace's id, or a user's."""
    size: int


class _NotStarted:
    """Stands in for the result of work that must first wait for a share."""


class DispatchedCall(Call):
    """One call of REST, MCP or the web page. At the end of its `with` it gives back all that it still holds."""

    def __init__(
        self, seconds: float, most_waiting: int, pool: ThreadPool, shares: Shares, hang_up: HangUp | None
    ) -> None:
        super().__init__(seconds, most_waiting)
        self.lock: LockClaim | None = None
        """Its claim to its workspace, if it is a change."""
        self._loop = asyncio.get_running_loop()
        self._pool = pool
        self._shares = shares
        self._hang_up = hang_up
        self._reach: Callable[[], Admitted] | None = None
        self._wanted_shares: list[_WantedShare] = []
        self._share_turns: list[QueueTurn] = []
        """Its places in the wanted shares so far, in their order. The last may still be waiting."""
        self._is_aside = False

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._leave_shares()
        if self.lock:
            self.lock.release()

    # On the event loop

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Run `work` in one of the pool's threads, unless the call's time runs out before one is free."""
        queued_at = time.monotonic()

        def run_if_in_time() -> T:
            self.waited += time.monotonic() - queued_at
            if self.seconds_left < -_GRACE_SECONDS:
                raise BusyError("a thread", self.seconds)
            return work()

        result: T = await self._pool.run(run_if_in_time)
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
            share_to_wait_for = self._take_free_shares()
            if share_to_wait_for:
                return _NotStarted()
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
            has_waited = await self.take_shares(admitted)
            if has_waited:
                return await self.in_thread(reach)
        return admitted

    async def take_shares(self, admitted: Admitted) -> bool:
        """Take the shares of this workspace or user. Returns whether it had to wait."""
        self._want_shares_of(admitted)
        return await self._wait_for_shares()

    async def wait_on_loop(self, until: Future[Any] | None, what: str) -> None:
        """Wait for a future, if there is one. `what` names it in the error when the call's time runs out."""
        if until is not None:
            await wait_on_loop(until, what, self, self._hang_up)

    @contextmanager
    def watching_caller(self) -> Iterator[None]:
        """Complete `abandoned` if the caller goes during the block. Most calls are over before the watch starts."""
        abandoned = self.abandoned = Future()

        async def watch(hang_up: HangUp) -> None:
            await asyncio.sleep(_UNWATCHED_SECONDS)
            await hang_up()
            abandoned.set_result(caller_left())

        watching = self._loop.create_task(watch(self._hang_up)) if self._hang_up else None
        try:
            yield
        finally:
            if watching:
                watching.cancel()

    async def _wait_for_shares(self) -> bool:
        has_waited = False
        while granted := self._take_free_shares():
            await self.wait_on_loop(granted, "its turn")
            has_waited = True
        return has_waited

    # In a thread

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Step aside for the block: give up the shares, and have the pool replace this thread."""
        if self._is_aside:
            yield
            return
        user_id = self.owners[-1] if self.owners else None
        place = QueueTurn(("aside", user_id), self.most_waiting)
        try:
            if place.granted:  # the user has too many calls aside already
                raise queue_is_full(self.most_waiting)
            self._is_aside = True
            had_shares = bool(self._share_turns)
            self._leave_shares()
            self._pool.replace_this_thread()
            yield
            if had_shares:
                self._take_shares_again()
        finally:
            self._is_aside = False
            place.release()

    def wait_in_thread(self, until: Future[Any], seconds: float) -> None:
        """Step aside, and wait until the future is done or the caller goes. Then check access again."""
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
        """Wait for the shares. The call may have made its change by now, so it goes on without rather than fail."""
        deadline = time.monotonic() + self.seconds_left
        with suppress(CarrelError, TimeoutError):
            while granted := self._take_free_shares():
                granted.result(max(deadline - time.monotonic(), 0))

    # In either

    def _want_shares_of(self, admitted: Admitted) -> None:
        """Note whose call this is, and so which shares it needs."""
        if isinstance(admitted, Workspace):
            user_id = admitted.caller.user.id
            self.owners = (admitted.id, user_id)
            self._wanted_shares = [
                _WantedShare(admitted.id, self._shares.workspace),
                _WantedShare(user_id, self._shares.user),
            ]
        elif admitted is not None:
            self.owners = self.owners or (admitted.user.id,)
            self._wanted_shares = [_WantedShare(admitted.user.id, self._shares.user)]

    def _take_free_shares(self) -> Future[None] | None:
        """Take the shares that are free, in order. Returns the first that it must wait for."""
        for position, share in enumerate(self._wanted_shares):
            if position == len(self._share_turns):
                self._share_turns.append(QueueTurn((self._shares.thread_pool, share.owner_id), share.size))
            granted = self._share_turns[position].granted
            if granted and not granted.done():
                return granted
        return None

    def _leave_shares(self) -> None:
        while self._share_turns:
            self._share_turns.pop().release()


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
    """The error that ends a call whose caller has gone."""
    return CarrelError(
        "unavailable",
        "The caller left or cancelled the call. Nothing was changed.",
        "Send it again if it is still wanted.",
        unchanged=True,
    )
