"""The tools over REST."""

import re
from typing import Any

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from typing_extensions import TypedDict

from carrel.errors import CarrelError
from carrel.http import routing, unexpected_input
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.idempotency_header import TAKES_KEY, key_of, marked, with_key
from carrel.http.json import Json, parse_json
from carrel.http.problems import as_error, headers_for, problem_response
from carrel.http.request_state import bearer_token, dispatcher_of, header, store_of
from carrel.http.routing import AnyCaller
from carrel.tools.model_answers import answer_call, answer_if_it_fits, answer_refusal, first_room
from carrel.tools.provider_formats import Format, catalogue
from carrel.tools.read_tool import READ_FILE
from carrel.tools.registry import TOOLS, find_tool
from carrel.workspaces.access import Workspace, reach_session

router = routing.router("Tools")

_CALL = re.compile("/v1/sessions/(?P<session_id>[^/]+)/tools/(?P<name>[^/]+)")
_QUICK_BODY_BYTES = 4096
_ANY_OBJECT = {"application/json": {"schema": {"type": "object", "additionalProperties": True}}}


class Catalogue(TypedDict):
    tools: list[dict[str, Any]]


@router.get("/tools")
def list_tools(caller: AnyCaller, format: Format = "mcp") -> Catalogue:
    """The tools, ready to pass to that API. A read-only token is shown only those it may call."""
    return Catalogue(tools=catalogue(format, read_only=caller.read_only))


@router.post(
    "/sessions/{session_id}/tools/{name}",
    openapi_extra={"requestBody": {"content": _ANY_OBJECT}, **TAKES_KEY},
    responses={200: {"content": {**_ANY_OBJECT, "text/plain": {"schema": {"type": "string"}}}}},
)
async def call_tool(request: Request, session_id: str, name: str) -> Response:
    """Any tool by its name, as for passing on a model's call. The body is the arguments.

    With `Accept: text/plain`, the answer is the text meant for the model.
    """
    store, as_text = store_of(request), _prefers_text(header(request, b"accept"))

    def reach() -> Workspace:
        return reach_session(store, token, session_id)

    def admit() -> str:
        workspace = reach()
        return workspace.caller.user.id if find_tool(name).read_only else workspace.writer_id()

    def answer(workspace: Workspace, arguments: Any) -> Response:
        tool = find_tool(name)
        if as_text:
            return _text(answer_call(tool, workspace, arguments, structured=False).text)
        return Json(tool.call(workspace, arguments))

    def read(workspace: Workspace) -> Response:
        if find_tool(name) is READ_FILE:
            quick_reads.note_read(token, workspace)
        return answer(workspace, parse_json(body, store.settings))

    def checked_arguments(workspace: Workspace) -> Any:
        arguments = parse_json(body, store.settings)
        find_tool(name).parse_for(workspace, arguments)
        if key := workspace.request_key:
            key.cover(body)
        return arguments

    try:
        token, dispatcher = bearer_token(request), dispatcher_of(request)
        quick_reads = dispatcher.quick_reads  # this loop's, also for the thread that notes a read
        lane = TOOLS[name].lane if name in TOOLS else "read"
        unexpected_input.refuse_unknown_query(request, takes_json=True)
        async with HeldBody(request, admit) as body:
            if name == READ_FILE.name and (
                response := _read_quickly(request, token, session_id, body, as_text)
            ):
                return response
            if lane == "write":
                unexpected_input.refuse_conditions(request)
                key, hang_up = key_of(request), hang_up_of(request)
                response = await dispatcher.change(
                    with_key(reach, key), answer, hang_up, prepare=checked_arguments
                )
                return marked(response, key)
            return await dispatcher.call(lane, reach, read, hang_up_of(request))
    except (CarrelError, OSError, ClientDisconnect, MemoryError) as failure:
        error = as_error(failure)
        return _refusal_as_text(error, store.settings.max_model_chars) if as_text else problem_response(error)


def _read_quickly(
    request: Request, token: str, session_id: str, body: bytes, as_text: bool
) -> Response | None:
    settings = store_of(request).settings
    if len(body) > _QUICK_BODY_BYTES:
        return None
    try:
        given = parse_json(body, settings)
    except CarrelError:  # which only a caller with access is told
        return None
    room = first_room(READ_FILE, settings) if as_text else settings.max_result_chars
    result = dispatcher_of(request).quick_reads.read(token, session_id, given, room)
    if result is None:
        return None
    if not as_text:
        return Json(result)
    answer = answer_if_it_fits(READ_FILE, result, settings.max_model_chars, structured=False)
    return _text(answer.text) if answer else None


class Shortcut:
    """Takes tool calls straight to `call_tool`, past FastAPI's layers and router. See the benchmark's `shortcuts`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._route = router.routes[-1]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (found := _CALL.fullmatch(scope["path"])):
            scope["route"], scope["path_params"] = self._route, found.groupdict()
            try:
                response = await call_tool(Request(scope, receive), *found.groups())
            except Exception as failure:
                await problem_response(as_error(failure))(scope, receive, send)
                raise  # for the server to log
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _refusal_as_text(error: CarrelError, limit: int) -> Response:
    response = _text(answer_refusal(error, limit, structured=False).text, error.status)
    response.headers.update(headers_for(error))
    return response


def _prefers_text(accept: str) -> bool:
    """Many HTTP libraries list text/plain after JSON by default."""
    return "text/plain" in accept.partition("json")[0]


def _text(text: str, status: int = 200) -> Response:
    return PlainTextResponse(text, status, {"X-Content-Type-Options": "nosniff"})
