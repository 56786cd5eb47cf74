"""`Grid`, which every spreadsheet reader fills with one sheet's cells, and which writes each row as a line."""

import re
from bisect import bisect_right
from collections import defaultdict
from datetime import date, time, timedelta
from functools import cache
from typing import NamedTuple, Protocol

from carrel.documents.formats.shared import text_marks
from carrel.documents.text_writer import TextWriter

Value = str | int | float | bool | date | time | timedelta | None
"""What a cell holds."""

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16384
"""As many as Excel has."""
_WIDEST_GAP = 20
"""More columns than this with nothing in them are left out, and the next cell says where it is."""
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|.)')


class _MergedRange(NamedTuple):
    first_row: int
    last_row: int
    column: int


class Grid:
    """One sheet's cells, put in any order and then written with `write`. Rows and columns count from 0.

    Making one begins the sheet's page. This class keeps only the cells' text. `CellGrid` keeps their values too.
    """

    keeps_values = False
    keeps_text = True
    is_wanted = True
    """Whether the reader need fill it at all."""

    def __init__(self, name: str, out: TextWriter, *, hidden: bool = False) -> None:
        out.page(name, announce=not self.keeps_values)
        if hidden:
            out.line("[Hidden sheet]")
        self.rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()
        self.struck_cells: list[tuple[int, int]] = []
        self.defined_names: dict[str, str] = {}
        """The workbook's names for cells and formulas. Its first sheet has them."""
        self.merged: list[_MergedRange] = []
        self._out = out

    def put(self, row: int, column: int, text: str) -> None:
        """Add text to what the cell holds."""
        if text := text_marks.one_line(text):
            cells = self.rows[row]
            cells[column] = f"{cells[column]} {text}" if column in cells else text

    def keep(self, row: int, column: int, value: Value) -> None:
        """Take a cell's value, if this grid `keeps_values`."""

    def keep_formula(self, row: int, column: int, formula: str) -> None:
        """Take a cell's formula, without its `=`, if this grid `keeps_values`."""

    def put_formula(self, row: int, column: int, formula: str) -> None:
        """Show a formula whose result the file does not hold, as in many that a program wrote."""
        source = f": ={formula.lstrip('=')}" if formula else ""
        self.put(row, column, f"[Formula with no stored value{source}]")
        self._out.gap("formulas have no stored values, so they are shown in place of their results")

    def put_link(self, row: int, column: int, address: str) -> None:
        """Add a link's address to its cell, unless the cell's text says it already."""
        text = self.rows.get(row, {}).get(column, "")
        if text_marks.link(text, address):
            self.put(row, column, f"<{address}>")

    def merge(self, first_row: int, last_row: int, column: int) -> None:
        """Record that the cell in `first_row` reaches down to `last_row`."""
        if last_row > first_row:
            self.merged.append(_MergedRange(first_row, last_row, column))

    def write(self) -> None:
        """Write a line for each row. An empty one between two others is an empty line, and others are counted."""
        row_numbers = sorted(self.rows)
        self._mark_merged_cells(row_numbers)
        slots, after_gap = self._column_slots()
        columns = list(range(max(slots.values(), default=-1) + 1))
        for column, slot in slots.items():
            columns[slot] = column
        for slot in range(1, len(columns)):  # the empty columns between the used ones
            columns[slot] = max(columns[slot], columns[slot - 1] + 1)
        with self._out.structured("grid", columns=columns, runs=_runs_of(row_numbers)):
            self._write_rows(row_numbers, slots, after_gap)

    def _write_rows(self, row_numbers: list[int], slots: dict[int, int], after_gap: set[int]) -> None:
        previous = -1
        for row in row_numbers:
            cells = self.rows[row]
            texts = [""] * (slots[max(cells)] + 1)
            for column, text in cells.items():
                if column in self.hidden_columns:
                    text = text_marks.hidden(text)
                if column in after_gap:
                    text = f"[{cell_name(row, column)}] {text}"
                texts[slots[column]] = text
            empty_rows = row - previous - 1
            if empty_rows > 1:
                self._out.line(f"[{empty_rows} empty rows]")
            elif empty_rows:
                self._out.line("[1 empty row]" if previous < 0 else "")
            line = text_marks.row(texts)
            self._out.line(f"[Hidden row] {line}" if row in self.hidden_rows else line)
            previous = row

    def write_margin(self, label: str, code: str) -> None:
        """Write a printed header or footer, without its codes for fonts, places and page numbers."""
        text = _MARGIN_CODE.sub(_margin_code_text, code)
        if not text_marks.is_page_number(text):
            self._out.line(f"[{label}] {text_marks.one_line(text)}")

    def _mark_merged_cells(self, row_numbers: list[int]) -> None:
        """Mark the cells that a cell from above covers, in the rows that have any text."""
        for first_row, last_row, column in self.merged:
            if column in self.rows.get(first_row, ()):
                covered = row_numbers[
                    bisect_right(row_numbers, first_row) : bisect_right(row_numbers, last_row)
                ]
                for row in covered:
                    self.rows[row].setdefault(column, text_marks.MERGED)

    def _column_slots(self) -> tuple[dict[int, int], set[int]]:
        """Return where in a line each used column goes, and which columns come after a wide gap."""
        slots: dict[int, int] = {}
        after_gap = set()
        previous = -1
        slot = -1
        for column in sorted(set().union(*self.rows.values())):
            if column - previous > _WIDEST_GAP:
                after_gap.add(column)
                slot += 1
            else:
                slot += column - previous
            slots[column] = slot
            previous = column
        return slots, after_gap


class NewGrid(Protocol):
    """Makes the grid for a workbook's next sheet."""

    def __call__(self, name: str, out: TextWriter, *, hidden: bool = False) -> Grid: ...


def _runs_of(row_numbers: list[int]) -> list[list[int]]:
    """Tell which line holds which row. Any number of empty rows takes one line, so a run ends at two or more."""
    runs: list[list[int]] = []
    line = -1
    previous = -1
    for row in row_numbers:
        line += min(row - previous, 2)
        if runs and row - previous <= 2:
            runs[-1][2] += row - previous
        else:
            runs.append([line, row, 1])
        previous = row
    return runs


def position(reference: str) -> tuple[int, int]:
    """Return the row and the column of a cell such as `B7`."""
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, column_of(letters)


@cache
def column_of(letters: str) -> int:
    """Return the number of a column such as `AB`, from 0."""
    number = 0
    for letter in letters.upper().replace("$", ""):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def cell_name(row: int, column: int) -> str:
    return f"{column_letters(column)}{row + 1}"


@cache
def column_letters(column: int) -> str:
    rounds, last = divmod(column, 26)
    leading = column_letters(rounds - 1) if rounds > 0 else ""
    return leading + chr(ord("A") + last)


def _margin_code_text(found: re.Match[str]) -> str:
    """Return what a code in a header stands for. Those that begin its left, centre or right part are a space."""
    code = found[0]
    if code == "&&":
        return "&"
    return " " if code in ("&L", "&C", "&R") else ""
