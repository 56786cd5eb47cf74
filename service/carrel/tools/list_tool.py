"""`list_files`."""

from pydantic import Field

from carrel.files import list_entries
from carrel.results.files import ListEntry, ListResult
from carrel.tools.arguments import Arguments, Count, PageToken, Path
from carrel.tools.model_text import counted, skipped_lines, way_on
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool, reads


class ListFiles(Arguments):
    path: Path = "."
    pattern: str | None = Field(None, description="Glob, such as *.md.")
    recursive: bool = Field(False, description="Include all subfolders.")
    line_counts: bool = False
    limit: Count = 1000
    cursor: PageToken = None


def _entries(result: ListResult) -> str:
    lines = [_entry(entry) for entry in result["entries"]] or ["No entries."]
    if "hint" in result:
        lines.append(f"[{result['hint']}]")
    if "uncounted" in result:
        lines.append(
            f"[Lines were not counted in {counted(result['uncounted'], 'file')}: too much to read in one call, "
            "or unreadable. List fewer files, or use read_file with offset=-1.]"
        )
    return "\n".join([*lines, *skipped_lines(result), *way_on(result)])


def _entry(entry: ListEntry) -> str:
    path, kind = escape(entry["path"]), entry["type"]
    if kind != "file":
        return f"{path}/" if kind == "directory" else f"{path} ({kind})"
    lines = f", {counted(entry['lines'], 'line')}" if "lines" in entry else ""
    line = f"{path} ({counted(entry['size'], 'byte')}{lines})"
    return f"{line}: {entry['description']}" if "description" in entry else line


LIST_FILES = Tool(
    "list_files",
    "List a folder, or find files by name. Shows the description of each note in Notes/.",
    ListFiles,
    ListResult,
    reads(list_entries.list_files),
    _entries,
    lane="read",
)
