"""Reads a workbook of Excel 97 to 2003.

The library xlrd gives the cells. The file is a stream of *records*, each a type, a length and a body, and
those that xlrd passes over are read here: text boxes, the titles in charts, headers and footers.
"""

import io
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import olefile
import xlrd

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.sheets import formulas, numbers
from carrel.documents.formats.sheets.grid import Grid, NewGrid, Value
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

# The types of records.
_BEGIN = 0x809
_END = 0x0A
_CONTINUE = 0x3C
_PASSWORD = 0x2F
_SHEET = 0x85
_FORMULA = 0x06
_OBJECT = 0x5D
_OBJECT_TEXT = 0x1B6
_CHART_TEXT = 0x100D
_MARGIN_LABELS = {0x14: "Header", 0x15: "Footer"}
# The types of sheets.
_WORKSHEET = 0
_CHART_SHEET = 2
# The types of objects.
_PICTURE = 8
_COMMENT = 25
_CONTROLS = (11, 12)
# xlrd's numbers for versions of the format.
_EXCEL_5 = 50
_EXCEL_97 = 80

_NO_RESULT = b"\3\0\0\0\0\0\xff\xff"  # an empty text, which a program that cannot calculate stores for all


class _Record(NamedTuple):
    kind: int
    body: bytes

    def integer(self, offset: int, size: int) -> int:
        """Read an unsigned number from the body."""
        return int.from_bytes(self.body[offset : offset + size], "little")


class _SheetEntry(NamedTuple):
    """What the workbook's own records say of a sheet."""

    offset: int
    kind: int


def read_formulas(data: bytes, out: TextWriter) -> None:
    formulas.write_view(read, data, out, reads_formulas=False)


def read(data: bytes, out: TextWriter, new_grid: NewGrid = Grid) -> None:
    stream = _workbook_stream(data, out)
    records = list(_records(stream, 0))
    if any(record.kind == _PASSWORD for record in records):
        raise UnreadableError("encrypted")
    book = xlrd.open_workbook(
        file_contents=stream, formatting_info=True, ragged_rows=True, on_demand=True, logfile=io.StringIO()
    )
    entries = [
        _SheetEntry(offset=record.integer(0, 4), kind=record.body[5])
        for record in records
        if record.kind == _SHEET
    ]
    worksheet_offsets = [entry.offset for entry in entries if entry.kind == _WORKSHEET]
    for index in range(book.nsheets):
        sheet = book.sheet_by_index(index)
        grid = new_grid(sheet.name, out, hidden=bool(sheet.visibility))
        if grid.is_wanted:
            _read_cells(book, sheet, grid)
        _read_notes_and_layout(sheet, grid)
        grid.write()
        if book.biff_version >= _EXCEL_97:
            sheet_records = list(_records(stream, worksheet_offsets[index]))
            results = {record.body[6:14] for record in sheet_records if record.kind == _FORMULA}
            if results == {_NO_RESULT}:
                out.gap("formulas have no stored values, so their cells are empty")
            if not grid.keeps_values:
                _write_objects(sheet_records, grid, out)
        book.unload_sheet(index)
    if any(entry.kind == _CHART_SHEET for entry in entries):
        out.gap("a sheet that is only a chart was not read")


def _workbook_stream(data: bytes, out: TextWriter) -> bytes:
    """Take the records out of their compound file. Before Excel 5 there was none around them."""
    if not data.startswith(olefile.MAGIC):
        return data
    file = olefile.OleFileIO(io.BytesIO(data))
    stream: bytes = file.openstream("Workbook" if file.exists("Workbook") else "Book").read()
    if any(path[0].startswith("MBD") for path in file.listdir()):
        out.gap("an embedded object was not read")
    return stream


def _format_codes(book: xlrd.Book) -> dict[int, str]:
    """Return the code of each number format, by its key."""
    codes = {key: entry.format_str for key, entry in book.format_map.items() if entry.format_str}
    if book.biff_version < _EXCEL_5:  # there were no built-in formats yet
        return codes
    for key, code in numbers.BUILT_IN.items():
        # Only the currencies among the built-in formats are the file's to say.
        if "$" not in code or key not in codes:
            codes[key] = code
    return codes


def _read_cells(book: xlrd.Book, sheet: xlrd.sheet.Sheet, grid: Grid) -> None:
    codes = _format_codes(book)
    for row in range(sheet.nrows):
        for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
            if value == "":
                continue
            style = book.xf_list[sheet.cell_xf_index(row, column)]
            code = codes.get(style.format_key, "General")
            font_changes = []
            if kind == xlrd.XL_CELL_TEXT:
                font_changes = sheet.rich_text_runlist_map.get((row, column), [])
                text = value if font_changes else numbers.format_text(value, code)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                text = "TRUE" if value else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                text = xlrd.error_text_from_code.get(value, "#N/A")
            else:
                text = numbers.format_number(value, code, bool(book.datemode))
            runs = [(0, style.font_index), *font_changes]
            grid.put(row, column, _with_font_marks(text, runs, book.font_list))
            if grid.keeps_values:
                grid.keep(row, column, _typed_value(kind, value, code, book))
                if "~~" in grid.rows.get(row, {}).get(column, ""):
                    grid.struck_cells.append((row, column))


def _typed_value(kind: int, value: str | float, code: str, book: xlrd.Book) -> Value:
    if isinstance(value, str):
        return value
    if kind == xlrd.XL_CELL_BOOLEAN:
        return bool(value)
    if kind == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(value, "#N/A"))
    return numbers.typed_value(value, code, bool(book.datemode))


def _read_notes_and_layout(sheet: xlrd.sheet.Sheet, grid: Grid) -> None:
    for (row, column), note in sheet.cell_note_map.items():
        grid.put(row, column, text_marks.comment(note.text))
    for (row, column), link in sheet.hyperlink_map.items():
        if link.type == "url":
            grid.put_link(row, column, link.url_or_path)
    for first_row, past_last_row, column, _ in sheet.merged_cells:
        grid.merge(first_row, past_last_row - 1, column)
    grid.hidden_rows.update(row for row, info in sheet.rowinfo_map.items() if info.hidden)
    grid.hidden_columns.update(column for column, info in sheet.colinfo_map.items() if info.hidden)


def _with_font_marks(text: str, runs: list[tuple[int, int]], fonts: list[xlrd.formatting.Font]) -> str:
    """Mark what is raised or struck in a cell. Each of `runs` is where a font starts, and that font's index."""
    marked = ""
    for (start, font_index), (end, _) in pairwise([*runs, (len(text), 0)]):
        font = fonts[font_index] if font_index < len(fonts) else fonts[0]
        run = text[start:end]
        if font.escapement == 1:
            run = text_marks.raised(run)
        if font.struck_out:
            run = text_marks.struck(run)
        marked += run
    return marked


def _write_objects(records: list[_Record], grid: Grid, out: TextWriter) -> None:
    """Write a sheet's text boxes, the titles in its charts, and its header and footer."""
    object_type = 0
    for record in records:
        if record.kind == _OBJECT:
            object_type = record.integer(4, 2)
            if object_type == _PICTURE:
                out.gap("a picture was not read")
            elif object_type in _CONTROLS:
                out.gap("form controls, such as check boxes, were not read")
        elif record.kind == _OBJECT_TEXT and object_type != _COMMENT:
            if length := record.integer(10, 2):
                out.line(f"[Text box] {_string(record.body[18:], length)}")
        elif record.kind == _CHART_TEXT:
            out.line(f"[Chart] {_string(record.body[3:], length=record.integer(2, 1))}")
        elif record.kind in _MARGIN_LABELS and record.body:
            grid.write_margin(
                _MARGIN_LABELS[record.kind], _string(record.body[2:], length=record.integer(0, 2))
            )


def _string(data: bytes, length: int) -> str:
    """Decode a string of `length` characters, whose first byte says whether they are wide."""
    codec = "utf-16-le" if data.startswith(b"\1") else "latin-1"
    return data[1:].decode(codec, "replace")[:length]


def _records(stream: bytes, offset: int) -> Iterator[_Record]:
    """Yield the records of the workbook or sheet that starts at `offset`, each joined with its continuations."""
    depth = 0
    pending_kind = 0
    pieces: list[bytes] = []
    while offset + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, offset)
        start = offset + 4
        offset = start + size
        if kind != _CONTINUE:
            yield _Record(pending_kind, b"".join(pieces))
            pending_kind = kind
            pieces = []
        if pending_kind == _OBJECT_TEXT and len(pieces) > 1:
            start += 1  # each further piece of a text says again whether its characters are wide
        pieces.append(stream[start:offset])
        if kind == _BEGIN:
            depth += 1
        elif kind == _END:
            depth -= 1
        if depth <= 0:
            return
