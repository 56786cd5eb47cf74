"""The other tools as a script's functions. Each takes its tool's arguments, and gives a whole result."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import PurePosixPath
from typing import Any

from carrel import search
from carrel.errors import CarrelError
from carrel.files import list_entries
from carrel.files.versions import unquoted_version
from carrel.history import earlier_versions
from carrel.scripts import contents, overlay
from carrel.scripts.draft import Draft, as_path
from carrel.scripts.open_files import OpenFiles
from carrel.tools import batch
from carrel.tools.former_names import view_with_former_names
from carrel.tools.tool import Changes, Tool

Values = dict[str, Any]

_PATH_ARGUMENTS = ("path", "source", "destination", "other")
_WALKERS: dict[str, overlay.Walker] = {
    "list_files": list_entries.list_files,
    "search_files": search.search_files,
}
_PAGED_FIELDS = {"read_file": "content", "compare_files": "diff", "file_history": "changes"}


def tool_functions(
    tools: Iterable[Tool], draft: Draft, open_files: OpenFiles
) -> dict[str, Callable[..., Any]]:
    """A function for each tool, which works on the draft."""
    return {tool.name: _ToolFunction(tool, draft, open_files) for tool in tools}


class _ToolFunction:
    def __init__(self, tool: Tool, draft: Draft, open_files: OpenFiles) -> None:
        self._tool = tool
        self._draft = draft
        self._open_files = open_files

    @property
    def __signature__(self) -> inspect.Signature:
        return _signature_of(self._tool)

    def __call__(self, *arguments: Any, **named: Any) -> Values:
        given = _with_plain_paths(dict(self.__signature__.bind(*arguments, **named).arguments))
        self._open_files.flush()
        values = self._tool.parse_for(self._draft.on_disk, given)
        limit = values["limit"] if given.get("limit") else None
        result = dict(self._run(values, limit))
        result.pop("short_diff", None)  # `diff` has all of it
        self._draft.remarks.add_from(self._tool.name, result)
        return result

    def _run(self, values: Values, limit: int | None) -> Any:
        tool = self._tool
        draft = self._draft
        if isinstance(tool.run, Changes) or tool is batch.CHANGE_FILES:
            return _change(draft, tool, values)
        if tool.name in _WALKERS:
            result = overlay.walk_draft(draft, _WALKERS[tool.name], values, limit)
            _note_as_read(draft, [*result.get("matches", ()), *result.get("files", ())])
            return result
        if tool.name == "find_passages":
            return _find_passages(draft, tool, values)
        if tool.name == "restore_file":
            return _restore_version(draft, **values)
        return _read(draft, tool, values, limit)


@cache
def _signature_of(tool: Tool) -> inspect.Signature:
    """The tool's arguments in order. Whether one is missing is the tool's to say."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature(
        [inspect.Parameter(name, kind, default=None) for name in tool.arguments.model_fields]
    )


def _with_plain_paths(given: Values) -> Values:
    for name in _PATH_ARGUMENTS:
        if isinstance(given.get(name), str | PurePosixPath):
            given[name] = as_path(given[name], name)
    if isinstance(given.get("changes"), list):
        given["changes"] = [
            _with_plain_paths(each) if isinstance(each, dict) else each for each in given["changes"]
        ]
    return given


def _change(draft: Draft, tool: Tool, values: Values) -> Any:
    plan = draft.to_change()
    staged = plan.bytes_to_stage
    if isinstance(tool.run, Changes):
        _look_before(draft, {**values, "action": tool.run.action})
        result = tool.run.function(view_with_former_names(plan), plan, **values)
    else:
        for change in values["changes"]:
            _look_before(draft, change)
        result = batch.plan_changes(plan, values["changes"])
    draft.budget.count_written(plan.bytes_to_stage - staged)
    return result


def _look_before(draft: Draft, change: Any) -> None:
    """List what a change deletes, and note what it copies, so that others' later changes to that are noticed."""
    match change:
        case {"action": "delete", "path": str(path)}:
            _files_at(draft, path)
        case {"action": "copy", "source": str(path)}:
            for origin in _files_at(draft, path):
                draft.files_read.note_at(draft.plan.jail, origin)
                draft.files_read.copied.add(origin)


def _files_at(draft: Draft, path: str) -> list[str]:
    """The files on disk whose content the plan has at or below a path."""
    plan = draft.plan
    try:
        with plan.view.locate(path, follow=False) as location:
            path = location.path
    except CarrelError:  # the tool says why, unless the path leads into a document, which it reads at once
        return []
    top = plan.node(path)
    if top is None or top is plan.root:
        return []
    nodes = (node for _, node in plan.walk(top, path, whole=True))
    return [node.origin for node in nodes if node.origin and node.kind == "file" and node.content is None]


def _note_as_read(draft: Draft, hits: list[Values]) -> None:
    for path in {hit["path"] for hit in hits}:
        node = draft.plan.node(path)
        if node and node.origin and node.content is None:
            draft.files_read.note_at(draft.plan.jail, node.origin)


def _read(draft: Draft, tool: Tool, values: Values, limit: int | None) -> Values:
    """All pages of a tool that opens files by their paths, or of the history."""
    workspace = draft.workspace
    if tool.name == "file_history":
        workspace = draft.on_disk
        if draft.edits:
            draft.remarks.add(
                tool.name, "This script's own changes are not in the history until it has ended."
            )
    if "limit" in values and limit is None:
        values["limit"] = contents.ALL_LINES
    call = partial(tool.run, workspace)
    result = dict(call(**values))
    field = _PAGED_FIELDS[tool.name]
    while result["next_cursor"] and limit is None:
        draft.budget.pace()
        draft.budget.check_size(values["path"] or ".", len(result[field]))
        page = call(**{**values, "cursor": result["next_cursor"]})
        result = {**result, **page, field: result[field] + page[field]}
    return result


def _find_passages(draft: Draft, tool: Tool, values: Values) -> Values:
    """The index knows only the files on disk, so what the script has changed is left out, and named."""
    result = dict(tool.run(draft.on_disk, **values))
    deleted, changed, added = draft.differing_paths()
    outdated = deleted | changed
    result["passages"] = [passage for passage in result["passages"] if passage["path"] not in outdated]
    reason = "This script has written or moved it, and it is not indexed yet. search_files finds it."
    unindexed = [{"path": path, "reason": reason, "cause": "unindexed"} for path in sorted(changed | added)]
    result["skipped"] = [*result["skipped"], *unindexed]
    _note_as_read(draft, result["passages"])
    return result


def _restore_version(draft: Draft, path: str, version: str | None, **others: Any) -> Values:
    """Bring back a version. An undo is worked out from the history, which does not know the draft."""
    if not version or others["change_id"] or others["expected_version"]:
        raise CarrelError(
            "invalid_argument",
            "In a script, restore_file needs a `version`, and takes only `path` beside it.",
            "Take one from file_history(path). To undo a change, call the tool restore_file outside the script.",
        )
    draft.to_change()
    with earlier_versions.open_file(draft.on_disk, path, unquoted_version(version)) as (_, file):
        draft.budget.count_written(file.stat.st_size)
        written = contents.write_bytes(draft, path, file.read())
    change = {"path": written["path"], "change": "added" if written["created"] else "changed"}
    return {
        "path": written["path"],
        "version": written["version"],
        "exists": True,
        "changes": [change],
        "skipped": [],
        "truncated": False,
    }
