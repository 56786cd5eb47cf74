"""Comparing texts for a reader."""

import difflib
import heapq
import itertools
import re
from collections.abc import Iterator

from carrel.text.encodings import shown
from carrel.text.merging import Hunk, common_length, hunks

_CONTEXT = 3
_MOST_COUNTERPARTS = 50
_LEAD_CHARS = 200
_MOST_LINE_CHARS = 2000
_MOST_SEARCHED_CHARS = 2_000_000
_WORD = re.compile(r"\w+")


def unified_diff(old: str, new: str, path: str, limit: int) -> tuple[str, bool]:
    """The diff, of at most `limit` characters, and whether it or one of its lines was cut."""
    before, after = _lines(old), _lines(new)
    groups: list[list[Hunk]] = []
    for hunk in hunks(before, after):
        if not groups or hunk.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    lines, cut = [f"--- a/{path}\n+++ b/{path}\n"] if groups else [], False
    room = limit - sum(map(len, lines))
    for mark, line, counterparts in (each for group in groups for each in _rows(group, before, after)):
        cut = cut or len(line) > _MOST_LINE_CHARS
        lines.append(f"{mark}{_shortened(line, counterparts)}\n")
        if (room := room - len(lines[-1])) < 0:
            break
    return shown("".join(lines)[:limit]), cut or room < 0


def _rows(group: list[Hunk], before: list[str], after: list[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Each line with its mark, and the lines that it may have replaced or become."""
    first, last = group[0], group[-1]
    above, below = min(_CONTEXT, first.start), min(_CONTEXT, len(before) - last.end)
    spans = _span(first.start - above, last.end + below), _span(first.new_start - above, last.new_end + below)
    yield "@@", f" -{spans[0]} +{spans[1]} @@", []
    at = first.start - above
    for hunk in group:
        removed, added = before[hunk.start : hunk.end], after[hunk.new_start : hunk.new_end]
        yield from ((" ", line, []) for line in before[at : hunk.start])
        yield from (("-", line, added) for line in removed)
        yield from (("+", line, removed) for line in added)
        at = hunk.end
    yield from ((" ", line, []) for line in before[at : at + below])


def _span(start: int, end: int) -> str:
    return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _shortened(line: str, counterparts: list[str]) -> str:
    """A long line is shown from just before where it differs."""
    if len(line) <= _MOST_LINE_CHARS:
        return line
    alike = max((common_length(line, other) for other in counterparts[:_MOST_COUNTERPARTS]), default=0)
    start = 0 if alike < _MOST_LINE_CHARS - _LEAD_CHARS else alike - _LEAD_CHARS
    end = start + _MOST_LINE_CHARS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def nearest_passage(text: str, wanted: str) -> tuple[int, str] | None:
    """The line number and text of the passage most like `wanted`, if any is much like it."""
    lines = _lines(text[:_MOST_SEARCHED_CHARS])
    wanted = wanted[:_MOST_LINE_CHARS]
    height = len(_lines(wanted))
    words = set(_WORD.findall(wanted.lower()))
    totals = [
        0,
        *itertools.accumulate(len(words.intersection(_WORD.findall(line.lower()))) for line in lines),
    ]
    likely = heapq.nlargest(
        20, range(len(lines)), key=lambda at: totals[min(at + height, len(lines))] - totals[at]
    )
    passages = {at: "\n".join(lines[at : at + height])[:_MOST_LINE_CHARS] for at in likely}
    scores = {at: _likeness(passage, wanted) for at, passage in passages.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or scores[best] < 0.5:
        return None
    return best + 1, shown(passages[best])


def _likeness(passage: str, wanted: str) -> float:
    """Mostly the share of `wanted` that the passage has, since it may be a small part of a long line."""
    ours, theirs = (" ".join(text.lower().split())[:400] for text in (wanted, passage))
    matcher = difflib.SequenceMatcher(None, ours, theirs, autojunk=False)
    shared = sum(block.size for block in matcher.get_matching_blocks() if block.size > 1)
    return shared / max(len(ours), 1) + matcher.ratio() / 10


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
