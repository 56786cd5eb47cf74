"""Comparing lists of lines, and merging three texts by the rules of `git merge-file`."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from carrel.text.encodings import UTF8, by_bom, is_binary, usual_line_end

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LINE_OF_CR_TEXT = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MOST_PAIRS = 1_000_000_000  # about a sixth of a second for the exact comparison
_MOST_EDITS = 5000


class Hunk(NamedTuple):
    """Lines of the old text, and those of the new that stand in their place."""

    start: int
    end: int
    new_start: int
    new_end: int


def hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Where two texts differ, with at least one equal line between any two."""
    head = common_length(old, new)
    tail = common_length(old[head:][::-1], new[head:][::-1])
    pairs = _matching(old[head : len(old) - tail], new[head : len(new) - tail])
    found: list[Hunk] = []
    start = new_start = head
    for at, new_at in [*((a + head, b + head) for a, b in pairs), (len(old) - tail, len(new) - tail)]:
        if at > start or new_at > new_start:
            found.append(Hunk(start, at, new_start, new_at))
        start, new_start = at + 1, new_at + 1
    return _slid_down(found, old, new)


def merge(base: bytes, ours: bytes, theirs: bytes, *, neighbours: bool = False) -> bytes | None:
    """`base` with both sides' changes. None if they change the same or neighbouring lines, or it is no text.

    With `neighbours`, changes to neighbouring lines are merged too, as long as their order is not in doubt.
    """
    texts = (base, ours, theirs)
    # Lines are compared as bytes, so which encoding it is matters only where a line feed is wider than one.
    encodings = {found if found and found.unit > 1 else UTF8 for found in map(by_bom, texts)}
    if len(encodings) > 1 or any(map(is_binary, texts)):
        return None
    (encoding,) = encodings
    try:
        old, *sides = (_lines(encoding.decode(text)) for text in texts)
    except UnicodeError:
        return None
    edits = sorted(
        {
            (hunk.start, hunk.end, tuple(side[hunk.new_start : hunk.new_end]))
            for side in sides
            for hunk in hunks(old, side)
        }
    )
    lines, began, done = list[str](), -1, -1
    for start, end, replacement in edits:
        follows_on = neighbours and began != end and (not lines or lines[-1][-1] in "\r\n")
        if start < done or (start == done and not follows_on):
            return None
        lines += old[max(done, 0) : start]
        lines += replacement
        began, done = start, end
    return encoding.encode("".join([*lines, *old[max(done, 0) :]]))


def common_length(left: Sequence[Hashable], right: Sequence[Hashable]) -> int:
    """How many items two sequences share at their start."""
    return sum(takewhile(bool, map(eq, left, right)))


def _lines(text: str) -> list[str]:
    return (_LINE_OF_CR_TEXT if usual_line_end(text) == "\r" else _LINE).findall(text)


def _slid_down(found: list[Hunk], old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Lines added or removed among equal ones could stand in several places. Like git, take the last."""
    slid: list[Hunk] = []
    for start, end, new_start, new_end in reversed(found):
        limit = slid[-1].start if slid else len(old)
        while end < limit and (
            (new_start == new_end and old[start] == old[end])
            or (start == end and new[new_start] == new[new_end])
        ):
            start, end, new_start, new_end = start + 1, end + 1, new_start + 1, new_end + 1
        if slid and end == limit:
            _, end, _, new_end = slid.pop()
        slid.append(Hunk(start, end, new_start, new_end))
    return slid[::-1]


def _matching(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The places of the lines that stay. Lines that only one side has cannot, and mostly the rest are the same."""
    shared = {line: number for number, line in enumerate(set(old) & set(new))}
    old_at, new_at = ([at for at, line in enumerate(side) if line in shared] for side in (old, new))
    left, right = [shared[old[at]] for at in old_at], [shared[new[at]] for at in new_at]
    if left == right:
        yield from zip(old_at, new_at, strict=True)
        return
    from rapidfuzz.distance import Indel, Levenshtein

    if len(left) * len(right) <= _MOST_PAIRS:
        blocks = Indel.opcodes(left, right).as_matching_blocks()
    elif (edits := Levenshtein.distance(left, right, score_cutoff=_MOST_EDITS)) <= _MOST_EDITS:
        blocks = Levenshtein.opcodes(left, right, score_hint=edits).as_matching_blocks()
    else:
        return
    for block in blocks:
        yield from zip(
            old_at[block.a : block.a + block.size], new_at[block.b : block.b + block.size], strict=True
        )
