"""Fits a table to the page: the width of each column and the size of its letters. Both formats use the same."""

import unicodedata
from typing import NamedTuple

from carrel.authoring.markdown.tree import Paragraph, Picture, Table, words_of

CELL_PADDING = 5
"""On each side of a cell's text, in points."""

_FONT_SIZES = (10, 9, 8)
_LONGEST_WORD = 14  # in ems. A longer one is broken
_PICTURE_WIDTH = 8
_NARROW = frozenset("iljtfrI.,:;'!|()-/ ")
_WIDE = frozenset("mwMW%@—")


class _Needs(NamedTuple):
    """The widths at which a column breaks no word, and no line."""

    least: float
    most: float


def fits(table: Table, width: float) -> bool:
    """Whether a table has room in that width without breaking its words."""
    return _least_width(_needs_in_ems(table), min(_FONT_SIZES)) <= width


def fit(table: Table, width: float) -> None:
    """Set a table's `font_size` and `shares`."""
    in_ems = _needs_in_ems(table)
    fitting_sizes = [size for size in _FONT_SIZES if _least_width(in_ems, size) <= width]
    size = max(fitting_sizes, default=min(_FONT_SIZES))
    needs = [_Needs(_in_points(least, size), _in_points(most, size)) for least, most in in_ems]
    widths = _widths(needs, width)
    table.font_size = size
    table.shares = [column / sum(widths) for column in widths]


def _widths(needs: list[_Needs], room: float) -> list[float]:
    """Widen the narrowest columns first, so that dates and amounts stay on one line and only prose wraps."""
    widths = [least for least, _ in needs]
    for level in range(int(room)):
        wider = [max(least, min(most, level)) for least, most in needs]
        if sum(wider) > room:
            break
        widths = wider
    return widths


def _least_width(in_ems: list[_Needs], size: float) -> float:
    return sum(_in_points(least, size) for least, _ in in_ems)


def _in_points(ems: float, size: float) -> float:
    return ems * size + 2 * CELL_PADDING


def _needs_in_ems(table: Table) -> list[_Needs]:
    rows = [table.header, *table.rows] if table.header else table.rows
    columns = []
    for cells in zip(*rows, strict=True):
        needs = [_needs_of_cell(cell) for cell in cells]
        columns.append(_Needs(max(least for least, _ in needs), max(most for _, most in needs)))
    return columns


def _needs_of_cell(cell: Paragraph) -> _Needs:
    text = words_of(cell)
    longest_word = max(map(_ems, text.split()), default=1)
    longest_line = max(1, *map(_ems, text.split("\n")))
    if any(isinstance(inline, Picture) for inline in cell.inlines):
        longest_line = max(longest_line, _PICTURE_WIDTH)
    return _Needs(min(longest_word, _LONGEST_WORD), longest_line)


def _ems(text: str) -> float:
    """About how wide a text is in a bold face, erring on the wide side."""
    return sum(map(_ems_of_character, text))


def _ems_of_character(character: str) -> float:
    if character in _NARROW:
        return 0.36
    if character in _WIDE or unicodedata.east_asian_width(character) in ("W", "F"):
        return 1
    return 0.76 if character.isupper() else 0.61
