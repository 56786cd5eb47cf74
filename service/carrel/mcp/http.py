"""The route for MCP over streamable HTTP. It checks the origin and the token, and `http_answers.py` does the rest.

Each POST stands alone and gets one JSON answer, so any replica can serve it.
"""

import importlib

from fastapi import FastAPI, Request, Response

from carrel.errors import CarrelError
from carrel.http import routing
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.idempotency_header import REPLAYED_HEADER, TAKES_KEY, idempotency_key_of, mark_if_replayed
from carrel.http.problems import problem_response
from carrel.http.request_state import bearer_token, dispatcher_of, store_of
from carrel.mcp.origins import check_origin
from carrel.workspaces.access import Workspace, reach_session

router = routing.router("Tools", route_class=routing.StrictRoute)  # the origin is checked before the token

_PATH = "/sessions/{session_id}/mcp"
_MESSAGE = {
    "content": {"application/json": {"schema": {"type": ["object", "array"], "additionalProperties": True}}}
}


def install(app: FastAPI) -> None:
    routing.mount(app, router)


@router.post(
    _PATH,
    openapi_extra={"requestBody": _MESSAGE, **TAKES_KEY},
    responses={
        200: _MESSAGE,
        202: {"description": "A notification was accepted"},
        400: {"description": "A JSON-RPC error", **_MESSAGE},
    },
)
async def mcp(request: Request, session_id: str, text_only: bool = False) -> Response:
    """MCP over streamable HTTP. The body is a JSON-RPC message. `text_only` leaves out `structuredContent`."""
    cors = _cors_headers(request)
    try:
        response = await _respond(request, session_id, text_only)
    except CarrelError as error:
        response = problem_response(error)
    response.headers.update(cors)
    return response


@router.options(_PATH, include_in_schema=False)
async def mcp_preflight(request: Request) -> Response:
    """A browser asks this, without a token, before it lets a page of another origin call."""
    allowed = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": request.headers.get("access-control-request-headers", ""),
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=_cors_headers(request) | allowed)


def _cors_headers(request: Request) -> dict[str, str]:
    """The CORS headers for the request's origin, if it has one. Refuses an origin that is not allowed."""
    origin = request.headers.get("origin")
    if origin is None:
        return {}
    own_url = f"{request.scope['scheme']}://{request.headers.get('host')}"
    check_origin(origin, own_url, store_of(request).settings)
    return {
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Expose-Headers": REPLAYED_HEADER,
        "Vary": "Origin",
    }


async def _respond(request: Request, session_id: str, text_only: bool) -> Response:
    store = store_of(request)
    token = bearer_token(request)
    dispatcher = dispatcher_of(request)

    def admit() -> Workspace:
        workspace = reach_session(store, token, session_id)
        # The SDK costs 30 MB and a second. A worker pays at its first MCP request, and off the event loop.
        importlib.import_module("carrel.mcp.http_answers")
        return workspace

    caller = (await dispatcher.run("read", admit)).caller
    from carrel.mcp.http_answers import respond
    from carrel.mcp.server import WorkspaceAccess

    async with HeldBody(request, lambda: caller.user.id) as body:
        access = WorkspaceAccess(
            dispatcher=dispatcher,
            store=store,
            credential=token,
            session_id=session_id,
            read_only=caller.read_only,
            scope=caller.scope,
            text_only=text_only,
            cancellations={},
            hang_up=hang_up_of(request),
        )
        key = idempotency_key_of(request)
        sender = (caller.token_id, session_id)
        response = await respond(body, request.headers, access, sender, key)
        return mark_if_replayed(response, key)
