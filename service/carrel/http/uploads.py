"""A request's raw body, streamed into a file."""

import hashlib
from collections.abc import Callable
from contextlib import aclosing
from functools import partial

from starlette.requests import Request

from carrel import disk
from carrel.change.idempotency import RequestKey
from carrel.errors import CarrelError
from carrel.files.versions import as_digest
from carrel.http.bodies import HeldBody, declared_length, hang_up_of, pieces_of
from carrel.http.conditions import precondition_of
from carrel.http.idempotency_header import first_answer, key_of, with_key
from carrel.http.request_state import dispatcher_of, store_of
from carrel.results.changes import WriteResult
from carrel.workspaces import transfers
from carrel.workspaces.access import Workspace
from carrel.workspaces.pending_uploads import Incoming, check_upload_size


async def receive_file(request: Request, reach: Callable[[], Workspace], path: str) -> WriteResult:
    """Store a request's body. `reach` is asked again at the end, since access may end during an upload."""
    dispatcher, hang_up = dispatcher_of(request), hang_up_of(request)
    size = whole_length(request)
    precondition = precondition_of(request.headers)
    key = key_of(request)
    reach = with_key(reach, key)
    if size is not None and size <= disk.CHUNK:
        async with HeldBody(request, lambda: reach().writer_id(), disk.CHUNK) as body:
            if key:
                key.cover(body)
            put = partial(transfers.put_bytes, path=path, data=body, precondition=precondition)
            return await dispatcher.change(reach, put, hang_up)

    def begin(workspace: Workspace) -> Incoming | None:
        """None for a repeat, which the first request's own file may be in the way of."""
        if _has_used_key(workspace):
            return None
        try:
            return transfers.begin_put(workspace, path, size, precondition)
        except CarrelError:
            if _has_used_key(workspace):  # the first request has landed just now
                return None
            raise

    incoming = await dispatcher.call("write", reach, begin)
    if incoming is None:
        assert key
        return await _replay(request, reach, key)
    with incoming:
        await stream_into(incoming.write, request)
        if key:
            key.body_digest = incoming.digest

        def finish(workspace: Workspace, synced: None) -> WriteResult:
            return transfers.finish_put(workspace, path, incoming, precondition)

        return await dispatcher.change(
            reach, finish, hang_up, prepare=partial(transfers.sync_put, incoming=incoming)
        )


def _has_used_key(workspace: Workspace) -> bool:
    key = workspace.request_key
    return key is not None and key.is_used(workspace.store.db, workspace.author.caller_id)


async def _replay(request: Request, reach: Callable[[], Workspace], key: RequestKey) -> WriteResult:
    """The first answer. The body is read only to see that it is the same, and takes no room."""
    running, size = hashlib.sha256(), 0

    def take(data: bytes) -> None:
        nonlocal size
        size += len(data)
        check_upload_size(store_of(request).settings, size)
        running.update(data)

    await stream_into(take, request)
    key.body_digest = as_digest(running)
    answer: WriteResult = await dispatcher_of(request).call("write", reach, partial(first_answer, key))
    if not key.is_replayed:
        raise CarrelError(
            "invalid_argument",
            "This Idempotency-Key expired during the upload. Nothing was changed.",
            "Look at the file. To store it again, use a new key.",
            argument="Idempotency-Key",
        )
    return answer


def whole_length(request: Request) -> int | None:
    """The declared length of a body that is a whole file. One piece must not be taken for all of it."""
    size, piece = declared_length(request), request.headers.get("content-range")
    if piece is not None and not (size and piece == f"bytes 0-{size - 1}/{size}"):
        raise CarrelError(
            "invalid_argument",
            "A file cannot be sent in pieces with Content-Range. Nothing was changed.",
            "Send all of it in one request. It is streamed, so it may be large.",
        )
    return size


async def stream_into(write: Callable[[bytes], None], request: Request) -> None:
    """Write the body, a chunk at a time."""
    run, buffer = dispatcher_of(request).run, bytearray()
    async with aclosing(pieces_of(request)) as pieces:
        async for piece in pieces:
            buffer += piece
            if len(buffer) >= disk.CHUNK or not piece:
                await run("write", partial(write, bytes(buffer)))
                buffer.clear()
