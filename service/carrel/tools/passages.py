"""The tool `find_passages`: its arguments, and the text that a model reads of the passages.

The work itself is in `search/passages/`.
"""

from typing import Any

from pydantic import Field

from carrel.search.passages import Passage, PassagesResult, find_passages
from carrel.tools.arguments import Arguments, Count, CountFromZero, Path
from carrel.tools.model_text import counted, skipped_lines
from carrel.tools.name_escapes import escape
from carrel.tools.part_labels import part_label
from carrel.tools.tool import Tool
from carrel.workspaces.access import Workspace


class FindPassages(Arguments):
    query: str = Field(description="A question, or some words.")
    path: Path = "."
    glob: str | None = None
    limit: Count | None = None
    offset: CountFromZero = 0


def _find_passages(workspace: Workspace, **values: Any) -> PassagesResult:
    with workspace.open() as jail:
        return find_passages(jail, workspace.id, **values)


def _render_passages(result: PassagesResult) -> str:
    blocks = [f"[{_citation(passage)}]\n{passage['text'].rstrip()}" for passage in result["passages"]]
    remarks = skipped_lines(result)
    if pending := result["pending"]:
        remarks.append(
            f"[{counted(pending, 'file')} not indexed yet, and so not searched in full. Ask again shortly.]"
        )
    if any("trimmed" in passage for passage in result["passages"]):
        remarks.append("[An excerpt is the matching lines of a passage. read_file gives those around it.]")
    if "next_offset" in result:
        remarks.append(f"[Weaker passages follow from offset={result['next_offset']}.]")
    if "hint" in result:
        remarks.append(f"[{result['hint']}]")
    nothing = "No passages so far." if pending else "No passages."
    return "\n".join(["\n\n".join(blocks) or nothing, *remarks])


def _citation(passage: Passage) -> str:
    """Where a passage is, in the terms that `read_file` takes."""
    place = f"{escape(passage['path'])}:{passage['start_line']}"
    if passage["end_line"] > passage["start_line"]:
        place += f"-{passage['end_line']}"
    parts = [place]
    if "start_column" in passage:
        parts.append("part of the line")
    if "trimmed" in passage:
        parts.append("excerpt")
    if "page" in passage:
        parts.append(f"page {passage['page']}")
    if "part" in passage:
        parts.append(f"in {part_label(passage)}")
    if "view" in passage:
        parts.append('view="text"')
    if "guessed_encoding" in passage:
        parts.append(f"encoding guessed as {passage['guessed_encoding']}")
    if "also_in" in passage:
        copies = ", ".join(map(escape, passage["also_in"]))
        if unnamed := passage["copies"] - len(passage["also_in"]):
            copies += f" and {unnamed} more"
        parts.append(f"also in {copies}")
    return ", ".join(parts)


FIND_PASSAGES = Tool(
    name="find_passages",
    description="Find the passages that best answer a question, in all text and documents.",
    arguments=FindPassages,
    result=PassagesResult,
    run=_find_passages,
    render=_render_passages,
    thread_pool="search",
)
