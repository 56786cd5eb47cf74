"""Finds the formulas that depend on some cells: directly or through others, on any sheet, by name or by table.

Where it cannot tell exactly, it errs towards more formulas.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from carrel.authoring.sheets.sheet_xml import Position, Sheet
from carrel.authoring.sheets.workbook_xml import ListedTable, Workbook
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, MOST_ROWS
from carrel.documents.formats.sheets.references import Area

Place = tuple[Sheet, Position]

_FINDS_ITS_CELLS = {"INDIRECT", "OFFSET"}
_STRETCHES_A_RANGE = {"SUMIF", "AVERAGEIF"}  # the last range is taken to be as long as the first
_WIDEST_INDEXED = 64
_ANY_COLUMN = -1
_EVERY_CELL = Area(0, 0, MOST_ROWS - 1, MOST_COLUMNS - 1)
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")


class Inputs(NamedTuple):
    """What a formula reads."""

    areas: list[tuple[Sheet, Area]]
    functions: set[str]
    """The functions that it calls. A `:` among them stands for a range whose ends are computed."""

    @property
    def are_unknown(self) -> bool:
        return ":" in self.functions or not self.functions.isdisjoint(_FINDS_ITS_CELLS)


def inputs_of(book: Workbook, sheet: Sheet, text: str, row: int = 0) -> Inputs:
    """Work out what a formula in that sheet and row reads."""
    inputs = Inputs([], set())
    _collect(book, sheet, text, row, inputs, names=set())
    return inputs


class Dependencies:
    """What each of a workbook's formulas reads, and which formulas read a cell."""

    def __init__(self, book: Workbook) -> None:
        self.inputs: dict[Place, Inputs] = {}
        self._readers: defaultdict[tuple[Sheet, Area], list[Place]] = defaultdict(list)
        self._unknown: list[Place] = []
        for sheet in book.sheets:
            for position, formula in sheet.formulas.items():
                inputs = self.inputs[sheet, position] = inputs_of(book, sheet, formula.text, position[0])
                if inputs.are_unknown or formula.kind == "dataTable":
                    self._unknown.append((sheet, position))
                for area in inputs.areas:
                    self._readers[area].append((sheet, position))

    def downstream(self, cells: Iterable[Place]) -> set[Place]:
        """Return the formulas whose results may change with these cells."""
        waiting = list(cells)
        if not waiting:
            return set()
        index = self._index()
        levels = {level for _, _, level, _ in index}
        unreached = dict(self._readers)
        found: set[Place] = set()

        def reach(formulas: Iterable[Place]) -> None:
            for sheet, position in formulas:
                if (sheet, position) not in found:
                    found.add((sheet, position))
                    waiting.extend((sheet, cell) for cell in sheet.formulas[position].area.cells())

        reach(self._unknown)
        while waiting:
            sheet, (row, column) = waiting.pop()
            for level in levels:
                for key in ((sheet, column, level, row >> level), (sheet, _ANY_COLUMN, level, row >> level)):
                    for area in index.pop(key, ()):
                        reach(unreached.pop((sheet, area), ()))
        return found

    def _index(self) -> dict[tuple[Sheet, int, int, int], list[Area]]:
        """List the areas by sheet, column and block of rows, so that a cell finds its own in a few steps."""
        index = defaultdict(list)
        for sheet, area in self._readers:
            is_wide = area.right - area.left >= _WIDEST_INDEXED
            columns = [_ANY_COLUMN] if is_wide else range(area.left, area.right + 1)
            for level, block in _blocks(area.top, area.bottom + 1):
                for column in columns:
                    index[sheet, column, level, block].append(area)
        return index


def _blocks(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cover rows with the fewest blocks. A block of some level has the rows for which `row >> level` is its number."""
    level = 0
    while start < end:
        if start % 2:
            yield level, start
        if end % 2:
            yield level, end - 1
        start = (start + 1) // 2
        end //= 2
        level += 1


def _collect(book: Workbook, own: Sheet, text: str, row: int, inputs: Inputs, names: set[str]) -> None:
    """Add what a formula, or the meaning of the last of `names`, reads."""
    for token in references.TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "sign" and token[0] == ":":
            inputs.functions.add(":")
        if kind not in ("area", "function", "name", "columns"):
            continue
        sheets = _sheets(book, references.sheet_of(token)) if token["sheet"] else [own]
        word = token["name"] or token["function"] or token["table"] or ""
        if kind == "area":
            area = references.area_of(token["area"])
            if names and token["area"].count("$") < len(re.findall(r"[A-Za-z]+|\d+", token["area"])):
                area = _EVERY_CELL  # a name without `$` means other cells in each formula
            elif not inputs.functions.isdisjoint(_STRETCHES_A_RANGE) and not area.is_one_cell:
                area = area._replace(bottom=MOST_ROWS - 1)
            inputs.areas.extend((sheet, area) for sheet in sheets)
        elif kind != "function" and (table := book.tables.get(word.casefold())):
            inputs.areas.append((table.sheet, _part_of(table, token["columns"] or "", row)))
        elif kind == "columns":  # of the table that the formula is in
            inputs.areas.extend((own, table.area) for table in book.tables.values() if table.sheet is own)
        elif sheets and (meaning := book.meaning_of(word, sheets[0])):
            if word not in names:
                names.add(word)
                _collect(book, sheets[0], meaning, row, inputs, names)
                names.remove(word)
        elif kind == "function":
            inputs.functions.add(references.plain_function_name(word))


def _sheets(book: Workbook, name: str) -> list[Sheet]:
    """Return the sheets that `Jan` or `Jan:Dec` stands for. There are none if it is in another file."""
    ends = [book.sheet_named(end) for end in name.split(":")]
    indexes = [book.sheets.index(end) for end in ends if end]
    return book.sheets[min(indexes) : max(indexes) + 1] if indexes else []


def _part_of(table: ListedTable, specifier: str, row: int) -> Area:
    """Return the cells that a specifier such as `[[#This Row],[Amount]]` may mean."""
    words = [word.casefold() for word in _BRACKETED.findall(specifier)]
    area = table.area
    if "#this row" in words:
        area = area._replace(top=row, bottom=row)
    headings = [heading.casefold() for heading in table.headings]
    named = [word for word in words if not word.startswith("#")]
    if named and all(word in headings for word in named):
        columns = [area.left + headings.index(word) for word in named]
        area = area._replace(left=min(columns), right=max(columns))
    return area
