"""An Excel workbook. Libraries give its values, but not as the sheet shows them, or not those that are hidden."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.drawingml import Drawing
from carrel.documents.formats.shared.package import DAMAGE, Part, attribute, name_of
from carrel.documents.formats.sheets import dates, numbers
from carrel.documents.formats.sheets.grid import Grid, column_of, position
from carrel.documents.text_writer import TextWriter

_TRUE = ("1", "true")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_COLUMNS = 16384


def read(data: bytes, out: TextWriter) -> None:
    _Workbook(Part.main(data, out, "xl/workbook.xml"), out).write()


class _Workbook:
    def __init__(self, main: Part, out: TextWriter) -> None:
        self._main, self._out = main, out
        self._book = self._main.root()
        self._since_1904 = any(each.get("date1904") in _TRUE for each in self._book.iterfind("{*}workbookPr"))
        # A program that cannot calculate stores 0 for each formula, and asks Excel to do it on loading.
        self._uncalculated = any(
            each.get("fullCalcOnLoad") in _TRUE for each in self._book.iterfind("{*}calcPr")
        )
        self._strings = [
            _rich_text(each)
            for part in self._main.related("sharedStrings")
            for each in self._stream(part, "si")
            if each.tag.endswith("}si")
        ]
        self._styles = [style for part in self._main.related("styles") for style in _styles(part.root())]
        people = (each for part in self._main.related("person") for each in part.root())
        self._people = {each.get("id"): each.get("displayName", "") for each in people}

    def write(self) -> None:
        for sheet in self._book.iterfind("{*}sheets/{*}sheet"):
            grid = Grid(sheet.get("name", ""), self._out, hidden=sheet.get("state", "visible") != "visible")
            try:
                self._write_sheet(self._main.require(attribute(sheet, "id")), grid)
            except DAMAGE:
                self._out.unread("damaged")

    def _stream(self, part: Part, item: str) -> Iterator[Element]:
        """Each `item`, then the root without their content: the tree of a long sheet is many times its size."""
        ending = "}" + item
        for _, element in iterparse(io.BytesIO(part.data())):
            if element.tag.endswith(ending):
                yield element
                element.clear()
        yield element

    def _write_sheet(self, part: Part, grid: Grid) -> None:
        row = -1
        for sheet in self._stream(part, "row"):
            if sheet.tag.endswith("}row"):
                row = int(sheet.get("r", row + 2)) - 1
                self._read_row(sheet, row, grid)
        for columns in sheet.iterfind("{*}cols/{*}col"):
            if columns.get("hidden") in _TRUE:
                grid.hidden_columns.update(
                    range(int(columns.attrib["min"]) - 1, min(int(columns.attrib["max"]), _COLUMNS))
                )
        for merged in sheet.iterfind("{*}mergeCells/{*}mergeCell"):
            corners = [position(corner) for corner in merged.attrib["ref"].split(":")]
            grid.merge(corners[0][0], corners[-1][0], corners[0][1])
        self._read_notes(part, sheet, grid)
        grid.write()
        for margin in sheet.iterfind("{*}headerFooter/*"):
            grid.write_margin(name_of(margin)[-6:], margin.text or "")
        for each in part.related("drawing"):
            Drawing(each, self._out).write(each.root(), is_alone=not grid.rows)
        for each in part.related("oleObject", "package"):
            each.embed(self._out)
        if part.related("ctrlProp", "control"):
            self._out.gap("form controls, such as check boxes, were not read")

    def _read_row(self, cells: Element, row: int, grid: Grid) -> None:
        if cells.get("hidden") in _TRUE:
            grid.hidden_rows.add(row)
        space = cells.tag.removesuffix("row")
        column = -1
        for cell in cells:
            reference = cell.get("r")
            column = column_of(reference.rstrip("0123456789")) if reference else column + 1
            if not len(cell):
                continue
            kind, value, formula = cell.get("t", "n"), cell.findtext(space + "v"), cell.findtext(space + "f")
            if kind == "inlineStr":
                text = "".join(_rich_text(each) for each in cell.iterfind(space + "is"))
            elif formula is not None and self._lacks_result(kind, value):
                grid.put_formula(row, column, formula)
                continue
            else:
                text = value or ""
            style = int(cell.get("s", 0))
            code, is_struck = self._styles[style] if style < len(self._styles) else ("General", False)
            text = text and self._shown(kind, text, code)
            grid.put(row, column, text_marks.struck(text.replace("~~", "")) if is_struck else text)

    def _lacks_result(self, kind: str, value: str | None) -> bool:
        return value is None or (not value and kind != "str") or (self._uncalculated and value in ("", "0"))

    def _shown(self, kind: str, value: str, code: str) -> str:
        if kind == "s":
            return numbers.text_shown(self._strings[int(value)], code)
        if kind == "b":
            return "TRUE" if value in _TRUE else "FALSE"
        try:
            if kind == "n":
                return numbers.format_number(float(value), code, self._since_1904)
            if kind == "d" and code != "General":
                return numbers.format_number(dates.serial(value, self._since_1904), code, self._since_1904)
        except ValueError:  # some programs leave out that a cell is text
            pass
        return numbers.text_shown(_unescaped(value), code)

    def _read_notes(self, part: Part, sheet: Element, grid: Grid) -> None:
        """Comments and the addresses of links go into their cells."""
        threads = set()
        for each in part.related("threadedComment"):
            for note in each.root().iterfind("{*}threadedComment"):
                threads.add(note.attrib["ref"])
                author = self._people.get(note.get("personId"), "")
                grid.put(
                    *position(note.attrib["ref"]), text_marks.comment(note.findtext("{*}text", ""), author)
                )
        for each in part.related("comments"):
            for note in each.root().iterfind("{*}commentList/{*}comment"):
                if note.attrib["ref"] not in threads:  # each thread has a copy here, for older versions
                    text = "".join(map(_rich_text, note.iterfind("{*}text")))
                    grid.put(*position(note.attrib["ref"].partition(":")[0]), text_marks.comment(text))
        for link in sheet.iterfind("{*}hyperlinks/{*}hyperlink"):
            row, column = position(link.attrib["ref"].partition(":")[0])
            address = part.target(attribute(link, "id"))
            if text_marks.link(grid.rows.get(row, {}).get(column, ""), address):
                grid.put(row, column, f"<{address}>")


def _styles(styles: Element) -> list[tuple[str, bool]]:
    """For each style, its number format and whether it is struck through."""
    own = {
        int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")
    }
    codes = numbers.BUILT_IN | own
    struck = {str(at) for at, font in enumerate(styles.iterfind("{*}fonts/*")) if _is_struck(font)}
    return [
        (codes.get(int(style.get("numFmtId", 0)), "General"), style.get("fontId") in struck)
        for style in styles.iterfind("{*}cellXfs/*")
    ]


def _is_struck(font: Element) -> bool:
    return any(each.get("val", "1") in _TRUE for each in font.iterfind("{*}strike"))


def _rich_text(item: Element) -> str:
    """Without the phonetic guides that Japanese cells keep beside their text."""
    text = ""
    for child in item:
        if child.tag.endswith("}t"):
            text += child.text or ""
        elif child.tag.endswith("}r"):
            run = child.findtext("{*}t", "")
            if child.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None:
                run = text_marks.raised(run)
            text += text_marks.struck(run) if any(map(_is_struck, child.iterfind("{*}rPr"))) else run
    return _unescaped(text)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16) or 32), text) if "_x" in text else text
