"""Makes a workbook of rows, with the library XlsxWriter. Its formulas are then set as any workbook's are."""

import io
import re
import sys
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple

import xlsxwriter
from lxml import etree

from carrel.authoring.sheets import edit, tables
from carrel.authoring.sheets.dependencies import Place
from carrel.authoring.sheets.layout import Layout
from carrel.authoring.sheets.sheet_xml import Sheet, stored_in
from carrel.authoring.sheets.values import Cell, Rows, storable
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents import Limits
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, MOST_ROWS, cell_name
from carrel.errors import CarrelError, quoted

_LONGEST_NAME = 31
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\\x00-\x1f]")
_WIDEST_UPRIGHT_PAGE = 90
_LINE_POINTS = 15
_HIGHEST_ROW_POINTS = 409
_CREATED = datetime(2000, 1, 1)  # so that the same rows give the same bytes
_OWN_FILE = Limits("", sys.maxsize, 0, "")
_LOOKS: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 13},
    "header": {"bold": True, "bottom": 1, "bg_color": "#EEF1F5"},
    "total": {"bold": True, "top": 1},
}
_PLACINGS: dict[str, dict[str, Any]] = {
    "usual": {},
    "right": {"align": "right"},
    "indented": {"align": "left", "indent": 1},
}


class NewSheet(NamedTuple):
    name: str
    rows: Rows
    units: dict[int, str]
    """The currency or `%` of the columns that have one."""


def make(sheets: list[NewSheet]) -> tuple[bytes, list[str]]:
    """Return an XLSX file, and remarks on it."""
    names = _allowed_names([sheet.name for sheet in sheets])
    remarks = [
        f"The sheet {quoted(sheet.name)} is named {quoted(name)}, since a workbook does not allow its name."
        for sheet, name in zip(sheets, names, strict=True)
        if name != sheet.name
    ]
    layouts = {
        name: Layout(_storable_rows(sheet), sheet.units) for name, sheet in zip(names, sheets, strict=True)
    }
    data = _write_values(layouts)
    formulas = {name: layout.formulas() for name, layout in layouts.items()}
    if not any(formulas.values()):
        return data, remarks
    book = Workbook(data, _OWN_FILE)
    cells: dict[Place, Cell] = {}
    for sheet in book.sheets:
        cells |= {(sheet, position): formula for position, formula in formulas[sheet.name].items()}
    remarks += edit.set_cells(book, cells)
    for sheet in book.sheets:
        if sheet.is_changed:
            _fit_results(sheet, layouts[sheet.name])
    return book.save(), remarks


def _allowed_names(wanted: list[str]) -> list[str]:
    names: list[str] = []
    taken = {"history"}  # Excel keeps this one for itself
    for each in wanted:
        stem = _NOT_IN_NAMES.sub("-", each)[:_LONGEST_NAME].strip("' ") or "Sheet"
        name = stem
        count = 1
        while name.casefold() in taken:
            count += 1
            ending = f" ({count})"
            name = stem[: _LONGEST_NAME - len(ending)] + ending
        taken.add(name.casefold())
        names.append(name)
    return names


def _storable_rows(sheet: NewSheet) -> Rows:
    if len(sheet.rows) > MOST_ROWS or any(len(row) > MOST_COLUMNS for row in sheet.rows):
        detail = f"{quoted(sheet.name)} is past a sheet's {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns."
        raise CarrelError("too_large", detail, "Split it into several sheets, or write a CSV.")
    return [
        [storable(cell, cell_name(row, column)) for column, cell in enumerate(cells)]
        for row, cells in enumerate(sheet.rows)
    ]


def _write_values(layouts: dict[str, Layout]) -> bytes:
    """Write everything but the formulas, whose cells get only their style."""
    target = io.BytesIO()
    book = xlsxwriter.Workbook(target, {"in_memory": True})
    book.set_properties({"created": _CREATED})

    @cache
    def style(look: str, code: str, wraps: bool, placing: str) -> Any:
        return book.add_format(
            {**_LOOKS[look], **_PLACINGS[placing], "valign": "top", "text_wrap": wraps, "num_format": code}
        )

    for name, layout in layouts.items():
        sheet = book.add_worksheet(name)
        for row, cells in enumerate(layout.rows):
            look = _look_of(layout, row)
            line_count = layout.line_count(row)
            if line_count > 1:
                sheet.set_row(row, min(line_count * _LINE_POINTS, _HIGHEST_ROW_POINTS))
            padding = [None] * (layout.width - len(cells)) if look in ("header", "total") else []
            for column, cell in enumerate(cells + padding):
                placing = _placing_of(layout, row, column) if isinstance(cell, str) else "usual"
                cell_style = style(look, layout.code_at(row, column), line_count > 1, placing)
                if cell is not None or look != "plain":
                    _write_cell(sheet, row, column, cell, cell_style)
        _set_up(sheet, layout)
    book.close()
    return target.getvalue()


def _look_of(layout: Layout, row: int) -> str:
    if row == layout.header:
        return "header"
    if layout.is_title(row):
        return "title"
    return "total" if row > 1 and tables.is_total(layout.rows[row]) else "plain"


def _placing_of(layout: Layout, row: int, column: int) -> str:
    """Say where a text stands in its cell: a heading over its figures, and other text clear of figures."""
    if layout.holds_figures[column]:
        return "right" if row == layout.header else "usual"
    return "indented" if column > 0 and layout.holds_figures[column - 1] else "usual"


def _write_cell(sheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
    if isinstance(cell, str) and cell.startswith("<r>") and cell.endswith("</r>"):
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)  # or it is taken for XML
    elif isinstance(cell, str) and cell:
        sheet.write_string(row, column, cell, style)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, style)
    elif isinstance(cell, int | float):
        sheet.write_number(row, column, cell, style)
    elif isinstance(cell, timedelta):
        sheet.write_number(row, column, cell / timedelta(days=1), style)
    elif isinstance(cell, date | time):
        sheet.write_datetime(row, column, cell, style)
    else:
        sheet.write_blank(row, column, None, style)


def _set_up(sheet: Any, layout: Layout) -> None:
    """Size the columns, and keep the header in view: on the screen, and on each printed page."""
    widths = layout.widths({})
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    sheet.fit_to_pages(1, 0)
    if sum(widths) > _WIDEST_UPRIGHT_PAGE:
        sheet.set_landscape()
    if layout.header is not None:
        sheet.freeze_panes(layout.header + 1, 0)
        sheet.repeat_rows(layout.header)


def _fit_results(sheet: Sheet, layout: Layout) -> None:
    """Widen the columns for the results of their formulas."""
    results: dict[tuple[int, int], Cell] = {}
    for position in sheet.formulas:
        if stored := stored_in(sheet.find(*position)):
            results[position] = float(stored.text) if stored.kind == "n" else stored.text
    columns = sheet.root.find("{*}cols")
    tag = columns[0].tag
    columns.clear()
    for number, width in enumerate(layout.widths(results), 1):
        etree.SubElement(
            columns, tag, min=str(number), max=str(number), width=str(width + 1), customWidth="1"
        )
