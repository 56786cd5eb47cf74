"""The tool `compare_files`: its arguments, and the text that a model reads. The work is in `history/compare.py`."""

from pydantic import Field

from carrel.history.compare import compare_files
from carrel.results.history import CompareResult
from carrel.tools.arguments import Arguments, Path
from carrel.tools.model_text import counted, truncation_lines
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool


class CompareFiles(Arguments):
    path: Path
    other: Path | None = Field(None, description="The newer file.")
    version: str | None = None
    cursor: str | None = None


def _render_comparison(result: CompareResult) -> str:
    if "detail" in result:
        lines = [result["detail"]]
    else:
        new = escape(result["other"])
        old = "that version" if result["path"] == result["other"] else escape(result["path"])
        count = counted(result["differences"], "difference")
        lines = [f"[{count} in the text, from {old} to {new}]", result["diff"].removesuffix("\n")]
    lines += [f"[{file['reason']}]" for file in result.get("unread", ())]
    return "\n".join([*lines, *truncation_lines(result)])


COMPARE_FILES = Tool(
    name="compare_files",
    description="Show the changed words between two files or documents, or since an earlier version of one.",
    arguments=CompareFiles,
    result=CompareResult,
    run=compare_files,
    render=_render_comparison,
    thread_pool="search",
)
