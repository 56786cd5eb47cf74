"""A diff as rows to show, with the words that changed marked."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from carrel.text.diffs import unified_diff
from carrel.text.merging import common_length

_MOST_CHARS = 300_000
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_WORDS = re.compile(r"\w+|\W")


class Row(NamedTuple):
    kind: Literal["same", "removed", "added", "gap"]
    old: int | None
    new: int | None
    parts: tuple[str, str, str]
    """The line: what it shares with its counterpart at the start, what differs, and what it shares at the end."""


class Diff(NamedTuple):
    rows: list[Row]
    cut: bool


def compare(old: str, new: str) -> Diff:
    text, cut = unified_diff(old, new, "", _MOST_CHARS)
    runs = [list(run) for _, run in groupby(_rows(text.split("\n")[2:]), lambda row: row.kind)]
    for removed, added in pairwise(runs):
        if (removed[0].kind, added[0].kind) == ("removed", "added"):
            for at in range(min(len(removed), len(added))):
                removed[at], added[at] = _marked(removed[at], added[at])
    return Diff([row for run in runs for row in run], cut)


def _rows(lines: list[str]) -> Iterator[Row]:
    old = new = 0
    for at, line in enumerate(lines):
        parts = (line[1:], "", "")
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            if at:
                yield Row("gap", None, None, ("", "", ""))
        elif line.startswith("-"):
            yield Row("removed", old, None, parts)
            old += 1
        elif line.startswith("+"):
            yield Row("added", None, new, parts)
            new += 1
        elif line:
            yield Row("same", old, new, parts)
            old, new = old + 1, new + 1


def _marked(removed: Row, added: Row) -> tuple[Row, Row]:
    lines = [_WORDS.findall(row.parts[0]) for row in (removed, added)]
    start = common_length(*lines)
    end = common_length(*(words[start:][::-1] for words in lines))
    if not start and not end:
        return removed, added
    before, after = (
        ("".join(words[:start]), "".join(words[start : len(words) - end]), "".join(words[len(words) - end :]))
        for words in lines
    )
    return removed._replace(parts=before), added._replace(parts=after)
