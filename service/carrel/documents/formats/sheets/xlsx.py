"""Reads an Excel workbook: each sheet's cells as they are shown, with its comments, links and drawings.

No library is used, since those give the values, but not as the sheet shows them, or not the hidden ones.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, iterparse

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.drawingml import ShapeWriter
from carrel.documents.formats.shared.package import DAMAGE_ERRORS, OfficePart, attribute, name_of
from carrel.documents.formats.sheets import dates, formulas, numbers, references
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, Grid, NewGrid, Value, position
from carrel.documents.formats.sheets.xlsx_elements import (
    TRUE,
    CellStyle,
    cell_styles,
    column_of_cell,
    lacks_result,
    rich_text,
    row_of,
    unescape,
    whole_number,
)
from carrel.documents.text_writer import TextWriter

_CELL = re.compile(r"\$?([A-Za-z]{1,3})\$?([0-9]+)")


def read_formulas(data: bytes, out: TextWriter) -> None:
    formulas.write_view(read, data, out)


def read(data: bytes, out: TextWriter, new_grid: NewGrid = Grid) -> None:
    _WorkbookReader(OfficePart.main(data, out, "xl/workbook.xml"), out).write(new_grid)


class _WorkbookReader:
    """Holds what a workbook's sheets share, such as its strings and styles, and writes the sheets."""

    def __init__(self, main: OfficePart, out: TextWriter) -> None:
        self._main = main
        self._out = out
        self._book = main.root()
        self._since_1904 = self._is_set("workbookPr", "date1904")
        # A program that cannot calculate stores 0 for each formula, and asks Excel to do it on loading.
        self._is_uncalculated = self._is_set("calcPr", "fullCalcOnLoad")
        self._shared_strings: list[str] = []
        for part in main.related("sharedStrings"):
            self._shared_strings += [
                rich_text(item) for item in _stream(part, "si") if item.tag.endswith("}si")
            ]
        self._styles = [style for part in main.related("styles") for style in cell_styles(part.root())]
        people = [person for part in main.related("person") for person in part.root()]
        self._names_by_person = {person.get("id"): person.get("displayName", "") for person in people}
        self._shared_formulas: dict[str | None, tuple[int, int, str]] = {}

    def write(self, new_grid: NewGrid) -> None:
        for index, sheet in enumerate(self._book.iterfind("{*}sheets/{*}sheet")):
            is_hidden = sheet.get("state") in ("hidden", "veryHidden")
            grid = new_grid(sheet.get("name", ""), self._out, hidden=is_hidden)
            if index == 0:
                grid.defined_names = self._defined_names()
            if not grid.is_wanted:
                continue
            try:
                self._write_sheet(self._main.require(attribute(sheet, "id")), grid)
            except DAMAGE_ERRORS:
                self._out.unread("damaged")

    def _defined_names(self) -> dict[str, str]:
        names = self._book.iterfind("{*}definedNames/*")
        meanings = {name.get("name", ""): name.text or "" for name in names}
        return {name: meaning for name, meaning in meanings.items() if not name.startswith("_xl")}

    def _is_set(self, tag: str, switch: str) -> bool:
        return any(element.get(switch) in TRUE for element in self._book.iterfind("{*}" + tag))

    def _write_sheet(self, part: OfficePart, grid: Grid) -> None:
        sheet = self._read_rows(part, grid)
        _read_layout(sheet, grid)
        if any(map(_awaits_refresh, part.related("pivotTable"))):
            self._out.gap(
                "a pivot table is refreshed when the file is opened, so its figures may be out of date"
            )
        if grid.keeps_values:
            return
        self._read_comments(part, grid)
        for link in sheet.iterfind("{*}hyperlinks/{*}hyperlink"):
            if cell := _first_cell(link):
                grid.put_link(*cell, part.target(attribute(link, "id")))
        grid.write()
        for margin in sheet.iterfind("{*}headerFooter/*"):
            label = "Header" if name_of(margin).endswith("Header") else "Footer"
            grid.write_margin(label, margin.text or "")
        for drawing in part.related("drawing"):
            ShapeWriter(drawing, self._out).write(drawing.root(), is_alone=not grid.rows)
        for embedded in part.related("oleObject", "package"):
            embedded.embed(self._out)
        if part.related("ctrlProp", "control"):
            self._out.gap("form controls, such as check boxes, were not read")

    def _read_rows(self, part: OfficePart, grid: Grid) -> Element:
        """Put a sheet's cells into the grid. Returns the sheet's root, which still has everything else."""
        row = -1
        for element in _stream(part, "row"):
            if element.tag.endswith("}row"):
                row = row_of(element, row)
                self._read_row(element, row, grid)
        return element

    def _read_row(self, cells: Element, row: int, grid: Grid) -> None:
        if cells.get("hidden") in TRUE:
            grid.hidden_rows.add(row)
        namespace = cells.tag.removesuffix("row")
        column = -1
        for cell in cells:
            column = column_of_cell(cell, column)
            if not len(cell):
                continue
            kind = cell.get("t") or "n"
            value = cell.findtext(namespace + "v")
            formula = cell.findtext(namespace + "f")
            if formula is not None and grid.keeps_values:
                self._keep_formula(cell.findall(namespace + "f")[0], row, column, grid)
            if kind == "inlineStr":
                text = "".join(rich_text(item) for item in cell.iterfind(namespace + "is"))
            elif formula is not None and lacks_result(kind, value, self._is_uncalculated):
                grid.put_formula(row, column, formula)
                continue
            else:
                text = value or ""
            style_index = whole_number(cell.get("s"))
            style = self._styles[style_index] if style_index < len(self._styles) else CellStyle()
            if not text.strip():
                continue
            if grid.keeps_values:
                grid.keep(row, column, self._cell_value(kind, text, style.code))
                if style.is_struck:
                    grid.struck_cells.append((row, column))
            if not grid.keeps_text:
                continue
            text = self._cell_text(kind, text, style.code)
            if style.is_struck:
                text = text_marks.struck(text.replace("~~", ""))
            grid.put(row, column, text)

    def _keep_formula(self, element: Element, row: int, column: int, grid: Grid) -> None:
        """Give the grid a cell's formula. Of cells that share one, only the first has its text."""
        formula = element.text or ""
        if element.get("t") == "shared":
            if formula:
                self._shared_formulas[element.get("si")] = (row, column, formula)
            first_row, first_column, first = self._shared_formulas.get(element.get("si"), (row, column, ""))
            formula = references.moved(first, row - first_row, column - first_column)
        elif element.get("t") == "dataTable":
            formula = f"TABLE({element.get('r1', '')},{element.get('r2', '')})"
        grid.keep_formula(row, column, formula)

    def _cell_value(self, kind: str, value: str, code: str) -> Value:
        if kind == "s":
            return self._shared_strings[int(value)]
        if kind == "b":
            return value in TRUE
        with suppress(ValueError):
            if kind == "n":
                return numbers.typed_value(float(value), code, self._since_1904)
            if kind == "d":
                days = dates.serial_number(value, self._since_1904)
                date_code = code if numbers.is_date_code(code) else "yyyy-mm-dd"
                return numbers.typed_value(days, date_code, self._since_1904)
        return value if kind == "inlineStr" else unescape(value)

    def _cell_text(self, kind: str, value: str, code: str) -> str:
        """Show a stored value. Its `kind` is `s` for a shared string, `b` boolean, `n` number or `d` date."""
        if kind == "s":
            return numbers.format_text(self._shared_strings[int(value)], code)
        if kind == "b":
            return "TRUE" if value in TRUE else "FALSE"
        try:
            if kind == "n":
                return numbers.format_number(float(value), code, self._since_1904)
            if kind == "d" and code != "General":
                return numbers.format_number(
                    dates.serial_number(value, self._since_1904), code, self._since_1904
                )
        except ValueError:  # some programs leave out that a cell is text
            pass
        return numbers.format_text(unescape(value), code)

    def _read_comments(self, sheet: OfficePart, grid: Grid) -> None:
        """Put each comment into its cell."""
        cells_with_threads = set()
        for part in sheet.related("threadedComment"):
            for comment in part.root().iterfind("{*}threadedComment"):
                cell = _first_cell(comment) or (0, 0)
                cells_with_threads.add(cell)
                author = self._names_by_person.get(comment.get("personId"), "")
                grid.put(*cell, text_marks.comment(comment.findtext("{*}text", ""), author))
        for part in sheet.related("comments"):
            for comment in part.root().iterfind("{*}commentList/{*}comment"):
                # Each thread has a copy here, for older versions of Excel.
                cell = _first_cell(comment) or (0, 0)
                if cell not in cells_with_threads:
                    text = "".join(map(rich_text, comment.iterfind("{*}text")))
                    grid.put(*cell, text_marks.comment(text))


def _awaits_refresh(pivot_table: OfficePart) -> bool:
    caches = pivot_table.related("pivotCacheDefinition")
    return any(cache.root().get("refreshOnLoad") in TRUE for cache in caches)


def _stream(part: OfficePart, name: str) -> Iterator[Element]:
    """Yield each element of that name, and last the root, in which they are then empty.

    The whole tree of a long sheet would be many times its size.
    """
    ending = "}" + name
    for _, element in iterparse(io.BytesIO(part.data())):
        if element.tag.endswith(ending):
            yield element
            element.clear()
    yield element


def _read_layout(sheet: Element, grid: Grid) -> None:
    """Tell the grid of a sheet's hidden columns and merged cells."""
    for columns in sheet.iterfind("{*}cols/{*}col"):
        if columns.get("hidden") in TRUE:
            first = whole_number(columns.get("min")) - 1
            end = min(whole_number(columns.get("max"), first + 1), MOST_COLUMNS)
            grid.hidden_columns.update(range(first, end))
    for merged in sheet.iterfind("{*}mergeCells/{*}mergeCell"):
        if _first_cell(merged):
            area = references.area_of(merged.attrib["ref"])
            grid.merge(area.top, area.bottom, area.left)


def _first_cell(element: Element) -> tuple[int, int] | None:
    """Return where the range starts that an element refers to. None if it names none."""
    found = _CELL.match(element.get("ref", ""))
    return position(found[1] + found[2]) if found else None
