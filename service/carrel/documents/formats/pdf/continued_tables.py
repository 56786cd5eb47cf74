"""Lines up a table that has no headings with the earlier one that it continues, on its page or the one before.

By itself it would lack any column that is empty in it, and its amounts would stand under the wrong headings.
"""

from typing import NamedTuple

from carrel.documents.formats.pdf.rows import is_amount
from carrel.documents.formats.pdf.table_columns import Column

_LINED_UP = 1.5  # points
_LAST_TABLES = 2  # of a page, whose footer may be a table too


class Grid(NamedTuple):
    """The columns that a table is written in."""

    columns: list[Column]
    is_reversed: bool
    """Whether it is read from the other side than its page is."""


class EarlierTables:
    """The grids of this page's latest tables, and of the last ones on the page before."""

    def __init__(self) -> None:
        self._on_last_page: list[Grid] = []
        self._on_this_page: list[Grid] = []

    def turn_page(self) -> None:
        self._on_last_page = self._on_this_page
        self._on_this_page = []

    def add(self, grid: Grid) -> None:
        self._on_this_page = [*self._on_this_page, grid][-_LAST_TABLES:]

    def continued_by(self, columns: list[Column]) -> tuple[Grid, list[int]] | None:
        """Find the latest grid that these columns go on with, and the place of each in it."""
        if _have_headings(columns):
            return None
        grids = self._on_last_page if len(self._on_this_page) < _LAST_TABLES else []
        if any(map(_has_amounts, columns)):
            grids = grids + self._on_this_page
        elif self._on_this_page:  # only its place tells whether a table of words has headings
            return None
        for grid in reversed(grids):
            if places := _places_in(grid, columns):
                return grid, places
        return None


def _have_headings(columns: list[Column]) -> bool:
    tops = [column.pieces[min(column.pieces)] for column in columns if _has_amounts(column)]
    if not tops:
        return 0 not in columns[0].pieces  # its corner is blank
    return not all(is_amount(top.text) for top in tops)


def _has_amounts(column: Column) -> bool:
    return any(is_amount(piece.text) for piece in column.pieces.values())


def _places_in(grid: Grid, columns: list[Column]) -> list[int]:
    """Return the index of the grid's column that each stands under. Empty unless each has one of its own."""
    places: list[int] = []
    for column in columns:
        above = [place for place, earlier in enumerate(grid.columns) if _stands_under(column, earlier)]
        if len(above) != 1 or above[0] in places:
            return []
        places += above
    return places


def _stands_under(column: Column, earlier: Column) -> bool:
    """Words must line up with the earlier ones. Amounts need not, since the earlier column may be only a heading."""
    if column.right <= earlier.left or earlier.right <= column.left:
        return False
    if _has_amounts(column):
        return True
    at_left = column.left - earlier.left
    at_right = column.right - earlier.right
    at_centre = (at_left + at_right) / 2
    return min(abs(at_left), abs(at_right), abs(at_centre)) < _LINED_UP
