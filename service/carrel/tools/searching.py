"""`search_files`."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from pydantic import Field

from carrel import search
from carrel.search import Match, SearchResult
from carrel.tools.arguments import Arguments, Count, CountFromZero, PageToken, Path
from carrel.tools.escapes import escape
from carrel.tools.rendering import skipped_lines, way_on
from carrel.tools.tool import Tool, reads


class SearchFiles(Arguments):
    pattern: str = Field(description="Regular expression, without lookaround or backreferences.")
    path: Path = "."
    glob: str | None = Field(None, description="Only files like this, such as *.md.")
    literal: bool = Field(False, description="The pattern is plain text.")
    ignore_case: bool = False
    context: CountFromZero = Field(0, description="Lines around each match.")
    limit: Count = 100
    cursor: PageToken = None


def _matches(result: SearchResult) -> str:
    """As `grep -n` prints it: `path:line:` before a match, `path-line-` before its context."""
    lines = list(_grep(result["matches"])) or ["No matches so far." if result["truncated"] else "No matches."]
    lines += skipped_lines(result)
    if result.get("more_binary_files"):
        lines.append("[More binary files were skipped.]")
    return "\n".join([*lines, *way_on(result)])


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


SEARCH_FILES = Tool(
    "search_files",
    "Search the content of files line by line, like grep. Covers PDF and DOCX.",
    SearchFiles,
    search.SearchResult,
    reads(search.search_files),
    _matches,
    lane="search",
)
