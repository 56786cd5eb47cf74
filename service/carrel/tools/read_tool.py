"""The tool `read_file`: its arguments, and the text that a model reads of a file's lines or outline.

The work itself is in `files/read_lines.py`.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from carrel.documents.document_text import CAN_BE_LOOKED_AT
from carrel.errors import CarrelError
from carrel.files import read_lines
from carrel.files.versions import unquoted_version
from carrel.history import earlier_versions
from carrel.results.files import ReadResult, View
from carrel.text.encodings import with_line_feeds
from carrel.tools.arguments import Arguments, Count, PageToken, Path
from carrel.tools.model_text import counted, page_mark, truncation_lines
from carrel.tools.name_escapes import escape
from carrel.tools.sheet_lines import sheet_lines
from carrel.tools.tool import Tool, ToolResult
from carrel.workspaces.access import Workspace

_ONLY_PICTURES = ("scanned", "recognising", "unrecognised", "blank", "illegible")
"""The causes for which a document gives no text, and can still be looked at."""
_LOOK_AT_PAGE = '[view="image" shows a page that was not read.]'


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
    view: View = Field("auto", description="image: look at a page.")
    encoding: str | None = None
    version: str | None = Field(None, description="An earlier one, from file_history.")
    cursor: PageToken = None


def _read_file(workspace: Workspace, path: str, version: str | None, **options: Any) -> ToolResult:
    try:
        return _read_now_or_earlier(workspace, path, version, options)
    except CarrelError as error:
        if error.extra.get("cause") in _ONLY_PICTURES and options.get("takes_pictures", True):
            error.hint = f'view="image" shows it. {error.hint}'
        raise


def _read_now_or_earlier(
    workspace: Workspace, path: str, version: str | None, options: dict[str, Any]
) -> ToolResult:
    if not version:
        with workspace.open() as jail:
            return read_lines.read_file(jail, path, **options)
    with workspace.open() as jail, earlier_versions.open_file(workspace, path, version) as (path, file):
        request = read_lines.ReadRequest(**options)
        return read_lines.read_open_file(jail, path, file, request, version=unquoted_version(version))


def _render_read(result: ReadResult, *, takes_pictures: bool = True) -> str:
    if "mime_type" in result:
        return _caption(result)
    lines = _outline_lines(result) if "outline" in result else _numbered_lines(result, takes_pictures)
    if "unread" in result:
        unread = result["unread"] if takes_pictures else result["unread"].replace(CAN_BE_LOOKED_AT, "")
        lines.append(f"[{unread}]")
    if takes_pictures and "unread_pages" in result and "page_unit" not in result:
        lines.append(_LOOK_AT_PAGE)
    if "has_source" in result:
        lines.append('[view="source" gives its Markdown, which write_file takes to write it anew.]')
    if "encoding_guessed" in result:
        other = "cp850" if result["encoding"] == "windows-1252" else "windows-1252"
        lines.append(
            f"[The encoding, {result['encoding']}, is a guess. If characters look wrong, "
            f"pass `encoding`, such as {other}.]"
        )
    return "\n".join([*lines, f"[version {result['version']}]"])


def render_without_pictures(result: ReadResult) -> str:
    """The text for a connection that carries no pictures, which does not recommend looking at one."""
    return _render_read(result, takes_pictures=False)


def _caption(result: ReadResult) -> str:
    """The text that a model reads beside a picture."""
    page = f", page {result['page']} of {result['total_pages']}" if "page" in result else ""
    facts = f"{result['mime_type']}, {result['size']} bytes, version {result['version']}"
    if page:  # the type is the drawn page's, and the size the whole file's
        facts = f"version {result['version']}"
    lines = [f"{escape(result['path'])}{page} ({facts})"]
    if "scaled_to" in result:
        sizes = (
            f"{result['scaled_from']} pixels, and is shown as a still copy scaled to {result['scaled_to']}"
        )
        lines.append(f'[The picture has {sizes}. view="text" reads the words in the original.]')
    if "pictures" in result:
        lines.append("[This is one picture of the document, and not a whole page.]")
        lines += [f"[Also there: {escape(picture['path'])}]" for picture in result["pictures"]]
    if "image" in result:
        lines.append("[This connection carries only text, so the picture itself was not sent.]")
    return "\n".join(lines)


def _numbered_lines(result: ReadResult, takes_pictures: bool) -> list[str]:
    """The content as `cat -n` prints it, with a mark at each page's start and a remark on where it ends."""
    content = with_line_feeds(result["content"], "line_end" in result)
    first = result["start_line"]
    texts = content.removesuffix("\n").split("\n") if content else []
    lines = [f"{number:6}\t{text}" for number, text in enumerate(texts, first)]
    lead_in = 'view="image" shows' if takes_pictures else "The picture is"
    for picture in result.get("pictures", ()):
        if picture["line"] - first < len(lines):
            lines[picture["line"] - first] += f"\n[{lead_in} {escape(picture['path'])}]"
    if result.get("page_unit") == "sheet":
        return _with_ending(result, content, sheet_lines(result, texts, lines))
    for start in reversed(result.get("pages", ())):
        lines.insert(max(start["line"] - first, 0), page_mark(result, start))
    return _with_ending(result, content, lines)


def _with_ending(result: ReadResult, content: str, lines: list[str]) -> list[str]:
    if not content and "total_lines" not in result:
        lines.append(f"[These pages end at line {result['end_line']}.]")
    elif not content:
        total = result["total_lines"]
        lines.append(f"[The file ends at line {total}.]" if total else "[The file has no text.]")
    where = "after" if content.endswith("\n") else "within"
    return lines + truncation_lines(result, f" {where} line {result['end_line']}")


def _outline_lines(result: ReadResult) -> list[str]:
    size = counted(result["total_lines"], "line")
    if "total_pages" in result:
        size += ", " + counted(result["total_pages"], result.get("page_unit", "page"))
    headings = result["content"].removesuffix("\n") or "[It has no headings or bookmarks.]"
    return [headings, f"[{size}]", *truncation_lines(result)]


READ_FILE = Tool(
    name="read_file",
    description="Read text, PDF, Office, mail or ZIP, or a part: a.zip/b.pdf. Paths are relative to the workspace.",
    arguments=ReadFile,
    result=ReadResult,
    run=_read_file,
    render=_render_read,
    thread_pool="read",
)
