"""The CSV file that says what became of each row."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from carrel.errors import CarrelError

_FORMULA = re.compile(r"(?!-\d+$)[=+\-@\t\r]")


class Line(NamedTuple):
    id: str
    owner: str
    session: str
    path: str
    result: str


Listing = Callable[[Line], None]


@contextmanager
def listing_in(path: str | os.PathLike[str] | None) -> Iterator[Listing | None]:
    """Lines go out as they come. An earlier report stays until the first of them, or the end of the run."""
    if path is None:
        yield None
        return
    try:
        _refuse_database(Path(path))
        file = open(path, "a", newline="", encoding="utf-8")  # noqa: SIM115
    except OSError as error:
        raise _unusable(f"cannot be written: {error.strerror}") from None
    writer, is_begun = csv.writer(file), False

    def begin() -> None:
        nonlocal is_begun
        if not is_begun:
            if Path(path).is_file():
                file.truncate(0)
            writer.writerow(Line._fields)
            is_begun = True

    def add(line: Line) -> None:
        begin()
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in line)

    with file:
        yield add
        begin()


def _refuse_database(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(16) == b"SQLite format 3\0":
                raise _unusable("is a database, and would be overwritten")


def _unusable(cause: str) -> CarrelError:
    return CarrelError("invalid_argument", f"The file for --report {cause}.", "Name another file.")
