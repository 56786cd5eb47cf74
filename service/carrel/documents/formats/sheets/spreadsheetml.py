"""Reads Excel 2003's XML Spreadsheet, which many programs export under the name `.xls`."""

from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring

from carrel.documents.formats import html
from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import attribute
from carrel.documents.formats.sheets import dates, formulas, numbers, references
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, Grid, NewGrid, Value
from carrel.documents.text_writer import TextWriter

_BUILT_IN_BY_NAME = {
    "General Number": 0,
    "Fixed": 2,
    "Standard": 4,
    "Currency": 7,
    "Percent": 10,
    "Scientific": 11,
}
_BUILT_IN_BY_NAME |= {"General Date": 22, "Short Date": 14, "Medium Date": 15, "Long Date": 14}
_BUILT_IN_BY_NAME |= {"Short Time": 20, "Medium Time": 18, "Long Time": 19}
_CODES_BY_NAME = {name: numbers.BUILT_IN[key] for name, key in _BUILT_IN_BY_NAME.items()} | {
    "Euro Currency": "€#,##0.00"
}
_CODES_BY_NAME |= {
    "Yes/No": '"Yes";"Yes";"No"',
    "True/False": '"True";"True";"False"',
    "On/Off": '"On";"On";"Off"',
}


class _Placed(NamedTuple):
    """A row, column or cell, with the first and the last index that it covers."""

    first: int
    last: int
    element: Element


def read_formulas(data: bytes, out: TextWriter) -> None:
    formulas.write_view(read, data, out)


def read(data: bytes, out: TextWriter, new_grid: NewGrid = Grid) -> None:
    book = fromstring(html.decode(data.lstrip(), out).lstrip())  # an XML declaration counts only at the start
    codes = _format_codes(book)
    for sheet in book.iterfind("{*}Worksheet"):
        is_hidden = "Hidden" in sheet.findtext("{*}WorksheetOptions/{*}Visible", "")
        grid = new_grid(attribute(sheet, "Name"), out, hidden=is_hidden)
        _read_sheet(sheet, codes, grid)
        grid.write()


def _format_codes(book: Element) -> dict[str, str]:
    """Return the code of each style's number format, by the style's id."""
    codes: dict[str, str] = {}
    for style in book.iterfind("{*}Styles/{*}Style"):
        code = attribute(style.find("{*}NumberFormat"), "Format") or codes.get(attribute(style, "Parent"), "")
        codes[attribute(style, "ID")] = _CODES_BY_NAME.get(code, code)
    return codes


def _read_sheet(sheet: Element, codes: dict[str, str], grid: Grid) -> None:
    column_styles = {}
    for columns in _place(sheet.findall("{*}Table/{*}Column"), "Span"):
        for column in range(columns.first, min(columns.last + 1, MOST_COLUMNS)):
            column_styles[column] = attribute(columns.element, "StyleID")
            if attribute(columns.element, "Hidden") == "1":
                grid.hidden_columns.add(column)
    for row in _place(sheet.findall("{*}Table/{*}Row"), "Span"):
        if attribute(row.element, "Hidden") == "1":
            grid.hidden_rows.add(row.first)
        row_style = attribute(row.element, "StyleID")
        for cell in _place(row.element.findall("{*}Cell"), "MergeAcross"):
            style = attribute(cell.element, "StyleID") or row_style or column_styles.get(cell.first, "")
            _read_cell(cell.element, codes.get(style, ""), row.first, cell.first, grid)


def _place(elements: list[Element], span_attribute: str) -> list[_Placed]:
    """Work out where each element is. One has an `Index`, from 1, only if it does not follow the one before."""
    placed = []
    last = -1
    for element in elements:
        index = attribute(element, "Index")
        first = int(index) - 1 if index else last + 1
        last = first + int(attribute(element, span_attribute, "0"))
        placed.append(_Placed(first, last, element))
    return placed


def _read_cell(cell: Element, code: str, row: int, column: int, grid: Grid) -> None:
    value = cell.find("{*}Data")
    text = "" if value is None else "".join(value.itertext())
    kind = attribute(value, "Type")
    typed: Value = text
    with suppress(ValueError):
        if kind == "Number":
            typed = numbers.typed_value(float(text), code)
            text = numbers.format_number(float(text), code)
        elif kind == "DateTime" and code:
            stamp = text.replace("1899-12-31", "1899-12-30")  # a time alone is stored on the 31st
            typed = numbers.typed_value(dates.serial_number(stamp), code)
            text = numbers.format_number(dates.serial_number(stamp), code)
        elif kind == "Boolean":
            typed = text == "1"
            text = "TRUE" if typed else "FALSE"
    grid.keep(row, column, typed)
    formula = attribute(cell, "Formula")
    if formula and grid.keeps_values:
        grid.keep_formula(row, column, references.from_r1c1(formula, row, column))
    if not text and kind != "String" and formula:
        grid.put_formula(row, column, formula)
    grid.put(row, column, text)
    for note in cell.iterfind("{*}Comment"):
        grid.put(row, column, text_marks.comment("".join(note.itertext())))
    grid.merge(row, row + int(attribute(cell, "MergeDown", "0")), column)
