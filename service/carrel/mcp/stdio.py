"""MCP over stdio: one message a line, answered as each is done."""

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import uvloop
from mcp import types

from carrel.accounts.tokens import Caller
from carrel.errors import CarrelError
from carrel.http.json import dump_json
from carrel.mcp.exchange import (
    EDGE,
    Batch,
    Message,
    RejectedError,
    Reply,
    answer,
    answer_batch,
    cancelled_ids,
    decode,
    past_a_limit,
    request_ids,
)
from carrel.mcp.server import WorkspaceAccess
from carrel.settings import Settings
from carrel.store import Store
from carrel.tools.dispatcher import Dispatcher

Incoming = Message | Batch | RejectedError

_BUFFER = 1 << 16


def serve(store: Store, caller: Caller, session_id: str, *, text_only: bool = False) -> None:
    """Serve until stdin ends, and answer what was asked by then."""
    source, sink = _claim_stdio()
    access = WorkspaceAccess(
        Dispatcher(store), store, caller, session_id, caller.read_only, caller.scope, text_only, {}
    )
    uvloop.run(_serve(_messages(source, store.settings), sink, access))


def _claim_stdio() -> tuple[BinaryIO, int]:
    """Keep both for the protocol. A stray print, or a child process, gets stderr and no input."""
    source, sink = os.fdopen(os.dup(0), "rb", _BUFFER), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, sink


def _messages(source: BinaryIO, settings: Settings) -> Iterator[Incoming]:
    limit = int(settings.max_json_bytes)
    while line := source.readline(limit + 1):
        if len(line) > limit and not line.endswith(b"\n"):
            yield _skip_line(source, line, limit)
        elif not line.isspace():
            try:
                if message := decode(line, settings):
                    yield message
            except RejectedError as rejected:
                yield rejected


def _skip_line(source: BinaryIO, start: bytes, limit: int) -> RejectedError:
    tail = start[-EDGE:]
    while not tail.endswith(b"\n") and (more := source.readline(_BUFFER)):
        tail = (tail + more)[-EDGE:]
    detail = f"The message is larger than the limit of {limit} bytes."
    error = CarrelError("too_large", detail, 'Write a large file in parts with mode="append".')
    return past_a_limit(start[:EDGE], tail, error)


async def _serve(messages: Iterator[Incoming], sink: int, access: WorkspaceAccess) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def listen() -> None:
        """In a thread, since stdin may be a file or a terminal, which an event loop cannot watch."""
        try:
            for message in messages:
                loop.call_soon_threadsafe(client.receive, message)
        finally:
            loop.call_soon_threadsafe(ended.set)

    async with asyncio.TaskGroup() as tasks:
        client = _Client(sink, access, tasks)
        threading.Thread(target=listen, daemon=True).start()
        await ended.wait()


class _Client:
    """The one client: the revision that it agreed to, and the answers that it waits for."""

    def __init__(self, sink: int, access: WorkspaceAccess, tasks: asyncio.TaskGroup) -> None:
        self._sink, self._access, self._tasks = sink, access, tasks
        self._agreed: str | None = None
        self._awaited = access.cancellations

    def receive(self, message: Incoming) -> None:
        if isinstance(message, RejectedError):
            self._send(message.reply)
            return
        for request_id in request_ids(message):
            self._awaited[request_id] = asyncio.Event()
        for request_id in cancelled_ids(message):
            if request_id in self._awaited:
                self._awaited[request_id].set()
        if isinstance(message, types.JSONRPCRequest):
            self._tasks.create_task(self._answer(message))
        elif isinstance(message, list):
            self._tasks.create_task(self._answer_batch(message))

    async def _answer(self, request: types.JSONRPCRequest) -> None:
        """A cancelled call is not answered. If it has begun, it runs to its end, so no change is left half made."""
        try:
            reply = await answer(request, self._access, self._agreed or types.DEFAULT_NEGOTIATED_VERSION)
        except RejectedError as rejected:
            reply = rejected.reply
        if request.method == "initialize" and "result" in reply:
            self._agreed = reply["result"]["protocolVersion"]
        if not self._is_cancelled(request.id):
            self._send(reply)
        self._awaited.pop(request.id, None)

    async def _answer_batch(self, batch: Batch) -> None:
        try:
            replies = await answer_batch(batch, self._access, self._agreed)
            if wanted := [reply for reply in replies if not self._is_cancelled(reply["id"])]:
                self._send(wanted)
        except RejectedError as rejected:
            self._send(rejected.reply)
        for request_id in request_ids(batch):
            self._awaited.pop(request_id, None)

    def _is_cancelled(self, request_id: types.RequestId) -> bool:
        return request_id in self._awaited and self._awaited[request_id].is_set()

    def _send(self, reply: Reply | list[Reply]) -> None:
        rest = memoryview(dump_json(reply) + b"\n")
        with suppress(ConnectionError):  # the client has gone, and stdin ends next
            while rest:
                rest = rest[os.write(self._sink, rest) :]
