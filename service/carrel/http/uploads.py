"""A request's raw body, streamed into a file."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request

from carrel import disk
from carrel.files.changing.writing import WriteResult
from carrel.http.bodies import declared_length
from carrel.http.downloads import precondition_of
from carrel.http.state import lanes_of, store_of
from carrel.workspaces import transfers
from carrel.workspaces.access import Workspace


async def receive_file(request: Request, reach: Callable[[], Workspace], path: str) -> WriteResult:
    """Store a request's body. `reach` is asked again at the end, since access may end during an upload."""
    run = lanes_of(request).run
    size = declared_length(request)
    precondition = precondition_of(request.headers)
    if size is not None and size <= disk.CHUNK:
        body = await request.body()
        return await run("write", lambda: transfers.put_bytes(reach(), path, body, precondition))
    with await run("write", lambda: transfers.begin_put(reach(), path, size, precondition)) as draft:
        await stream_into(draft, request)
        return await run("write", lambda: transfers.finish_put(reach(), path, draft, precondition))


async def stream_into(draft: disk.Draft, request: Request) -> None:
    """Write the body to a draft, a chunk at a time."""
    settings, lanes, buffer = store_of(request).settings, lanes_of(request), bytearray()
    async for piece in request.stream():
        buffer += piece
        transfers.check_size(settings, draft.size + len(buffer))
        if len(buffer) >= disk.CHUNK or not piece:  # the last piece is always empty
            await lanes.run("write", partial(transfers.add_to, draft, bytes(buffer)))
            buffer.clear()
