"""Searching a workspace for a phrase, in its files and in their names."""

import re
from itertools import groupby
from operator import itemgetter
from typing import Any

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.tools.registry import TOOLS
from carrel.web.place import ShownWorkspace, in_places, place_of
from carrel.web.screen import screen
from carrel.web.visit import Visit

_MOST_NAMES, _LONGEST_NAME = 20, 255
_AROUND = 120


@screen(*in_places("/search"), lane="search")
def search(visit: Visit) -> Response:
    place, phrase = place_of(visit), visit.query.line("q")
    found: dict[str, Any] = {}
    if phrase:
        try:
            found = _find(place, phrase, "case" not in visit.query, visit.query.get("cursor"))
        except CarrelError as error:
            visit.failure = error
    return visit.render("search.html", place=place, phrase=phrase, found=found)


def _find(place: ShownWorkspace, phrase: str, ignore_case: bool, page_token: str | None) -> dict[str, Any]:
    asked = {"pattern": phrase, "literal": True, "ignore_case": ignore_case, "cursor": page_token}
    result = TOOLS["search_files"].call(place.workspace, asked)
    named = []
    if not page_token and "/" not in phrase and len(phrase) <= _LONGEST_NAME:
        glob = "*" + "".join(_glob_of(letter, ignore_case) for letter in phrase) + "*"
        wanted = {"pattern": glob, "recursive": True, "limit": _MOST_NAMES}
        named = TOOLS["list_files"].call(place.workspace, wanted)["entries"]
    pattern = re.compile(f"({re.escape(phrase)})", re.IGNORECASE if ignore_case else 0)
    counts = result.get("skipped_counts", ())
    return {
        "named": named,
        "files": [(path, list(lines)) for path, lines in groupby(result["matches"], itemgetter("path"))],
        "count": len(result["matches"]),
        "skipped": [each for each in result["skipped"] if not each.get("binary")],
        "skipped_count": sum(each["count"] for each in counts if each["cause"] != "binary"),
        "next_cursor": result["next_cursor"],
        "split": lambda text: _shortened(pattern.split(text)),
    }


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
