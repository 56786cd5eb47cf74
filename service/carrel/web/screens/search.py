"""Searching a workspace: for a phrase, in its files and their names, or for the passages that answer a question."""

import re
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.search import Match
from carrel.text.lookalikes import LOOKALIKES, plain_spelling
from carrel.tools.registry import TOOLS
from carrel.web.page_request import Fields, PageRequest
from carrel.web.screen import screen
from carrel.web.workspace_page import ShownWorkspace, in_places, place_of

_FIRST_NAMES, _MORE_NAMES, _LONGEST_NAME = 20, 200, 255
_MOST_PASSAGES, _SHORTEST_MARKED_WORD = 10, 4
_AROUND = 120
_NO_PATH = re.compile(r"/\.{0,2}/")


@screen(*in_places("/search"), lane="search")
def search(visit: PageRequest) -> Response:
    """Without a `mode`, words that end in `?` are a question. A phrase that is nowhere is tried as one too."""
    place, query, words = place_of(visit), visit.query, visit.query.line("q")
    mode = query.get("mode") or ("question" if words.endswith("?") else "")
    lines = names = passages = None
    try:
        if words and mode != "question":
            names = None if "cursor" in query else _names(place, words, query)
            lines = None if "names" in query else _lines(place, words, query)
        is_nowhere = lines and not (lines["files"] or lines["next_cursor"] or (names and names["entries"]))
        if words and (
            mode == "question" or (is_nowhere and " " in words and not {"cursor", "case"} & set(query))
        ):
            passages = _passages(place, words)
    except CarrelError as error:
        visit.failure = error
    is_question = mode == "question"
    return visit.render(
        "search.html",
        place=place,
        words=words,
        is_question=is_question,
        names=names,
        lines=lines,
        passages=passages,
    )


def _names(place: ShownWorkspace, phrase: str, query: Fields) -> dict[str, Any] | None:
    """A phrase with a slash is looked for in paths, if it could be part of one."""
    if len(phrase) > _LONGEST_NAME or _NO_PATH.search(phrase):
        return None
    letters = "".join(_glob_of(letter, "case" not in query) for letter in phrase)
    glob = f"**/*{letters}*" if "/" in phrase else f"*{letters}*"
    limit = _MORE_NAMES if "names" in query else _FIRST_NAMES
    wanted = {"pattern": glob, "recursive": True, "limit": limit, "cursor": query.get("names")}
    pattern = _pattern(phrase, query)
    return {**TOOLS["list_files"].call(place.workspace, wanted), "split": pattern.split}


def _lines(place: ShownWorkspace, phrase: str, query: Fields) -> dict[str, Any]:
    how = "literal" if "case" in query else "phrase"
    asked = {"pattern": phrase, how: True, "cursor": query.get("cursor")}
    result, pattern = TOOLS["search_files"].call(place.workspace, asked), _pattern(phrase, query)

    def split(match: Match) -> list[str]:
        """`after` holds the rest of a match that wraps."""
        return _shortened(pattern.split(" ".join([match["text"], *match["after"]])))

    return {
        "files": [(path, list(lines)) for path, lines in groupby(result["matches"], itemgetter("path"))],
        "count": len(result["matches"]),
        "next_cursor": result["next_cursor"],
        "split": split,
        **_skipped(result),
    }


def _passages(place: ShownWorkspace, question: str) -> dict[str, Any]:
    result = TOOLS["find_passages"].call(place.workspace, {"query": question, "limit": _MOST_PASSAGES})
    telling = [re.escape(word) for word in re.findall(rf"\w{{{_SHORTEST_MARKED_WORD},}}", question)]
    pattern = re.compile(rf"\b((?:{'|'.join(telling) or '(?!)'})\w*)", re.IGNORECASE)
    return {
        "found": result["passages"],
        "pending": result["pending"],
        "split": pattern.split,
        **_skipped(result),
    }


def _skipped(result: Mapping[str, Any]) -> dict[str, Any]:
    skipped = [each for each in result["skipped"] if each["cause"] != "binary"]
    count = sum(each["count"] for each in result.get("skipped_counts", ()) if each["cause"] != "binary")
    return {"skipped": skipped, "skipped_count": count or len(skipped)}


def _pattern(phrase: str, query: Fields) -> re.Pattern[str]:
    """Only for marking what the search has found."""
    pieces = (
        r"[\s>]+" if char == " " else f"[{re.escape(char + LOOKALIKES.get(char, ''))}]"
        for char in " ".join(plain_spelling(phrase).split())
    )
    return re.compile(f"({''.join(pieces) or '(?!)'})", 0 if "case" in query else re.IGNORECASE)


def _glob_of(letter: str, ignore_case: bool) -> str:
    if ignore_case and letter.isalpha() and len(other := letter.swapcase()) == 1:
        return f"[{letter}{other}]"
    return "\\" + letter if letter in "[]*?{},!\\" else letter


def _shortened(parts: list[str]) -> list[str]:
    """Text and matches in turn, without the far ends of a long line."""
    if len(parts) > 1 and len(parts[0]) > _AROUND:
        parts[0] = "…" + parts[0][-_AROUND:]
    if len(parts[-1]) > 2 * _AROUND:
        parts[-1] = parts[-1][: 2 * _AROUND] + "…"
    return parts
