"""The tool `search_files`: its arguments, and the text that a model reads of the matches, which is like grep's.

The work itself is in `carrel/search/`.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter

from pydantic import Field

from carrel import search
from carrel.results.search import Place
from carrel.search import Match, Output, SearchResult
from carrel.tools.arguments import Arguments, Count, CountFromZero, PageToken, Path
from carrel.tools.model_text import counted, page_label, skipped_lines, truncation_lines
from carrel.tools.name_escapes import escape
from carrel.tools.part_labels import part_label
from carrel.tools.tool import Tool, reads


class SearchFiles(Arguments):
    pattern: str = Field(description="Regular expression, without lookaround.")
    path: Path = "."
    glob: str | None = Field(None, description="Only files like this, such as *.md.")
    literal: bool = Field(False, description="The pattern is plain text.")
    phrase: bool = Field(False, description="Plain words, however spelled, spaced or wrapped.")
    ignore_case: bool = False
    output: Output = "matches"
    context: CountFromZero = Field(0, description="Lines around each match.")
    before: CountFromZero | None = None
    after: CountFromZero | None = None
    limit: Count = 100
    cursor: PageToken = None


def _render_search(result: SearchResult) -> str:
    lines = [f"{escape(file['path'])}:{file['count']}" for file in result.get("files", ())]
    lines += _grep_lines(result.get("matches", []))
    if "files_left" in result:
        progress = f"The search ran out of time, with {counted(result['files_left'], 'file')} left."
        lines.append(f"[{progress}]" if lines else f"Not finished. {progress} Nothing has matched so far.")
    elif not lines:
        lines.append(_no_matches(result))
    lines += skipped_lines(result)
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
        if guess := next((match["guessed_encoding"] for match in matches if "guessed_encoding" in match), ""):
            name += f" [encoding guessed: {guess}]"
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
    """The matching lines of one file and their context. A line shows once, however many matches it is near.

    A line of context names its page where that is not the page of the line above.
    """
    context: dict[int, tuple[str, str]] = {}
    for match in matches:
        elsewhere = {place["line"]: place for place in match.get("context_places", ())}
        around = [*match["before"], match["text"], *match["after"]]
        for number, text in enumerate(around, match["line"] - len(match["before"])):
            context.setdefault(number, (_marks(elsewhere.get(number, match)), text))

    matching = {match["line"]: match["text"] for match in matches}
    lines = {}
    marks_above = ""
    for number, (marks, text) in sorted(context.items()):
        if number in matching:
            lines[number] = f"{number}:{marks}{matching[number]}"
        elif marks == marks_above:
            lines[number] = f"{number}-{text}"
        else:
            lines[number] = f"{number}-{marks}{text}"
        marks_above = marks
    return lines


def _marks(place: Place | Match) -> str:
    """The page and the part that a line is in, each in brackets."""
    marks = ""
    if "page" in place:
        unit = place.get("page_unit", "page")
        marks += f"[{unit} {place['page']}{page_label(unit, place.get('label'))}] "
    if "part" in place:
        marks += f"[{part_label(place)}] "
    return marks


SEARCH_FILES = Tool(
    name="search_files",
    description="Search text and documents line by line, like grep.",
    arguments=SearchFiles,
    result=search.SearchResult,
    run=reads(search.search_files),
    render=_render_search,
    thread_pool="search",
)
