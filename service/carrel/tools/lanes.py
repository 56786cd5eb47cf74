"""Running a request's work: in its lane's threads, and on the event loop while it waits (`carrel.waiting`)."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from carrel import waiting
from carrel.errors import CarrelError
from carrel.store import Store
from carrel.tools.threads import Threads
from carrel.tools.tool import Lane
from carrel.waiting import BusyError, Call, MustWait, Shares

T = TypeVar("T")

HangUp = Callable[[], Awaitable[None]]
"""Returns when the caller has gone."""

_SHARES: dict[Lane, Shares] = {
    "read": Shares("read", workspace=12, user=16),
    "write": Shares("write", workspace=4, user=24),
    "search": Shares("search", workspace=2, user=4),
}


class Lanes(threading.local):
    """Each lane has its own threads, so none starves another.

    It is local to a thread, so an app that is run by several event loops has lanes for each.
    """

    def __init__(self, store: Store) -> None:
        self._settings = store.settings
        # Across a network a read mostly waits for the database, so several gain by running side by side.
        reads_at_once, long_read = (1, 0.002) if store.db.is_sqlite else (4, 0.005)
        self._threads: dict[Lane, Threads] = {
            "read": Threads("read", most=32, at_once=reads_at_once, long_after=long_read),
            "write": Threads("write", most=48, at_once=4, long_after=0.025),
            "search": Threads("search", most=8, at_once=4, long_after=0.01),
        }

    def run(self, lane: Lane, work: Callable[[], T], hang_up: HangUp | None = None) -> Awaitable[T]:
        """`work` may be started again after a wait. It is not, once its caller has gone."""
        return self.attempt(lane, partial(self._threads[lane].run, partial(_in_time, work)), hang_up)

    async def attempt(
        self, lane: Lane, start: Callable[[], Awaitable[T]], hang_up: HangUp | None = None
    ) -> T:
        """`run`, for work that finds its own threads."""
        settings = self._settings
        seconds = settings.lock_seconds if lane == "write" else settings.wait_seconds
        call = Call(seconds, _SHARES[lane], settings.max_waiting)
        with call:
            while True:
                try:
                    return await start()
                except MustWait as wait:
                    until, what = wait.until, wait.what
                await wait_on_loop(until, what, call, hang_up)


async def wait_on_loop(until: Future[Any], what: str, call: Call, hang_up: HangUp | None = None) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ready.set)

    until.add_done_callback(wake)
    watching = asyncio.ensure_future(hang_up()) if hang_up else loop.create_future()
    watching.add_done_callback(wake)
    try:
        async with asyncio.timeout(call.seconds_left):
            await ready.wait()
        if watching.done():
            raise CarrelError(
                "unavailable", "The caller left while it waited. Nothing was changed.", "Send it again."
            )
    except TimeoutError:
        raise BusyError(what, call.seconds) from None
    finally:
        watching.cancel()


def _in_time(work: Callable[[], T]) -> T:
    call = waiting.current.get()
    assert call is not None
    if call.seconds_left < -1:  # past the time that a wait which ended just in time may take to get here
        raise BusyError("a thread", call.seconds)
    result = work()
    call.leave_threads()
    return result
