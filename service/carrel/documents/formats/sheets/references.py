"""Takes a formula apart, to find the cells that it refers to and to move it as filling down does."""

import re
from functools import lru_cache
from typing import NamedTuple

from carrel.documents.formats.sheets.grid import MOST_COLUMNS, MOST_ROWS, cell_name, column_letters, column_of

_COLUMN = r"\$?[A-Za-z]{1,3}"
_ROW = r"\$?[0-9]{1,7}"
_AREA = rf"{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW}"
_NAME = r"(?:[^\W\d]|\\)[\w.\\?]*+"
_SHEET = r"'(?:[^']|'')++'|(?:\[[^\]]*+\])?[\w.]++(?::[\w.]++)?|\[[^\]]*+\]"
_BRACKETS = r"\[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*+\])*+\]"
TOKEN = re.compile(
    rf"""
    (?P<text>"(?:[^"]|"")*+")
    | (?P<error>\#[A-Z/0_]+[!?]?)
    | (?:(?P<sheet>(?![A-Za-z]{{1,3}}[0-9]+:){_SHEET})!)?
      (?: (?P<area>{_AREA})(?![\w.(\[!])
        | (?P<function>{_NAME})\(
        | (?P<table>{_NAME})?(?P<columns>{_BRACKETS})
        | (?P<name>{_NAME}) )
    | (?P<number>[0-9.]+(?:[Ee][-+]?[0-9]+)?)
    | (?P<sign>\S)
    """,
    re.VERBOSE | re.DOTALL,
)
"""One piece of a formula. The match's `lastgroup` says which kind."""
_COORDINATE = re.compile(r"(\$?)([A-Za-z]+|[0-9]+)")
_FUNCTION_PREFIX = re.compile(r"^(?:_XL[A-Z]+\.)+")
_PLAIN_SHEET_NAME = re.compile(r"(?![A-Za-z]{1,3}[0-9]+$)[^\W\d]\w*")
_OPEN_FORMULA_PIECE = re.compile(r'"(?:[^"]|"")*"|\[[^\]]*\]|;')
_OPEN_FORMULA_CORNER = re.compile(r"\$?('(?:[^']|'')*'|[^.:']*)\.")
_R1C1 = re.compile(r'"(?:[^"]|"")*"|\bR(\[-?\d+\]|\d*)C(\[-?\d+\]|\d*)(?![\w(])')


class Area(NamedTuple):
    """A rectangle of cells. Rows and columns count from 0, and the last ones are within it."""

    top: int
    left: int
    bottom: int
    right: int

    def __str__(self) -> str:
        first = cell_name(self.top, self.left)
        return first if self.is_one_cell else f"{first}:{cell_name(self.bottom, self.right)}"

    @property
    def is_one_cell(self) -> bool:
        return self.top == self.bottom and self.left == self.right

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    def cells(self) -> list[tuple[int, int]]:
        columns = range(self.left, self.right + 1)
        return [(row, column) for row in range(self.top, self.bottom + 1) for column in columns]


@lru_cache(maxsize=4096)
def area_of(reference: str) -> Area:
    """Parse `B7`, `$B$2:C9`, `B:B` or `2:9`."""
    coordinates = [coordinate for _, coordinate in _COORDINATE.findall(reference)]
    rows = [int(each) - 1 for each in coordinates if each.isdigit()] or [0, MOST_ROWS - 1]
    columns = [column_of(each) for each in coordinates if each.isalpha()] or [0, MOST_COLUMNS - 1]
    return Area(min(rows), min(columns), max(rows), max(columns))


def sheet_of(token: re.Match[str]) -> str:
    """Return the name of the sheet that a token starts with, without its quotes. Empty if there is none."""
    sheet = token["sheet"] or ""
    return sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet


def plain_function_name(name: str) -> str:
    """Return a function's name as people type it. A file has `_xlfn.` before those that are newer than 2007."""
    return _FUNCTION_PREFIX.sub("", name.upper())


def on_sheet(sheet: str, reference: str) -> str:
    """Write a reference with its sheet, as a formula does."""
    if not _PLAIN_SHEET_NAME.fullmatch(sheet):
        sheet = "'" + sheet.replace("'", "''") + "'"
    return f"{sheet}!{reference}"


def moved(formula: str, down: int, right: int) -> str:
    """Return what a formula becomes when it is copied so many rows down and columns to the right."""
    pieces = []
    for piece in _template(formula):
        if isinstance(piece, str):
            pieces.append(piece)
        elif piece.is_row:
            pieces.append(str((piece.number + down) % MOST_ROWS + 1))
        else:
            pieces.append(column_letters((piece.number + right) % MOST_COLUMNS))
    return "".join(pieces)


def from_open_formula(formula: str) -> str:
    """Spell OpenDocument's `of:=SUM([.A1:.A3];1)` as people type it."""

    def corner(found: re.Match[str]) -> str:
        return f"{found[1]}!" if found[1] else ""

    def piece(found: re.Match[str]) -> str:
        if found[0].startswith("["):
            return _OPEN_FORMULA_CORNER.sub(corner, found[0][1:-1])
        return "," if found[0] == ";" else found[0]

    return _OPEN_FORMULA_PIECE.sub(piece, formula.partition("=")[2])


def from_r1c1(formula: str, row: int, column: int) -> str:
    """Spell `=R[-1]C`, in the cell at `row` and `column`, as people type it."""

    def coordinate(given: str, own: int) -> tuple[str, int]:
        if given.isdigit():
            return "$", int(given) - 1
        return "", own + int(given.strip("[]") or 0)

    def piece(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        row_sign, to_row = coordinate(found[1], row)
        column_sign, to_column = coordinate(found[2], column)
        return f"{column_sign}{column_letters(to_column)}{row_sign}{to_row + 1}"

    return _R1C1.sub(piece, formula.removeprefix("="))


class _Moving(NamedTuple):
    """A row or column in a formula that has no `$` before it."""

    is_row: bool
    number: int


@lru_cache(maxsize=256)
def _template(formula: str) -> list[str | _Moving]:
    pieces: list[str | _Moving] = []
    done = 0
    for token in TOKEN.finditer(formula):
        if not token["area"]:
            continue
        for found in _COORDINATE.finditer(formula, token.start("area"), token.end()):
            is_fixed, coordinate = found.groups()
            if not is_fixed:
                is_row = coordinate.isdigit()
                number = int(coordinate) - 1 if is_row else column_of(coordinate)
                pieces += [formula[done : found.start()], _Moving(is_row, number)]
                done = found.end()
    return [*pieces, formula[done:]]
