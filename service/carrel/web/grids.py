"""A sheet or a CSV as one grid with its true row numbers and column letters, a page of rows at a time."""

import json
import time
from bisect import bisect_right
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from carrel import authoring
from carrel.authoring.sheets.csv_pages import rows_per_page
from carrel.authoring.sheets.tables import TOP_ROWS, header_index
from carrel.documents.formats.sheets.grid import column_letters
from carrel.documents.structure import Structure
from carrel.file_cache import FileCache
from carrel.files import line_pages
from carrel.files.content import TextContent
from carrel.jail import OpenFile
from carrel.settings import Settings
from carrel.text.encodings import Encoding, replace_surrogates
from carrel.web.document_layout import NumberedLine


class Row(NamedTuple):
    number: int
    """As a spreadsheet program shows it."""
    first_line: int
    last_line: int
    cells: list[str]
    is_hidden: bool = False


@dataclass
class Grid:
    """One page of a sheet."""

    columns: list[str]
    rows: list[Row]
    """A sheet's empty rows are not among them."""
    heading: Row | None
    """The row that names the columns, which may be on an earlier page."""
    total_rows: int
    last_line: int
    earlier: int | None
    later: int | None
    """A line of the page before this, and of the one after it."""
    last_page: int
    """A line of the page with the last row."""
    rows_before: int = 0
    """The number of the last row on earlier pages."""
    others: list[NumberedLine] = field(default_factory=list)
    """What the sheet has beside its cells, such as charts and text boxes."""


class _CsvPages(NamedTuple):
    """Neighbouring pages of a CSV, as `csv_pages.pages_around` gives them."""

    encoding: Encoding
    pages: list[bytes]
    starts: list[int]
    end: int | None

    def has(self, line: int) -> bool:
        return self.starts[0] <= line and (self.end is None or line < self.end)


# An open screen is rendered again at each change in its workspace, and splitting takes a process that writers need.
_csv_pages: FileCache[_CsvPages] = FileCache(32 << 20)


def csv_grid(settings: Settings, file: OpenFile, content: TextContent, line: int) -> Grid:
    """The page of a CSV that holds a line."""
    known = _csv_pages.get(file.stat)
    if known is None or known.encoding != content.encoding or not known.has(line):
        known = _split_and_keep(settings, file, content.encoding, line)
    page = json.loads(known.pages[bisect_right(known.starts, line) - 1])
    rows = [Row(*fields) for fields in page["rows"]]
    return Grid(
        columns=[column_letters(column) for column in range(page["width"])],
        rows=rows,
        heading=Row(*page["heading"]) if page["heading"] else None,
        total_rows=page["total_rows"],
        last_line=page["last_line"],
        earlier=page["earlier"],
        later=page["later"],
        last_page=page["last_line"],
        rows_before=rows[0].number - 1 if rows else 0,
    )


def _split_and_keep(settings: Settings, file: OpenFile, encoding: Encoding, line: int) -> _CsvPages:
    now = time.time_ns()
    text = encoding.show(file.read()[len(encoding.bom) :])
    data = replace_surrogates(text).encode()
    line_end = "\r" if encoding.cr else "\n"
    answer = authoring.run(settings, "sheets.csv_pages:pages_around", data, line=line, line_end=line_end)
    pages = _CsvPages(encoding, answer.data.split(b"\n"), **answer.facts)
    _csv_pages.put(file.stat, now, pages, len(answer.data))
    return pages


def sheet_grid(content: TextContent, sheet: int, line: int) -> Grid | None:
    """The page of a workbook's sheet that holds a line. None if the sheet has no rows whose numbers are known."""
    document = content.document
    assert document is not None
    start = document.pages[sheet - 1]
    last_line = line_pages.count_lines(content)
    end = document.pages[sheet] if sheet < len(document.pages) else last_line + 1
    for structure in document.structures:
        is_own = not document.part_path_at(structure.first_line)
        if structure.kind == "grid" and start <= structure.first_line < end and is_own:
            break
    else:
        return None

    cells = _SheetCells(content, structure)
    size = rows_per_page(len(cells.columns))
    wanted = min(max(line, structure.first_line), end - 1)
    first = wanted - (wanted - structure.first_line) % size
    after = min(first + size, end)
    above = lines_between(content, start + 1, structure.first_line) if first == structure.first_line else []
    below = lines_between(content, max(first, structure.last_line + 1), after)
    return Grid(
        columns=[column_letters(column) for column in cells.columns],
        rows=cells.rows(first, after),
        heading=cells.heading(),
        total_rows=cells.last_row_until(structure.last_line),
        last_line=last_line,
        earlier=first - size if first > structure.first_line else None,
        later=after if after < end else None,
        last_page=structure.last_line,
        rows_before=cells.last_row_until(first - 1),
        others=above + below,
    )


def lines_between(content: TextContent, first: int, end: int) -> list[NumberedLine]:
    """The whole lines from `first` up to `end`, which is left out."""
    if first >= end:
        return []
    offset, _ = line_pages.seek(content, first)
    text, _ = line_pages.cut(content, offset, end - first, content.end)
    lines = text.removesuffix("\n").split("\n")
    return [NumberedLine(number, line) for number, line in enumerate(lines, first)]


class _SheetCells:
    """The lines of a structure of the kind `grid`, as rows."""

    def __init__(self, content: TextContent, structure: Structure) -> None:
        self.columns: list[int] = structure.facts["columns"]
        self._runs: list[list[int]] = structure.facts["runs"]
        self._content = content
        self._first_line = structure.first_line
        self._end = structure.last_line + 1

    def rows(self, first: int, end: int) -> list[Row]:
        """The rows with something in them, among these lines."""
        rows = []
        for line in lines_between(self._content, first, min(end, self._end)):
            if line.text.endswith("|"):  # any other stands for empty rows
                number = self.last_row_until(line.number)
                cells = self._without_addresses(line.cells, number)
                rows.append(Row(number, line.number, line.number, cells, is_hidden=bool(line.remark)))
        return rows

    def heading(self) -> Row | None:
        top = self.rows(self._first_line, self._first_line + TOP_ROWS)
        return top[header_index([list(row.cells) for row in top])] if top else None

    def last_row_until(self, line: int) -> int:
        """The number of the row on a line or, if none is, of the one before it."""
        offset = line - self._first_line
        begun = bisect_right(self._runs, offset, key=itemgetter(0))
        if not begun:
            return 0
        run_offset, row, length = self._runs[begun - 1]
        return row + min(offset - run_offset + 1, length)

    def _without_addresses(self, cells: list[str], number: int) -> list[str]:
        """A cell after many empty columns starts with its address, which the grid shows by itself."""
        for slot, column in enumerate(self.columns[: len(cells)]):
            previous = self.columns[slot - 1] if slot else -1
            if column > previous + 1:
                cells[slot] = cells[slot].removeprefix(f"[{column_letters(column)}{number}] ")
        return cells
