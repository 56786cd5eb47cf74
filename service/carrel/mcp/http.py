"""The routes for MCP over streamable HTTP. They check the origin and the token, and `http_answers.py` does the rest.

One names its session. `/mcp` serves whichever session its token reaches, and leads a client without one to OAuth.
Each POST stands alone and gets one JSON answer, so any replica can serve it.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

from carrel.accounts.oauth.addresses import MCP_PATH
from carrel.accounts.oauth.grants import identify_bearer
from carrel.accounts.tokens import Caller
from carrel.errors import CarrelError
from carrel.http import routing
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.idempotency_header import REPLAYED_HEADER, TAKES_KEY, idempotency_key_of, mark_if_replayed
from carrel.http.problems import problem_response
from carrel.http.request_state import bearer_token, dispatcher_of, public_url_of, store_of
from carrel.mcp import oauth_routes
from carrel.mcp.origins import check_origin
from carrel.workspaces.access import Credential, reach_session

router = routing.open_router(
    "Tools", route_class=routing.StrictRoute
)  # the origin is checked before the token

_SESSION_PATH = "/v1/sessions/{session_id}/mcp"
_MESSAGE = {
    "content": {"application/json": {"schema": {"type": ["object", "array"], "additionalProperties": True}}}
}
_DESCRIPTION: dict[str, Any] = {
    "openapi_extra": {"requestBody": _MESSAGE, **TAKES_KEY},
    "responses": {
        200: _MESSAGE,
        202: {"description": "A notification was accepted"},
        400: {"description": "A JSON-RPC error", **_MESSAGE},
    },
}

FindSession = Callable[[], tuple[Credential, str]]
"""Gives a request's credential, and the id of the session that it is for. It runs in a thread."""


def install(app: FastAPI) -> None:
    routing.mount(app, router)
    app.router.routes.extend(oauth_routes.routes())


@router.post(_SESSION_PATH, **_DESCRIPTION)
async def mcp(request: Request, session_id: str, text_only: bool = False) -> Response:
    """MCP over streamable HTTP. The body is a JSON-RPC message. `text_only` leaves out `structuredContent`."""
    return await _serve(request, lambda: (bearer_token(request), session_id), text_only)


@router.post(MCP_PATH, **_DESCRIPTION)
async def mcp_by_token(request: Request, text_only: bool = False) -> Response:
    """MCP for whichever session the token reaches. It takes a session's token, or an access token from OAuth."""
    response = await _serve(request, partial(_session_of_token, request), text_only)
    return _with_challenge(request, response)


@router.get(MCP_PATH, include_in_schema=False)
async def mcp_stream(request: Request, text_only: bool = False) -> Response:
    """There is no stream to get, but some clients ask for one first, to learn how to sign in."""
    try:
        await dispatcher_of(request).run("read", partial(_session_of_token, request))
    except CarrelError as error:
        return _with_challenge(request, problem_response(error))
    raise HTTPException(405, headers={"Allow": "POST"})


def _session_of_token(request: Request) -> tuple[Credential, str]:
    bearer = identify_bearer(store_of(request), bearer_token(request), public_url_of(request) + MCP_PATH)
    if bearer.session_id is None:
        raise CarrelError(
            "forbidden",
            "A user's token names no session.",
            "Send a session's token, or none to sign in by OAuth, or call /v1/sessions/{session_id}/mcp.",
        )
    return bearer.credential, bearer.session_id


def _with_challenge(request: Request, response: Response) -> Response:
    """Have the refusal of a token say where OAuth starts (RFC 9728)."""
    if response.status_code == 401:
        metadata_url = public_url_of(request) + oauth_routes.RESOURCE_METADATA_PATH + MCP_PATH
        fault = 'error="invalid_token", ' if "authorization" in request.headers else ""
        response.headers["WWW-Authenticate"] = f'Bearer {fault}resource_metadata="{metadata_url}"'
    return response


async def _serve(request: Request, find_session: FindSession, text_only: bool) -> Response:
    cors = _cors_headers(request)
    try:
        response = await _respond(request, find_session, text_only)
    except CarrelError as error:
        response = problem_response(error)
    response.headers.update(cors)
    return response


@router.options(_SESSION_PATH, include_in_schema=False)
@router.options(MCP_PATH, include_in_schema=False)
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


async def _respond(request: Request, find_session: FindSession, text_only: bool) -> Response:
    store = store_of(request)
    dispatcher = dispatcher_of(request)

    def admit() -> tuple[Credential, str, Caller]:
        credential, session_id = find_session()
        workspace = reach_session(store, credential, session_id)
        # The SDK costs 30 MB and a second. A worker pays at its first MCP request, and off the event loop.
        importlib.import_module("carrel.mcp.http_answers")
        return credential, session_id, workspace.caller

    credential, session_id, caller = await dispatcher.run("read", admit)
    from carrel.mcp.http_answers import respond
    from carrel.mcp.server import WorkspaceAccess

    async with HeldBody(request, lambda: caller.user.id) as body:
        access = WorkspaceAccess(
            dispatcher=dispatcher,
            store=store,
            credential=credential,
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
