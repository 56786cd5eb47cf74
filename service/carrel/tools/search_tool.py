"""`search_files`."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter

from pydantic import Field

from carrel import search
from carrel.search import Match, Output, SearchResult
from carrel.tools.arguments import Arguments, Count, CountFromZero, PageToken, Path
from carrel.tools.model_text import counted, labelled, skipped_lines, way_on
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool, reads


class SearchFiles(Arguments):
    pattern: str = Field(description="Regular expression, without lookaround.")
    path: Path = "."
    glob: str | None = Field(None, description="Only files like this, such as *.md.")
    literal: bool = Field(False, description="The pattern is plain text.")
    phrase: bool = Field(False, description="Plain words, however spaced, quoted or wrapped.")
    ignore_case: bool = False
    output: Output = "matches"
    context: CountFromZero = Field(0, description="Lines around each match.")
    limit: Count = 100
    cursor: PageToken = None


def _found(result: SearchResult) -> str:
    lines = [f"{escape(file['path'])}:{file['count']}" for file in result.get("files", ())]
    lines += _grep(result.get("matches", []))
    if not lines:
        where = " so far" if result["truncated"] else " in what was read" if result["skipped"] else ""
        lines.append(f"No matches{where}.")
    lines += skipped_lines(result)
    if "files_left" in result:
        lines.append(f"[The search ran out of time, with {counted(result['files_left'], 'file')} left.]")
    if "hint" in result:
        lines.append(f"[{result['hint']}]")
    return "\n".join([*lines, *way_on(result)])


def _grep(found: list[Match]) -> Iterator[str]:
    """`path:line:text`, as grep prints it. Several lines of one file stand under its path, as with ripgrep."""
    with_context = any(match["before"] or match["after"] for match in found)
    was_run = None
    for path, in_file in groupby(found, itemgetter("path")):
        matches = list(in_file)
        lines = sorted(_lines_of(matches).items())
        is_run = len(lines) > 1
        if was_run or (is_run and was_run is not None):
            yield ""
        was_run, name = is_run, escape(path) + ' [view="text"]' * ("view" in matches[0])
        yield f"{name}\n{lines[0][1]}" if is_run else f"{name}:{lines[0][1]}"
        for (previous, _), (number, line) in pairwise(lines):
            yield f"--\n{line}" if with_context and previous != number - 1 else line


def _lines_of(found: list[Match]) -> dict[int, str]:
    """A line shows once, however many matches it is near."""
    lines: dict[int, str] = {}
    for match in found:
        at = match["line"]
        places = filter(None, [_page_of(match), match.get("part")])
        lines[at] = f"{at}:{''.join(f'[{place}] ' for place in places)}{match['text']}"
        around = [*match["before"], match["text"], *match["after"]]
        for number, text in enumerate(around, at - len(match["before"])):
            lines.setdefault(number, f"{number}-{text}")
    return lines


def _page_of(match: Match) -> str:
    unit = match.get("page_unit", "page")
    return f"{unit} {match['page']}{labelled(unit, match.get('label'))}" if "page" in match else ""


SEARCH_FILES = Tool(
    "search_files",
    "Search text and documents line by line, like grep.",
    SearchFiles,
    search.SearchResult,
    reads(search.search_files),
    _found,
    lane="search",
)
