"""What commands print: results on stdout, messages and progress on stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

NOT_SCRUBBED = (
    "The database's files may still hold copies of erased rows, as they do while another program reads them. "
    "A running server erases those by itself. Without one, run `carrel doctor --fix`."
)
TableLine = Mapping[str, Any]
"""One line of a table to print: a value for each column's name."""

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result))


def say(message: str) -> None:
    """Print a message for the person at the terminal, on stderr."""
    print(message, file=sys.stderr)


def printable(value: object) -> str:
    """Users' text on one line, with nothing in it that a terminal would obey."""
    if value is None:
        return ""
    return _CONTROLS.sub(_escape, str(value))


def _escape(control: re.Match[str]) -> str:
    return control.group().encode("unicode_escape").decode()


def print_table(columns: Sequence[str], rows: Iterable[TableLine]) -> None:
    """Print these columns of the rows, aligned, under a header."""
    lines = [[column.upper() for column in columns]]
    lines += [[printable(row.get(column)) for column in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Show a progress bar on stderr, if that is a terminal. Call what this yields with (done, total)."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(title)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
