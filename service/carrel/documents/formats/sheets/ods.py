"""Reads an OpenDocument spreadsheet. It stores each cell's text as it is shown, so no number needs formatting."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.opendocument import OpenDocument
from carrel.documents.formats.shared.package import attribute, name_of
from carrel.documents.formats.sheets import formulas, numbers, references
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, Grid, NewGrid, Value
from carrel.documents.text_writer import TextWriter

_CELL_BYTES = 40  # that a cell would take in the file, had it not been given as a repeat
_NUMBER_WITHOUT_SIGN = re.compile(r"[^-−(\d]*(?=.*[1-9])[\d.,\s']+[^-−\w]*")
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_PADDED_NUMBER = re.compile(r"0\d+")
_VALUE_ATTRIBUTES = ("value", "date-value", "time-value", "boolean-value", "string-value")


def read_formulas(data: bytes, out: TextWriter) -> None:
    formulas.write_view(read, data, out)


def read(data: bytes, out: TextWriter, new_grid: NewGrid = Grid) -> None:
    document = OpenDocument(data, out)
    for table in document.body.iterfind("{*}table"):
        is_hidden = document.style(table).get("display") == "false"
        grid = new_grid(attribute(table, "name"), out, hidden=is_hidden)
        if not grid.is_wanted:
            continue
        for columns, column in _with_ranges(_rows_or_columns(table, "table-column"), "columns"):
            if attribute(column, "visibility", "visible") != "visible":
                grid.hidden_columns.update(columns[:MOST_COLUMNS])
        for rows, row in _with_ranges(_rows_or_columns(table, "table-row"), "rows"):
            for columns, cell in _with_ranges(iter(row), "columns"):
                _read_cell(document, cell, rows, columns, grid, out)
            if rows[0] in grid.rows and attribute(row, "visibility", "visible") != "visible":
                grid.hidden_rows.update(rows)
        if grid.keeps_values:
            continue
        grid.write()
        for shapes in table.iterfind("{*}shapes"):
            document.pending_drawings += shapes
        document.write_pending_drawings(is_alone=not grid.rows, label="[Text box] ")
        document.write_margins_and_notes(document.style(table).get("master-page-name", ""))


def _read_cell(
    document: OpenDocument, cell: Element, rows: range, columns: range, grid: Grid, out: TextWriter
) -> None:
    """Put a cell into the grid, at each of the rows and columns that it is repeated over."""
    formula = attribute(cell, "formula")
    text = document.cell_text(cell) or _stored_value(cell)
    if attribute(cell, "value").startswith("-") and _NUMBER_WITHOUT_SIGN.fullmatch(text):
        text = "-" + text  # red alone marks it as a loss
    if formula and grid.keeps_values:
        grid.keep_formula(rows[0], columns[0], references.from_open_formula(formula))
    if text:
        value = _typed_value(cell, text) if grid.keeps_values else None
        copies = len(rows) * len(columns)
        if copies > 1:
            out.count_unpacked(copies * (_CELL_BYTES + len(text)))
        for row in rows:
            for column in columns:
                grid.put(row, column, text)
                grid.keep(row, column, value)
        rows_spanned = int(attribute(cell, "number-rows-spanned", "1"))
        grid.merge(rows[0], rows[0] + rows_spanned - 1, columns[0])
    elif formula and cell.find("{*}p") is None and attribute(cell, "value-type") != "string":
        grid.put_formula(rows[0], columns[0], formula.removeprefix("of:"))


def _typed_value(cell: Element, text: str) -> Value:
    """Return a cell's value. `text` is what it shows, with its comments."""
    if cell.find("{*}annotation") is not None:
        text = "\n".join("".join(line.itertext()) for line in cell.iterfind("{*}p"))
    if text.startswith("#") or _PADDED_NUMBER.fullmatch(text):  # an error is stored with the number 0
        return text
    with suppress(ValueError):
        if number := attribute(cell, "value"):
            return numbers.typed_value(float(number), "General")
        if stamp := attribute(cell, "date-value"):
            return datetime.fromisoformat(stamp) if "T" in stamp else date.fromisoformat(stamp)
    if truth := attribute(cell, "boolean-value"):
        return truth == "true"
    if found := _DURATION.fullmatch(attribute(cell, "time-value")):
        elapsed = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=float(found[4]))
        if found[1]:
            return -elapsed
        return elapsed if elapsed.days else (datetime.min + elapsed).time()
    return text


def _stored_value(cell: Element) -> str:
    values = (attribute(cell, name) for name in _VALUE_ATTRIBUTES)
    return next(filter(None, values), "")


def _rows_or_columns(table: Element, name: str) -> Iterator[Element]:
    """Yield a table's elements of that name, also those within groups."""
    for child in table:
        if name_of(child) == name:
            yield child
        elif name_of(child).endswith(("-group", "-rows", "-columns")):
            yield from _rows_or_columns(child, name)


def _with_ranges(elements: Iterator[Element], what: str) -> Iterator[tuple[range, Element]]:
    """Yield each element with the `rows` or `columns` that it stands for, since one may be repeated."""
    start = 0
    for element in elements:
        count = max(1, int(attribute(element, f"number-{what}-repeated", "1")))
        yield range(start, start + count), element
        start += count
