"""Cuts a CSV into pages of rows for the web page's grid. It runs in the child process."""

from bisect import bisect_right
from itertools import accumulate

from carrel.authoring.pool import Authored
from carrel.authoring.sheets import csv_files, tables

_MOST_ROWS = 200
_MOST_CELLS = 20_000


def rows_per_page(width: int) -> int:
    """How many rows of a sheet that is so wide are shown at once."""
    return max(min(_MOST_ROWS, _MOST_CELLS // max(width, 1)), 1)


def page_at(content: bytes, *, line: int, line_end: str) -> Authored:
    """The page that holds a line of a CSV in UTF-8. Each row is its number, its first and last line, and its cells."""
    rows, _, first_line = csv_files.split(content.decode())
    heights = (1 + "".join(row).count(line_end) for row in rows)
    starts = list(accumulate(heights, initial=first_line))
    width = max(map(len, rows), default=0)
    size = rows_per_page(width)
    wanted = max(min(bisect_right(starts, line), len(rows)) - 1, 0)
    first = wanted - wanted % size
    end = min(first + size, len(rows))

    def described(index: int) -> tuple[int, int, int, list[str]]:
        return index + 1, starts[index], starts[index + 1] - 1, rows[index]

    facts = {
        "rows": [described(index) for index in range(first, end)],
        "heading": described(tables.header_index(rows)) if rows else None,
        "width": width,
        "total_rows": len(rows),
        "last_line": starts[-1] - 1,
        "earlier": starts[first - size] if first else None,
        "later": starts[end] if end < len(rows) else None,
    }
    return Authored(b"", facts)
