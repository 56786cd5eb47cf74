"""Streams a workspace's changes to its listeners, as server-sent events. Start at `event_response`.

One poller in each worker asks the database for all its listeners. Nothing is queued for a listener:
a slow one only falls behind in the history, so it costs no memory and holds up no write.
"""

import asyncio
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
from carrel.history.events import Listener, NewChanges, collect_new_changes, last_changes
from carrel.history.outside_changes import Inventory
from carrel.http.bodies import hang_up_of
from carrel.http.json import dump_json
from carrel.http.outside_change_scan import Scanner
from carrel.http.problems import as_error
from carrel.http.request_state import dispatcher_of
from carrel.queues import Call
from carrel.store import Store
from carrel.workspaces.access import Workspace

_POLL_SECONDS = 0.08
_LONGEST_POLL_SECONDS = 0.5
_POLLS_FOR_EACH_RECHECK = 6
_HEARTBEAT_SECONDS = 15
_REST_FOR_EACH_POLL_SECOND = 50  # with hundreds of listeners, polls come less often
_UNKNOWN_POSITION = 1 << 62
"""Stands for a `Last-Event-ID` that is no change's id."""
_MOST_ID_DIGITS = 17

NewsByListener = dict[Listener, NewChanges | CarrelError]


class EventHub:
    """The listeners of one worker, and the poller that finds news for all of them."""

    def __init__(self, store: Store, stopping: threading.Event) -> None:
        self._store = store
        self._stopping = stopping
        self._waiting: dict[Listener, asyncio.Future[NewChanges | CarrelError]] = {}
        self._poller: asyncio.Task[None] | None = None
        self._poll_thread = anyio.CapacityLimiter(1)
        self.scanner = Scanner(store.settings.scan_share)

    async def stream(self, listener: Listener, inventory: Inventory) -> AsyncGenerator[bytes, None]:
        """One listener's events and heartbeats, until an error ends them with the event `end`."""
        workspace_id = listener.workspace.id
        self.scanner.join(workspace_id, inventory)
        try:
            yield _opening_message(listener.position)
            while True:
                news = await self._next_news(listener)
                if isinstance(news, CarrelError):
                    yield b"event: end\ndata: %b\n\n" % dump_json(news.problem())
                    return
                if news:
                    yield _encode(news)
                    listener.position = news.position
                else:
                    yield b": waiting\n\n"
        finally:
            self.scanner.leave(workspace_id)

    async def _next_news(self, listener: Listener) -> NewChanges | CarrelError | None:
        """Wait until the poller has something for this listener. None means that a heartbeat is due."""
        future: asyncio.Future[NewChanges | CarrelError] = asyncio.get_running_loop().create_future()
        self._waiting[listener] = future
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            await asyncio.wait([future], timeout=_HEARTBEAT_SECONDS)
            return future.result() if future.done() else None
        finally:
            del self._waiting[listener]

    async def _poll(self) -> None:
        """Ask the database for news again and again, for as long as anybody waits."""
        poll_count = 0
        while self._waiting:
            waiting = dict(self._waiting)
            poll_count += 1
            recheck_access = poll_count % _POLLS_FOR_EACH_RECHECK == 0
            try:
                if self._stopping.is_set():
                    raise CarrelError(
                        "unavailable", "This worker is stopping.", "Reconnect with Last-Event-ID."
                    )
                news_by_listener, cpu_seconds = await anyio.to_thread.run_sync(
                    self._collect, waiting, recheck_access, limiter=self._poll_thread
                )
            except Exception as failure:  # the streams end, and their clients reconnect
                news_by_listener = dict.fromkeys(waiting, as_error(failure))
                cpu_seconds = 0
            for listener, news in news_by_listener.items():
                waiting[listener].set_result(news)
            rest_seconds = min(cpu_seconds * _REST_FOR_EACH_POLL_SECOND, _LONGEST_POLL_SECONDS)
            await asyncio.sleep(max(rest_seconds, _POLL_SECONDS))

    def _collect(self, listeners: Collection[Listener], recheck: bool) -> tuple[NewsByListener, float]:
        """The news for each listener that has any, and the processor time that it took to find."""
        start = time.thread_time()
        with Call(0):
            return collect_new_changes(self._store, listeners, recheck), time.thread_time() - start


class _EventStream(StreamingResponse):
    """A response that closes its generator of events as soon as the client disconnects."""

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
    hub: EventHub = request.app.state.events
    last_event_id = request.headers.get("last-event-id", "").strip()

    def begin(workspace: Workspace) -> tuple[Listener, Inventory]:
        inventory = Inventory(workspace)
        if not hub.scanner.is_watching(workspace.id):
            inventory.reconcile()  # what other programs did while nobody listened
        if not last_event_id:
            position = last_changes(workspace.store, [workspace.id]).get(workspace.id, 0)
        elif last_event_id.isdecimal() and len(last_event_id) <= _MOST_ID_DIGITS:
            position = int(last_event_id)
        else:
            position = _UNKNOWN_POSITION
        return Listener(reach, workspace, position), inventory

    listener, inventory = await dispatcher_of(request).call("write", reach, begin, hang_up_of(request))
    return _EventStream(hub.stream(listener, inventory))


def _opening_message(position: int) -> bytes:
    """A message with an id and no data, which lets a listener resume even if it has seen no event yet."""
    if position >= _UNKNOWN_POSITION:
        return b"retry: 1000\n\n"
    return b"retry: 1000\nid: %d\n\n" % position


@lru_cache(maxsize=16)  # listeners at one position share their news
def _encode(news: NewChanges) -> bytes:
    if news.changes is None:
        return b'id: %d\nevent: reload\ndata: {"reload":true}\n\n' % news.position
    if not news.changes:
        return b"id: %d\n\n" % news.position
    return b"".join(
        b"id: %d\nevent: change\ndata: %b\n\n" % (change["id"], dump_json(change)) for change in news.changes
    )
