"""Excel 2003's XML Spreadsheet, which many programs export under the name `.xls`."""

from contextlib import suppress
from xml.etree.ElementTree import Element, fromstring

from carrel.documents.formats import html
from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import attribute
from carrel.documents.formats.sheets import dates, numbers
from carrel.documents.formats.sheets.grid import Grid
from carrel.documents.text_writer import TextWriter

_NAMED = {"General Number": 0, "Fixed": 2, "Standard": 4, "Currency": 7, "Percent": 10, "Scientific": 11}
_NAMED |= {"General Date": 22, "Short Date": 14, "Medium Date": 15, "Long Date": 14}
_NAMED |= {"Short Time": 20, "Medium Time": 18, "Long Time": 19}
_CODES = {name: numbers.BUILT_IN[key] for name, key in _NAMED.items()} | {"Euro Currency": "€#,##0.00"}
_CODES |= {"Yes/No": '"Yes";"Yes";"No"', "True/False": '"True";"True";"False"', "On/Off": '"On";"On";"Off"'}
_COLUMNS = 16384


def read(data: bytes, out: TextWriter) -> None:
    book = fromstring(html.source(data, out).lstrip())
    codes: dict[str, str] = {}
    for style in book.iterfind("{*}Styles/{*}Style"):
        code = attribute(style.find("{*}NumberFormat"), "Format") or codes.get(attribute(style, "Parent"), "")
        codes[attribute(style, "ID")] = _CODES.get(code, code)
    for sheet in book.iterfind("{*}Worksheet"):
        is_hidden = "Hidden" in sheet.findtext("{*}WorksheetOptions/{*}Visible", "")
        grid = Grid(attribute(sheet, "Name"), out, hidden=is_hidden)
        column_styles = {}
        for first, last, column in _placed(sheet.findall("{*}Table/{*}Column"), "Span"):
            for at in range(first, min(last + 1, _COLUMNS)):
                column_styles[at] = attribute(column, "StyleID")
                if attribute(column, "Hidden") == "1":
                    grid.hidden_columns.add(at)
        for number, _, row in _placed(sheet.findall("{*}Table/{*}Row"), "Span"):
            if attribute(row, "Hidden") == "1":
                grid.hidden_rows.add(number)
            for at, _, cell in _placed(row.findall("{*}Cell"), "MergeAcross"):
                name = attribute(cell, "StyleID") or attribute(row, "StyleID") or column_styles.get(at, "")
                _read_cell(cell, codes.get(name, ""), number, at, grid)
        grid.write()


def _placed(elements: list[Element], span: str) -> list[tuple[int, int, Element]]:
    """Each with its first and last place. One says where it is only if it does not follow the one before."""
    placed, last = [], -1
    for element in elements:
        first = int(attribute(element, "Index") or last + 2) - 1
        last = first + int(attribute(element, span, "0"))
        placed.append((first, last, element))
    return placed


def _read_cell(cell: Element, code: str, row: int, column: int, grid: Grid) -> None:
    value = cell.find("{*}Data")
    text = "" if value is None else "".join(value.itertext())
    kind = attribute(value, "Type")
    with suppress(ValueError):
        if kind == "Number":
            text = numbers.format_number(float(text), code)
        elif kind == "DateTime" and code:
            text = numbers.format_number(dates.serial(text.replace("1899-12-31", "1899-12-30")), code)
        elif kind == "Boolean":
            text = "TRUE" if text == "1" else "FALSE"
    if not text and kind != "String" and (formula := attribute(cell, "Formula")):
        grid.put_formula(row, column, formula)
    grid.put(row, column, text)
    for note in cell.iterfind("{*}Comment"):
        grid.put(row, column, text_marks.comment("".join(note.itertext())))
    grid.merge(row, row + int(attribute(cell, "MergeDown", "0")), column)
