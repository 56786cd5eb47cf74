"""Works out what a formula reads, and spells it in plain ranges: without names, tables or runs of sheets."""

import re
from dataclasses import dataclass, field

from carrel.authoring.sheets.sheet_xml import Position, Sheet
from carrel.authoring.sheets.workbook_xml import ListedTable, Workbook
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, MOST_ROWS
from carrel.documents.formats.sheets.references import Area

_FINDS_ITS_CELLS = {"INDIRECT", "OFFSET"}
_STRETCHES_A_RANGE = {"SUMIF", "AVERAGEIF"}  # the last range is taken to be as long as the first
_EVERY_CELL = Area(0, 0, MOST_ROWS - 1, MOST_COLUMNS - 1)
_BRACKETED = re.compile(r"\[((?:'.|[^\[\]'])+)\]")
_ESCAPED = re.compile("'(.)")
_RELATIVE = re.compile(r"(?<![$A-Za-z])[A-Za-z]|(?<![$0-9])[0-9]")
_DEEPEST_NAME = 16


@dataclass(slots=True)
class Inputs:
    """What a formula reads."""

    plain_text: str = ""
    areas: list[tuple[Sheet, Area]] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)
    are_unknown: bool = False
    """Whether it may read other cells too, which only computing it would tell."""
    obstacle: str = ""
    """Why `plain_text` does not mean the same, if it does not. It continues a sentence about the formula."""


def inputs_of(book: Workbook, sheet: Sheet, text: str, position: Position = (0, 0)) -> Inputs:
    """Work out what the formula in that sheet and cell reads."""
    resolver = _Resolver(book, sheet, position)
    resolver.inputs.plain_text = references.TOKEN.sub(resolver.plain, text)
    return resolver.inputs


class _Resolver:
    def __init__(self, book: Workbook, sheet: Sheet, position: Position) -> None:
        self.inputs = Inputs()
        self._book = book
        self._sheet = sheet
        self._position = position
        self._names: list[str] = []  # whose meanings are being resolved

    def plain(self, token: re.Match[str]) -> str:
        """Record what a token reads, and return its plain spelling."""
        kind = token.lastgroup
        if kind not in ("area", "function", "name", "columns"):
            if token[0] == ":":  # a range whose ends are computed
                self.inputs.are_unknown = True
            return token[0]
        sheets = self._sheets(token)
        if not sheets:
            self.inputs.obstacle = "refers to another file"
            return token[0]
        if kind == "area":
            return self._area(token, sheets)
        word = token["name"] or token["function"] or token["table"] or ""
        if kind == "columns" or (kind == "name" and word.casefold() in self._book.tables):
            return self._table(word, token["columns"] or "")
        meaning = self._book.meaning_of(word, sheets[0])
        if kind == "name":
            return self._name(word, meaning) if meaning else token[0]
        if meaning and meaning.upper().startswith("_XLFN.LAMBDA"):
            self._name(word, meaning)
        self._function(references.plain_function_name(word))
        return token[0]

    def _sheets(self, token: re.Match[str]) -> list[Sheet]:
        """Return the sheets that `Jan` or `Jan:Dec` stands for. There are none if it is in another file."""
        if not token["sheet"]:
            return [self._sheet]
        ends = [self._book.sheet_named(end) for end in references.sheet_of(token).split(":")]
        indexes = [self._book.sheets.index(end) for end in ends if end]
        return self._book.sheets[min(indexes) : max(indexes) + 1] if len(indexes) == len(ends) else []

    def _function(self, name: str) -> None:
        self.inputs.functions.add(name)
        if name in _FINDS_ITS_CELLS:
            self.inputs.are_unknown = True
        if name == "INDIRECT" and (self._book.has_names or self._book.tables):
            self.inputs.obstacle = "calls INDIRECT, in a workbook with names or tables"

    def _area(self, token: re.Match[str], sheets: list[Sheet]) -> str:
        area = references.area_of(token["area"])
        if self._names and _RELATIVE.search(token["area"]):
            self.inputs.obstacle = "uses a name that means other cells in each formula"
            area = _EVERY_CELL
        elif not self.inputs.functions.isdisjoint(_STRETCHES_A_RANGE):
            area = area._replace(bottom=MOST_ROWS - 1)
        self.inputs.areas += [(sheet, area) for sheet in sheets]
        if not token["sheet"]:
            return token[0]
        return ",".join(references.on_sheet(sheet.name, token["area"]) for sheet in sheets)

    def _name(self, name: str, meaning: str) -> str:
        if name in self._names or len(self._names) > _DEEPEST_NAME:
            self.inputs.obstacle = "uses a name that refers to itself"
            return name
        self._names.append(name)
        text = references.TOKEN.sub(self.plain, meaning)
        self._names.pop()
        return text if references.TOKEN.fullmatch(text) else f"({text})"

    def _table(self, name: str, specifier: str) -> str:
        own = (each for each in self._book.tables.values() if each.sheet is self._sheet)
        around = (each for each in own if each.area.holds(*self._position))
        table = self._book.tables.get(name.casefold()) if name else next(around, None)
        area = _part_of(table, specifier, self._position[0]) if table else None
        if table is None or area is None:
            self.inputs.obstacle = "refers to a part of a table that is not there"
            return name + specifier
        self.inputs.areas.append((table.sheet, area))
        return references.on_sheet(table.sheet.name, str(area))


def _part_of(table: ListedTable, specifier: str, row: int) -> Area | None:
    """Return the cells that a specifier such as `[[#This Row],[Amount]]` means."""
    top, left, bottom, right = table.area
    first = top + 1 if table.has_header else top
    last = bottom - 1 if table.has_totals else bottom
    parts = {"#all": [top, bottom], "#data": [first, last]}
    if table.has_header:
        parts["#headers"] = [top]
    if table.has_totals:
        parts["#totals"] = [bottom]
    if first <= row <= last:
        parts["#this row"] = [row]
    headings = [heading.casefold() for heading in table.headings]
    rows: list[int] = []
    columns = []
    for word in _BRACKETED.findall(specifier.casefold()):
        heading = _ESCAPED.sub(r"\1", word)
        if word in parts:
            rows += parts[word]
        elif heading in headings:
            columns.append(left + headings.index(heading))
        else:
            return None
    return Area(
        min(rows, default=first),
        min(columns, default=left),
        max(rows, default=last),
        max(columns, default=right),
    )
