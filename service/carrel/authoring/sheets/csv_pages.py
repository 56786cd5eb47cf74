"""Cuts a CSV into pages of rows for the web page's grid. It runs in the child process."""

import json
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from carrel.authoring.pool import Authored
from carrel.authoring.sheets import csv_files, tables

_MOST_ROWS = 200
_MOST_CELLS = 20_000
_PAGES_AT_ONCE = 20


def rows_per_page(width: int) -> int:
    """How many rows of a sheet that is so wide are shown at once."""
    return max(min(_MOST_ROWS, _MOST_CELLS // max(width, 1)), 1)


def pages_around(content: bytes, *, line: int, line_end: str) -> Authored:
    """The page that holds a line of a CSV in UTF-8, and its neighbours, since the whole must be split for any of them.

    The data has a page on each line, as JSON. Each row there is its number, its first and last line, and its cells.
    The facts are the lines at which these pages start, and the `end` at which the next one does, if there is one.
    """
    rows, _, first_line = csv_files.split(content.decode())
    heights = (1 + "".join(row).count(line_end) for row in rows)
    starts = list(accumulate(heights, initial=first_line))
    width = max(map(len, rows), default=0)
    size = rows_per_page(width)

    def described(index: int) -> tuple[int, int, int, list[str]]:
        return index + 1, starts[index], starts[index + 1] - 1, rows[index]

    heading = described(tables.header_index(rows)) if rows else None

    def page_from(first: int) -> dict[str, Any]:
        end = min(first + size, len(rows))
        return {
            "rows": [described(index) for index in range(first, end)],
            "heading": heading,
            "width": width,
            "total_rows": len(rows),
            "last_line": starts[-1] - 1,
            "earlier": starts[first - size] if first else None,
            "later": starts[end] if end < len(rows) else None,
        }

    wanted = max(min(bisect_right(starts, line), len(rows)) - 1, 0)
    stretch = size * _PAGES_AT_ONCE
    begin = wanted - wanted % stretch
    end = min(begin + stretch, len(rows))
    firsts = range(begin, max(end, 1), size)
    facts = {
        "starts": [starts[first] if first else 0 for first in firsts],
        "end": starts[end] if end < len(rows) else None,
    }
    pages = (json.dumps(page_from(first), ensure_ascii=False) for first in firsts)
    return Authored("\n".join(pages).encode(), facts)
