"""The tool `read_file`: its arguments, and the text that a model reads of a file's lines or outline.

The work itself is in `files/read_lines.py`.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from carrel.files import read_lines
from carrel.files.versions import unquoted_version
from carrel.history import earlier_versions
from carrel.results.files import PageStart, ReadResult, View
from carrel.text.encodings import with_line_feeds
from carrel.tools.arguments import Arguments, Count, PageToken, Path
from carrel.tools.model_text import counted, page_label, truncation_lines
from carrel.tools.tool import Tool, ToolResult
from carrel.workspaces.access import Workspace


def _number_as_text(value: Any) -> Any:
    """Turn a number into text, since a page may come as a number.

    A boolean becomes text too, and so is refused as an offset. Pydantic would take it for a number.
    """
    return str(value) if isinstance(value, int) else value


class ReadFile(Arguments):
    path: Path
    offset: Annotated[int, BeforeValidator(_number_as_text)] = Field(
        1, description="First line. -20: the last 20."
    )
    limit: Count = Field(2000, description="Number of lines.")
    pages: Annotated[str | None, BeforeValidator(_number_as_text)] = Field(
        None, description="Such as 7 or 3-5."
    )
    view: View = "auto"
    encoding: str | None = None
    version: str | None = Field(None, description="An earlier one, from file_history.")
    cursor: PageToken = None


def _read_file(workspace: Workspace, path: str, version: str | None, **options: Any) -> ToolResult:
    """Read the file as it is now, or an earlier version of it from the history."""
    if not version:
        with workspace.open() as jail:
            return read_lines.read_file(jail, path, **options)
    with workspace.open() as jail, earlier_versions.open_file(workspace, path, version) as (path, file):
        request = read_lines.ReadRequest(**options)
        return read_lines.read_open_file(jail, path, file, request, version=unquoted_version(version))


def _render_read(result: ReadResult) -> str:
    lines = _outline_lines(result) if "outline" in result else _numbered_lines(result)
    if "unread" in result:
        lines.append(f"[{result['unread']}]")
    if "encoding_guessed" in result:
        other = "cp850" if result["encoding"] == "windows-1252" else "windows-1252"
        lines.append(
            f"[The encoding, {result['encoding']}, is a guess. If characters look wrong, "
            f"pass `encoding`, such as {other}.]"
        )
    return "\n".join([*lines, f"[version {result['version']}]"])


def _numbered_lines(result: ReadResult) -> list[str]:
    """The content as `cat -n` prints it, with a mark at each page's start and a remark on where it ends."""
    content = with_line_feeds(result["content"], "line_end" in result)
    first = result["start_line"]
    texts = content.removesuffix("\n").split("\n") if content else []
    lines = [f"{number:6}\t{text}" for number, text in enumerate(texts, first)]
    for start in reversed(result.get("pages", ())):
        lines.insert(max(start["line"] - first, 0), _page_mark(result, start))
    if not content and "total_lines" not in result:
        lines.append(f"[These pages end at line {result['end_line']}.]")
    elif not content:
        total = result["total_lines"]
        lines.append(f"[The file ends at line {total}.]" if total else "[The file has no text.]")
    where = "after" if content.endswith("\n") else "within"
    return lines + truncation_lines(result, f" {where} line {result['end_line']}")


def _page_mark(result: ReadResult, start: PageStart) -> str:
    unit = result.get("page_unit", "page")
    mark = f"{unit.title()} {start['page']} of {result['total_pages']}{page_label(unit, start.get('label'))}"
    return f"[{mark}, not read]" if start["page"] in result.get("unread_pages", ()) else f"[{mark}]"


def _outline_lines(result: ReadResult) -> list[str]:
    size = counted(result["total_lines"], "line")
    if "total_pages" in result:
        size += ", " + counted(result["total_pages"], result.get("page_unit", "page"))
    headings = result["content"].removesuffix("\n") or "[It has no headings or bookmarks that Carrel knows.]"
    return [headings, f"[{size}]", *truncation_lines(result)]


READ_FILE = Tool(
    name="read_file",
    description="Read text, PDF, Office, mail or ZIP. Paths are relative to the workspace.",
    arguments=ReadFile,
    result=ReadResult,
    run=_read_file,
    render=_render_read,
    thread_pool="read",
)
