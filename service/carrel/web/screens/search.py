"""The search screen: for a phrase, in a workspace's files and their names, or for the passages that answer a question.

Another screen looks for a phrase in all of a person's cases.

The searching is done by the tools that agents use. This module chooses among them, and marks what they found.
"""

import re
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from starlette.responses import Response

from carrel.cases.search_all import SearchedCase, search_cases
from carrel.errors import CarrelError
from carrel.results.search import Match
from carrel.text.lookalikes import LOOKALIKES, plain_spelling
from carrel.tools.registry import TOOLS
from carrel.web.case_or_session import CaseOrSession, case_url, place_of, workspace_routes
from carrel.web.page_visit import Fields, PageVisit
from carrel.web.screen import screen

_FIRST_NAMES = 20
_MORE_NAMES = 200
_LONGEST_NAME = 255
_PASSAGES_ON_A_PAGE = 10
_CHARS_AROUND_MATCH = 120
_WORD_WORTH_MARKING = re.compile(r"\w{4,}")
_IN_NO_PATH = re.compile(r"/\.{0,2}/")
_DOUBLE_QUOTES = '"' + LOOKALIKES['"'] + "「」『』〝〞〟＂《》"
_QUOTES = _DOUBLE_QUOTES + "'`＇〈〉" + LOOKALIKES["'"]
_MATCHES_NOTHING = "(?!)"

_Found = dict[str, Any]
"""One list of results, for the template. Its `split` cuts a text into what is not marked and what is, in turn."""


@screen(*workspace_routes("/search"), thread_pool="search")
def search(visit: PageVisit) -> Response:
    """Without a `mode`, words that end in `?` are a question. A phrase that is nowhere is tried as one too."""
    place = place_of(visit)
    query = visit.query
    words = query.line("q")
    is_question = query["mode"] == "question" if query.get("mode") else words.endswith("?")
    names = lines = passages = None
    phrase = words
    try:
        if words and not is_question:
            for phrase in _readings(words, query):
                names = None if "cursor" in query else _find_names(place, phrase, query)
                lines = None if "names" in query else _find_lines(place, phrase, query)
                if not _is_nowhere(names, lines):
                    break
        may_be_question = " " in words and "cursor" not in query and "case" not in query
        if words and (is_question or (may_be_question and _is_nowhere(names, lines))):
            passages = _find_passages(place, phrase, query.id("offset"))
    except CarrelError as error:
        visit.failure = error
    return visit.render(
        "search.html",
        place=place,
        words=words,
        phrase=phrase,
        is_question=is_question,
        names=names,
        lines=lines,
        passages=passages,
    )


@screen("/search", thread_pool="search")
def search_all_cases(visit: PageVisit) -> Response:
    words = visit.query.line("q")
    phrase = _unquoted(words)
    found = None
    shown = []
    try:
        if words:
            found = search_cases(visit.store, visit.require_caller(), phrase, visit.query.get("cursor"))
            shown = [_shown_case(searched, phrase) for searched in found.cases]
    except CarrelError as error:
        visit.failure = error
    return visit.render("search_all.html", words=words, found=found, cases=shown)


def _shown_case(searched: SearchedCase, phrase: str) -> _Found:
    case, _, result = searched
    about = {"case": case, "base": case_url(case.id)}
    if isinstance(result, CarrelError):
        return {**about, "error": result}
    has_more = result["truncated"] and "files_left" not in result
    return {**about, "error": None, "has_more": has_more, **_shown_lines(result, phrase, Fields())}


def _unquoted(words: str) -> str:
    """The words without the quotation marks that people put around a phrase."""
    if words and words[0] in _QUOTES and words[-1] in _QUOTES:
        return words[1:-1].strip() or words
    return words


def _readings(words: str, query: Fields) -> list[str]:
    """The phrases that typed words may mean, to be tried in turn. Quotation marks may be a part of the text, or not."""
    if "cursor" in query or "names" in query:  # the link has the phrase that was found
        return [words]
    unquoted = _unquoted(words)
    bare = " ".join(re.sub(f"[{_DOUBLE_QUOTES}]", " ", unquoted).split()) or unquoted
    readings = [words, unquoted, bare] if "case" in query else [unquoted, bare]
    return list(dict.fromkeys(readings))


def _is_nowhere(names: _Found | None, lines: _Found | None) -> bool:
    """Whether every file was searched, and neither a line nor a name has the phrase."""
    if lines is None or lines["files"] or lines["next_cursor"]:
        return False
    return names is None or not names["entries"]


def _find_names(place: CaseOrSession, phrase: str, query: Fields) -> _Found | None:
    """The files whose name holds the phrase. One with a slash is looked for in whole paths."""
    if len(phrase) > _LONGEST_NAME or _IN_NO_PATH.search(phrase):
        return None
    ignore_case = "case" not in query
    letters = "".join(_glob_for_letter(letter, ignore_case) for letter in phrase)
    arguments = {
        "pattern": f"**/*{letters}*" if "/" in phrase else f"*{letters}*",
        "recursive": True,
        "limit": _MORE_NAMES if "names" in query else _FIRST_NAMES,
        "cursor": query.get("names"),
    }
    result = TOOLS["list_files"].call(place.workspace, arguments)
    return {**result, "split": _pattern_to_mark(phrase, query).split}


def _find_lines(place: CaseOrSession, phrase: str, query: Fields) -> _Found:
    kind_of_pattern = "literal" if "case" in query else "phrase"
    arguments = {"pattern": phrase, kind_of_pattern: True, "cursor": query.get("cursor")}
    result = TOOLS["search_files"].call(place.workspace, arguments)
    return _shown_lines(result, phrase, query)


def _shown_lines(result: Mapping[str, Any], phrase: str, query: Fields) -> _Found:
    pattern = _pattern_to_mark(phrase, query)

    def split(match: Match) -> list[str]:
        whole_text = " ".join(
            [match["text"], *match["after"]]
        )  # `after` holds the rest of a match that wraps
        return _without_far_ends(pattern.split(whole_text))

    return {
        "files": [(path, list(lines)) for path, lines in groupby(result["matches"], itemgetter("path"))],
        "count": len(result["matches"]),
        "next_cursor": result["next_cursor"],
        "split": split,
        **_not_searched(result),
    }


def _find_passages(place: CaseOrSession, question: str, offset: int) -> _Found:
    arguments = {"query": question, "limit": _PASSAGES_ON_A_PAGE, "offset": offset}
    result = TOOLS["find_passages"].call(place.workspace, arguments)
    words = map(re.escape, _WORD_WORTH_MARKING.findall(question))
    any_word = "|".join(words) or _MATCHES_NOTHING
    pattern = re.compile(rf"\b((?:{any_word})\w*)", re.IGNORECASE)
    return {
        "found": result["passages"],
        "pending": result["pending"],
        "offset": offset,
        "earlier_offset": max(offset - _PASSAGES_ON_A_PAGE, 0),
        "next_offset": result.get("next_offset"),
        "split": pattern.split,
        **_not_searched(result),
    }


def _not_searched(result: Mapping[str, Any]) -> _Found:
    """The files that a tool skipped, but for the binary ones, which hold no text to miss."""
    skipped = [file for file in result["skipped"] if file["cause"] != "binary"]
    count = sum(group["count"] for group in result.get("skipped_counts", ()) if group["cause"] != "binary")
    return {"skipped": skipped, "skipped_count": count or len(skipped)}


def _pattern_to_mark(phrase: str, query: Fields) -> re.Pattern[str]:
    """A pattern for the phrase in any of its spellings. It only marks what the search has found."""
    expression = ""
    for char in " ".join(plain_spelling(phrase).split()):
        if char == " ":
            expression += r"[\s>]+"
        else:
            spellings = char + LOOKALIKES.get(char, "")
            expression += f"[{re.escape(spellings)}]"
    flags = re.NOFLAG if "case" in query else re.IGNORECASE
    return re.compile(f"({expression or _MATCHES_NOTHING})", flags)


def _glob_for_letter(letter: str, ignore_case: bool) -> str:
    other_case = letter.swapcase()
    if ignore_case and letter.isalpha() and len(other_case) == 1:
        return f"[{letter}{other_case}]"
    if letter in "[]*?{},!\\":
        return "\\" + letter
    return letter


def _without_far_ends(parts: list[str]) -> list[str]:
    """Shorten the text before the first match and after the last."""
    if len(parts) > 1 and len(parts[0]) > _CHARS_AROUND_MATCH:
        parts[0] = "…" + parts[0][-_CHARS_AROUND_MATCH:]
    if len(parts[-1]) > 2 * _CHARS_AROUND_MATCH:
        parts[-1] = parts[-1][: 2 * _CHARS_AROUND_MATCH] + "…"
    return parts
