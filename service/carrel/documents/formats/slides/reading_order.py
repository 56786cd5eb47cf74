"""Puts a slide's shapes into the order in which a person reads them. A file has them in the order of their making."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

Shape = TypeVar("Shape")

_MARGIN = 0.1
"""Boxes are often larger than their text, so this share at each side may overlap a neighbour."""
_MOST_HEIGHT_RATIO = 1.5
_MOST_SHAPES = 500


class Box(NamedTuple):
    """Where a shape is, in any unit."""

    left: float
    top: float
    width: float
    height: float

    def across(self) -> tuple[float, float]:
        return self.left + _MARGIN * self.width, self.left + (1 - _MARGIN) * self.width

    def down(self) -> tuple[float, float]:
        return self.top + _MARGIN * self.height, self.top + (1 - _MARGIN) * self.height


class _Placed(NamedTuple):
    box: Box
    place_in_file: int


def in_reading_order(shapes: Sequence[Shape], box_of: Callable[[Shape], Box | None]) -> list[Shape]:
    """Sort shapes from top to bottom, a column at a time. One that has no box stays behind the shape before it."""
    placed = []
    leading: list[Shape] = []
    runs: dict[int, list[Shape]] = {}
    run = leading
    for index, shape in enumerate(shapes):
        if box := box_of(shape):
            placed.append(_Placed(box, index))
            run = runs[index] = []
        run.append(shape)
    in_order = _ordered(placed) if len(placed) <= _MOST_SHAPES else _by_corner(placed)
    return leading + [shape for each in in_order for shape in runs[each.place_in_file]]


def _ordered(shapes: list[_Placed]) -> list[_Placed]:
    if len(shapes) < 2:
        return shapes
    columns = _split(shapes, Box.across)
    rows = _split(shapes, Box.down)
    if len(columns) == 1:
        pieces = _join_rows_that_share_columns(rows)
    elif len(rows) > 1 and _is_grid(shapes) and not _was_made_by_column(columns):
        pieces = rows
    else:
        pieces = columns
    if len(pieces) == 1:
        return _by_corner(shapes)
    return list(chain.from_iterable(map(_ordered, pieces)))


def _by_corner(shapes: list[_Placed]) -> list[_Placed]:
    return sorted(shapes, key=lambda shape: (shape.box.top, shape.box.left))


def _split(shapes: list[_Placed], extent: Callable[[Box], tuple[float, float]]) -> list[list[_Placed]]:
    """Cut along every gap that runs past all the shapes."""
    pieces: list[list[_Placed]] = []
    reached = float("-inf")
    for shape in sorted(shapes, key=lambda shape: extent(shape.box)):
        start, end = extent(shape.box)
        if start > reached:
            pieces.append([])
        pieces[-1].append(shape)
        reached = max(reached, end)
    return pieces


def _join_rows_that_share_columns(rows: list[list[_Placed]]) -> list[list[_Placed]]:
    """Keep a row of headings together with what stands under each of them."""
    joined = [rows[0]]
    for row in rows[1:]:
        has_columns = len(_split(joined[-1], Box.across)) > 1
        if has_columns and len(_split(joined[-1] + row, Box.across)) > 1:
            joined[-1] = joined[-1] + row
        else:
            joined.append(row)
    return joined


def _is_grid(shapes: list[_Placed]) -> bool:
    """Whether they are all about as high as each other, as labels with their values are."""
    heights = [shape.box.height for shape in shapes]
    return max(heights) <= _MOST_HEIGHT_RATIO * min(heights)


def _was_made_by_column(columns: list[list[_Placed]]) -> bool:
    """Whether a grid of two rows was made a column at a time, as headings with their texts are."""
    places = [shape.place_in_file for column in columns for shape in _by_corner(column)]
    return places == sorted(places) and all(len(column) <= 2 for column in columns)
