"""One session: its tools, messages and tokens."""

import json
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Unpack, cast

from carrel.client import errors, types
from carrel.client.providers import parse_tool_call
from carrel.client.wire import Request, Wire, only_given, route
from carrel.client.workspace import AsyncWorkspace
from carrel.errors import CarrelError, quoted

READING_TOOLS = frozenset({"list_files", "read_file", "search_files", "file_history"})
OnSkipped = Callable[[types.Skipped], object]
_ALL = 1 << 31  # as a `limit`, it leaves the size of a result to the server


class AsyncSession(AsyncWorkspace):
    """A conversation and its workspace. Get one from `client.session` or `client.create_session`."""

    def __init__(self, wire: Wire, info: types.SessionInfo) -> None:
        super().__init__(wire, info["workspace_id"])
        self.id, self.info = info["id"], info

    async def update(self, **fields: Unpack[types.SessionFields]) -> types.SessionInfo:
        """Change the fields that are given."""
        self.info = cast(
            types.SessionInfo, await self._wire.json(Request("PATCH", self._in_session(), fields))
        )
        return self.info

    async def delete(self) -> None:
        """A lone session goes to the trash with its folder. One in a case leaves the case's files."""
        await self._wire.send(Request("DELETE", self._in_session()))

    async def add_message(
        self,
        role: str,
        content: str | list[Any] | dict[str, Any],
        *,
        metadata: Mapping[str, Any] | None = None,
        external_id: str | None = None,
        created_at: datetime | str | None = None,
    ) -> types.Message:
        """Adding an `external_id` again updates that message. `created_at` needs a time zone."""
        body = {
            "role": role,
            "content": content,
            "metadata": metadata and dict(metadata),
            "external_id": external_id,
            "created_at": created_at.isoformat() if isinstance(created_at, datetime) else created_at,
        }
        request = Request("POST", self._in_session("messages"), body, idempotent=external_id is not None)
        return cast(types.Message, await self._wire.json(request))

    def list_messages(self) -> AsyncGenerator[types.Message, None]:
        """Oldest first."""
        return self._wire.items(self._in_session("messages"))

    async def create_token(
        self, *, read_only: bool = False, expires_in: float | None = None
    ) -> types.NewToken:
        """A token for an agent, which reaches this session alone. `expires_in` is in seconds."""
        body = {"read_only": read_only, "expires_in": expires_in}
        return cast(types.NewToken, await self._wire.json(Request("POST", self._in_session("tokens"), body)))

    def list_tokens(self) -> AsyncGenerator[types.TokenInfo, None]:
        return self._wire.items(self._in_session("tokens"))

    async def revoke_token(self, token_id: str) -> None:
        await self._wire.send(Request("DELETE", self._in_session("tokens", token_id)))

    async def tools(
        self, format: Literal["mcp", "openai", "openai-responses", "anthropic", "gemini"] = "mcp"
    ) -> list[Any]:
        """The tools that this token may call, ready to pass to that API."""
        catalogue = await self._wire.json(Request("GET", route("tools"), query={"format": format}))
        return cast(list[Any], catalogue["tools"])

    async def answer(self, tool_call: Any) -> dict[str, Any]:
        """Run a tool call of OpenAI, Anthropic or Gemini, and give the result as that provider takes it.

        A refusal is a result too, for the model to act on. Only `UnreachableError` is raised.
        """
        call = parse_tool_call(tool_call)
        try:
            request = replace(self._tool(call.name, call.arguments), headers={"Accept": "text/plain"})
            response = await self._wire.send(request)
        except errors.UnreachableError:
            raise
        except CarrelError as error:
            return call.reply(f"Error {error}", True)
        if not response.headers.get("content-type", "").startswith("text/plain"):
            raise errors.not_from_carrel(response)
        return call.reply(response.text, False)

    async def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Any tool's result, as the server gives it."""
        return cast(dict[str, Any], await self._wire.json(self._tool(name, arguments)))

    def list_files(
        self,
        path: str = ".",
        *,
        pattern: str | None = None,
        recursive: bool = False,
        on_skipped: OnSkipped | None = None,
    ) -> AsyncGenerator[types.Entry, None]:
        """Every entry, by path. `on_skipped` is told of each folder that would not open."""
        return self._follow(
            "list_files", "entries", on_skipped, path=path, pattern=pattern, recursive=recursive
        )

    def search_files(
        self,
        pattern: str,
        path: str = ".",
        *,
        glob: str | None = None,
        literal: bool = False,
        ignore_case: bool = False,
        context: int = 0,
        on_skipped: OnSkipped | None = None,
    ) -> AsyncGenerator[types.Match, None]:
        """Every match, by path and line. `on_skipped` is told of each file that was not searched."""
        options = {"glob": glob, "literal": literal, "ignore_case": ignore_case, "context": context}
        return self._follow("search_files", "matches", on_skipped, pattern=pattern, path=path, **options)

    async def read_file(
        self,
        path: str,
        *,
        offset: int = 1,
        limit: int | None = None,
        cursor: str | None = None,
        version: str | None = None,
    ) -> types.ReadResult:
        """One page of lines, with the file's `version`. Give one from `history` to read that one."""
        earlier = only_given({"version": version})
        result = await self._call(
            "read_file", path=path, offset=offset, limit=limit, cursor=cursor, **earlier
        )
        return cast(types.ReadResult, result)

    async def read_text(self, path: str) -> str:
        """The whole text of a text, PDF or DOCX file."""
        pages = [await self.read_file(path, limit=_ALL)]
        while page_token := pages[-1]["next_cursor"]:
            pages.append(await self.read_file(path, limit=_ALL, cursor=page_token))
        return "".join(page["content"] for page in pages)

    async def write_file(
        self,
        path: str,
        content: str,
        *,
        description: str | None = None,
        mode: Literal["overwrite", "create", "append"] = "overwrite",
        expected_version: str | None = None,
    ) -> types.WriteResult:
        options = {"description": description, "mode": mode, "expected_version": expected_version}
        return cast(types.WriteResult, await self._call("write_file", path=path, content=content, **options))

    async def edit_file(
        self,
        path: str,
        old_text: str,
        new_text: str,
        *,
        replace_all: bool = False,
        expected_version: str | None = None,
    ) -> types.EditResult:
        options = {"replace_all": replace_all, "expected_version": expected_version}
        result = await self._call("edit_file", path=path, old_text=old_text, new_text=new_text, **options)
        return cast(types.EditResult, result)

    async def delete_file(self, path: str, *, recursive: bool = False) -> types.DeleteResult:
        return cast(types.DeleteResult, await self._call("delete_file", path=path, recursive=recursive))

    async def move_file(self, source: str, destination: str, *, overwrite: bool = False) -> types.MoveResult:
        result = await self._call("move_file", source=source, destination=destination, overwrite=overwrite)
        return cast(types.MoveResult, result)

    async def copy_file(self, source: str, destination: str, *, overwrite: bool = False) -> types.MoveResult:
        result = await self._call("copy_file", source=source, destination=destination, overwrite=overwrite)
        return cast(types.MoveResult, result)

    async def create_directory(self, path: str) -> types.FolderResult:
        return cast(types.FolderResult, await self._call("create_directory", path=path))

    async def restore_file(
        self,
        path: str,
        *,
        version: str | None = None,
        change_id: int | None = None,
        expected_version: str | None = None,
        force: bool = False,
    ) -> types.RestoreResult:
        """Take back the path's last change or the one with `change_id`, or bring back a `version`."""
        given = {"change_id": change_id, "expected_version": expected_version, "force": force}
        result = await self._call("restore_file", path=path, version=version, **only_given(given))
        return cast(types.RestoreResult, result)

    async def _call(self, tool: str, **arguments: Any) -> Any:
        return await self._wire.json(self._tool(tool, arguments))

    async def _follow(
        self, tool: str, key: str, on_skipped: OnSkipped | None, **arguments: Any
    ) -> AsyncGenerator[Any, None]:
        page_token = None
        while True:
            page = await self._call(tool, **arguments, limit=1000, cursor=page_token)
            if on_skipped:
                for skipped in page.get("skipped", ()):
                    on_skipped(skipped)
            for item in page[key]:
                yield item
            if not (page_token := page["next_cursor"]):
                return

    def _tool(self, name: str, arguments: Any) -> Request:
        if not name or "/" in name:  # no URL can carry it
            raise errors.NotFoundError(
                "unknown_tool", f"There is no tool {quoted(name, 80)}.", "Use a name from the list of tools."
            )
        body = arguments if isinstance(arguments, Mapping | str | None) else json.dumps(arguments)
        return Request("POST", self._in_session("tools", name), body, idempotent=name in READING_TOOLS)

    def _in_session(self, *names: str) -> str:
        return route("sessions", self.id, *names)
