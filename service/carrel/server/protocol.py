"""The HTTP protocol class that uvicorn runs for each connection, with three things that its own lacks.

It limits the size of a request's head, closes a connection whose client has stalled, and answers a malformed
request with a problem, as any other error is answered.
"""

import asyncio
from functools import cache
from http import HTTPStatus

import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from carrel.errors import CarrelError
from carrel.http.bodies import BODY_IS_HERE
from carrel.settings import load_settings

MAX_HEAD_BYTES = 64 << 10

_CHECK_SECONDS = 2
_LINGER_SECONDS = 4  # for a refused request's body, so that its sender gets to read the answer


class BoundedHttp(HttpToolsProtocol):
    """One connection. Its public methods are hooks that uvicorn and its parser call."""

    _unparsed_bytes = 0
    """Bytes that came since the head ended or some body did. The parser holds them all, trailers too."""

    _stall_check: asyncio.TimerHandle | None = None
    _progress: object = None
    """What the connection waited for at the last check, and how far that had come."""
    _stalled_seconds = 0.0
    _received_bytes = 0
    _resume_count = 0
    _in_body = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._stall_check = self.loop.call_later(_CHECK_SECONDS, self._close_if_stalled)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._stall_check:
            self._stall_check.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._resume_count += 1
        super().resume_writing()

    def on_message_complete(self) -> None:
        self._in_body = False
        self.scope[BODY_IS_HERE] = True  # type: ignore[literal-required]
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._received_bytes += len(data)
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEAD_BYTES:
            self._refuse(_head_too_large())

    def on_headers_complete(self) -> None:
        # The unparsed bytes may be mostly body, so the head itself is measured too.
        if self._unparsed_bytes > MAX_HEAD_BYTES and self._head_size() > MAX_HEAD_BYTES:
            raise ValueError("the head is too large")  # the parser turns this into `send_400_response`
        self._unparsed_bytes = 0
        self._in_body = True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        malformed = CarrelError(
            "invalid_argument", "The request is not valid HTTP.", "Percent-encode the URL.", status=400
        )
        self._refuse(_head_too_large() if self._unparsed_bytes > MAX_HEAD_BYTES else malformed)

    def _close_if_stalled(self) -> None:
        """Close the connection if the client has for too long not read its answer, or not finished sending.

        While a request runs, its route minds the body. Between requests, uvicorn minds a silent connection.
        """
        limit = _pause_seconds()
        answered = self.cycle is None or self.cycle.response_complete
        progress: object = None
        if unsent := self.transport.get_write_buffer_size():
            progress = ("answer", unsent, self._resume_count)
        elif answered and self._in_body:
            progress = ("refused body", self._received_bytes)
            limit = min(limit, _LINGER_SECONDS)
        elif answered and self.timeout_keep_alive_task is None:
            progress = ("head", id(self.cycle))

        if progress is not None and progress == self._progress:
            self._stalled_seconds += _CHECK_SECONDS
        else:
            self._stalled_seconds = 0
        self._progress = progress

        if self._stalled_seconds >= limit:
            self.transport.abort()
        else:
            self._stall_check = self.loop.call_later(_CHECK_SECONDS, self._close_if_stalled)

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) for name, value in self.headers)

    def _refuse(self, error: CarrelError) -> None:
        if self.transport.is_closing():
            return
        body = orjson.dumps(error.problem())
        head = (
            f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\nconnection: close\r\n"
            f"content-type: application/problem+json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()


@cache
def _pause_seconds() -> float:
    return load_settings().body_seconds


def _head_too_large() -> CarrelError:
    return CarrelError(
        "too_large",
        f"The request's URL and headers are larger than the limit of {MAX_HEAD_BYTES} bytes.",
        "Use a shorter path, and fewer cookies.",
    )
