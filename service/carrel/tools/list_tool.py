"""The tool `list_files`: its arguments, and the text that a model reads of a listing.

The work itself is in `files/list_entries.py`.
"""

from pydantic import Field

from carrel.files import list_entries
from carrel.files.page_tokens import pack_page_token
from carrel.results.files import ListEntry, ListResult
from carrel.tools.arguments import Arguments, Count, PageToken, Path
from carrel.tools.model_text import counted, skipped_lines, truncation_lines
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool, ToolResult, reads

LEAST_ENTRY_JSON_CHARS = len(
    '{"path": "a", "type": "file", "size": 0, "modified_at": "2026-01-01T00:00:00.000Z"}, '
)
"""No entry takes less room than this in the structure that a model is sent."""


class ListFiles(Arguments):
    path: Path = "."
    pattern: str | None = Field(None, description="Glob, such as *.md.")
    recursive: bool = Field(False, description="Include all subfolders.")
    line_counts: bool = False
    limit: Count = 1000
    cursor: PageToken = None


def _render_listing(result: ListResult) -> str:
    lines = [_entry_line(entry) for entry in result["entries"]] or ["No entries."]
    if "hint" in result:
        lines.append(f"[{result['hint']}]")
    if "uncounted" in result:
        lines.append(
            f"[Lines were not counted in {counted(result['uncounted'], 'file')}: too much to read in one call, "
            "or unreadable. List fewer files, or use read_file with offset=-1.]"
        )
    return "\n".join([*lines, *skipped_lines(result), *truncation_lines(result)])


def _entry_line(entry: ListEntry) -> str:
    path = escape(entry["path"])
    if entry["type"] == "directory":
        return f"{path}/"
    if entry["type"] != "file":
        return f"{path} ({entry['type']})"
    size = counted(entry["size"], "byte")
    if "lines" in entry:
        size += f", {counted(entry['lines'], 'line')}"
    if "description" in entry:
        return f"{path} ({size}): {entry['description']}"
    return f"{path} ({size})"


def cut_listing(page: ToolResult, fraction: float) -> ToolResult | None:
    """The first `fraction` of a page's entries, as the page that a lower `limit` would have given.

    Returns None if no entry would be left, or if the page has remarks that may be about the entries cut off.
    """
    count = int(len(page["entries"]) * fraction)
    if count == 0 or "skipped" in page or "uncounted" in page:
        return None
    entries = page["entries"][:count]
    page_token = pack_page_token("list", entries[-1]["path"])
    return {**page, "entries": entries, "truncated": True, "next_cursor": page_token}


LIST_FILES = Tool(
    name="list_files",
    description="List a folder, ZIP or mail, or find files by name. Shows the description of each note in Notes/.",
    arguments=ListFiles,
    result=ListResult,
    run=reads(list_entries.list_files),
    render=_render_listing,
    thread_pool="read",
)
