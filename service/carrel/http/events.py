"""A workspace's changes as server-sent events.

One poller in each worker asks the database for all its listeners. Nothing is queued for a listener:
a slow one only falls behind in the history, so it costs no memory and holds up no write.
"""

import asyncio
import itertools
import threading
import time
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from functools import lru_cache

import anyio
from fastapi import Request, Response
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from carrel.errors import CarrelError
from carrel.history.events import Listener, News, collect, last_changes
from carrel.history.outside_changes import Inventory
from carrel.http.bodies import hang_up_of
from carrel.http.json import dump_json
from carrel.http.outside_change_scan import Scanner
from carrel.http.problems import as_error
from carrel.http.request_state import dispatcher_of
from carrel.queues import Call
from carrel.store import Store
from carrel.workspaces.access import Workspace

_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.08, 0.5
_POLLS_FOR_EACH_RECHECK = 6
_HEARTBEAT_SECONDS = 15
_REST_FOR_EACH_POLL_SECOND = 50  # with hundreds of listeners, polls come less often
_UNKNOWN_POSITION = 1 << 62

Told = dict[Listener, News | CarrelError]


class Hub:
    """The listeners of one worker."""

    def __init__(self, store: Store, stopping: threading.Event) -> None:
        self._store, self._stopping = store, stopping
        self._waiting: dict[Listener, asyncio.Future[News | CarrelError]] = {}
        self._poller: asyncio.Task[None] | None = None
        self._poll_thread = anyio.CapacityLimiter(1)
        self.scanner = Scanner(store.settings.scan_share)

    async def stream(self, listener: Listener, inventory: Inventory) -> AsyncGenerator[bytes, None]:
        key = listener.workspace.id
        self.scanner.join(key, inventory)
        try:
            # With an id and no data, this lets a listener resume even if it has seen no event yet.
            yield b"retry: 1000\n" + (
                b"id: %d\n\n" % listener.position if listener.position < _UNKNOWN_POSITION else b"\n"
            )
            while not isinstance(news := await self._next(listener), CarrelError):
                yield _encode(news) if news else b": waiting\n\n"
                listener.position = news.position if news else listener.position
            yield b"event: end\ndata: %b\n\n" % dump_json(news.problem())
        finally:
            self.scanner.leave(key)

    async def _next(self, listener: Listener) -> News | CarrelError | None:
        future = self._waiting[listener] = asyncio.get_running_loop().create_future()
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            await asyncio.wait([future], timeout=_HEARTBEAT_SECONDS)
            return future.result() if future.done() else None
        finally:
            del self._waiting[listener]

    async def _poll(self) -> None:
        rechecks = itertools.cycle([False] * (_POLLS_FOR_EACH_RECHECK - 1) + [True])
        while self._waiting:
            waiting = dict(self._waiting)
            try:
                if self._stopping.is_set():
                    raise CarrelError(
                        "unavailable", "This worker is stopping.", "Reconnect with Last-Event-ID."
                    )
                told, took = await anyio.to_thread.run_sync(
                    self._collect, waiting, next(rechecks), limiter=self._poll_thread
                )
            except Exception as failure:  # the streams end, and their clients reconnect
                told, took = dict.fromkeys(waiting, as_error(failure)), 0
            for listener, news in told.items():
                waiting[listener].set_result(news)
            await asyncio.sleep(
                max(_POLL_SECONDS, min(took * _REST_FOR_EACH_POLL_SECOND, _LONGEST_POLL_SECONDS))
            )

    def _collect(self, listeners: Collection[Listener], recheck: bool) -> tuple[Told, float]:
        """Also the processor time that it took."""
        start = time.thread_time()
        with Call(0):
            return collect(self._store, listeners, recheck), time.thread_time() - start


class _EventStream(StreamingResponse):
    def __init__(self, events: AsyncGenerator[bytes, None]) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(events, headers=headers, media_type="text/event-stream")
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._events), anyio.create_task_group() as group:

            async def until_gone() -> None:
                await self.listen_for_disconnect(receive)
                group.cancel_scope.cancel()

            group.start_soon(until_gone)
            await self.stream_response(send)
            group.cancel_scope.cancel()


async def event_response(request: Request, reach: Callable[[], Workspace]) -> Response:
    """The stream for whoever `reach` lets in. Access is checked before every event, and every sixth poll."""
    hub: Hub = request.app.state.events
    given = request.headers.get("last-event-id", "").strip()

    def begin(workspace: Workspace) -> tuple[Listener, Inventory]:
        inventory = Inventory(workspace)
        if not hub.scanner.is_watching(workspace.id):
            inventory.reconcile()  # what other programs did while nobody listened
        if not given:
            position = last_changes(workspace.store, [workspace.id]).get(workspace.id, 0)
        else:
            position = int(given) if given.isdecimal() and len(given) < 18 else _UNKNOWN_POSITION
        return Listener(reach, workspace, position), inventory

    return _EventStream(
        hub.stream(*await dispatcher_of(request).call("write", reach, begin, hang_up_of(request)))
    )


@lru_cache(maxsize=16)  # listeners at one position share their news
def _encode(news: News) -> bytes:
    if news.changes is None:
        return b'id: %d\nevent: reload\ndata: {"reload":true}\n\n' % news.position
    events = b"".join(b"id: %d\nevent: change\ndata: %b\n\n" % (c["id"], dump_json(c)) for c in news.changes)
    return events or b"id: %d\n\n" % news.position
