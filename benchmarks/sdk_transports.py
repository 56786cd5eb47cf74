"""`carrel.mcp`'s two transports, done with the MCP SDK's own. `without.py` puts them in place, for comparison.

They run the same handlers as Carrel's do. They serve one session only, and have none of Carrel's limits.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import uvloop
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from carrel.accounts.tokens import Caller
from carrel.mcp import http_answers, stdio
from carrel.mcp.server import WorkspaceAccess, server_for
from carrel.store import Store
from carrel.tools.dispatcher import Dispatcher

_manager: asyncio.Future[StreamableHTTPSessionManager] | None = None
_tasks: list[asyncio.Task[None]] = []


def install() -> None:
    stdio.serve = _serve_stdio
    http_answers.respond = _respond


def _server(access: WorkspaceAccess) -> Server[Any]:
    """The SDK hands its handlers whatever the lifespan yields."""

    @asynccontextmanager
    async def lifespan(_: Server[Any]) -> AsyncIterator[WorkspaceAccess]:
        yield access

    server = server_for(access.read_only, access.scope)
    server.lifespan = lifespan
    return server


def _serve_stdio(store: Store, caller: Caller, session_id: str, *, text_only: bool = False) -> None:
    dispatcher = Dispatcher(store)
    server = _server(
        WorkspaceAccess(dispatcher, store, caller, session_id, caller.read_only, caller.scope, text_only, {})
    )

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    uvloop.run(serve())


async def _respond(body: bytes, headers: Mapping[str, str], access: WorkspaceAccess, *_: object) -> Response:
    global _manager
    if _manager is None:
        _manager = asyncio.Future()
        _tasks.append(asyncio.create_task(_run_manager(access, _manager)))
    return _SdkResponse(await _manager, body)


async def _run_manager(
    access: WorkspaceAccess, started: asyncio.Future[StreamableHTTPSessionManager]
) -> None:
    manager = StreamableHTTPSessionManager(_server(access), json_response=True, stateless=True)
    async with manager.run():
        started.set_result(manager)
        await asyncio.Event().wait()


class _SdkResponse(Response):
    """Leaves a request, whose body the route has read already, to the SDK."""

    def __init__(self, manager: StreamableHTTPSessionManager, request_body: bytes) -> None:
        super().__init__()
        self._manager = manager
        self._unread: list[Message] = [{"type": "http.request", "body": request_body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_body() -> Message:
            return self._unread.pop() if self._unread else await receive()

        await self._manager.handle_request(scope, receive_body, send)
