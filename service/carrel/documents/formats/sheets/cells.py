"""Reads a workbook's cells as values and formulas, with the same readers that give its text."""

import io
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from carrel.documents.document_text import Gap
from carrel.documents.formats.sheets.grid import Grid, NewGrid, Value
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.text_writer import TextWriter

Reader = Callable[[bytes, TextWriter, NewGrid], None]
"""The function `read` of a format that gives values."""


class CellGrid(Grid):
    """A `Grid` that keeps each cell's value and formula, and writes nothing."""

    keeps_values = True

    def __init__(self, name: str, out: TextWriter, *, hidden: bool = False) -> None:
        super().__init__(name, out, hidden=hidden)
        self.name = name
        self.is_hidden = hidden
        self.values: defaultdict[int, dict[int, Value]] = defaultdict(dict)
        self.formulas: dict[tuple[int, int], str] = {}
        self.without_result: list[tuple[int, int]] = []

    def keep(self, row: int, column: int, value: Value) -> None:
        if value is not None and value != "":
            self.values[row][column] = value

    def keep_formula(self, row: int, column: int, formula: str) -> None:
        self.formulas[row, column] = formula

    def put_formula(self, row: int, column: int, formula: str) -> None:
        self.without_result.append((row, column))

    def write(self) -> None:
        pass


class Cells(NamedTuple):
    sheets: list[CellGrid]
    gaps: list[Gap]
    """What was not read. A gap's page is a sheet's number."""


def read_cells(read: Reader, data: bytes, limits: Limits, prepare: Callable[[list[CellGrid]], None]) -> Cells:
    """Read a workbook with its format's reader.

    `prepare` is given the sheets so far, before the last of them is filled. It may spare the reader work, by
    turning off that sheet's `is_wanted` or `keeps_text`.
    """
    sheets: list[CellGrid] = []

    def new_grid(name: str, out: TextWriter, *, hidden: bool = False) -> CellGrid:
        sheets.append(CellGrid(name, out, hidden=hidden))
        prepare(sheets)
        return sheets[-1]

    out = writer_into(io.BytesIO(), limits)
    read(data, out, new_grid)
    return Cells(sheets, out.finish()["gaps"])


def writer_into(target: io.BytesIO, limits: Limits) -> TextWriter:
    """Make a writer for a reading whose text is not cached. It holds a reader to the limits all the same."""
    return TextWriter(target, limits, Recogniser([], 0))
