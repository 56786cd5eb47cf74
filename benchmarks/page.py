"""The tables of docs/performance.md. Each stands between two comments, and the prose around them stays."""

import platform
import re
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.bench import Bench
from benchmarks.chart import draw
from benchmarks.rows import Row
from carrel import __version__

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"

_COLUMNS = ("work", "Carrel", "beside", "ratio", "target", "result")
_TABLE = re.compile(r"<!-- figures: (\w+) -->\n(.*?)<!-- end -->\n", re.DOTALL)
_NOT_CHARTED = {"cursor", "web", "growth"}  # their ratios are between sizes, not speeds


def write(page: Path, group: str, heading: str, rows: Sequence[Row], conditions: str) -> None:
    """Replace one group's table, or add a section for it. The chart is drawn again from all the tables."""
    text = page.read_text(encoding="utf-8")
    lines = [_line(_COLUMNS), "|---" * len(_COLUMNS) + "|", *map(_row_line, rows), "", conditions]
    table = "\n".join([f"<!-- figures: {group} -->", *lines, "<!-- end -->\n"])
    if old := next((found for found in _TABLE.finditer(text) if found[1] == group), None):
        text = text[: old.start()] + table + text[old.end() :]
    else:
        text += f"\n## {heading}\n\n{table}"
    page.write_text(text, encoding="utf-8")
    page.with_suffix(".svg").write_text(draw(list(_charted_rows(text))), encoding="utf-8")


def conditions_of(group: str, bench: Bench) -> str:
    """The command, the day, the hardware and the versions."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    mounts = (
        each for each in psutil.disk_partitions(all=True) if bench.scratch.is_relative_to(each.mountpoint)
    )
    disk = max(mounts, key=lambda each: len(each.mountpoint))
    hardware = (
        f"{psutil.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {disk.fstype}, Linux {platform.release().split('-')[0]}"
    )
    versions = {"Carrel": __version__, "Python": platform.python_version()}
    versions |= {"SQLite": sqlite3.sqlite_version, **bench.versions}
    software = ", ".join(f"{name} {number}" for name, number in versions.items())
    return f"<sub>`python -m benchmarks {group}`, {datetime.now(UTC):%Y-%m-%d}. {hardware}. {software}.</sub>"


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _row_line(row: Row) -> str:
    result = "**missed**" if row.met is False else row.verdict
    return _line((row.work, row.ours, row.peer, row.ratio, row.target, result))


def _charted_rows(text: str) -> Iterator[Row]:
    """The page is the only record of a run, so the groups that did not run are read back from it."""
    for group, table in _TABLE.findall(text):
        lines = [line for line in table.splitlines() if line.startswith("| ") and group not in _NOT_CHARTED]
        for line in lines[1:]:
            cells = [cell.replace("\\|", "|") for cell in line[2:-2].split(" | ")]
            work, ours, peer, ratio, target, result = cells
            yield Row(work, ours, peer, ratio, target, result == "met" if result else None)
