"""The benchmark of `carrel migrate notes`: its time and its peak memory.

The whole command, with its verification, is timed beside a bare loop that reads the same rows and writes the same
files as durably: an fsync and a rename for each file, and an fsync for each folder.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.rows import Row, megabytes, under, within
from benchmarks.timing import agree, alternate, timed
from tests.support.legacy import Legacy

# A child's `ru_maxrss` starts at its parent's, so a small process in between does the measuring.
_MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "carrel", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class MeasuredRun(NamedTuple):
    """One run of the command: its time, its peak memory in bytes, and the data directory that it filled."""

    seconds: float
    memory: int
    folder: Path


class _NoteRow(NamedTuple):
    session_id: str
    title: str
    content: str
    updated_at: int


def rows(bench: Bench) -> Iterator[Row]:
    many = bench.size(100_000, quick=5000)
    few = many // 10
    large = _source(bench.scratch / "large.db", many, many // 100, one_title=False)
    small = _source(bench.scratch / "small.db", few, few // 100, one_title=False)
    namesakes = _source(bench.scratch / "namesakes.db", few, 1, one_title=True)

    bare = bench.scratch / "bare"
    bare_seconds = timed(lambda: _bare_loop(large, bare))
    ours = _migrate(bench, large, many)
    agree("The files", carrel=_fingerprint(ours.folder / "workspaces"), bare=_fingerprint(bare))
    work = f"{many:,} notes over {many // 100:,} sessions"
    yield within(f"Migrate and verify {work}", [ours.seconds], "bare loop", [bare_seconds], 3)

    spread: list[MeasuredRun] = []

    def spread_out() -> float:
        spread.append(_migrate(bench, small, few))
        return spread[-1].seconds

    together, apart = alternate(
        bench.size(2, quick=1), lambda: _migrate(bench, namesakes, few).seconds, spread_out
    )
    yield within(f"{few:,} notes with one title in one session", together, "as many, all different", apart, 1)
    yield under(f"Peak memory, {work}", ours.memory, megabytes, 150e6)
    yield within(f"Peak memory, {work}", [ours.memory], f"{few:,} notes", [spread[0].memory], 1.2, megabytes)


def _source(path: Path, notes: int, sessions: int, *, one_title: bool) -> Legacy:
    """Make a SQLite database with this many notes, spread evenly over this many sessions."""
    legacy = Legacy(path)
    legacy.insert("sessions", *({"id": f"session {n}", "name": f"Session {n}"} for n in range(sessions)))
    made = (
        (
            n,
            f"session {n % sessions}",
            "Meeting" if one_title else f"Meeting {n}",
            f"Line {n} of the minutes.\n" * 40,
        )
        for n in range(notes)
    )
    with legacy.connect() as connection, connection:
        connection.executemany("INSERT INTO notes VALUES (?, ?, ?, NULL, ?, 1700000000, 1700000000)", made)
    return legacy


def _migrate(bench: Bench, legacy: Legacy, notes: int) -> MeasuredRun:
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    command = [sys.executable, "-c", _MEASURED, "migrate", "notes", "--from", legacy.url, "--json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("CARREL_")}
    start = time.perf_counter()
    report, memory = subprocess.check_output([*command, "--data-dir", str(folder)], env=env).splitlines()
    seconds = time.perf_counter() - start
    agree("Notes verified", carrel=json.loads(report)["verified"], source=notes)
    return MeasuredRun(seconds, int(memory), folder)


def _bare_loop(legacy: Legacy, root: Path) -> None:
    with legacy.connect() as connection:
        found = connection.execute(
            "SELECT session_id, title, content, updated_at FROM notes ORDER BY session_id"
        )
        for session, notes in groupby(map(_NoteRow._make, found), lambda row: row.session_id):
            folder = root / session / "Notes"
            folder.mkdir(parents=True)
            for _, title, content, updated in notes:
                fd = os.open(f"{folder}/.draft", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
                os.write(fd, f"_Description: {title}_\n\n{content}".encode())
                os.utime(fd, (updated, updated))
                os.fsync(fd)
                os.close(fd)
                os.rename(f"{folder}/.draft", f"{folder}/{title}.md")
            for made in (folder, folder.parent, root):
                fd = os.open(made, os.O_RDONLY)
                os.fsync(fd)
                os.close(fd)


def _fingerprint(root: Path) -> int:
    """A number that is the same for two folders whose sessions hold the same notes."""
    return sum(hash((path.name, path.read_bytes())) for path in root.glob("*/Notes/*"))
