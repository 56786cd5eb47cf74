"""An OpenDocument spreadsheet, which stores each cell's text as it is shown."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.opendocument import OpenDocument
from carrel.documents.formats.shared.package import attribute, name_of
from carrel.documents.formats.sheets.grid import Grid
from carrel.documents.text_writer import TextWriter

_COLUMNS = 16384
_CELL_BYTES = 40  # that a cell would take in the file, had it not been given as a repeat
_UNSIGNED = re.compile(r"[^-−(\d]*(?=.*[1-9])[\d.,\s']+[^-−\w]*")
_VALUES = ("value", "date-value", "time-value", "boolean-value", "string-value")


def read(data: bytes, out: TextWriter) -> None:
    document = OpenDocument(data, out)
    for table in document.body.iterfind("{*}table"):
        is_hidden = document.style(table).get("display") == "false"
        grid = Grid(attribute(table, "name"), out, hidden=is_hidden)
        for columns, column in _repeated(_within(table, "table-column"), "columns"):
            if attribute(column, "visibility", "visible") != "visible":
                grid.hidden_columns.update(columns[:_COLUMNS])
        for rows, row in _repeated(_within(table, "table-row"), "rows"):
            for columns, cell in _repeated(iter(row), "columns"):
                _read_cell(document, cell, rows, columns, grid, out)
            if rows[0] in grid.rows and attribute(row, "visibility", "visible") != "visible":
                grid.hidden_rows.update(rows)
        grid.write()
        for shapes in table.iterfind("{*}shapes"):
            document.floating += shapes
        document.write_floating(is_alone=not grid.rows, label="[Text box] ")
        document.write_margins(document.style(table).get("master-page-name", ""))


def _read_cell(
    document: OpenDocument, cell: Element, rows: range, columns: range, grid: Grid, out: TextWriter
) -> None:
    formula = attribute(cell, "formula")
    text = document.cell_text(cell) or next(filter(None, (attribute(cell, name) for name in _VALUES)), "")
    if attribute(cell, "value").startswith("-") and _UNSIGNED.fullmatch(text):
        text = "-" + text  # red alone marks it as a loss
    if text:
        if len(rows) * len(columns) > 1:
            out.unpack(len(rows) * len(columns) * (_CELL_BYTES + len(text)))
        for row in rows:
            for column in columns:
                grid.put(row, column, text)
        grid.merge(rows[0], rows[0] + int(attribute(cell, "number-rows-spanned", "1")) - 1, columns[0])
    elif formula and cell.find("{*}p") is None and attribute(cell, "value-type") != "string":
        grid.put_formula(rows[0], columns[0], formula.removeprefix("of:"))


def _within(table: Element, name: str) -> Iterator[Element]:
    """Rows and columns may be in groups."""
    for child in table:
        if name_of(child) == name:
            yield child
        elif name_of(child).endswith(("-group", "-rows", "-columns")):
            yield from _within(child, name)


def _repeated(elements: Iterator[Element], what: str) -> Iterator[tuple[range, Element]]:
    start = 0
    for element in elements:
        count = max(1, int(attribute(element, f"number-{what}-repeated", "1")))
        yield range(start, start + count), element
        start += count
