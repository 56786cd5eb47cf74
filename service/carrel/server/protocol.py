"""uvicorn's HTTP, with what it lacks: a limit on a request's head, deadlines for a client, and errors as problems."""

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
    _unparsed = 0
    """Bytes that came since the head ended or some body did. The parser holds them all, trailers too."""

    _check: asyncio.TimerHandle | None = None
    _progress: object = None
    """What the connection waited for at the last check, and how far that had come."""
    _stalled_seconds = 0.0
    _received = _resumed = 0
    _in_body = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check = self.loop.call_later(_CHECK_SECONDS, self._close_if_stalled)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._check:
            self._check.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._resumed += 1
        super().resume_writing()

    def on_message_complete(self) -> None:
        self._in_body = False
        self.scope[BODY_IS_HERE] = True  # type: ignore[literal-required]
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEAD_BYTES:
            self._refuse(_head_too_large())

    def on_headers_complete(self) -> None:
        if self._unparsed > MAX_HEAD_BYTES and self._head_size() > MAX_HEAD_BYTES:  # else most of it is body
            raise ValueError("the head is too large")  # the parser turns this into `send_400_response`
        self._unparsed, self._in_body = 0, True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        malformed = CarrelError(
            "invalid_argument", "The request is not valid HTTP.", "Percent-encode the URL.", status=400
        )
        self._refuse(_head_too_large() if self._unparsed > MAX_HEAD_BYTES else malformed)

    def _close_if_stalled(self) -> None:
        """While a request runs, its route minds the body. Between requests, uvicorn minds a silent connection."""
        limit, answered = _pause_seconds(), self.cycle is None or self.cycle.response_complete
        progress: object = None
        if unsent := self.transport.get_write_buffer_size():
            progress = "answer", unsent, self._resumed
        elif answered and self._in_body:
            progress, limit = ("refused body", self._received), min(limit, _LINGER_SECONDS)
        elif answered and self.timeout_keep_alive_task is None:
            progress = "head", id(self.cycle)
        stalled = progress is not None and progress == self._progress
        self._progress, self._stalled_seconds = progress, (self._stalled_seconds + _CHECK_SECONDS) * stalled
        if self._stalled_seconds >= limit:
            self.transport.abort()
        else:
            self._check = self.loop.call_later(_CHECK_SECONDS, self._close_if_stalled)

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
