"""Compares two sequences of lines (`hunks`), and merges two edits of one text (`merge`).

The merge follows the rules of `git merge-file`. An undo uses it to keep later edits, and the web editor to
save over a file that has changed meanwhile.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from carrel.text.encodings import UTF8, Encoding, by_bom, is_binary, usual_line_end

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LINE_OF_CR_TEXT = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MOST_PAIRS = 1_000_000_000  # about a sixth of a second for the exact comparison
_MOST_EDITS = 5000


class Hunk(NamedTuple):
    """One difference: the lines `old[start:end]` were replaced by `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


class _LineEdit(NamedTuple):
    """One side's change: `lines` replace those of the base from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]


def hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """List where two texts differ. There is at least one equal line between any two hunks."""
    head = common_length(old, new)
    tail = common_length(old[head:][::-1], new[head:][::-1])
    old_end = len(old) - tail
    new_end = len(new) - tail
    middle_pairs = _matching_lines(old[head:old_end], new[head:new_end])
    pairs = [(head + old_index, head + new_index) for old_index, new_index in middle_pairs]
    pairs.append((old_end, new_end))

    # Whatever lies between two pairs of equal lines is a hunk.
    found: list[Hunk] = []
    start = new_start = head
    for old_index, new_index in pairs:
        if old_index > start or new_index > new_start:
            found.append(Hunk(start, old_index, new_start, new_index))
        start = old_index + 1
        new_start = new_index + 1
    return _slide_down(found, old, new)


def merge(base: bytes, ours: bytes, theirs: bytes, *, neighbours: bool = False) -> bytes | None:
    """Apply both sides' changes to `base`.

    Returns None if they change the same or neighbouring lines, or if one of the three is not text. With
    `neighbours`, changes to neighbouring lines are merged too, as long as their order is not in doubt.
    """
    encoding = _common_encoding((base, ours, theirs))
    if encoding is None:
        return None
    try:
        base_lines = _split_lines(encoding.decode(base))
        our_lines = _split_lines(encoding.decode(ours))
        their_lines = _split_lines(encoding.decode(theirs))
    except UnicodeError:
        return None
    edits = _edits(base_lines, our_lines) | _edits(base_lines, their_lines)  # one that both made counts once
    merged = _apply_edits(base_lines, sorted(edits), neighbours)
    return None if merged is None else encoding.encode("".join(merged))


def common_length(left: Sequence[Hashable], right: Sequence[Hashable]) -> int:
    """Count the items that two sequences share at their start."""
    return sum(takewhile(bool, map(eq, left, right)))  # with no loop in Python, since the texts may be long


def _common_encoding(texts: Sequence[bytes]) -> Encoding | None:
    """Return an encoding that splits all the texts into lines, or None if there is none.

    Lines are compared as bytes, so the true encoding matters only where a line feed is wider than one byte.
    """
    if any(map(is_binary, texts)):
        return None
    encodings = {found if found and found.unit > 1 else UTF8 for found in map(by_bom, texts)}
    return encodings.pop() if len(encodings) == 1 else None


def _split_lines(text: str) -> list[str]:
    pattern = _LINE_OF_CR_TEXT if usual_line_end(text) == "\r" else _LINE
    return pattern.findall(text)


def _edits(base: list[str], side: list[str]) -> set[_LineEdit]:
    return {
        _LineEdit(hunk.start, hunk.end, tuple(side[hunk.new_start : hunk.new_end]))
        for hunk in hunks(base, side)
    }


def _apply_edits(base: list[str], edits: list[_LineEdit], neighbours: bool) -> list[str] | None:
    """Apply sorted edits to the base. Returns None if two of them conflict."""
    merged: list[str] = []
    previous = None
    copied_until = 0
    for edit in edits:
        if edit.start < copied_until:
            return None
        if previous is not None and edit.start == previous.end:
            insert_at_one_place = previous.start == edit.end
            last_line_is_open = bool(merged) and not merged[-1].endswith(("\r", "\n"))
            if not neighbours or insert_at_one_place or last_line_is_open:
                return None
        merged += base[copied_until : edit.start]
        merged += edit.lines
        previous = edit
        copied_until = edit.end
    return merged + base[copied_until:]


def _slide_down(found: list[Hunk], old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Move each pure insertion or deletion as far down as it goes, and join the hunks that then meet.

    Lines added or removed among equal ones could stand in several places. Like git, this takes the last.
    """
    later_hunks: list[Hunk] = []  # from the last one backwards
    for start, end, new_start, new_end in reversed(found):
        limit = later_hunks[-1].start if later_hunks else len(old)
        is_deletion = new_start == new_end
        is_insertion = start == end
        while end < limit and (
            (is_deletion and old[start] == old[end]) or (is_insertion and new[new_start] == new[new_end])
        ):
            start += 1
            end += 1
            new_start += 1
            new_end += 1
        if later_hunks and end == limit:
            following = later_hunks.pop()
            end = following.end
            new_end = following.new_end
        later_hunks.append(Hunk(start, end, new_start, new_end))
    return later_hunks[::-1]


def _matching_lines(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Yield the old and the new index of each line that stays. Huge texts that differ widely yield none."""
    # A line that only one side has cannot stay. Without those, the two sides are mostly the same.
    line_ids = {line: number for number, line in enumerate(set(old) & set(new))}
    old_indexes = [index for index, line in enumerate(old) if line in line_ids]
    new_indexes = [index for index, line in enumerate(new) if line in line_ids]
    old_ids = [line_ids[old[index]] for index in old_indexes]
    new_ids = [line_ids[new[index]] for index in new_indexes]
    if old_ids == new_ids:
        yield from zip(old_indexes, new_indexes, strict=True)
        return
    from rapidfuzz.distance import Indel, Levenshtein

    if len(old_ids) * len(new_ids) <= _MOST_PAIRS:
        blocks = Indel.opcodes(old_ids, new_ids).as_matching_blocks()
    else:
        distance = Levenshtein.distance(old_ids, new_ids, score_cutoff=_MOST_EDITS)
        if distance > _MOST_EDITS:
            return
        blocks = Levenshtein.opcodes(old_ids, new_ids, score_hint=distance).as_matching_blocks()
    for block in blocks:
        old_block = old_indexes[block.a : block.a + block.size]
        new_block = new_indexes[block.b : block.b + block.size]
        yield from zip(old_block, new_block, strict=True)
