"""Tells which lines of a table are one row, whose cells are wrapped."""

import re
from itertools import pairwise
from statistics import median

from carrel.documents.formats.pdf.pieces import Piece
from carrel.documents.formats.pdf.rows import (
    HALF_LINE,
    WRAPPED,
    Row,
    is_amount,
    is_number,
    spacing,
    straddles,
)

Cells = dict[int, list[Piece]]
"""A table's row: the lines of each cell that is not empty, by the index of its column."""

_CLOSER = 0.9  # of the distance between two rows
_WRAPPED_HEADING = 1.7  # between baselines, in heights of a line
_WITH_UNIT = re.compile(r"[-+−(]?\d[\d.,]*\)? ?[a-z]{1,3}")


def table_rows(rows: list[Row], lines: list[Cells], levels: list[float]) -> list[Cells]:
    """Join the lines that are one row. `lines` has the pieces of `rows` by column, and `levels` the rules' heights."""
    is_ruled_off = [
        any(lower[0].baseline < level < upper[0].baseline for level in levels)
        for upper, lower in pairwise(rows)
    ]
    is_grid = _is_grid(lines, is_ruled_off)
    first_rule = is_ruled_off.index(True) if is_grid else 0
    distances = [spacing(upper, lower) for upper, lower in pairwise(rows)]
    above_amounts = [
        distance for distance, line in zip(distances, lines[1:], strict=True) if _has_amounts(line)
    ]
    closer = min(_CLOSER * median(above_amounts or [0]), WRAPPED)
    table = lines[:1]
    is_head = not _has_amounts(lines[0])
    is_begun = False  # whether the line above was the first of a tall cell, whose neighbours are centred
    for index, line in enumerate(lines[1:]):
        above = table[-1]
        distance = distances[index]
        is_head = is_head and not _has_amounts(line)
        next_distance = min(distances[index + 1 : index + 2], default=WRAPPED)
        begins = (
            not is_grid and 0 not in line and not _has_amounts(line) and next_distance < _CLOSER * distance
        )
        # No rule need part the headings from what stands above the table.
        is_apart = is_ruled_off[index] or (index < first_rule and distance > _WRAPPED_HEADING)
        if is_apart or _both_have_amounts(above, line) or (begins and not is_head):
            is_joined = False
        elif is_head and _is_stacked(above, line, distance):
            is_joined = True
        elif distance < closer and _has_amounts(above) and not _has_amounts(line):
            is_joined = line.keys() <= above.keys()
        else:
            is_joined = (
                is_grid or (is_begun and line.keys() >= above.keys()) or _goes_on(above, line, distance)
            )
        is_begun = begins and not is_head and not _has_amounts(line) and next_distance < WRAPPED
        if is_joined:
            for place, pieces in line.items():
                above.setdefault(place, []).extend(pieces)
        else:
            table.append(line)
    return table


def _is_grid(lines: list[Cells], is_ruled_off: list[bool]) -> bool:
    """Whether there is a rule under each row, and not just under the headings and above the total."""
    bands = [lines[:1]]
    for line, is_first in zip(lines[1:], is_ruled_off, strict=True):
        if is_first:
            bands.append([])
        bands[-1].append(line)
    if len(bands) < 3 or any(_both_have_amounts(*pair) for band in bands for pair in pairwise(band)):
        return False
    # A band whose lines are all full is several rows, unless its first cell is wrapped.
    full = max(map(len, lines))
    return all(sum(len(line) == full and _starts_afresh(line) for line in band) <= 2 for band in bands[1:])


def _starts_afresh(line: Cells) -> bool:
    return not any(pieces[0].text[0].islower() for pieces in line.values())


def _has_amounts(line: Cells) -> bool:
    return any(is_amount(pieces[-1].text) for pieces in line.values())


def _both_have_amounts(above: Cells, line: Cells) -> bool:
    """Whether joining two lines would put two amounts into one cell."""
    shared = above.keys() & line.keys()
    pairs = [(above[place][-1].text, line[place][0].text) for place in shared]
    if any(_WITH_UNIT.fullmatch(upper) and _WITH_UNIT.fullmatch(lower) for upper, lower in pairs):
        return True
    return any(is_amount(lower) and is_number(upper) for upper, lower in pairs)


def _goes_on(above: Cells, line: Cells, distance: float) -> bool:
    """Whether a line has the wrapped ends of the cells above it."""
    shared = above.keys() & line.keys()
    if distance < HALF_LINE:  # cells of different heights are centred
        return not any(is_number(above[place][-1].text) for place in shared)
    if distance > WRAPPED or not shared:
        return False
    if any(is_number(line[place][0].text) or is_number(above[place][-1].text) for place in shared):
        return False
    if 0 not in line:
        return 0 in above and shared == line.keys()
    if 0 not in above or above[0][-1].text.endswith(":") or not line[0][0].text[0].islower():
        return False
    is_label_alone = len(above) == 1 or len(line) == 1
    return is_label_alone or (not above[0][0].text[0].islower() and not _has_amounts(line))


def _is_stacked(above: Cells, line: Cells, distance: float) -> bool:
    """Whether a line is the lower part of the headings above it, each of which is over one column."""
    if distance > WRAPPED or 0 in above or not above.keys() <= line.keys():
        return False
    lower = [pieces[0] for pieces in line.values()]
    if straddles([pieces[-1] for pieces in above.values()], lower):
        return False
    return all(above[place][-1].overlaps(line[place][0]) for place in above)
