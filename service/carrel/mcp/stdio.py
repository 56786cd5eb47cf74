"""MCP over stdio, for `carrel mcp`. Each line is a message, and each request is answered as soon as it is done."""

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
from carrel.mcp.jsonrpc import (
    EDGE_BYTES,
    RejectedError,
    Reply,
    RpcBatch,
    RpcMessage,
    cancelled_ids,
    decode,
    reject_too_large,
    request_ids,
)
from carrel.mcp.sdk_dispatch import answer, answer_batch
from carrel.mcp.server import WorkspaceAccess
from carrel.settings import Settings
from carrel.store import Store
from carrel.tools.dispatcher import Dispatcher

Incoming = RpcMessage | RpcBatch | RejectedError

_BUFFER_BYTES = 1 << 16
_STDIN = 0
_STDOUT = 1
_STDERR = 2


def serve(store: Store, caller: Caller, session_id: str, *, text_only: bool = False) -> None:
    """Serve until stdin ends, and answer what was asked by then."""
    source, sink = _claim_stdio()
    access = WorkspaceAccess(
        dispatcher=Dispatcher(store),
        store=store,
        credential=caller,
        session_id=session_id,
        read_only=caller.read_only,
        scope=caller.scope,
        text_only=text_only,
        cancellations={},
    )
    uvloop.run(_serve(_read_messages(source, store.settings), sink, access))


def _claim_stdio() -> tuple[BinaryIO, int]:
    """Take stdin and stdout for the protocol alone. A stray print, or a child process, gets stderr and no input."""
    source = os.fdopen(os.dup(_STDIN), "rb", _BUFFER_BYTES)
    sink = os.dup(_STDOUT)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    return source, sink


def _read_messages(source: BinaryIO, settings: Settings) -> Iterator[Incoming]:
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
    """Read past the rest of a line that is too long, and make its refusal."""
    tail = start[-EDGE_BYTES:]
    while not tail.endswith(b"\n") and (more := source.readline(_BUFFER_BYTES)):
        tail = (tail + more)[-EDGE_BYTES:]
    detail = f"The message is larger than the limit of {limit} bytes."
    error = CarrelError("too_large", detail, 'Write a large file in parts with mode="append".')
    return reject_too_large(start[:EDGE_BYTES], tail, error)


async def _serve(messages: Iterator[Incoming], sink: int, access: WorkspaceAccess) -> None:
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()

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
        self._sink = sink
        self._access = access
        self._tasks = tasks
        self._agreed_revision: str | None = None
        self._unanswered = access.cancellations

    def receive(self, message: Incoming) -> None:
        if isinstance(message, RejectedError):
            self._send(message.reply)
            return
        for request_id in request_ids(message):
            self._unanswered[request_id] = asyncio.Event()
        for request_id in cancelled_ids(message):
            if request_id in self._unanswered:
                self._unanswered[request_id].set()
        if isinstance(message, types.JSONRPCRequest):
            self._tasks.create_task(self._answer(message))
        elif isinstance(message, list):
            self._tasks.create_task(self._answer_batch(message))

    async def _answer(self, request: types.JSONRPCRequest) -> None:
        """Answer a request, unless it is cancelled. One that has begun runs on, so no change is left half made."""
        try:
            reply = await answer(
                request, self._access, self._agreed_revision or types.DEFAULT_NEGOTIATED_VERSION
            )
        except RejectedError as rejected:
            reply = rejected.reply
        if request.method == "initialize" and "result" in reply:
            self._agreed_revision = reply["result"]["protocolVersion"]
        if not self._is_cancelled(request.id):
            self._send(reply)
        self._unanswered.pop(request.id, None)

    async def _answer_batch(self, batch: RpcBatch) -> None:
        try:
            replies = await answer_batch(batch, self._access, self._agreed_revision)
            wanted = [reply for reply in replies if not self._is_cancelled(reply["id"])]
            if wanted:
                self._send(wanted)
        except RejectedError as rejected:
            self._send(rejected.reply)
        for request_id in request_ids(batch):
            self._unanswered.pop(request_id, None)

    def _is_cancelled(self, request_id: types.RequestId) -> bool:
        return request_id in self._unanswered and self._unanswered[request_id].is_set()

    def _send(self, reply: Reply | list[Reply]) -> None:
        rest = memoryview(dump_json(reply) + b"\n")
        with suppress(ConnectionError):  # the client has gone, and stdin ends next
            while rest:
                written = os.write(self._sink, rest)
                rest = rest[written:]
