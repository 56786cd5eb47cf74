"""`read_file`."""

from typing import Any

from pydantic import Field

from carrel.files import reading
from carrel.files.reading import ReadResult
from carrel.history import past
from carrel.tools.arguments import Arguments, Count, PageToken, Path
from carrel.tools.rendering import way_on
from carrel.tools.tool import Result, Tool
from carrel.workspaces.access import Workspace


class ReadFile(Arguments):
    path: Path
    offset: Count = Field(1, description="First line.")
    limit: Count = Field(2000, description="Number of lines.")
    version: str | None = Field(None, description="An earlier one, from file_history.")
    cursor: PageToken = None


def _read_file(workspace: Workspace, path: str, version: str | None, **page: Any) -> Result:
    if not version:
        with workspace.open() as jail:
            return reading.read_file(jail, path, **page)
    with past.open_file(workspace, path, version) as (path, file):
        return reading.read_open_file(workspace.store.settings, path, file, version.strip('"'), **page)


def _numbered(result: ReadResult) -> str:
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
    lines += way_on(result, f" {where} line {result['end_line']}")
    return "\n".join([*lines, f"[version {result['version']}]"])


READ_FILE = Tool(
    "read_file",
    "Read a text, PDF or DOCX file. Paths are relative to the workspace.",
    ReadFile,
    reading.ReadResult,
    _read_file,
    _numbered,
    lane="read",
)
