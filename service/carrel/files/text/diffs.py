"""Comparing texts for a reader. difflib is quadratic, so it only ever sees a bounded part."""

import difflib
import heapq
import itertools
import re
from collections.abc import Iterator

from carrel.files.text.encodings import shown

_CONTEXT = 3
_MOST_LINES = 1500
_MOST_LINE_CHARS = 2000
_MOST_SEARCHED_CHARS = 2_000_000
_WORD = re.compile(r"\w+")
_HUNK_START = re.compile(r"(?<=[-+])\d+")


def unified_diff(old: str, new: str, path: str, limit: int) -> tuple[str, bool]:
    """The diff, of at most `limit` characters, and whether it was cut."""
    before, after = _lines(old), _lines(new)
    start = max(_common(iter(before), iter(after)) - _CONTEXT, 0)
    before, after = before[start:], after[start:]
    same_end = min(_common(reversed(before), reversed(after)), min(len(before), len(after)) - _CONTEXT)
    if (spare := same_end - _CONTEXT) > 0:
        before, after = before[:-spare], after[:-spare]
    lines = list(
        difflib.unified_diff(before[:_MOST_LINES], after[:_MOST_LINES], f"a/{path}", f"b/{path}", lineterm="")
    )
    cut = max(len(before), len(after)) > _MOST_LINES or any(len(line) > _MOST_LINE_CHARS for line in lines)
    diff = "".join(
        (
            _HUNK_START.sub(lambda number: str(int(number[0]) + start), line)
            if line[:2] == "@@"
            else _short(line)
        )
        + "\n"
        for line in lines
    )
    return shown(diff[:limit]), cut or len(diff) > limit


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


def _common(left: Iterator[str], right: Iterator[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, left, right)))


def _short(line: str) -> str:
    return line if len(line) <= _MOST_LINE_CHARS else line[:_MOST_LINE_CHARS] + "…"
