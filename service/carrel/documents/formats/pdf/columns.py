"""Finds the columns of prose on a page, which are read one after the other.

A *gutter* is an upright strip that no piece crosses, over several rows. A table has gutters too, so one counts
only if what stands on its two sides does not belong together row by row.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from carrel.documents.formats.pdf.pieces import Piece
from carrel.documents.formats.pdf.rows import Row, Rules, is_marker, is_number, line_of, spacing

# In heights of a line.
_NARROWEST_GUTTER = 0.5
_NARROWEST_COLUMN = 6
_SECTION_GAP = 2.1

_FEWEST_ROWS = 2
_SENTENCE_END = re.compile(r"\w\w[.!?。](?: |$)")
_MOST_EDGES = 24


class _Gutter(NamedTuple):
    x: float
    start: int
    end: int
    """The rows that it runs through are `rows[start:end]`."""


def blocks_of(rows: list[Row], rules: Rules) -> Iterator[list[Row]]:
    """Split rows into blocks with no columns of prose in them, in the order of reading."""
    waiting = [rows]
    while waiting:
        block = waiting.pop()
        for x, start, end in _gutters(block):
            left, right = _sides(block[start:end], x)
            if _are_columns(left, right, x, rules):
                waiting += [part for part in (block[end:], right, left, block[:start]) if part]
                break
        else:
            yield block


def _gutters(rows: list[Row]) -> list[_Gutter]:
    """List the gutters, the longest first."""
    gutters: list[_Gutter] = []
    for x, width in _left_edges(rows):
        is_free = [all(piece.left > x or piece.right < x - width for piece in row) for row in rows]
        start = 0
        for free, run in groupby(is_free):
            end = start + len(list(run))
            if free and end - start >= _FEWEST_ROWS:
                gutters += _sections(rows, _Gutter(x, start, end))
            start = end
    return sorted(gutters, key=lambda gutter: (gutter.start - gutter.end, gutter.x))


def _left_edges(rows: list[Row]) -> list[tuple[float, float]]:
    """List where a column may start, with how wide its gutter must be: where words have something to their left."""
    edges: dict[int, list[Piece]] = {}
    for above, row in pairwise([[], *rows]):
        for piece in row:
            is_beside = piece is not row[0] or (above and above[0].right < piece.left)
            if is_beside and not is_number(piece.text):
                edges.setdefault(round(piece.left / 3), []).append(piece)
    common = sorted(edges.values(), key=len, reverse=True)[:_MOST_EDGES]
    return [
        (min(piece.left for piece in pieces) - 1.5, _NARROWEST_GUTTER * pieces[0].height - 1.5)
        for pieces in common
        if len(pieces) >= _FEWEST_ROWS
    ]


def _sections(rows: list[Row], gutter: _Gutter) -> Iterator[_Gutter]:
    """Cut a gutter where the page is blank from side to side, as it is under a running head."""
    start = gutter.start
    for at in range(gutter.start + 1, gutter.end):
        is_blank = spacing(rows[at - 1], rows[at]) > _SECTION_GAP
        if is_blank and not _run_on(rows[start:at], rows[at : gutter.end], gutter.x):
            yield gutter._replace(start=start, end=at)
            start = at
    yield gutter._replace(start=start)


def _run_on(above: list[Row], below: list[Row], x: float) -> bool:
    """Whether the order of drawing shows that the columns go on past a blank."""
    left_above, right_above = _sides(above, x)
    left_below, _ = _sides(below[:2], x)
    goes_on_right = any(row[-1].left >= x for row in below)
    if len(right_above) < _FEWEST_ROWS or not (left_above and left_below and goes_on_right):
        return False
    return left_above[-1][0].order < left_below[0][0].order < right_above[-1][0].order


def _sides(rows: list[Row], x: float) -> tuple[list[Row], list[Row]]:
    left = ([piece for piece in row if piece.left < x] for row in rows)
    right = ([piece for piece in row if piece.left >= x] for row in rows)
    return list(filter(None, left)), list(filter(None, right))


def _are_columns(left: list[Row], right: list[Row], x: float, rules: Rules) -> bool:
    if min(len(left), len(right)) < _FEWEST_ROWS or _is_chance(left, right):
        return False
    is_drawn_apart = _is_drawn_apart(left, right)
    near_left = _nearest_column([row[-1] for row in left], is_left=True)
    near_right = _nearest_column([row[0] for row in right], is_left=False)
    is_left_prose = _is_prose(near_left)
    is_right_prose = _is_prose(near_right)
    has_prose = is_left_prose or is_right_prose
    if not (has_prose or is_drawn_apart) or _is_ruled(left, right, x, rules):
        return False
    if is_left_prose and is_right_prose:
        return is_drawn_apart or not _have_level_paragraphs(near_left, near_right)
    if has_prose and is_drawn_apart and _numbers_lines(left, right):
        return True
    if _lacks_labels(left) or _lacks_labels(right):
        return False
    level_share = _share_of_level_rows(left, right)
    is_out_of_step = level_share < 0.5
    if is_drawn_apart and level_share < 0.8:
        return True
    prose, other = (near_left, right) if is_left_prose else (near_right, left)
    has_sentences = any(_SENTENCE_END.search(line.text) for line in prose)
    return has_prose and (has_sentences or is_drawn_apart or is_out_of_step) and _flows_past(prose, other)


def _is_chance(left: list[Row], right: list[Row]) -> bool:
    """Whether a short and narrow gutter is only the wide spaces of a few lines, which lie roughly under each other."""
    starts = sorted(row[0].left for row in right)
    width = starts[0] - max(row[-1].right for row in left)
    is_slight = len(right) <= 3 and width < 2 * right[0][0].height
    return is_slight and all(other - one > 0.1 for one, other in pairwise(starts))


def _numbers_lines(left: list[Row], right: list[Row]) -> bool:
    """Whether one side numbers the lines of the other, as in a pleading."""
    return len(left) >= len(right) and all(line_of(row).isdigit() for row in left)


def _lacks_labels(side: list[Row]) -> bool:
    """Whether most rows are only numbers, which mean nothing without what stands beside them."""
    bare = sum(all(is_number(piece.text) or is_marker(piece.text) for piece in row) for row in side)
    return bare > len(side) / 2


def _is_drawn_apart(left: list[Row], right: list[Row]) -> bool:
    """Whether one side is drawn and then the other, but for a stray line or two."""
    drawn = sorted([(row[0].order, "left") for row in left] + [(row[0].order, "right") for row in right])
    turns = len(list(groupby(side for _, side in drawn)))
    return turns <= 2 + min(len(left), len(right)) // 6


def _nearest_column(pieces: list[Piece], *, is_left: bool) -> list[Piece]:
    """Leave out the pieces of a farther column, which are nearest only where this one has no line."""
    nearest = max(pieces, key=lambda piece: piece.right if is_left else -piece.left)
    beside = [piece for piece in pieces if piece.overlaps(nearest)]
    widest = max(beside, key=lambda piece: piece.right - piece.left)
    return [piece for piece in pieces if piece.overlaps(widest)]


def _is_prose(lines: list[Piece]) -> bool:
    """Whether most lines fill their column, and many go on with the sentence of the line before."""
    if len(lines) < _FEWEST_ROWS:
        return False
    widths = sorted(line.right - line.left for line in lines)
    usual = widths[len(widths) // 2]
    if usual < _NARROWEST_COLUMN * lines[0].height or usual < 0.7 * widths[len(widths) * 9 // 10]:
        return False
    going_on = sum(_goes_on(before, line, usual) for before, line in pairwise(lines))
    return going_on >= 0.4 * (len(lines) - 1)


def _goes_on(before: Piece, line: Piece, width: float) -> bool:
    """Whether a line goes on with a sentence, in a column of that width."""
    if before.baseline - line.baseline > 2.2 * line.height or before.right - before.left < 0.75 * width:
        return False
    first = line.text[0]
    if first.islower():
        return " " in before.text
    if first.isupper():
        last_word = before.text.rpartition(" ")[2]
        return last_word.endswith((",", "-")) or (
            last_word.isalpha() and len(last_word) <= 3 and last_word.islower()
        )
    return first.isalpha() and before.text[-1] not in ".:?!。؟"  # a script without capitals


def _is_ruled(left: list[Row], right: list[Row], x: float, rules: Rules) -> bool:
    """Whether lines cross the gutter between the rows, as those of a table do."""
    top = max(left[0][0].baseline, right[0][0].baseline)
    bottom = min(left[-1][0].baseline, right[-1][0].baseline)
    gutter_left = max(row[-1].right for row in left)
    levels = rules.levels_across(gutter_left - 5, x + 5)
    inner = [level for level in levels if bottom < level < top]
    return bool(inner) and len(levels) >= 3


def _have_level_paragraphs(left: list[Piece], right: list[Piece]) -> bool:
    """Whether the paragraphs of both sides all start level, as the cells of a table without lines do."""
    left_starts = _paragraph_starts(left)
    right_starts = _paragraph_starts(right)
    if len(left_starts) < 2 or len(left_starts) != len(right_starts):
        return False
    return all(abs(one - other) < 2 for one, other in zip(left_starts, right_starts, strict=True))


def _paragraph_starts(lines: list[Piece]) -> list[float]:
    """Return the baselines of the lines that have more room above them than others do."""
    closest = min(before.baseline - line.baseline for before, line in pairwise(lines))
    return [
        line.baseline for before, line in pairwise(lines) if before.baseline - line.baseline > 1.15 * closest
    ]


def _share_of_level_rows(left: list[Row], right: list[Row]) -> float:
    """Return how many of the shorter side's rows are level with one of the other side."""
    shorter, longer = sorted((left, right), key=len)
    baselines = [row[0].baseline for row in longer]
    level = [row for row in shorter if any(abs(row[0].baseline - y) < 0.3 * row[0].height for y in baselines)]
    return len(level) / len(shorter)


def _flows_past(prose: list[Piece], other: list[Row]) -> bool:
    """Whether sentences run on past the rows of the other side. In a table, each row would start one."""
    width = median(line.right - line.left for line in prose)
    starts = [line for before, line in pairwise(prose) if not _goes_on(before, line, width)]
    breaks = [line.baseline + 0.5 * line.height for line in starts]
    beside = [row for row in other if prose[-1].baseline - 2 <= row[0].baseline <= prose[0].baseline + 2]
    entries = [row[0].baseline for row in beside if not row[0].text[0].islower()]
    passed = sum(not any(lower < y < upper for y in breaks) for upper, lower in pairwise(entries))
    return passed >= 2 and passed > 0.5 * (len(entries) - 1)
