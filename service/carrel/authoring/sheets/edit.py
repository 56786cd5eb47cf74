"""Sets cells of a workbook: refuses those that cannot be set alone, writes the rest, and updates the formulas."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from carrel.authoring.sheets import copies, new_formulas
from carrel.authoring.sheets.calculation import Calculation, name_of
from carrel.authoring.sheets.dependencies import Place
from carrel.authoring.sheets.sheet_xml import (
    CellFormula,
    Element,
    Sheet,
    Stored,
    store,
    stored_in,
    write_formula,
)
from carrel.authoring.sheets.tables import some
from carrel.authoring.sheets.values import Cell, Formula, storable
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets import dates, xlsx_elements
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, MOST_ROWS, position
from carrel.documents.formats.sheets.references import Area, area_of
from carrel.errors import CarrelError, bad_argument, quoted

_ADDRESS = re.compile(r"(?:(?P<sheet>.+)!)?\$?(?P<column>[A-Za-z]{1,3})\$?(?P<row>[1-9][0-9]{0,6})")
_BUILT_IN_FORMATS = {date: 14, datetime: 22, time: 21, timedelta: 46}


class _Reserved(NamedTuple):
    """Cells that cannot be set."""

    area: Area
    what: str
    hint: str
    exception: tuple[int, int] | None = None


def place_of(address: str, book: Workbook, sheet: Sheet) -> Place:
    """Find the cell that `B5` means on `sheet`, or that `Rates!B5` or a defined name means."""
    found = _ADDRESS.fullmatch((book.meaning_of(address, sheet) or address).strip())
    row, column = position(found["column"] + found["row"]) if found else (MOST_ROWS, MOST_COLUMNS)
    if found is None or row >= MOST_ROWS or column >= MOST_COLUMNS:
        hint = 'Name each cell on its own, as in {"B5": 900, "Rates!C2": 0.2}.'
        raise bad_argument("cells", f"names {quoted(address, 60)}, which is not one cell.", hint)
    if name := found["sheet"]:
        sheet = book.choose_sheet(name[1:-1].replace("''", "'") if name.startswith("'") else name)
    return sheet, (row, column)


def set_cells(book: Workbook, cells: dict[Place, Cell], *, tells_of_replaced: bool = True) -> list[str]:
    """Change the workbook. Returns remarks."""
    sheets = list(dict.fromkeys(sheet for sheet, _ in cells))
    for sheet in sheets:
        _check_free(book, sheet, [cell for own, cell in cells if own is sheet])
    replaced = [place for place in cells if place[1] in place[0].formulas]
    calculation = Calculation(book, list(cells))
    for place, value in cells.items():
        _write(book, place, storable(value, name_of(place)))
    if replaced:
        book.drop_calculation_chain()
    remarks = calculation.finish()
    copies.update_charts(book, calculation.changed)
    remarks += copies.remarks_on_newer_charts(book, calculation.changed)
    remarks += copies.mark_pivot_tables(book, calculation.changed)
    lost = [name_of(place) for place in replaced if not isinstance(cells[place], Formula)]
    if lost and tells_of_replaced:
        remarks.append(f"A value has replaced the formula in {some(lost)}.")
    return [*remarks, *_other_remarks(book, cells, sheets)]


def content_of(book: Workbook, place: Place) -> tuple[object, ...]:
    """A cell's formula, value and style, in a form that is equal however they are stored."""
    sheet, position = place
    cell = sheet.find(*position)
    formula = sheet.formulas.get(position)
    value: object = stored_in(cell)
    match value:
        case Stored("s", index) if xlsx_elements.whole_number(index) < len(book.shared_strings):
            value = Stored("str", book.shared_strings[xlsx_elements.whole_number(index)])
        case Stored("n", number):
            value = number.removesuffix(".0")
    return formula and formula.text, value, None if cell is None else cell.get("s")


def _check_free(book: Workbook, sheet: Sheet, cells: list[tuple[int, int]]) -> None:
    if sheet.root.find("{*}sheetData") is None:
        raise bad_argument("sheet", f"is {quoted(sheet.name)}, which is a chart.", "Name a sheet with cells.")
    columns_by_row: dict[int, list[int]] = {}
    for row, column in cells:
        columns_by_row.setdefault(row, []).append(column)
    for area, what, hint, exception in _reserved(book, sheet):
        for row in range(area.top, area.bottom + 1):
            for column in columns_by_row.get(row, ()):
                if area.holds(row, column) and (row, column) != exception:
                    detail = (
                        f"{name_of((sheet, (row, column)))} is part of {what} {area}. Nothing was changed."
                    )
                    raise CarrelError("invalid_argument", detail, hint)


def _reserved(book: Workbook, sheet: Sheet) -> Iterator[_Reserved]:
    for merged in sheet.root.iterfind("{*}mergeCells/{*}mergeCell"):
        if merged.get("ref"):
            area = area_of(merged.get("ref"))
            yield _Reserved(area, "the merged cells", "Set the first of them.", (area.top, area.left))
    for formula in sheet.formulas.values():
        if not formula.area.is_one_cell:
            yield _Reserved(formula.area, "the array formula in", "Set the cells that it is computed from.")
    for pivot in sheet.part.related("pivotTable"):
        for location in pivot.root().iterfind("{*}location"):
            area = area_of(location.attrib["ref"])
            yield _Reserved(area, "the pivot table in", "Set the cells that it sums up.")
    for table in book.tables.values():
        if table.sheet is sheet and table.has_header:
            hint = "Formulas and filters refer to a table's headings, so rename one in a spreadsheet."
            yield _Reserved(table.area._replace(bottom=table.area.top), "a table's header,", hint)


def _write(book: Workbook, place: Place, value: Cell) -> None:
    sheet, (row, column) = place
    sheet.remove_formula(row, column)
    cell = sheet.cell(row, column)
    if isinstance(value, Formula):
        text = new_formulas.stored_form(value.source, book, sheet, name_of(place))
        store(cell, None)
        write_formula(cell, text)
        sheet.formulas[row, column] = CellFormula(text, Area(row, column, row, column), is_new=True)
    elif isinstance(value, date | time | timedelta):
        _write_date(book, cell, value)
    elif isinstance(value, bool):
        store(cell, Stored("b", str(int(value))))
    elif isinstance(value, int | float):
        store(cell, Stored("n", repr(value).removesuffix(".0")))
    else:
        store(cell, Stored("inlineStr", value) if value else None)


def _write_date(book: Workbook, cell: Element, value: date | time | timedelta) -> None:
    """Store a date. A cell that would show it as a number is given a date's format."""
    if isinstance(value, timedelta):
        days = value / timedelta(days=1)
    else:
        days = dates.serial_number(value.isoformat(), book.since_1904)
    store(cell, Stored("n", repr(days).removesuffix(".0")))
    style = xlsx_elements.whole_number(cell.get("s"))
    if not book.shows_dates(style):
        cell.set("s", str(book.with_number_format(style, _BUILT_IN_FORMATS[type(value)])))


def _other_remarks(book: Workbook, cells: dict[Place, Cell], sheets: list[Sheet]) -> Iterator[str]:
    texts = [place for place, value in cells.items() if isinstance(value, str) and value.startswith("=")]
    if texts:
        yield f'A string is stored as text, also in {some(map(name_of, texts))}. formula("…") makes a formula.'
    for sheet in sheets:
        if sheet.root.find("{*}sheetProtection[@sheet='1']") is not None:
            yield f"The sheet {quoted(sheet.name)} is protected against changes, and was changed all the same."
    for table in book.tables.values():
        below = table.area._replace(top=table.area.bottom + 1, bottom=table.area.bottom + 1)
        if any((table.sheet, cell) in cells for cell in below.cells()):
            yield f"The table {table.name} still ends at row {table.area.bottom + 1}, and so do formulas over it."
