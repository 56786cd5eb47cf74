"""Decides how a new sheet looks: its header, each cell's number format, and the widths of its columns."""

import re
import unicodedata
from datetime import date, datetime, time, timedelta

from carrel.authoring.sheets import tables
from carrel.authoring.sheets.values import Cell, Formula, Rows
from carrel.documents.formats.sheets import numbers, references

_WIDEST = 60
"""In characters. Longer text is wrapped."""
_NARROWEST = 8
_MARGIN = 2
_MOST_DECIMALS = 4
_MEASURED_ROWS = 5000
_LEAST_SHOWN_AS_POWER = 10**11
_DEEPEST_REFERENCE = 8
_DATE_CODES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_GIVES_DATE = re.compile(
    r"=?\s*(DATE|DATEVALUE|TODAY|EDATE|EOMONTH|WORKDAY)\([^()]*\)[-+\d\s]*", re.IGNORECASE
)
_KEEPS_DATES = {"MIN", "MAX", "MEDIAN"}
_KEEPS_UNITS = _KEEPS_DATES | {"SUM", "AVERAGE", "ROUND", "SUBTOTAL", "ABS", "SUMPRODUCT"}


class Layout:
    """The look of one sheet. `units` has the currency or `%` of the columns that have one."""

    def __init__(self, rows: Rows, units: dict[int, str]) -> None:
        self.rows = rows
        self._start = tables.header_index(rows)
        has_header = len(rows) > self._start + 1 and _is_header(rows[self._start], rows[self._start + 1])
        self.header = self._start if has_header else None
        self.width = max(map(len, rows), default=0)
        self._body = rows[self._start + 1 :] if has_header else rows[self._start :]
        self._codes = [_number_code(self._column(index), units.get(index, "")) for index in range(self.width)]
        self.holds_figures = [_starts_with_figure(self._column(index)) for index in range(self.width)]
        self._formula_codes: dict[tuple[int, int], str] = {}

    def code_at(self, row: int, column: int, depth: int = 0) -> str:
        """Return a cell's number format."""
        value = self.rows[row][column] if row < len(self.rows) and column < len(self.rows[row]) else None
        if isinstance(value, Formula):
            if (row, column) not in self._formula_codes and depth < _DEEPEST_REFERENCE:
                self._formula_codes[row, column] = self._formula_code(value.source, column, depth)
            return self._formula_codes.get((row, column), "General")
        if type(value) in (int, float) and row != self.header:
            return self._codes[column]
        return _DATE_CODES.get(type(value), "General")

    def is_title(self, row: int) -> bool:
        return self.header is not None and row == 0 and self._start > 0

    def stands_alone(self, row: int) -> bool:
        """Whether a row is a title or a note, which may run on into the columns beside it."""
        is_outside = row < self._start or (row > 0 and not any(self.rows[row - 1]))
        return self.width > 1 and is_outside and not any(self.rows[row][1:])

    def line_count(self, row: int) -> int:
        """Return about how many lines a row's longest text takes."""
        texts = (cell for cell in self.rows[row] if isinstance(cell, str))
        long_texts = [text for text in texts if len(text) > _WIDEST // 2 or "\n" in text]
        if not long_texts or self.stands_alone(row):
            return 1
        return max(sum(_length(line, "") // _WIDEST + 1 for line in text.split("\n")) for text in long_texts)

    def formulas(self) -> dict[tuple[int, int], Formula]:
        return {
            (row, column): cell
            for row, cells in enumerate(self.rows)
            for column, cell in enumerate(cells)
            if isinstance(cell, Formula)
        }

    def widths(self, results: dict[tuple[int, int], Cell]) -> list[int]:
        """Return the width of each column, given the results of the formulas."""
        widths = [_NARROWEST] * self.width
        for row, cells in enumerate(self.rows):
            if self.stands_alone(row):
                continue
            # Text that is too long is only cut off, but a number is shown as `###`.
            for column, cell in enumerate(cells):
                value = results.get((row, column)) if isinstance(cell, Formula) else cell
                if value is None or (row > _MEASURED_ROWS and isinstance(value, str)):
                    continue
                widths[column] = max(widths[column], _length(value, self.code_at(row, column)) + _MARGIN)
        return [min(width, _WIDEST) for width in widths]

    def _column(self, index: int) -> list[Cell]:
        return [row[index] for row in self._body if index < len(row)]

    def _formula_code(self, source: str, column: int, depth: int) -> str:
        """Choose a formula's format as a spreadsheet does: from the cells that it refers to."""
        if _GIVES_DATE.fullmatch(source):
            return _DATE_CODES[date]
        tokens = list(references.TOKEN.finditer(source))
        functions = {
            references.plain_function_name(token["function"]) for token in tokens if token["function"]
        }
        signs = {token["sign"] for token in tokens}
        areas = [
            references.area_of(token["area"]) for token in tokens if token["area"] and not token["sheet"]
        ]
        codes = [self.code_at(area.top, area.left, depth + 1) for area in areas]
        date_codes = [code for code in codes if code in _DATE_CODES.values()]
        if len(date_codes) == 1 and functions <= _KEEPS_DATES and signs.isdisjoint("*/"):
            return date_codes[0]
        if date_codes or not functions <= _KEEPS_UNITS or "/" in signs:
            return "General"
        return next((code for code in [self._codes[column], *codes] if "#,##" in code), "General")


def _is_header(row: list[Cell], below: list[Cell]) -> bool:
    """Whether a row is all words, or starts with one and goes on with years or dates."""
    if tables.is_header(row):
        return True
    rest = row[1:]
    are_periods = all(isinstance(cell, date) or cell in range(1900, 2101) for cell in rest)
    return len(rest) > 1 and are_periods and rest != below[1:] and isinstance(row[0], str | None)


def _starts_with_figure(cells: list[Cell]) -> bool:
    first = next((cell for cell in cells if cell is not None), "")
    return not isinstance(first, str | bool)


def _number_code(cells: list[Cell], unit: str) -> str:
    """Choose one format for a column's numbers that shows all their digits. Whole ones may be years or ids."""
    figures = [cell for cell in cells if isinstance(cell, int | float)]
    scale = 100 if unit == "%" else 1
    fractions = {f"{figure * scale:.15g}".partition(".")[2] for figure in figures if figure % 1}
    decimals = max(map(len, fractions), default=0)
    if decimals > _MOST_DECIMALS or any(0 < abs(figure) < 10**-_MOST_DECIMALS for figure in figures):
        return "0.00##%" if unit == "%" else "General"
    if unit == "%":
        return f"{0:.{decimals}f}%"
    has_fractions = any(isinstance(figure, float) for figure in figures)
    code = f"#,##{0:.{max(decimals, 2)}f}" if has_fractions else "#,##0"
    if unit:
        return f'"{unit}"{code}' if len(unit) == 1 else f'{code} "{unit}"'
    if has_fractions:
        return code
    return "0" if any(abs(figure) >= _LEAST_SHOWN_AS_POWER for figure in figures) else "General"


def _length(value: Cell, code: str) -> int:
    """Return about how many characters wide a value is shown."""
    if isinstance(value, str):
        lines = value.split("\n")
        return max(len(line) if line.isascii() else sum(map(_letter_width, line)) for line in lines)
    if not isinstance(value, int | float) or numbers.is_date_code(code):
        return len(code)
    if code == "General":
        return len(f"{value:.11g}")
    return len(f"{value:,.0f}") + len(code.removeprefix("#,##0"))


def _letter_width(letter: str) -> int:
    return 2 if unicodedata.east_asian_width(letter) in "WF" else 1
