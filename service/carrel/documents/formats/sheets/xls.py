"""A workbook of Excel 97 to 2003."""

import io
import struct
from collections.abc import Iterator
from itertools import pairwise

import olefile
import xlrd

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.sheets import numbers
from carrel.documents.formats.sheets.grid import Grid
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_BEGIN, _END, _PASSWORD, _SHEET, _CONTINUE = 0x809, 0x0A, 0x2F, 0x85, 0x3C
_OBJECT, _OBJECT_TEXT, _CHART_TEXT, _MARGINS = 0x5D, 0x1B6, 0x100D, {0x14: "Header", 0x15: "Footer"}
_PICTURE, _COMMENT, _CONTROLS = 8, 25, (11, 12)
_LOGO_BYTES = 20_000
_DRAWINGS, _FORMULA = 0xEB, 0x06
_NO_RESULT = b"\3\0\0\0\0\0\xff\xff"  # an empty text, which a program that cannot calculate stores for all


def read(data: bytes, out: TextWriter) -> None:
    stream = data  # before Excel 5 there was no compound file around it
    if data.startswith(olefile.MAGIC):
        file = olefile.OleFileIO(io.BytesIO(data))
        stream = file.openstream("Workbook" if file.exists("Workbook") else "Book").read()
        if any(path[0].startswith("MBD") for path in file.listdir()):
            out.gap("an embedded object was not read")
    records = list(_records(stream, 0))
    if any(kind == _PASSWORD for kind, _ in records):
        raise UnreadableError("encrypted")
    book = xlrd.open_workbook(
        file_contents=stream, formatting_info=True, ragged_rows=True, on_demand=True, logfile=io.StringIO()
    )
    starts = [int.from_bytes(body[:4], "little") for kind, body in records if kind == _SHEET and not body[5]]
    has_scans = sum(len(body) for kind, body in records if kind == _DRAWINGS) > _LOGO_BYTES
    for index in range(book.nsheets):
        sheet = book.sheet_by_index(index)
        grid = Grid(sheet.name, out, hidden=bool(sheet.visibility))
        _read_cells(book, sheet, grid)
        grid.write()
        if book.biff_version >= 80:
            own = list(_records(stream, starts[index]))
            results = {body[6:14] for kind, body in own if kind == _FORMULA}
            if results == {_NO_RESULT}:
                out.gap("formulas have no stored values, so their cells are empty")
            _write_objects(own, grid, out, has_scans or not grid.rows)
        book.unload_sheet(index)
    if any(kind == _SHEET and body[5] == 2 for kind, body in records):
        out.gap("a sheet that is only a chart was not read")


def _read_cells(book: xlrd.Book, sheet: xlrd.sheet.Sheet, grid: Grid) -> None:
    own = {key: each.format_str for key, each in book.format_map.items() if each.format_str}
    # Only the currencies among the built-in formats are the file's to say.
    codes = own | {key: code for key, code in numbers.BUILT_IN.items() if "$" not in code or key not in own}
    if book.biff_version < 50:  # there were no built-in formats yet
        codes = own
    for row in range(sheet.nrows):
        for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
            if value == "":
                continue
            style = book.xf_list[sheet.cell_xf_index(row, column)]
            code, runs = codes.get(style.format_key, "General"), [(0, style.font_index)]
            if kind == xlrd.XL_CELL_TEXT:
                runs += sheet.rich_text_runlist_map.get((row, column), [])
                text = value if runs[1:] else numbers.text_shown(value, code)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                text = "TRUE" if value else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                text = xlrd.error_text_from_code.get(value, "#N/A")
            else:
                text = numbers.format_number(value, code, bool(book.datemode))
            grid.put(row, column, _styled(text, runs, book.font_list))
    for (row, column), note in sheet.cell_note_map.items():
        grid.put(row, column, text_marks.comment(note.text))
    for (row, column), link in sheet.hyperlink_map.items():
        if link.type == "url" and text_marks.link(grid.rows.get(row, {}).get(column, ""), link.url_or_path):
            grid.put(row, column, f"<{link.url_or_path}>")
    for first_row, past_row, column, _ in sheet.merged_cells:
        grid.merge(first_row, past_row - 1, column)
    grid.hidden_rows.update(row for row, each in sheet.rowinfo_map.items() if each.hidden)
    grid.hidden_columns.update(column for column, each in sheet.colinfo_map.items() if each.hidden)


def _styled(text: str, runs: list[tuple[int, int]], fonts: list[xlrd.formatting.Font]) -> str:
    """`runs` are where each font starts."""
    styled = ""
    for (start, index), (end, _) in pairwise([*runs, (len(text), 0)]):
        font = fonts[index] if index < len(fonts) else fonts[0]
        run = text_marks.raised(text[start:end]) if font.escapement == 1 else text[start:end]
        styled += text_marks.struck(run) if font.struck_out else run
    return styled


def _write_objects(records: list[tuple[int, bytes]], grid: Grid, out: TextWriter, has_scans: bool) -> None:
    """What xlrd passes over: text boxes, the titles in charts, headers and footers."""
    shape = 0
    for kind, body in records:
        if kind == _OBJECT:
            shape = int.from_bytes(body[4:6], "little")
            if shape == _PICTURE and has_scans:
                out.gap("a picture was not read")
            elif shape in _CONTROLS:
                out.gap("form controls, such as check boxes, were not read")
        elif kind == _OBJECT_TEXT and shape != _COMMENT and (length := int.from_bytes(body[10:12], "little")):
            out.line(f"[Text box] {_string(body[18:], length)}")
        elif kind == _CHART_TEXT:
            out.line(f"[Chart] {_string(body[3:], body[2])}")
        elif kind in _MARGINS and body:
            grid.write_margin(_MARGINS[kind], _string(body[2:], int.from_bytes(body[:2], "little")))


def _string(data: bytes, length: int) -> str:
    """Its first byte says whether its characters are wide."""
    return data[1:].decode("utf-16-le" if data[:1] == b"\1" else "latin-1", "replace")[:length]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of the workbook or sheet that starts here, each with its continuations."""
    depth = 0
    last, pieces = 0, list[bytes]()
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        at += 4 + size
        if kind != _CONTINUE:
            yield last, b"".join(pieces)
            last, pieces = kind, []
        # Each further piece of a text says again whether its characters are wide.
        pieces.append(stream[at - size + (last == _OBJECT_TEXT and len(pieces) > 1) : at])
        depth += (kind == _BEGIN) - (kind == _END)
        if depth <= 0:
            return
