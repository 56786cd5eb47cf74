"""The two routes for tools: `list_tools` gives the catalogue, and `call_tool` runs any tool by its name.

Tool calls are the most frequent requests, so `Shortcut` takes them to `call_tool` past FastAPI's router.
"""

import base64
import re
from functools import partial
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from typing_extensions import TypedDict

from carrel.errors import CarrelError
from carrel.http import routing, unexpected_input
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.idempotency_header import TAKES_KEY, idempotency_key_of, mark_if_replayed, with_key
from carrel.http.json import Json, parse_json
from carrel.http.problems import as_error, headers_for, problem_response
from carrel.http.request_state import bearer_token, dispatcher_of, header, store_of
from carrel.http.routing import AnyCaller
from carrel.tools.model_answers import (
    ModelPicture,
    answer_call,
    answer_if_it_fits,
    answer_refusal,
    first_room,
)
from carrel.tools.provider_formats import Format, catalogue
from carrel.tools.read_tool import READ_FILE
from carrel.tools.registry import TOOLS, find_tool
from carrel.tools.rehearsal import check_and_rehearse
from carrel.tools.tool import Tool
from carrel.workspaces.access import Workspace, reach_session

router = routing.router("Tools")

_CALL_PATH = re.compile("/v1/sessions/(?P<session_id>[^/]+)/tools/(?P<name>[^/]+)")
_QUICK_BODY_BYTES = 4096
_MOST_CAPTION_CHARS = 600  # proxies limit the size of headers
_ANY_OBJECT = {"application/json": {"schema": {"type": "object", "additionalProperties": True}}}


class Catalogue(TypedDict):
    tools: list[dict[str, Any]]


@router.get("/tools")
def list_tools(request: Request, caller: AnyCaller, format: Format = "mcp") -> Catalogue:
    """The tools, ready to pass to that API. A read-only token is shown only those it may call."""
    scripts = store_of(request).settings.scripts
    return Catalogue(tools=catalogue(format, read_only=caller.read_only, scripts=scripts))


@router.post(
    "/sessions/{session_id}/tools/{name}",
    openapi_extra={"requestBody": {"content": _ANY_OBJECT}, **TAKES_KEY},
    responses={200: {"content": {**_ANY_OBJECT, "text/plain": {"schema": {"type": "string"}}}}},
)
async def call_tool(request: Request, session_id: str, name: str) -> Response:
    """Any tool by its name, as for passing on a model's call. The body is the arguments.

    With `Accept: text/plain`, the answer is the text meant for the model. With `text/plain, image/*` it may be a
    picture, and the text is then in the header `Carrel-Caption`, percent-encoded.
    """
    as_text = _prefers_text(header(request, b"accept"))
    try:
        return await _ToolRequest(request, session_id, name, as_text).respond()
    except (CarrelError, OSError, ClientDisconnect, MemoryError) as failure:
        error = as_error(failure)
        if as_text:
            return _refusal_as_text(error, store_of(request).settings.max_model_chars)
        return problem_response(error)


class _ToolRequest:
    """One call of a tool. An unknown name or a malformed body is reported only to a caller who has access."""

    def __init__(self, request: Request, session_id: str, name: str, as_text: bool) -> None:
        self._request = request
        self._session_id = session_id
        self._name = name
        self._as_text = as_text
        self._token = bearer_token(request)
        self._store = store_of(request)
        self._dispatcher = dispatcher_of(request)
        self._quick_reads = self._dispatcher.quick_reads  # this loop's, also for the thread that notes a read

    # On the event loop

    async def respond(self) -> Response:
        request = self._request
        unexpected_input.refuse_unknown_query(request, takes_json=True)
        thread_pool = TOOLS[self._name].thread_pool if self._name in TOOLS else "read"
        async with HeldBody(request, self._admit) as body:
            if thread_pool in ("write", "script"):
                return await self._change(body, is_script=thread_pool == "script")
            if response := self._read_quickly(body):
                return response
            read = partial(self._read, body)
            return await self._dispatcher.call(thread_pool, self._reach, read, hang_up_of(request))

    async def _change(self, body: bytes, *, is_script: bool) -> Response:
        """Run a tool that may change files, and so takes an idempotency key.

        A script does not queue for its workspace. It takes the lock itself, once it has something to change.
        """
        unexpected_input.refuse_conditions(self._request)
        key = idempotency_key_of(self._request)
        reach = with_key(self._reach, key)
        hang_up = hang_up_of(self._request)
        if is_script:
            response = await self._dispatcher.call("script", reach, partial(self._run_script, body), hang_up)
        else:
            check = partial(self._checked_arguments, body)
            response = await self._dispatcher.change(reach, self._run_tool, hang_up, prepare=check)
        return mark_if_replayed(response, key)

    def _read_quickly(self, body: bytes) -> Response | None:
        """The answer to a `read_file` that needs no thread, or None if the tool must be called."""
        if self._name != READ_FILE.name or len(body) > _QUICK_BODY_BYTES:
            return None
        settings = self._store.settings
        try:
            arguments = parse_json(body, settings)
        except CarrelError:
            return None
        room = first_room(READ_FILE, settings) if self._as_text else settings.max_result_chars
        result = self._quick_reads.read(self._token, self._session_id, arguments, room)
        if result is None:
            return None
        if not self._as_text:
            return Json(result)
        answer = answer_if_it_fits(READ_FILE, result, settings.max_model_chars, structured=False)
        return _text_response(answer.text) if answer else None

    # In a thread

    def _reach(self) -> Workspace:
        return reach_session(self._store, self._token, self._session_id)

    def _tool(self) -> Tool:
        return find_tool(self._name, scripts=self._store.settings.scripts)

    def _admit(self) -> str:
        """Check that the caller may use the tool, before a large body is read. Returns the user's id."""
        workspace = self._reach()
        if not self._tool().needs_write_access:
            return workspace.caller.user.id
        return workspace.writer_id()

    def _read(self, body: bytes, workspace: Workspace) -> Response:
        if self._tool() is READ_FILE:
            self._quick_reads.note_read(self._token, workspace)
        return self._run_tool(workspace, parse_json(body, self._store.settings))

    def _run_script(self, body: bytes, workspace: Workspace) -> Response:
        return self._run_tool(workspace, self._checked_arguments(body, workspace))

    def _checked_arguments(self, body: bytes, workspace: Workspace) -> Any:
        """Parse and check a change's arguments before it queues, so that a bad call is refused without waiting."""
        arguments = parse_json(body, self._store.settings)
        check_and_rehearse(self._tool(), workspace, arguments)
        if key := workspace.request_key:
            key.cover(body)
        return arguments

    def _run_tool(self, workspace: Workspace, arguments: Any) -> Response:
        tool = self._tool()
        if self._as_text:
            takes_pictures = "image/" in header(self._request, b"accept")
            answer = answer_call(tool, workspace, arguments, structured=False, takes_pictures=takes_pictures)
            if answer.picture:
                return _picture_response(answer.picture, answer.text)
            return _text_response(answer.text)
        return Json(tool.call(workspace, arguments))


class Shortcut:
    """An ASGI layer that takes tool calls straight to `call_tool`, past FastAPI's own layers and its router.

    The benchmark's group `shortcuts` shows what it gains.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._route = next(route for route in router.routes if getattr(route, "endpoint", None) is call_tool)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _CALL_PATH.fullmatch(scope["path"]) if scope.get("method") == "POST" else None
        if not found:
            await self._app(scope, receive, send)
            return
        # The router would set these two, which the metrics read.
        scope["route"] = self._route
        scope["path_params"] = found.groupdict()
        try:
            response = await call_tool(Request(scope, receive), found["session_id"], found["name"])
        except Exception as failure:
            await problem_response(as_error(failure))(scope, receive, send)
            raise  # for the server to log
        await response(scope, receive, send)


def _refusal_as_text(error: CarrelError, limit: int) -> Response:
    response = _text_response(answer_refusal(error, limit, structured=False).text, error.status)
    response.headers.update(headers_for(error))
    return response


def _prefers_text(accept: str) -> bool:
    """Whether `Accept` names text/plain before any JSON. Many HTTP libraries list it after JSON by default."""
    before_json, _, _ = accept.partition("json")
    return "text/plain" in before_json


def _picture_response(picture: ModelPicture, caption: str) -> Response:
    headers = {"Carrel-Caption": quote(caption[:_MOST_CAPTION_CHARS]), "X-Content-Type-Options": "nosniff"}
    return Response(base64.b64decode(picture.data), headers=headers, media_type=picture.mime_type)


def _text_response(text: str, status: int = 200) -> Response:
    return PlainTextResponse(text, status, {"X-Content-Type-Options": "nosniff"})
