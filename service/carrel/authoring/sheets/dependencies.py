"""Finds the formulas that depend on some cells: directly or through others, on any sheet, by name or by table.

Where it cannot tell exactly, it errs towards more formulas.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from carrel.authoring.sheets.inputs import Inputs, inputs_of
from carrel.authoring.sheets.sheet_xml import Position, Sheet
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets.references import Area

Place = tuple[Sheet, Position]
_Block = tuple[Sheet, int, int, int]
"""A sheet, a column, a level and a number. It has the rows for which `row >> level` is that number."""

_WIDEST_INDEXED = 64
_ANY_COLUMN = -1


class Dependencies:
    """What each of a workbook's formulas reads, and which formulas read a cell."""

    def __init__(self, book: Workbook) -> None:
        self.inputs: dict[Place, Inputs] = {}
        self._book = book
        self._readers: defaultdict[tuple[Sheet, Area], set[Place]] = defaultdict(set)
        self._may_read_any: set[Place] = set()
        # With the areas listed by block, a cell finds those that hold it in a few steps.
        self._areas: defaultdict[_Block, list[Area]] = defaultdict(list)
        self._levels: set[int] = set()
        self.update((sheet, position) for sheet in book.sheets for position in sheet.formulas)

    def update(self, places: Iterable[Place]) -> None:
        """Take note of the formulas that these cells now have, if any."""
        for place in places:
            sheet, position = place
            if old := self.inputs.pop(place, None):
                self._may_read_any.discard(place)
                for area in old.areas:
                    self._readers[area].discard(place)
            if formula := sheet.formulas.get(position):
                inputs = self.inputs[place] = inputs_of(self._book, sheet, formula.text, position)
                if inputs.are_unknown or formula.kind == "dataTable":
                    self._may_read_any.add(place)
                for area in inputs.areas:
                    if area not in self._readers:
                        self._index(*area)
                    self._readers[area].add(place)

    def downstream(self, cells: Iterable[Place]) -> set[Place]:
        """Return the formulas whose results may change with these cells."""
        waiting = list(cells)
        if not waiting:
            return set()
        blocks_left = dict(self._areas)
        areas_left = dict(self._readers)
        found: set[Place] = set()

        def reach(formulas: set[Place]) -> None:
            for sheet, position in formulas - found:
                found.add((sheet, position))
                waiting.extend((sheet, cell) for cell in sheet.formulas[position].area.cells())

        reach(self._may_read_any)
        while waiting:
            sheet, (row, own_column) = waiting.pop()
            for level in self._levels:
                for column in (own_column, _ANY_COLUMN):
                    for area in blocks_left.pop((sheet, column, level, row >> level), ()):
                        reach(areas_left.pop((sheet, area), set()))
        return found

    def _index(self, sheet: Sheet, area: Area) -> None:
        is_wide = area.right - area.left >= _WIDEST_INDEXED
        columns = [_ANY_COLUMN] if is_wide else range(area.left, area.right + 1)
        for level, number in _blocks(area.top, area.bottom + 1):
            self._levels.add(level)
            for column in columns:
                self._areas[sheet, column, level, number].append(area)


def _blocks(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cover the rows from `start` to before `end` with the fewest blocks. Yields each one's level and number."""
    level = 0
    while start < end:
        if start % 2:
            yield level, start
        if end % 2:
            yield level, end - 1
        start = (start + 1) // 2
        end //= 2
        level += 1
