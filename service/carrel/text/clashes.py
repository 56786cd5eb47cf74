"""Merges two edits of one text that `three_way_merge.merge` refuses, leaving open only the lines that both changed.

There are no conflict markers. The result is two whole texts, which differ only where the edits clash.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from carrel.text.comparing import pairing
from carrel.text.three_way_merge import Hunk, hunks

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_LINES_PAIRED = 2000


class Resolutions(NamedTuple):
    """Both sides' changes, with each clash decided for one side."""

    ours: str
    theirs: str


class _Edit(NamedTuple):
    """`text` replaces the lines of the base from `start` up to `end`."""

    start: int
    end: int
    text: str


def resolve(base: str, ours: str, theirs: str) -> Resolutions:
    """Apply both sides' changes to `base`. The texts have LF line ends."""
    lines = _LINE.findall(base)
    our_edits = set(_edits(lines, _LINE.findall(ours)))
    their_edits = set(_edits(lines, _LINE.findall(theirs)))
    for_us = []
    for_them = []
    for group in _overlapping(sorted(our_edits | their_edits)):
        by_us = [edit for edit in group if edit in our_edits]
        by_them = [edit for edit in group if edit in their_edits]
        for_us += by_us or by_them
        for_them += by_them or by_us
    return Resolutions(_applied(lines, for_us), _applied(lines, for_them))


def _edits(base: list[str], side: list[str]) -> Iterator[_Edit]:
    """One side's changes, in as small pieces as can be told apart. A line then clashes without its neighbours."""
    for hunk in hunks(base, side):
        old = base[hunk.start : hunk.end]
        new = side[hunk.new_start : hunk.new_end]
        for piece in _pieces(old, new):
            start = hunk.start + piece.start
            end = hunk.start + piece.end
            written = new[piece.new_start : piece.new_end]
            if not written or len(written) == end - start:
                for index, line in enumerate(written or [""] * (end - start), start):
                    yield _Edit(index, index + 1, line)
            else:
                yield _Edit(start, end, "".join(written))


def _pieces(old: list[str], new: list[str]) -> list[Hunk]:
    """Cut a hunk into the lines that became each other, and the stretches between those."""
    if not old or not new or len(old) + len(new) > _MOST_LINES_PAIRED:
        return [Hunk(0, len(old), 0, len(new))]
    pieces = []
    start = new_start = 0
    for pair in pairing.pair_up(old, new, may_join=False):
        if pair.start < pair.end and pair.new_start < pair.new_end:
            pieces += [Hunk(start, pair.start, new_start, pair.new_start), pair]
            start = pair.end
            new_start = pair.new_end
    return [*pieces, Hunk(start, len(old), new_start, len(new))]


def _overlapping(edits: list[_Edit]) -> Iterator[list[_Edit]]:
    """Group sorted edits that change the same lines, or add lines at the same place."""
    group: list[_Edit] = []
    end = 0
    for edit in edits:
        adds_at_same_place = bool(group) and group[-1].start == edit.end
        if group and edit.start >= end and not adds_at_same_place:
            yield group
            group = []
        group.append(edit)
        end = max(end, edit.end)
    if group:
        yield group


def _applied(base: list[str], edits: list[_Edit]) -> str:
    parts = []
    copied_until = 0
    for edit in edits:
        parts += [*base[copied_until : edit.start], edit.text]
        copied_until = edit.end
    *inner, last = [part for part in parts + base[copied_until:] if part] or [""]
    # One side's last line may have no line end, where the other has added lines after it.
    return "".join(part if part.endswith("\n") else part + "\n" for part in inner) + last
