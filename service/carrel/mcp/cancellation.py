"""Cancelling a request with `notifications/cancelled`.

A call that still waits is dropped. One that has begun runs to its end.
"""

import asyncio
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

RequestId = int | str
Cancellations = dict[RequestId, asyncio.Event]
"""A client's unanswered requests, each with an event that is set when the client cancels it."""


class OpenPosts(threading.local):
    """The requests that one event loop is answering over HTTP, by whoever sent them.

    Carrel keeps no MCP session, so a cancellation names its request only by the id and the sender's token.
    """

    def __init__(self) -> None:
        self._events: dict[tuple[Hashable, RequestId], list[asyncio.Event]] = {}

    @contextmanager
    def answering(self, sender: Hashable, request_ids: set[RequestId]) -> Iterator[Cancellations]:
        """Register these requests for the block, and give the events that say when each is cancelled."""
        cancellations = {request_id: asyncio.Event() for request_id in request_ids}
        for request_id, event in cancellations.items():
            self._events.setdefault((sender, request_id), []).append(event)
        try:
            yield cancellations
        finally:
            for request_id, event in cancellations.items():
                events = self._events[sender, request_id]
                events.remove(event)
                if not events:
                    del self._events[sender, request_id]

    def cancel(self, sender: Hashable, request_id: RequestId) -> None:
        """Cancel a request.

        If two clients share a token and use this id, nobody can tell whose is meant, so neither is cancelled.
        """
        events = self._events.get((sender, request_id), [])
        if len(events) == 1:
            events[0].set()
