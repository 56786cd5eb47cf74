"""A request's raw body, streamed into a file."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial

from starlette.requests import Request

from carrel import disk
from carrel.errors import CarrelError
from carrel.http.bodies import HeldBody, declared_length, hang_up_of, pieces_of
from carrel.http.conditions import precondition_of
from carrel.http.state import lanes_of
from carrel.operations.write import WriteResult
from carrel.workspaces import transfers
from carrel.workspaces.access import Workspace
from carrel.workspaces.incoming import Incoming


async def receive_file(request: Request, reach: Callable[[], Workspace], path: str) -> WriteResult:
    """Store a request's body. `reach` is asked again at the end, since access may end during an upload."""
    lanes, hang_up = lanes_of(request), hang_up_of(request)
    size = whole_length(request)
    precondition = precondition_of(request.headers)
    if size is not None and size <= disk.CHUNK:
        async with HeldBody(request, lambda: reach().writer_id(), disk.CHUNK) as body:
            put = partial(transfers.put_bytes, path=path, data=body, precondition=precondition)
            return await lanes.change(reach, put, hang_up)
    begin = partial(transfers.begin_put, path=path, size=size, precondition=precondition)
    with await lanes.call("write", reach, begin) as incoming:
        await stream_into(incoming, request)

        def finish(workspace: Workspace, synced: None) -> WriteResult:
            return transfers.finish_put(workspace, path, incoming, precondition)

        return await lanes.change(
            reach, finish, hang_up, prepare=partial(transfers.sync_put, incoming=incoming)
        )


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


async def stream_into(incoming: Incoming, request: Request) -> None:
    """Write the body, a chunk at a time."""
    run, buffer = lanes_of(request).run, bytearray()
    async with aclosing(pieces_of(request)) as pieces:
        async for piece in pieces:
            buffer += piece
            if len(buffer) >= disk.CHUNK or not piece:
                await run("write", partial(incoming.write, bytes(buffer)))
                buffer.clear()
