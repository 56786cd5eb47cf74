"""`Table`, and what CSV files and sheets share: finding the header under a title, and choosing a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

from carrel.authoring.sheets.values import Cell, Rows
from carrel.errors import CarrelError, quoted

TOP_ROWS = 60
"""How far down a header is looked for."""
_MOST_NAMED = 5
_YEARS = range(1900, 2100)
"""Numbers that may well head a column."""
_FIGURES = re.compile(r"[\W\d]*\d[\W\d]*")
_TOTAL = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt(?:summe)?|итого|合计|合計"
    r"|(?:closing|ending) balance|(?:alter |neuer )?kontostand|(?:end)?saldo)(?:\W*$|:| \(| for )",
    re.IGNORECASE,
)


class Table(NamedTuple):
    """The rows of a CSV or of one sheet, all of one length."""

    rows: Rows
    remarks: list[str]
    """What was not read, and how what was ambiguous was taken."""
    sheet: str = ""
    is_shifted: bool = False
    """Whether rows of a sheet were left out, so that `rows[i]` is not always its row `i + 1`."""


def header_index(rows: Rows) -> int:
    """Return which row is the header. Above it are only empty rows, a title, and lines such as `Account | 12`."""
    top = [[cell for cell in row if _is_filled(cell)] for row in rows[:TOP_ROWS]]
    counts = [len(cells) for cells in top]
    used = [index for index, count in enumerate(counts) if count]
    wide = [count for count in counts if count > 1]
    if not wide:
        return used[0] if used else 0
    usual = Counter(reversed(wide)).most_common(1)[0][0]
    if len(used) > 4 * len(wide):  # one column, with a note beside it
        return used[0]

    for index in used[1:]:
        widest_above = max(counts[:index])
        stands_apart = widest_above <= 2 or counts[index - 1] == 0
        is_widest = counts[index] >= usual and counts[index] > widest_above
        if is_widest and stands_apart and is_header(top[index]) and not _lacks_corner(rows, index, counts):
            return index
    index = next(index for index in used if counts[index] > max(1, usual // 2))
    if index > used[0] and counts[index - 1] > 1 and not is_header(top[index]):  # a header with gaps
        return index - 1
    return index - 1 if _lacks_corner(rows, index, counts) else index


def is_header(row: Sequence[Cell]) -> bool:
    """Whether a row's cells are all words."""
    filled = [cell for cell in row if _is_filled(cell)]
    return bool(filled) and all(isinstance(cell, str) and not _FIGURES.fullmatch(cell) for cell in filled)


def is_total(row: Sequence[Cell]) -> bool:
    """Whether a row starts with a word such as `Total`."""
    label = next(filter(_is_filled, row), None)
    return isinstance(label, str) and _TOTAL.match(label) is not None


def title_remarks(rows: Rows) -> list[str]:
    """Tell of the rows above the header, which were left out."""
    words = [str(cell).strip() for row in rows for cell in row if _is_filled(cell)]
    if not words:
        return []
    title = quoted(" | ".join(words), 300)
    return [f"Left out above the header: {title}. all_rows=True keeps every row."]


def entry_remarks(rows: Rows) -> list[str]:
    """Tell where `rows[1:]` are not just the entries, so that a sum would miss one or count some twice."""
    remarks = []
    if _starts_with_an_entry(rows):
        remarks.append("There seems to be no header: rows[0] is an entry.")
    indexes = range(max(2, len(rows) - _MOST_NAMED), len(rows))
    totals = [f"rows[{index - len(rows)}]" for index in indexes if is_total(rows[index])]
    if totals:
        remarks.append(f"{some(totals)} seems to be a total, not an entry.")
    return remarks


def find_sheet(names: list[str], wanted: str | int) -> int | None:
    """Return the index of a sheet, by its name in any letter case or by its number from 1."""
    if isinstance(wanted, int):
        return wanted - 1 if 0 < wanted <= len(names) else None
    folded = [name.strip().casefold() for name in names]
    return folded.index(wanted.strip().casefold()) if wanted.strip().casefold() in folded else None


def no_such_sheet(names: list[str], wanted: str | int) -> CarrelError:
    return CarrelError(
        "not_found",
        f"The workbook has no sheet {quoted(wanted) if isinstance(wanted, str) else wanted}.",
        f"Give a name, or a number from 1. Its sheets are {some(map(quoted, names), 50)}.",
    )


def some(items: Iterable[str], most: int = _MOST_NAMED) -> str:
    """List the first few of `items`, and count the rest."""
    rest = iter(items)
    listed = ", ".join(islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{listed} and {more:,} more" if more else listed


def _starts_with_an_entry(rows: Rows) -> bool:
    """Whether the first row has dates or amounts, and words only where the second has words too."""
    if len(rows) < 2:
        return False
    pairs = [pair for pair in zip(rows[0], rows[1], strict=False) if None not in pair]
    if any(_kind_of(first) is not _kind_of(second) for first, second in pairs):
        return False
    return any(not isinstance(first, str) and first not in _YEARS for first, _ in pairs)


def _kind_of(cell: Cell) -> type:
    if isinstance(cell, date):
        return date
    return float if isinstance(cell, int) else type(cell)


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _lacks_corner(rows: Rows, index: int, counts: list[int]) -> bool:
    """Whether the row above this one is a header with nothing over the first column."""
    if index == 0 or counts[index - 1] != counts[index] - 1:
        return False
    first_column = next(column for column, cell in enumerate(rows[index]) if _is_filled(cell))
    return not any(map(_is_filled, rows[index - 1][: first_column + 1]))
