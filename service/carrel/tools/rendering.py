"""Results as the text that a model reads. What Carrel says beside a file's own text is in brackets."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from carrel.files.changing.deleting import DeleteResult
from carrel.files.changing.editing import EditResult
from carrel.files.changing.moving import MoveResult
from carrel.files.changing.writing import FolderResult, WriteResult
from carrel.files.listing import ListEntry, ListResult
from carrel.files.reading import ReadResult
from carrel.history.log import ChangeInfo, HistoryResult
from carrel.history.undo import RestoreResult
from carrel.search import Match, SearchResult
from carrel.tools.escapes import escape


def listing(result: ListResult) -> str:
    lines = [_entry(entry) for entry in result["entries"]] or ["No entries."]
    return "\n".join([*lines, *_skipped(result), *_way_on(result)])


def numbered(result: ReadResult) -> str:
    """As `cat -n` prints it."""
    content, first = result["content"], result["start_line"]
    texts = content.replace("\r\n", "\n").removesuffix("\n").split("\n") if content else []
    lines = [f"{number:6}\t{text}" for number, text in enumerate(texts, first)]
    for start in reversed(result.get("pages", ())):
        lines.insert(max(start["line"] - first, 0), f"[Page {start['page']} of {result['total_pages']}]")
    if not content:
        total = result.get("total_lines")
        lines.append(f"[The file ends at line {total}.]" if total else "[The file has no text.]")
    where = "after" if content.endswith("\n") else "within"
    lines += _way_on(result, f" {where} line {result['end_line']}")
    return "\n".join([*lines, f"[version {result['version']}]"])


def written(result: WriteResult) -> str:
    verb = "Created" if result["created"] else "Updated"
    said = f"{verb} {escape(result['path'])} ({_count(result['size'], 'byte')}, version {result['version']})."
    return f"{said} Listings describe it as: {result['description']}" if "description" in result else said


def edited(result: EditResult) -> str:
    count = _count(result["replacements"], "replacement")
    said = f"Edited {escape(result['path'])} ({count}, version {result['version']})."
    cut = "[The diff was cut. read_file shows the whole result.]" if result["truncated"] else ""
    return "\n".join(filter(None, [said, result["diff"].removesuffix("\n"), cut]))


def deleted(result: DeleteResult) -> str:
    return f"Deleted {escape(result['path'])}. restore_file brings it back."


def moved(result: MoveResult) -> str:
    return f"Moved {escape(result['source'])} to {escape(result['destination'])}."


def copied(result: MoveResult) -> str:
    return f"Copied {escape(result['source'])} to {escape(result['destination'])}."


def folder_made(result: FolderResult) -> str:
    path = escape(result["path"])
    return f"Created {path}/." if result["created"] else f"{path}/ exists already."


def matches(result: SearchResult) -> str:
    """As `grep -n` prints it: `path:line:` before a match, `path-line-` before its context."""
    lines = list(_grep(result["matches"])) or ["No matches so far." if result["truncated"] else "No matches."]
    lines += _skipped(result)
    if result.get("more_binary_files"):
        lines.append("[More binary files were skipped.]")
    return "\n".join([*lines, *_way_on(result)])


def history(result: HistoryResult) -> str:
    lines = [_change(change) for change in result["changes"]] or ["No changes."]
    return "\n".join([*lines, *_way_on(result)])


def restored(result: RestoreResult) -> str:
    path, changes = escape(result["path"]), result["changes"]
    if "detail" in result:
        said = result["detail"]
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
    return "\n".join([said, *([] if "moved_to" in result else others), *_skipped(result), *more])


def _entry(entry: ListEntry) -> str:
    path, kind = escape(entry["path"]), entry["type"]
    if kind != "file":
        return f"{path}/" if kind == "directory" else f"{path} ({kind})"
    line = f"{path} ({_count(entry['size'], 'byte')})"
    return f"{line}: {entry['description']}" if "description" in entry else line


def _grep(found: list[Match]) -> Iterator[str]:
    """A line shows once, however many matches it is near. With context, `--` marks each gap."""
    with_context = any(match["before"] or match["after"] for match in found)
    previous = None
    for path, in_file in groupby(found, itemgetter("path")):
        for number, line in sorted(_lines_of(escape(path), list(in_file)).items()):
            if with_context and previous not in (None, (path, number - 1)):
                yield "--"
            previous = path, number
            yield line


def _lines_of(path: str, found: list[Match]) -> dict[int, str]:
    lines: dict[int, str] = {}
    for match in found:
        at, page = match["line"], f"[page {match['page']}] " if "page" in match else ""
        lines[at] = f"{path}:{at}:{page}{match['text']}"
        around = [*match["before"], match["text"], *match["after"]]
        for number, text in enumerate(around, at - len(match["before"])):
            lines.setdefault(number, f"{path}-{number}-{text}")
    return lines


def _change(change: ChangeInfo) -> str:
    words = [change["at"], change["action"], escape(change["path"]) + "/" * (change["type"] == "directory")]
    if "source" in change:
        words.append(f"from {escape(change['source'])}")
    if "destination" in change:
        words.append(f"to {escape(change['destination'])}")
    words.append(f"by {change['user'] or 'another program'}")
    versions = {"version": change["version"], "was": change["previous_version"], "change_id": change["id"]}
    return ", ".join([" ".join(words), *(f"{label} {value}" for label, value in versions.items() if value)])


def _skipped(result: ListResult | SearchResult | RestoreResult) -> list[str]:
    return [f"[Skipped {escape(file['path'])}: {file['reason']}]" for file in result.get("skipped", ())]


def _way_on(result: Mapping[str, Any], where: str = "") -> list[str]:
    if not result["truncated"]:
        return []
    return [f'[Truncated{where}. To go on, repeat the call with cursor="{result["next_cursor"]}".]']


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
