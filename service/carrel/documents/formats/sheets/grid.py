"""One sheet's cells, collected in any order and then written a row to a line."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cache

from carrel.documents.formats.shared import text_marks
from carrel.documents.text_writer import TextWriter

_WIDEST_GAP = 20
"""More columns than this with nothing in them are left out, and the next cell says where it is."""
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|.)')


class Grid:
    """Rows and columns count from 0."""

    def __init__(self, name: str, out: TextWriter, *, hidden: bool = False) -> None:
        out.page(name, announce=True)
        if hidden:
            out.line("[Hidden sheet]")
        self.rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()
        self._merged: list[tuple[int, int, int]] = []
        self._out = out

    def put(self, row: int, column: int, text: str) -> None:
        """Add to what the cell holds."""
        if text := text_marks.one_line(text):
            cells = self.rows[row]
            cells[column] = f"{cells[column]} {text}" if column in cells else text

    def put_formula(self, row: int, column: int, formula: str) -> None:
        """For a formula whose result the file does not hold, as in many that a program wrote."""
        self.put(row, column, f"[Formula with no stored value{formula and ': ='}{formula.lstrip('=')}]")
        self._out.gap("formulas have no stored values, so they are shown in place of their results")

    def merge(self, first_row: int, last_row: int, column: int) -> None:
        if last_row > first_row:
            self._merged.append((first_row, last_row, column))

    def write(self) -> None:
        """Empty rows between others are one empty line."""
        numbers = sorted(self.rows)
        for first, last, column in self._merged:
            if column in self.rows.get(first, ()):
                for number in numbers[bisect_right(numbers, first) : bisect_right(numbers, last)]:
                    self.rows[number].setdefault(column, text_marks.MERGED)
        places, far = self._places()
        for before, number in zip([*numbers[:1], *numbers], numbers, strict=False):
            cells = self.rows[number]
            texts = [""] * (places[max(cells)] + 1)
            for column, text in cells.items():
                text = text_marks.hidden(text) if column in self.hidden_columns else text
                texts[places[column]] = f"[{_letters(column)}{number + 1}] {text}" if column in far else text
            lead = "\n" * (number > before + 1) + "[Hidden row] " * (number in self.hidden_rows)
            self._out.line(lead + text_marks.row(texts))

    def write_margin(self, label: str, code: str) -> None:
        """A printed header or footer, without its codes for fonts, places and page numbers."""
        text = _MARGIN_CODE.sub(lambda found: {"&&": "&"}.get(found[0], " " * (found[0][1] in "LCR")), code)
        if not text_marks.is_page_number(text):
            self._out.line(f"[{label}] {text_marks.one_line(text)}")

    def _places(self) -> tuple[dict[int, int], set[int]]:
        """Where in a line each column goes, and the columns that come after a wide gap."""
        places: dict[int, int] = {}
        far = set()
        last = place = -1
        for column in sorted(set().union(*self.rows.values())):
            if column - last > _WIDEST_GAP:
                far.add(column)
            place += 1 if column in far else column - last
            places[column] = place
            last = column
        return places, far


def position(reference: str) -> tuple[int, int]:
    """The row and the column of a cell such as `B7`."""
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, column_of(letters)


@cache
def column_of(letters: str) -> int:
    return (
        sum(
            (ord(letter) - 64) * 26**rank
            for rank, letter in enumerate(letters.upper().replace("$", "")[::-1])
        )
        - 1
    )


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)
