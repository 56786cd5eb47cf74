"""`Sheet`: the XML of one sheet, with the methods that find, add and fill its cells."""

import re
from bisect import bisect_left
from functools import cached_property
from typing import Any, NamedTuple

from lxml import etree

from carrel.documents.formats.shared.package import OfficePart
from carrel.documents.formats.sheets import references, xlsx_elements
from carrel.documents.formats.sheets.grid import cell_name
from carrel.documents.formats.sheets.references import Area, area_of

Element = Any
"""One of lxml's, which keeps a part's prefixes as they are. Excel depends on them."""
Position = tuple[int, int]
"""A row and a column, from 0."""

_HAS_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_HAS_CONTENT = re.compile(rb"<(?:\w+:)?(?:f|v|is)[ >]")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Stored(NamedTuple):
    """A value as a cell stores it."""

    kind: str
    """`n` for a number, `b` boolean, `e` error, `str` a formula's text, `s` a shared string's index."""
    text: str


class CellFormula(NamedTuple):
    text: str
    area: Area
    """The cells that hold its results: its own, unless it is an array formula."""
    kind: str = ""
    """`array`, `dataTable`, or empty."""
    is_new: bool = False


def parse(data: bytes) -> Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(data, parser)


def serialise(root: Element) -> bytes:
    data: bytes = etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)
    return data


def stored_in(cell: Element | None) -> Stored | None:
    """Return what a cell stores, or None if it is empty."""
    if cell is None:
        return None
    if cell.get("t") == "inlineStr":
        return Stored("str", "".join(map(xlsx_elements.rich_text, cell.iterfind("{*}is"))))
    kind = cell.get("t") or "n"
    text = cell.findtext("{*}v")
    return None if xlsx_elements.lacks_result(kind, text, is_uncalculated=False) else Stored(kind, text)


def store(cell: Element, value: Stored | None) -> None:
    """Replace a cell's value, and leave its style and formula."""
    namespace = cell.tag.removesuffix("c")
    etree.strip_elements(cell, namespace + "v", namespace + "is")
    cell.attrib.pop("t", None)
    cell.attrib.pop("vm", None)  # which refers to more about the old value
    if value is None:
        return
    if value.kind == "inlineStr":
        holder: Element = etree.SubElement(cell, namespace + "is")
        text: Element = etree.SubElement(holder, namespace + "t", {_XML_SPACE: "preserve"})
        text.text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value.text)
    else:
        holder = etree.SubElement(cell, namespace + "v")
        holder.text = value.text
    cell.insert(len(cell.findall(namespace + "f")), holder)
    if value.kind != "n":
        cell.set("t", value.kind)


def write_formula(cell: Element, text: str | None, array: Area | None = None) -> None:
    """Replace a cell's formula, or remove it."""
    tag = cell.tag.removesuffix("c") + "f"
    etree.strip_elements(cell, tag)
    if text is not None:
        element: Element = etree.SubElement(cell, tag, {"t": "array", "ref": str(array)} if array else {})
        element.text = text
        cell.insert(0, element)
    if array is None:
        cell.attrib.pop("cm", None)  # which marks an array that may grow


class Sheet:
    """One sheet. Its XML is parsed when it is first needed."""

    def __init__(self, name: str, part: OfficePart, *, is_hidden: bool) -> None:
        self.name = name
        self.part = part
        self.is_hidden = is_hidden
        self.is_changed = False
        self._cells_by_row: dict[int, dict[int, Element]] = {}
        self._sharing: dict[str, list[Position]] = {}

    @cached_property
    def root(self) -> Element:
        return parse(self.part.data())

    @cached_property
    def has_content(self) -> bool:
        return _HAS_CONTENT.search(self.part.data()) is not None

    @cached_property
    def formulas(self) -> dict[Position, CellFormula]:
        """The formula of each cell that has one, also where cells share its text."""
        if not _HAS_FORMULA.search(self.part.data()):
            return {}
        found = {}
        first_sharers: dict[str, tuple[int, int, str]] = {}
        for row, row_element in self._rows.items():
            if row_element.find("*/{*}f") is None:
                continue
            for column, cell in self._cells(row).items():
                element = cell.find("{*}f")
                if element is None:
                    continue
                text = element.text or ""
                kind = element.get("t", "")
                if kind == "shared":
                    self._sharing.setdefault(element.get("si"), []).append((row, column))
                    first_row, first_column, first = first_sharers.setdefault(
                        element.get("si"), (row, column, text)
                    )
                    text = text or references.moved(first, row - first_row, column - first_column)
                if kind in ("array", "dataTable"):
                    found[row, column] = CellFormula(text, area_of(element.get("ref") or cell.get("r")), kind)
                else:
                    found[row, column] = CellFormula(text, Area(row, column, row, column))
        return found

    @cached_property
    def hidden_rows(self) -> list[int]:
        return [row for row, element in self._rows.items() if element.get("hidden") in xlsx_elements.TRUE]

    def find(self, row: int, column: int) -> Element | None:
        return self._cells(row).get(column) if row in self._rows else None

    def positions(self) -> list[Position]:
        """Where it has cells, be they empty."""
        return [(row, column) for row in self._rows for column in self._cells(row)]

    def row_attributes(self, row: int) -> dict[str, str]:
        return dict(self._rows[row].attrib) if row in self._rows else {}

    def cell(self, row: int, column: int) -> Element:
        """Return a cell that is to be changed. A new one has the style of its row or column."""
        self.is_changed = True
        if row not in self._rows:
            self._add_row(row)
        cells = self._cells(row)
        if column not in cells:
            row_element = self._rows[row]
            row_element.attrib.pop("spans", None)
            cell = etree.SubElement(
                row_element, row_element.tag.removesuffix("row") + "c", r=cell_name(row, column)
            )
            row_element.insert(sum(1 for other in cells if other < column), cell)
            if style := self._style_at(row_element, column):
                cell.set("s", style)
            cells[column] = cell
            self._extend_dimension(row, column)
        return cells[column]

    def remove_formula(self, row: int, column: int) -> None:
        """Take a cell's formula away. Cells that shared it each get their own."""
        if (row, column) not in self.formulas:
            return
        cell = self.cell(row, column)
        for position in self._sharing.pop(cell.find("{*}f").get("si"), []):
            write_formula(self.cell(*position), self.formulas[position].text)
        write_formula(cell, None)
        del self.formulas[row, column]

    def cells_with_only(self, texts: dict[Position, str]) -> bytes:
        """Return the XML of the cells, with the formulas `texts` and no results for them. Other cells keep theirs."""
        rows = self.root.find("{*}sheetData")
        if rows is None:
            return b"<sheetData/>"
        swapped = []
        for position, formula in self.formulas.items():
            for row, column in formula.area.cells() if position in texts else [position]:
                cell = self.find(row, column)
                if cell is None:
                    continue
                other = etree.SubElement(rows, cell.tag, r=cell_name(row, column))
                if position in texts:
                    write_formula(other, texts.get((row, column)))
                else:
                    store(other, stored_in(cell))
                cell.getparent().replace(cell, other)
                swapped.append((cell, other))
        data: bytes = etree.tostring(rows, encoding="UTF-8", with_tail=False)
        for cell, other in reversed(swapped):
            other.getparent().replace(other, cell)
        return data

    @cached_property
    def _rows(self) -> dict[int, Element]:
        rows = {}
        row = -1
        for element in self.root.iterfind("{*}sheetData/{*}row"):
            row = xlsx_elements.row_of(element, row)
            element.set("r", str(row + 1))
            rows[row] = element
        return rows

    @cached_property
    def _row_numbers(self) -> list[int]:
        return sorted(self._rows)

    @cached_property
    def _column_styles(self) -> list[Element]:
        return list(self.root.iterfind("{*}cols/{*}col[@style]"))

    @cached_property
    def _dimension(self) -> Element | None:
        return self.root.find("{*}dimension[@ref]")

    def _cells(self, row: int) -> dict[int, Element]:
        if row not in self._cells_by_row:
            cells = self._cells_by_row[row] = {}
            column = -1
            for cell in self._rows[row].iterfind("{*}c"):
                column = xlsx_elements.column_of_cell(cell, column)
                if not cell.get("r"):  # it would move if a cell were put before it
                    cell.set("r", cell_name(row, column))
                cells[column] = cell
        return self._cells_by_row[row]

    def _add_row(self, row: int) -> None:
        rows = self.root.find("{*}sheetData")
        element = etree.SubElement(rows, rows.tag.removesuffix("sheetData") + "row", r=str(row + 1))
        index = bisect_left(self._row_numbers, row)
        if index < len(self._row_numbers):
            self._rows[self._row_numbers[index]].addprevious(element)
        self._row_numbers.insert(index, row)
        self._rows[row] = element

    def _style_at(self, row_element: Element, column: int) -> str | None:
        if row_element.get("customFormat") in xlsx_elements.TRUE:
            return str(row_element.get("s", ""))
        for columns in self._column_styles:
            if (
                xlsx_elements.whole_number(columns.get("min"))
                <= column + 1
                <= xlsx_elements.whole_number(columns.get("max"))
            ):
                return str(columns.get("style"))
        return None

    def _extend_dimension(self, row: int, column: int) -> None:
        if self._dimension is not None:
            top, left, bottom, right = area_of(self._dimension.get("ref"))
            extended = Area(min(top, row), min(left, column), max(bottom, row), max(right, column))
            self._dimension.set("ref", str(extended))
