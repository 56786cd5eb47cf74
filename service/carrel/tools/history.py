"""The tools `file_history` and `restore_file`: their arguments, and the text that a model reads of their results.

The work itself is in `carrel/history/`.
"""

from typing import Any

from pydantic import Field

from carrel.cases.sessions import UNTITLED, titles_of
from carrel.errors import quoted
from carrel.history import log, undo
from carrel.results.history import ChangeInfo, HistoryResult, RestoreResult
from carrel.tools.arguments import Arguments, Count, CountFromZero, ExpectedVersion, PageToken, Path
from carrel.tools.model_text import skipped_lines, truncation_lines
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool
from carrel.workspaces.access import Workspace

_MOST_NAME_CHARS = 60


class FileHistory(Arguments):
    path: Path | None = None
    since: CountFromZero | None = Field(None, description="Only after this change_id.")
    limit: Count = 50
    cursor: PageToken = None


class RestoreFile(Arguments):
    path: Path
    version: str | None = Field(None, description="From file_history. Replaces the content.")
    change_id: Count | None = Field(None, description="From file_history.")
    expected_version: ExpectedVersion = None
    force: bool = Field(False, description="Replace later changes that are in the way.")


def _file_history(workspace: Workspace, **arguments: Any) -> HistoryResult:
    """The history, with the sessions' names. A name may tell of hidden files, so a narrow token gets only its own."""
    result = log.file_history(workspace, **arguments)
    session_ids = {change["session_id"] for change in result["changes"] if change["session_id"]}
    if workspace.caller.scope.hides:
        session_ids &= {workspace.session_id}
    titles = titles_of(workspace, session_ids) if session_ids else {}
    for change in result["changes"]:
        session = titles.get(change["session_id"] or "")
        if session and session.text != UNTITLED:
            change["session_name"] = session.text[:_MOST_NAME_CHARS]
    return result


def _render_history(result: HistoryResult) -> str:
    lines = [_change_line(change) for change in result["changes"]] or ["No changes."]
    return "\n".join([*lines, *truncation_lines(result)])


def _change_line(change: ChangeInfo) -> str:
    """One change: when, what, where and by whom, and then the values that `restore_file` takes."""
    words = [change["at"], change["action"], _paths_of(change)]
    if "source" in change:
        words.append(f"from {escape(change['source'])}")
    if "destination" in change:
        words.append(f"to {escape(change['destination'])}")
    words.append(f"by {change['user'] or 'another program'}")
    if "session_name" in change:
        words.append(f"in session {quoted(change['session_name'])}")
    elif change["session_id"]:
        words.append(f"in {change['session_id']}")
    parts = [" ".join(words)]
    labelled = {"version": change["version"], "was": change["previous_version"], "change_id": change["id"]}
    parts += [f"{label} {value}" for label, value in labelled.items() if value]
    return ", ".join(parts)


def _paths_of(change: ChangeInfo) -> str:
    if "paths" in change:
        named = ", ".join(map(escape, change["paths"]))
        unnamed = change["total_paths"] - len(change["paths"])
        return f"{named} and {unnamed} more" if unnamed else named
    path = escape(change["path"])
    return f"{path}/" if change["type"] == "directory" else path


def _render_restore(result: RestoreResult) -> str:
    lines = [_restore_summary(result)]
    if "moved_to" not in result:
        for other in result["changes"]:
            if other["path"] != result["path"]:
                lines.append(f"{other['change']} {escape(other['path'])}")
    lines += skipped_lines(result)
    if result["truncated"]:
        lines.append("[More paths changed, or were skipped. file_history lists the changes.]")
    return "\n".join(lines)


def _restore_summary(result: RestoreResult) -> str:
    path = escape(result["path"])
    if "detail" in result:
        return result["detail"]
    if path == ".":
        return "Took that change back."
    if "moved_to" in result:
        return f"Moved {path} back to {escape(result['moved_to'])}."
    if not result["exists"]:
        return f"Removed {path}, which did not exist before. restore_file brings it back."
    if result["version"]:
        return f"Restored {path} (version {result['version']})."
    return f"Restored {path}."


FILE_HISTORY = Tool(
    name="file_history",
    description="List the changes to a path, through its renames, or to the whole workspace, newest first.",
    arguments=FileHistory,
    result=HistoryResult,
    run=_file_history,
    render=_render_history,
    thread_pool="read",
)


RESTORE_FILE = Tool(
    name="restore_file",
    description=(
        "Take back a change to a file or folder, by default its last, keeping later edits. Or bring back a version."
    ),
    arguments=RestoreFile,
    result=RestoreResult,
    run=undo.restore_file,
    render=_render_restore,
    destructive=True,
    idempotent=False,
)
