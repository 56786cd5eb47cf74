"""The MCP server: a handler for each method that Carrel answers, and the instructions that a model gets at the start.

`_METHODS`, at the end, lists the handlers. Each finds the caller's `WorkspaceAccess` in its context.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from carrel import __version__
from carrel.change.idempotency import RequestKey
from carrel.errors import CarrelError
from carrel.files.reference_hints import TO_READ, describe_references
from carrel.jail import NOTES, Scope
from carrel.mcp import notes, tools
from carrel.mcp.cancellation import Cancellations
from carrel.settings import Settings
from carrel.store import Store
from carrel.tools.dispatched_call import HangUp, caller_left
from carrel.tools.dispatcher import Dispatcher
from carrel.tools.model_answers import escape_surrogates, first_room
from carrel.tools.provider_formats import catalogue
from carrel.tools.read_tool import READ_FILE
from carrel.tools.registry import TOOLS
from carrel.tools.rehearsal import check_and_rehearse
from carrel.workspaces.access import Credential, Workspace, reach_session

Result = dict[str, Any]

_RESOURCE_NOT_FOUND = -32002  # until 2026-07-28, which made it INVALID_PARAMS

_ABOUT_WORKSPACE = (
    "These tools work in your workspace: a folder that outlasts this conversation, and that people and "
    "other agents may also change. Paths are relative to it, and nothing outside it can be reached.\n"
    "For a question about the files, start with find_passages. search_files finds exact text."
)
_ABOUT_READING_NOTES = (
    '\nNotes/ is your memory. Start with list_files(path="Notes"), which shows what each note is about, '
    "and read those that bear on the task."
)
_ABOUT_WRITING_NOTES = (
    " Save findings and decisions there with write_file, as Notes/<topic>.md with a one-line description. "
    "Update a note instead of adding a second one on its topic."
)
_ABOUT_WRITING = (
    "\nChange part of a file with edit_file, and make several changes in one call with change_files. "
    "file_history lists changes, and restore_file takes one back."
)
_ABOUT_READ_ONLY = "\nYour access is read-only."


@dataclass(frozen=True, slots=True)
class WorkspaceAccess:
    """Who is calling and for which session. A transport hands this to the server with each request."""

    dispatcher: Dispatcher
    store: Store
    credential: Credential
    session_id: str
    read_only: bool
    scope: Scope
    text_only: bool
    """For a client that would show its model `structuredContent` in place of the text."""
    cancellations: Cancellations
    hang_up: HangUp | None = None
    """Returns when the client has closed its connection."""
    request_key: RequestKey | None = None

    @property
    def settings(self) -> Settings:
        return self.store.settings

    def reach(self) -> Workspace:
        """Check the caller's access, and give the workspace. It asks the database, so call it in a thread."""
        workspace = reach_session(self.store, self.credential, self.session_id)
        return replace(workspace, request_key=self.request_key) if self.request_key else workspace

    def read_quickly(self, arguments: Any) -> Result | None:
        """The result of `read_file`, if it can be had on the event loop."""
        room = first_room(READ_FILE, self.settings)
        result = self.dispatcher.quick_reads.read(self.credential, self.session_id, arguments, room)
        return tools.result_if_it_fits(READ_FILE, result, self.settings, self.text_only) if result else None

    def hang_up_for(self, request_id: types.RequestId | None) -> HangUp | None:
        """What to await to learn that the client has gone, or has cancelled this request.

        A request that is cancelled already is refused.
        """
        cancelled = None if request_id is None else self.cancellations.get(request_id)
        if cancelled is None:
            return self.hang_up
        if cancelled.is_set():
            raise caller_left()
        return partial(_first_hang_up, cancelled.wait, self.hang_up) if self.hang_up else cancelled.wait


async def _first_hang_up(*hang_ups: HangUp) -> None:
    watching = [asyncio.create_task(hang_up()) for hang_up in hang_ups]
    try:
        await asyncio.wait(watching, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in watching:
            task.cancel()


HandlerContext = ServerRequestContext[WorkspaceAccess, Any]


@lru_cache(maxsize=256)
def server_for(read_only: bool, scope: Scope) -> Server[Any]:
    """The SDK's server object for callers with this access. Only its instructions depend on that."""
    server = Server(
        "carrel", title="Carrel", version=__version__, instructions=_instructions(read_only, scope)
    )
    server.middleware.clear()  # the SDK's tracing, which costs time on every call even with no collector
    for method, parameters, handler in _METHODS:
        server.add_request_handler(method, parameters, handler)
    return server


def _instructions(read_only: bool, scope: Scope) -> str:
    """What a model is told at the start. It advises nothing that the scope would refuse."""
    text = _ABOUT_WORKSPACE
    if NOTES in scope.readable:
        text += _ABOUT_READING_NOTES
    if read_only or not scope.writable.paths:
        return text + _ABOUT_READ_ONLY
    if NOTES in scope.writable:
        text += _ABOUT_WRITING_NOTES
    text += _ABOUT_WRITING
    if not scope.writable.is_everything:
        text += f"\nYou may write only at or below {scope.writable}."
    return text


async def about_references(access: WorkspaceAccess) -> str:
    """The end of the instructions, which names the workspace's references as they are now."""

    def describe(workspace: Workspace) -> str:
        with workspace.open() as jail:
            return describe_references(jail, TO_READ)

    try:
        text = await access.dispatcher.call("read", access.reach, describe, access.hang_up)
    except CarrelError:  # the client may still connect, and its first call says what is wrong
        return ""
    return f"\n{text}" if text else ""


async def _list_tools(context: HandlerContext, params: object) -> types.Result:
    access = context.lifespan_context
    offered = catalogue(read_only=access.read_only, scripts=access.settings.scripts)
    if access.text_only:  # a client may refuse a result that has a schema and no structure
        offered = [{**tool, "outputSchema": None} for tool in offered]
    return types.ListToolsResult.model_validate({"tools": offered})


async def _call_tool(context: HandlerContext, params: types.CallToolRequestParams) -> Result:
    """Run a tool. The result is a plain dictionary, which saves the SDK one pass over a long one."""
    thread_pool = TOOLS[params.name].thread_pool if params.name in TOOLS else "read"
    access = context.lifespan_context
    arguments = params.arguments or {}
    is_read = params.name == READ_FILE.name
    if is_read and (result := access.read_quickly(arguments)):
        return result

    def check(workspace: Workspace) -> None:
        check_and_rehearse(TOOLS[params.name], workspace, arguments)

    def call(workspace: Workspace, _checked: None = None) -> Result:
        if is_read:
            access.dispatcher.quick_reads.note_read(access.credential, workspace)
        return tools.call_tool(workspace, params.name, arguments, access.text_only)

    try:
        hang_up = access.hang_up_for(context.request_id)
        if thread_pool == "write":
            return await access.dispatcher.change(access.reach, call, hang_up, prepare=check)
        return await access.dispatcher.call(thread_pool, access.reach, call, hang_up)
    except CarrelError as error:
        return tools.refusal(error, access.settings.max_model_chars, access.text_only)


async def _list_resources(context: HandlerContext, params: types.PaginatedRequestParams) -> types.Result:
    return types.ListResourcesResult.model_validate(
        await _run_on_notes(context, notes.list_notes, params.cursor)
    )


async def _read_resource(context: HandlerContext, params: types.ReadResourceRequestParams) -> types.Result:
    return types.ReadResourceResult.model_validate(await _run_on_notes(context, notes.read_note, params.uri))


async def _complete(context: HandlerContext, params: types.CompleteRequestParams) -> types.Result:
    if getattr(params.ref, "uri", None) != notes.TEMPLATE["uriTemplate"]:
        return types.CompleteResult(completion=types.Completion(values=[]))
    names = await _run_on_notes(context, notes.complete_name, params.argument.value)
    return types.CompleteResult.model_validate(names)


async def _run_on_notes(context: HandlerContext, work: Callable[..., Result], value: str | None) -> Result:
    """Run a function of `notes.py` in a thread, and turn its refusal into a JSON-RPC error."""
    access = context.lifespan_context
    try:
        hang_up = access.hang_up_for(context.request_id)
        return await access.dispatcher.call(
            "read", access.reach, lambda workspace: escape_surrogates(work(workspace, value)), hang_up
        )
    except CarrelError as error:
        code = types.INTERNAL_ERROR if error.status >= 500 else types.INVALID_PARAMS
        if error.code == "not_found" and context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            code = _RESOURCE_NOT_FOUND
        raise protocol_error(code, error) from None


def protocol_error(code: int, error: CarrelError) -> MCPError:
    """A Carrel error as a JSON-RPC error, with the problem that REST would give as its `data`."""
    return MCPError(
        code, escape_surrogates(f"{error.detail} {error.hint}"), escape_surrogates(error.problem())
    )


def _constant_handler(result: types.Result) -> Callable[..., Any]:
    async def handle(context: HandlerContext, params: object) -> types.Result:
        return result

    return handle


_TEMPLATES = types.ListResourceTemplatesResult.model_validate({"resourceTemplates": [notes.TEMPLATE]})
_METHODS: tuple[tuple[str, type[types.RequestParams], Callable[..., Any]], ...] = (
    ("tools/list", types.PaginatedRequestParams, _list_tools),
    ("tools/call", types.CallToolRequestParams, _call_tool),
    ("resources/list", types.PaginatedRequestParams, _list_resources),
    ("resources/read", types.ReadResourceRequestParams, _read_resource),
    ("resources/templates/list", types.RequestParams, _constant_handler(_TEMPLATES)),
    ("completion/complete", types.CompleteRequestParams, _complete),
    # Carrel has no prompts and sends no log, but some clients ask regardless and show a refusal as a fault.
    ("prompts/list", types.RequestParams, _constant_handler(types.ListPromptsResult(prompts=[]))),
    ("logging/setLevel", types.RequestParams, _constant_handler(types.EmptyResult())),
)
