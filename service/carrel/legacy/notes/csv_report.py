"""Writing the CSV file of `--report`, which has a line for each row and says what became of it."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from carrel.errors import CarrelError

_FORMULA = re.compile(r"(?!-\d+$)[=+\-@\t\r]")  # a cell that a spreadsheet would run
_SQLITE_HEADER = b"SQLite format 3\0"


class ReportLine(NamedTuple):
    """One line of the file. The names of the fields are its header."""

    id: str
    owner: str
    session: str
    path: str
    result: str


LineWriter = Callable[[ReportLine], None]


@contextmanager
def open_csv_report(path: str | os.PathLike[str] | None) -> Iterator[LineWriter | None]:
    """Open the file, and yield a function that adds a line to it. With no path, yield None.

    Lines go out as they come. An earlier report stays until the first of them, or the end of the run.
    """
    if path is None:
        yield None
        return
    try:
        _refuse_database(Path(path))
        file = open(path, "a", newline="", encoding="utf-8")  # noqa: SIM115
    except OSError as error:
        raise _unusable(f"cannot be written: {error.strerror}") from None
    writer = csv.writer(file)
    has_header = False

    def write_header_once() -> None:
        nonlocal has_header
        if not has_header:
            if Path(path).is_file():
                file.truncate(0)
            writer.writerow(ReportLine._fields)
            has_header = True

    def add(line: ReportLine) -> None:
        write_header_once()
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in line)

    with file:
        yield add
        write_header_once()


def _refuse_database(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                raise _unusable("is a database, and would be overwritten")


def _unusable(cause: str) -> CarrelError:
    return CarrelError("invalid_argument", f"The file for --report {cause}.", "Name another file.")
