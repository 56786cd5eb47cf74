"""Receives a file as a request's raw body, and stores it in a workspace. Start at `receive_file`.

A small body is held in memory and written as one change. Any other is first streamed into a draft on disk, so that
the workspace's lock is taken only at the end.
"""

import hashlib
from collections.abc import Callable
from contextlib import aclosing
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from carrel import disk
from carrel.change.idempotency import RequestKey
from carrel.errors import CarrelError
from carrel.files.versions import as_digest
from carrel.http.bodies import HeldBody, declared_length, hang_up_of, pieces_of
from carrel.http.conditions import precondition_of
from carrel.http.idempotency_header import first_answer, idempotency_key_of, with_key
from carrel.http.json import Json
from carrel.http.request_state import dispatcher_of, store_of
from carrel.operations.raw_write import Precondition
from carrel.results.changes import WriteResult
from carrel.workspaces import transfers
from carrel.workspaces.access import Workspace
from carrel.workspaces.pending_uploads import PendingUpload, check_upload_size


async def receive_file(request: Request, reach: Callable[[], Workspace], path: str) -> WriteResult:
    """Store a request's body at `path`. `reach` is asked again at the end, since access may end during an upload."""
    size = whole_length(request)
    precondition = precondition_of(request.headers)
    key = idempotency_key_of(request)
    reach = with_key(reach, key)
    if size is None or size > disk.CHUNK:
        return await _receive_through_draft(request, reach, path, size, precondition)
    async with HeldBody(request, lambda: reach().writer_id(), disk.CHUNK) as body:
        if key:
            key.cover(body)
        put = partial(transfers.put_bytes, path=path, data=body, precondition=precondition)
        return await dispatcher_of(request).change(reach, put, hang_up_of(request))


async def _receive_through_draft(
    request: Request,
    reach: Callable[[], Workspace],
    path: str,
    size: int | None,
    precondition: Precondition | None,
) -> WriteResult:
    dispatcher = dispatcher_of(request)
    key = idempotency_key_of(request)

    def begin(workspace: Workspace) -> PendingUpload | None:
        """Open the draft. Returns None for a repeat, which the first request's own file may be in the way of."""
        if _has_used_key(workspace):
            return None
        try:
            return transfers.begin_put(workspace, path, size, precondition)
        except CarrelError:
            if key:
                with workspace.locked():  # the first request's file shows before its key does
                    if _has_used_key(workspace):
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

        sync = partial(transfers.sync_put, incoming=incoming)
        return await dispatcher.change(reach, finish, hang_up_of(request), prepare=sync)


def upload_response(result: WriteResult) -> Response:
    """The answer to a PUT of a file: 201 if it is new and else 200, with its version as the ETag."""
    status = 201 if result["created"] else 200
    return Json(result, status, {"ETag": f'"{result["version"]}"'})


def _has_used_key(workspace: Workspace) -> bool:
    key = workspace.request_key
    return key is not None and key.is_used(workspace.store.db, workspace.author.caller_id)


async def _replay(request: Request, reach: Callable[[], Workspace], key: RequestKey) -> WriteResult:
    """Answer a repeat as the first request was answered. The body is only hashed, to see that it is the same."""
    body_hash = hashlib.sha256()
    size = 0

    def hash_chunk(data: bytes) -> None:
        nonlocal size
        size += len(data)
        check_upload_size(store_of(request).settings, size)
        body_hash.update(data)

    await stream_into(hash_chunk, request)
    key.body_digest = as_digest(body_hash)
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
    """The declared length of an upload. One that says it is a piece of a file is refused, not stored as all of it."""
    size = declared_length(request)
    content_range = request.headers.get("content-range")
    whole_range = f"bytes 0-{size - 1}/{size}" if size else None
    if content_range is not None and content_range != whole_range:
        raise CarrelError(
            "invalid_argument",
            "A file cannot be sent in pieces with Content-Range. Nothing was changed.",
            "Send all of it in one request. It is streamed, so it may be large.",
        )
    return size


async def stream_into(write: Callable[[bytes], None], request: Request) -> None:
    """Pass the body to `write`, a chunk at a time and in a thread."""
    dispatcher = dispatcher_of(request)
    buffer = bytearray()
    async with aclosing(pieces_of(request)) as pieces:
        async for piece in pieces:
            buffer += piece
            if len(buffer) >= disk.CHUNK or not piece:
                await dispatcher.run("write", partial(write, bytes(buffer)))
                buffer.clear()
