"""The client's methods for tools: one for each of the server's tools, and `tools` and `answer` for a model's loop.

A method for a new tool is a call of `_call`, as in `create_directory`, and a line in `sync_client.py`.
"""

import json
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, cast, overload

from carrel.client import errors, types
from carrel.client.api_request import ApiRequest, route
from carrel.client.providers import parse_tool_call
from carrel.client.remarks import skipped_in
from carrel.client.workspace import AsyncWorkspace
from carrel.errors import CarrelError, quoted

READING_TOOLS = frozenset(
    {"list_files", "read_file", "search_files", "find_passages", "compare_files", "file_history"}
)
"""The tools that change nothing. A call of one is repeated without an `Idempotency-Key`."""
OnSkipped = Callable[[types.Skipped], object]
_NO_LIMIT = 1 << 31  # as a `limit`, it leaves the size of a result to the server
_PAGE_ITEMS = 1000


class SearchOptions(TypedDict, total=False):
    glob: str | None
    literal: bool
    phrase: bool
    ignore_case: bool
    context: int
    before: int | None
    after: int | None
    on_skipped: OnSkipped | None


class AsyncTools(AsyncWorkspace):
    """The part of `AsyncSession` that calls tools."""

    id: str

    async def tools(
        self, format: Literal["mcp", "openai", "openai-responses", "anthropic", "gemini"] = "mcp"
    ) -> list[Any]:
        """The tools that this token may call, ready to pass to that API."""
        catalogue = await self._requester.json(ApiRequest("GET", route("tools"), query={"format": format}))
        return cast(list[Any], catalogue["tools"])

    async def answer(self, tool_call: Any) -> dict[str, Any]:
        """Run a tool call of OpenAI, Anthropic or Gemini, and give the result as that provider takes it.

        A refusal is a result too, for the model to act on. Only `UnreachableError` is raised.
        """
        call = parse_tool_call(tool_call)
        try:
            request = replace(self._tool_request(call.name, call.arguments), headers={"Accept": call.accept})
            response = await self._requester.send(request)
        except errors.UnreachableError:
            raise
        except CarrelError as error:
            return call.reply(f"Error {error}", failed=True)
        return call.reply_with(response)

    async def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Any tool's result, as the server gives it."""
        return cast(dict[str, Any], await self._requester.json(self._tool_request(name, arguments)))

    def list_files(
        self,
        path: str = ".",
        *,
        pattern: str | None = None,
        recursive: bool = False,
        line_counts: bool = False,
        on_skipped: OnSkipped | None = None,
    ) -> AsyncGenerator[types.Entry, None]:
        """Every entry, by path. `on_skipped` is told of each folder that would not open."""
        options = {"pattern": pattern, "recursive": recursive, "line_counts": line_counts}
        return self._all_items("list_files", "entries", on_skipped, path=path, **options)

    @overload
    def search_files(
        self,
        pattern: str,
        path: str = ".",
        *,
        output: Literal["matches"] = "matches",
        **options: Unpack[SearchOptions],
    ) -> AsyncGenerator[types.Match, None]: ...

    @overload
    def search_files(
        self, pattern: str, path: str = ".", *, output: Literal["files"], **options: Unpack[SearchOptions]
    ) -> AsyncGenerator[types.FileCount, None]: ...

    def search_files(
        self,
        pattern: str,
        path: str = ".",
        *,
        glob: str | None = None,
        literal: bool = False,
        phrase: bool = False,
        ignore_case: bool = False,
        output: Literal["matches", "files"] = "matches",
        context: int = 0,
        before: int | None = None,
        after: int | None = None,
        on_skipped: OnSkipped | None = None,
    ) -> AsyncGenerator[Any, None]:
        """Every `Match`, by path and line, or with `output="files"` a `FileCount` for each file that has one.

        `on_skipped` is told of each file that was not searched.
        """
        arguments = {
            "pattern": pattern,
            "path": path,
            "glob": glob,
            "literal": literal,
            "phrase": phrase,
            "ignore_case": ignore_case,
            "output": output,
            "context": context,
            "before": before,
            "after": after,
        }
        if output == "matches":
            return self._all_items("search_files", "matches", on_skipped, **arguments)
        return _sum_by_path(self._all_items("search_files", "files", on_skipped, **arguments))

    async def find_passages(
        self,
        query: str,
        path: str = ".",
        *,
        glob: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> types.PassagesResult:
        """The passages that best answer a question, best first. `pending` counts files not yet indexed."""
        result = await self._call(
            "find_passages", query=query, path=path, glob=glob, limit=limit, offset=offset
        )
        return cast(types.PassagesResult, result)

    async def read_file(
        self,
        path: str,
        *,
        offset: int = 1,
        limit: int | None = None,
        cursor: str | None = None,
        version: str | None = None,
        pages: str | None = None,
        view: types.View | None = None,
        encoding: str | None = None,
    ) -> types.ReadResult:
        """One page of lines, with the file's `version`. Give one from `history` to read that one."""
        options = {"version": version, "pages": pages, "view": view, "encoding": encoding}
        result = await self._call(
            "read_file", path=path, offset=offset, limit=limit, cursor=cursor, **options
        )
        return cast(types.ReadResult, result)

    async def read_text(
        self,
        path: str,
        *,
        pages: str | None = None,
        view: types.View | None = None,
        encoding: str | None = None,
        on_skipped: OnSkipped | None = None,
    ) -> str:
        """The whole text of a file or document. `on_skipped` is told if a part of it could not be read."""
        read = partial(self.read_file, path, limit=_NO_LIMIT, pages=pages, view=view, encoding=encoding)
        results = [await read()]
        while page_token := results[-1]["next_cursor"]:
            results.append(await read(cursor=page_token))
        _report_skipped(on_skipped, results[-1], path)
        return "".join(result["content"] for result in results)

    async def write_file(
        self,
        path: str,
        content: str,
        *,
        description: str | None = None,
        mode: Literal["overwrite", "create", "append"] = "overwrite",
        expected_version: str | None = None,
        encoding: str | None = None,
    ) -> types.WriteResult:
        """Write a text file, making its folders. `description` is the line that listings show for a note."""
        result = await self._call(
            "write_file",
            path=path,
            content=content,
            description=description,
            mode=mode,
            expected_version=expected_version,
            encoding=encoding,
        )
        return cast(types.WriteResult, result)

    async def edit_file(
        self,
        path: str,
        old_text: str,
        new_text: str,
        *,
        replace_all: bool = False,
        expected_version: str | None = None,
        encoding: str | None = None,
        track_changes: bool = True,
        comment: str | None = None,
    ) -> types.EditResult:
        """Replace exact text in a file. `old_text` must be unique unless `replace_all` is set.

        In a Word file that is a tracked change, unless `track_changes` is false, and `comment` is added there.
        """
        options = {"replace_all": replace_all, "expected_version": expected_version, "encoding": encoding}
        options |= {"track_changes": track_changes, "comment": comment}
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

    async def change_files(self, changes: Iterable[Mapping[str, Any]]) -> types.BatchResult:
        """Make several changes in order, all or none. Each has an `action`, and that tool's arguments.

        An error's `extra["index"]` says which one failed.
        """
        return cast(types.BatchResult, await self._call("change_files", changes=list(map(dict, changes))))

    async def run_script(self, code: str, *, dry_run: bool = False) -> types.ScriptResult:
        """Run Python in the workspace, as one change. A failure's `extra` has `line` and `output`."""
        return cast(types.ScriptResult, await self._call("run_script", code=code, dry_run=dry_run))

    async def compare_files(
        self, path: str, other: str | None = None, *, version: str | None = None
    ) -> types.CompareResult:
        """How `other` differs from `path`, or `path` from its earlier `version`. `diff` holds all the pages."""
        compare = partial(self._call, "compare_files", path=path, other=other, version=version)
        page = await compare()
        diffs = [page["diff"]]
        while page["next_cursor"]:
            page = await compare(cursor=page["next_cursor"])
            diffs.append(page["diff"])
        return cast(types.CompareResult, page | {"diff": "".join(diffs)})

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
        options = {"change_id": change_id, "expected_version": expected_version, "force": force}
        result = await self._call("restore_file", path=path, version=version, **options)
        return cast(types.RestoreResult, result)

    async def _call(self, tool: str, **arguments: Any) -> Any:
        return await self._requester.json(self._tool_request(tool, arguments))

    async def _all_items(
        self, tool: str, key: str, on_skipped: OnSkipped | None, **arguments: Any
    ) -> AsyncGenerator[Any, None]:
        """The items under `key` in each page of a tool's result, to the last page."""
        page_token = None
        while True:
            page = await self._call(tool, **arguments, limit=_PAGE_ITEMS, cursor=page_token)
            _report_skipped(on_skipped, page, arguments["path"])
            for item in page[key]:
                yield item
            page_token = page["next_cursor"]
            if not page_token:
                return

    def _tool_request(self, name: str, arguments: Any) -> ApiRequest:
        if not name or "/" in name:  # no URL can carry it
            raise errors.NotFoundError(
                "unknown_tool", f"There is no tool {quoted(name, 80)}.", "Use a name from the list of tools."
            )
        body = arguments if isinstance(arguments, Mapping | str | None) else json.dumps(arguments)
        only_reads = name in READING_TOOLS
        return ApiRequest(
            "POST",
            self._in_session("tools", name),
            body,
            idempotent=only_reads,
            takes_key=not only_reads,
            takes_long=name in ("change_files", "run_script"),
        )

    def _in_session(self, *names: str) -> str:
        return route("sessions", self.id, *names)


def _report_skipped(on_skipped: OnSkipped | None, result: Mapping[str, Any], top: str) -> None:
    if on_skipped:
        for skipped in skipped_in(result, top):
            on_skipped(skipped)


async def _sum_by_path(
    counts: AsyncGenerator[types.FileCount, None],
) -> AsyncGenerator[types.FileCount, None]:
    """One count for each file. A search that runs out of time within a file counts the rest on the next page."""
    totals = Counter[str]()
    async for file in counts:
        totals[file["path"]] += file["count"]
    for path, count in totals.items():
        yield types.FileCount(path=path, count=count)
