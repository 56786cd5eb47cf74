"""`file_history` and `restore_file`."""

from pydantic import Field

from carrel.history import log, undo
from carrel.results.history import ChangeInfo, HistoryResult, RestoreResult
from carrel.tools.arguments import Arguments, Count, ExpectedVersion, PageToken, Path
from carrel.tools.model_text import skipped_lines, way_on
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool


class FileHistory(Arguments):
    path: Path | None = None
    limit: Count = 50
    cursor: PageToken = None


class RestoreFile(Arguments):
    path: Path
    version: str | None = Field(None, description="From file_history. Replaces the content.")
    change_id: Count | None = Field(None, description="From file_history.")
    expected_version: ExpectedVersion = None
    force: bool = Field(False, description="Replace later changes that are in the way.")


def _changes_listed(result: HistoryResult) -> str:
    lines = [_change(change) for change in result["changes"]] or ["No changes."]
    return "\n".join([*lines, *way_on(result)])


def _change(change: ChangeInfo) -> str:
    words = [change["at"], change["action"], escape(change["path"]) + "/" * (change["type"] == "directory")]
    if "paths" in change:
        rest = change["total_paths"] - len(change["paths"])
        words[2] = ", ".join(map(escape, change["paths"])) + (f" and {rest} more" if rest else "")
    if "source" in change:
        words.append(f"from {escape(change['source'])}")
    if "destination" in change:
        words.append(f"to {escape(change['destination'])}")
    words.append(f"by {change['user'] or 'another program'}")
    versions = {"version": change["version"], "was": change["previous_version"], "change_id": change["id"]}
    return ", ".join([" ".join(words), *(f"{label} {value}" for label, value in versions.items() if value)])


def _restored(result: RestoreResult) -> str:
    path, changes = escape(result["path"]), result["changes"]
    if "detail" in result:
        said = result["detail"]
    elif path == ".":
        said = "Took that change back."
    elif "moved_to" in result:
        said = f"Moved {path} back to {escape(result['moved_to'])}."
    elif not result["exists"]:
        said = f"Removed {path}, which did not exist before. restore_file brings it back."
    else:
        said = f"Restored {path}" + (f" (version {result['version']})." if result["version"] else ".")
    others = [
        f"{each['change']} {escape(each['path'])}" for each in changes if each["path"] != result["path"]
    ]
    more = (
        ["[More paths changed, or were skipped. file_history lists the changes.]"]
        if result["truncated"]
        else []
    )
    return "\n".join([said, *([] if "moved_to" in result else others), *skipped_lines(result), *more])


FILE_HISTORY = Tool(
    "file_history",
    "List the changes to a path, through its renames, or to the whole workspace, newest first.",
    FileHistory,
    HistoryResult,
    log.file_history,
    _changes_listed,
    lane="read",
)


RESTORE_FILE = Tool(
    "restore_file",
    "Take back a change to a file or folder, by default its last, keeping later edits. Or bring back a version.",
    RestoreFile,
    RestoreResult,
    undo.restore_file,
    _restored,
    destructive=True,
    idempotent=False,
)
