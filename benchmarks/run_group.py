"""Running one group, in a process of its own: no other group's heap, threads or crash can touch it."""

import importlib
import multiprocessing
import signal
import sys
import tempfile
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

from benchmarks import page
from benchmarks.bench import Bench, MissingDataError, MissingError
from benchmarks.rows import Row

_MOST_SECONDS = 1800


class Outcome(IntEnum):
    """The exit status of a group's process."""

    MET = 0
    FAILED = 1
    MISSED = 3
    SKIPPED = 4


def run(group: str, heading: str, *, quick: bool, write: bool) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="carrel-benchmark-") as scratch:
        arguments = (group, heading, Bench(Path(scratch).resolve(), quick), write)
        process = multiprocessing.get_context("spawn").Process(target=_measure, args=arguments)
        process.start()
        try:
            process.join(_MOST_SECONDS)
        finally:
            process.terminate()
            process.join(60)
            process.kill()
    return next((outcome for outcome in Outcome if outcome == process.exitcode), Outcome.FAILED)


def _measure(group: str, heading: str, bench: Bench, write: bool) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _unwind)
    rows = []
    try:
        for row in importlib.import_module(f"benchmarks.{group}").rows(bench):
            rows.append(row)
            print(_line(row), flush=True)
    except MissingDataError as error:
        print(f"  {error}", flush=True)
        sys.exit(Outcome.SKIPPED)
    except MissingError as error:
        sys.exit(f"  {error}")
    if write:
        page.write(page.PAGE, group, heading, rows, page.conditions_of(group, bench))
    sys.exit(Outcome.MISSED if any(row.met is False for row in rows) else Outcome.MET)


def _unwind(*_: object) -> NoReturn:
    """Leave through the group's `with` blocks, which end its servers. A second signal must not cut that short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    sys.exit(f"  Stopped, by a signal or at the limit of {_MOST_SECONDS} s.")


def _line(row: Row) -> str:
    return f"  {row.work:<58} {row.ours:>9}  {row.peer:<36} {row.ratio:<28} {row.target:<9} {row.verdict}".rstrip()
