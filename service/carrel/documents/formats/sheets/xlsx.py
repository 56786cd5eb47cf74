"""Reads an Excel workbook: each sheet's cells as they are shown, with its comments, links and drawings.

No library is used, since those give the values, but not as the sheet shows them, or not the hidden ones.
"""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, iterparse

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.drawingml import ShapeWriter
from carrel.documents.formats.shared.package import DAMAGE_ERRORS, OfficePart, attribute, name_of
from carrel.documents.formats.sheets import dates, numbers
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, Grid, column_of, position
from carrel.documents.text_writer import TextWriter

_TRUE = ("1", "true")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


class _CellStyle(NamedTuple):
    code: str = "General"
    """Its number format."""
    is_struck: bool = False


def read(data: bytes, out: TextWriter) -> None:
    _WorkbookReader(OfficePart.main(data, out, "xl/workbook.xml"), out).write()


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
                _rich_text(item) for item in _stream(part, "si") if item.tag.endswith("}si")
            ]
        self._styles = [style for part in main.related("styles") for style in _cell_styles(part.root())]
        people = [person for part in main.related("person") for person in part.root()]
        self._names_by_person = {person.get("id"): person.get("displayName", "") for person in people}

    def write(self) -> None:
        for sheet in self._book.iterfind("{*}sheets/{*}sheet"):
            grid = Grid(sheet.get("name", ""), self._out, hidden=sheet.get("state", "visible") != "visible")
            try:
                self._write_sheet(self._main.require(attribute(sheet, "id")), grid)
            except DAMAGE_ERRORS:
                self._out.unread("damaged")

    def _is_set(self, tag: str, switch: str) -> bool:
        return any(element.get(switch) in _TRUE for element in self._book.iterfind("{*}" + tag))

    def _write_sheet(self, part: OfficePart, grid: Grid) -> None:
        sheet = self._read_rows(part, grid)
        _read_layout(sheet, grid)
        self._read_comments(part, grid)
        for link in sheet.iterfind("{*}hyperlinks/{*}hyperlink"):
            row, column = _first_cell(link.attrib["ref"])
            grid.put_link(row, column, part.target(attribute(link, "id")))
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
                stated_number = element.get("r")  # from 1
                row = row + 1 if stated_number is None else int(stated_number) - 1
                self._read_row(element, row, grid)
        return element

    def _read_row(self, cells: Element, row: int, grid: Grid) -> None:
        if cells.get("hidden") in _TRUE:
            grid.hidden_rows.add(row)
        namespace = cells.tag.removesuffix("row")
        column = -1
        for cell in cells:
            reference = cell.get("r")
            column = column_of(reference.rstrip("0123456789")) if reference else column + 1
            if not len(cell):
                continue
            kind = cell.get("t", "n")
            value = cell.findtext(namespace + "v")
            formula = cell.findtext(namespace + "f")
            if kind == "inlineStr":
                text = "".join(_rich_text(item) for item in cell.iterfind(namespace + "is"))
            elif formula is not None and self._lacks_result(kind, value):
                grid.put_formula(row, column, formula)
                continue
            else:
                text = value or ""
            style_index = int(cell.get("s", 0))
            style = self._styles[style_index] if style_index < len(self._styles) else _CellStyle()
            if text:
                text = self._cell_text(kind, text, style.code)
            if style.is_struck:
                text = text_marks.struck(text.replace("~~", ""))
            grid.put(row, column, text)

    def _lacks_result(self, kind: str, value: str | None) -> bool:
        """Whether what a formula's cell stores is no real result."""
        if value is None:
            return True
        if self._is_uncalculated and value in ("", "0"):
            return True
        return not value and kind != "str"

    def _cell_text(self, kind: str, value: str, code: str) -> str:
        """Show a stored value. Its `kind` is `s` for a shared string, `b` boolean, `n` number or `d` date."""
        if kind == "s":
            return numbers.format_text(self._shared_strings[int(value)], code)
        if kind == "b":
            return "TRUE" if value in _TRUE else "FALSE"
        try:
            if kind == "n":
                return numbers.format_number(float(value), code, self._since_1904)
            if kind == "d" and code != "General":
                return numbers.format_number(
                    dates.serial_number(value, self._since_1904), code, self._since_1904
                )
        except ValueError:  # some programs leave out that a cell is text
            pass
        return numbers.format_text(_unescape(value), code)

    def _read_comments(self, sheet: OfficePart, grid: Grid) -> None:
        """Put each comment into its cell."""
        cells_with_threads = set()
        for part in sheet.related("threadedComment"):
            for comment in part.root().iterfind("{*}threadedComment"):
                cells_with_threads.add(comment.attrib["ref"])
                author = self._names_by_person.get(comment.get("personId"), "")
                row, column = position(comment.attrib["ref"])
                grid.put(row, column, text_marks.comment(comment.findtext("{*}text", ""), author))
        for part in sheet.related("comments"):
            for comment in part.root().iterfind("{*}commentList/{*}comment"):
                # Each thread has a copy here, for older versions of Excel.
                if comment.attrib["ref"] not in cells_with_threads:
                    text = "".join(map(_rich_text, comment.iterfind("{*}text")))
                    row, column = _first_cell(comment.attrib["ref"])
                    grid.put(row, column, text_marks.comment(text))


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
        if columns.get("hidden") in _TRUE:
            first = int(columns.attrib["min"]) - 1
            end = min(int(columns.attrib["max"]), MOST_COLUMNS)
            grid.hidden_columns.update(range(first, end))
    for merged in sheet.iterfind("{*}mergeCells/{*}mergeCell"):
        corners = merged.attrib["ref"].split(":")
        first_row, column = position(corners[0])
        last_row, _ = position(corners[-1])
        grid.merge(first_row, last_row, column)


def _first_cell(cell_range: str) -> tuple[int, int]:
    return position(cell_range.partition(":")[0])


def _cell_styles(root: Element) -> list[_CellStyle]:
    """List the styles that cells refer to by their index."""
    codes = dict(numbers.BUILT_IN)
    for number_format in root.iterfind("{*}numFmts/*"):
        codes[int(number_format.attrib["numFmtId"])] = number_format.get("formatCode", "")
    struck_fonts = {str(index) for index, font in enumerate(root.iterfind("{*}fonts/*")) if _is_struck(font)}
    styles = []
    for style in root.iterfind("{*}cellXfs/*"):
        code = codes.get(int(style.get("numFmtId", 0)), "General")
        styles.append(_CellStyle(code, is_struck=style.get("fontId") in struck_fonts))
    return styles


def _is_struck(font: Element) -> bool:
    return any(strike.get("val", "1") in _TRUE for strike in font.iterfind("{*}strike"))


def _rich_text(item: Element) -> str:
    """Return a string's text with its marks, without the phonetic guides that Japanese cells keep beside it."""
    text = ""
    for child in item:
        if child.tag.endswith("}t"):
            text += child.text or ""
        elif child.tag.endswith("}r"):
            run = child.findtext("{*}t", "")
            if child.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None:
                run = text_marks.raised(run)
            if any(map(_is_struck, child.iterfind("{*}rPr"))):
                run = text_marks.struck(run)
            text += run
    return _unescape(text)


def _unescape(text: str) -> str:
    """Turn escapes such as `_x000D_` into their characters. A NUL becomes a space."""
    if "_x" not in text:
        return text
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16) or ord(" ")), text)
