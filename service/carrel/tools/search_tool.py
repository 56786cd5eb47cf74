"""The tool `search_files`: its arguments, and the text that a model reads of the matches, which is like grep's.

The work itself is in `carrel/search/`.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter

from pydantic import Field

from carrel import search
from carrel.search import Match, Output, SearchResult
from carrel.tools.arguments import Arguments, Count, CountFromZero, PageToken, Path
from carrel.tools.model_text import counted, page_label, skipped_lines, truncation_lines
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


def _render_search(result: SearchResult) -> str:
    lines = [f"{escape(file['path'])}:{file['count']}" for file in result.get("files", ())]
    lines += _grep_lines(result.get("matches", []))
    if not lines:
        lines.append(_no_matches(result))
    lines += skipped_lines(result)
    if "files_left" in result:
        lines.append(f"[The search ran out of time, with {counted(result['files_left'], 'file')} left.]")
    if "hint" in result:
        lines.append(f"[{result['hint']}]")
    return "\n".join([*lines, *truncation_lines(result)])


def _no_matches(result: SearchResult) -> str:
    if result["truncated"]:
        return "No matches so far."
    if result["skipped"]:
        return "No matches in what was read."
    return "No matches."


def _grep_lines(all_matches: list[Match]) -> Iterator[str]:
    """`path:line:text`, as grep prints it. Several lines of one file form a block under its path, as with ripgrep."""
    with_context = any(match["before"] or match["after"] for match in all_matches)
    is_first_file = True
    follows_block = False
    for path, in_file in groupby(all_matches, itemgetter("path")):
        matches = list(in_file)
        lines = _lines_by_number(matches)
        numbers = sorted(lines)
        is_block = len(numbers) > 1
        if not is_first_file and (is_block or follows_block):
            yield ""
        is_first_file = False
        follows_block = is_block

        name = escape(path)
        if "view" in matches[0]:
            name += ' [view="text"]'
        if not is_block:
            yield f"{name}:{lines[numbers[0]]}"
            continue
        yield name
        yield lines[numbers[0]]
        for previous, number in pairwise(numbers):
            if with_context and number != previous + 1:
                yield "--"
            yield lines[number]


def _lines_by_number(matches: list[Match]) -> dict[int, str]:
    """The matching lines of one file and their context. A line shows once, however many matches it is near."""
    lines: dict[int, str] = {}
    for match in matches:
        line_number = match["line"]
        places = [_page_of(match), match.get("part")]
        marks = "".join(f"[{place}] " for place in places if place)
        lines[line_number] = f"{line_number}:{marks}{match['text']}"
        around = [*match["before"], match["text"], *match["after"]]
        for number, text in enumerate(around, line_number - len(match["before"])):
            lines.setdefault(number, f"{number}-{text}")
    return lines


def _page_of(match: Match) -> str:
    if "page" not in match:
        return ""
    unit = match.get("page_unit", "page")
    return f"{unit} {match['page']}{page_label(unit, match.get('label'))}"


SEARCH_FILES = Tool(
    name="search_files",
    description="Search text and documents line by line, like grep.",
    arguments=SearchFiles,
    result=search.SearchResult,
    run=reads(search.search_files),
    render=_render_search,
    thread_pool="search",
)
