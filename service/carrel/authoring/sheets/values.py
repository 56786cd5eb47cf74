"""What a cell may hold, the checks of what a caller gives, and how values travel to and from the child process."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from carrel.errors import CarrelError, bad_argument, quoted

MOST_CELLS = 5_000_000
"""In one table that is read or written."""
MOST_CHARACTERS = 32_767
"""In one cell of a workbook."""
MOST_DIGITS = 15
"""A sheet rounds a number that has more."""
FIRST_DAY = date(1900, 3, 1)
"""Programs disagree about the number of any earlier day, or have none for it."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_ROWS_HINT = 'Give a list of rows, the first of them the header: [["Item", "Cost"], ["Gate", 40]].'


@dataclass(frozen=True)
class Formula:
    """A cell's formula, such as `SUM(B2:B4)`, with or without its `=`."""

    source: str


Cell = str | int | float | bool | date | time | timedelta | Formula | None
Rows = list[list[Any]]

_UNPACKERS: dict[str, Callable[[Any], Cell]] = {
    "Formula": Formula,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda seconds: timedelta(seconds=seconds),
}


def checked_sheets(given: object) -> dict[str, Rows]:
    """Check the `rows` of a table that is to be written. Returns the rows of each sheet."""
    by_name = given if isinstance(given, Mapping) else {"Sheet1": given}
    if not by_name:
        raise bad_argument("rows", "names no sheet.", _ROWS_HINT)
    sheets = {str(name): _checked_rows(rows) for name, rows in by_name.items()}
    check_size(sum(len(row) for rows in sheets.values() for row in rows))
    return sheets


def checked_cells(given: object) -> list[tuple[str, Cell]]:
    """Check the `cells` that are to be set. Returns each address with its value."""
    if not isinstance(given, Mapping) or not given:
        raise bad_argument(
            "cells", "is not a dict of cells and their values.", 'Give one such as {"B5": 900}.'
        )
    return [(str(address), _checked(value, "cells")) for address, value in given.items()]


def checked_sheet(sheet: object) -> str | int | None:
    if sheet is None or isinstance(sheet, str | int):
        return sheet
    raise bad_argument("sheet", f"is a {type(sheet).__name__}.", "Give a sheet's name, or its number from 1.")


def check_size(cell_count: int) -> None:
    if cell_count > MOST_CELLS:
        detail = f"The table has more than {MOST_CELLS:,} cells, which is the limit."
        raise CarrelError("too_large", detail, "Split it into several files.")


def storable(value: Cell, place: str) -> Cell:
    """Return a value as a workbook can hold it: as text, if it would lose digits or is a day before it counts."""
    if isinstance(value, str) and len(value) > MOST_CHARACTERS:
        detail = f"The text for {place} has {len(value):,} characters, and a cell holds {MOST_CHARACTERS:,}."
        raise CarrelError("too_large", detail, "Spread it over several cells.")
    if isinstance(value, int) and abs(value) >= 10**MOST_DIGITS:
        return str(value)
    if isinstance(value, date) and value.toordinal() < FIRST_DAY.toordinal():
        return value.isoformat()
    if isinstance(value, datetime | time):
        return value.replace(tzinfo=None)  # a sheet has no zones, and shows the time as it was given
    return value


def pack(content: object) -> bytes:
    """Turn lists of cells into bytes for another process."""
    return json.dumps(content, default=_packed, separators=(",", ":")).encode()


def unpack(data: bytes) -> Any:
    return json.loads(data, object_hook=lambda packed: _UNPACKERS[packed["type"]](packed["value"]))


def _packed(value: Formula | date | time | timedelta) -> dict[str, str | float]:
    if isinstance(value, Formula):
        return {"type": "Formula", "value": value.source}
    if isinstance(value, timedelta):
        return {"type": "timedelta", "value": value.total_seconds()}
    return {"type": type(value).__name__, "value": value.isoformat()}


def _checked_rows(rows: object) -> Rows:
    if not isinstance(rows, list | tuple):
        raise bad_argument("rows", f"is a {type(rows).__name__}, and not a list of rows.", _ROWS_HINT)
    if rows and all(isinstance(row, Mapping) for row in rows):
        rows = _under_headings(rows)
    for index, row in enumerate(rows):
        if not isinstance(row, list | tuple):
            raise bad_argument("rows", f"has a {type(row).__name__} at index {index}, not a row.", _ROWS_HINT)
    return [[_checked(value, "rows") for value in row] for row in rows]


def _under_headings(records: Sequence[Mapping[object, object]]) -> Rows:
    headings = list(dict.fromkeys(heading for record in records for heading in record))
    check_size(len(headings) * len(records))
    return [headings, *([record.get(heading) for heading in headings] for record in records)]


def _checked(value: object, argument: str) -> Cell:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if value is None or isinstance(value, int | date | time | timedelta):
        return value
    if isinstance(value, float | Decimal):
        if math.isfinite(value):
            return float(value)
        raise bad_argument(argument, f"holds {value}, which no cell can.", "Give None for an empty cell.")
    if isinstance(value, Formula) and isinstance(value.source, str):
        return value
    if isinstance(value, PurePath):
        return str(value)
    raise bad_argument(
        argument,
        f"holds a {type(value).__name__}, which no cell can: {quoted(repr(value), 60)}.",
        "A cell holds a string, number, bool, date, time, duration, formula or None.",
    )
