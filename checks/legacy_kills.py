"""SIGKILL `carrel migrate notes` at random moments, and run it again.

Run `python -m checks.legacy_kills [--kills 50] [--notes 5000] [migrate] [sqlite] [postgres]`. `migrate` kills
a first run, in a new data directory each time, and compares the rerun's files with an unbroken run's. The
other two kill `--decommission` on that kind of source: the table or its archive must hold every row.
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from carrel.legacy import NotesReport, migrate_notes
from carrel.settings import Settings
from carrel.store import Store
from tests.support.legacy import Legacy, tree
from tests.support.postgres import Postgres

EVERY_ROW = "SELECT * FROM notes ORDER BY id"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["migrate", "sqlite", "postgres"])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--notes", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            cluster = Postgres() if part == "postgres" else None
            try:
                legacy = filled(
                    cluster.new_database() if cluster else f"{folder}/app.db", options.notes, chance
                )
                check = kill_migrations if part == "migrate" else kill_decommissions
                print(f"{part}: {check(legacy, Path(folder), options.kills, chance)}", flush=True)
            finally:
                if cluster:
                    cluster.close()


def filled(url: str, notes: int, chance: random.Random) -> Legacy:
    legacy = Legacy(url).insert("sessions", *({"id": f"s{n}", "name": "Chat"} for n in range(3, 40)))
    rows = (
        {
            "session_id": f"s{chance.randrange(45)}",
            "title": chance.choice(["Plan", "plan", "a/b", "", f"Note {n}"]),
            "content": f"{n % 50} é\r\n" * chance.randrange(100),
            "updated_at": 1_700_000_000 + n,
        }
        for n in range(notes)
    )
    legacy.notes(*rows)
    return legacy


def run(legacy: Legacy, data: Path, **options: bool) -> NotesReport:
    with Store(Settings(data_dir=data, database_url=None)) as store:
        report = migrate_notes(legacy.url, store=store, **options)
    assert not report.failed, report.problems[:3]
    return report


def in_child(work: Callable[[], object], kill_after: float | None = None) -> tuple[bool, float]:
    """Whether it was killed before it ended, and how long it ran. A fork, so no kill is spent on imports."""
    start = time.monotonic()
    if not (child := os.fork()):
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if kill_after is not None and time.monotonic() - start >= kill_after:
            os.kill(child, signal.SIGKILL)
        time.sleep(0.002)
    status = os.waitstatus_to_exitcode(ended[1])
    assert status in (0, -signal.SIGKILL), "the run failed"
    return status != 0, time.monotonic() - start


def kill_migrations(legacy: Legacy, folder: Path, kills: int, chance: random.Random) -> str:
    run(legacy, folder / "unbroken")
    expected = tree(folder / "unbroken/workspaces")
    data = folder / "data"
    left = list[int]()
    _, seconds = in_child(partial(run, legacy, data))
    while len(left) < kills:
        shutil.rmtree(data, ignore_errors=True)
        killed, took = in_child(partial(run, legacy, data), chance.uniform(0, seconds))
        if not killed:
            seconds = took
            continue
        left.append(run(legacy, data).written)
        assert tree(data / "workspaces") == expected, f"the files differ after kill {len(left)}"
    return f"{kills} kills, each rerun ended with the unbroken run's files. Notes left to it: {sorted(left)}"


def kill_decommissions(legacy: Legacy, folder: Path, kills: int, chance: random.Random) -> str:
    data = folder / "data"
    rows = legacy.query(EVERY_ROW)
    found = Counter[str]()
    run(legacy, data)
    decommission = partial(run, legacy, data, decommission=True)
    _, seconds = in_child(decommission)
    while found.total() < kills:
        run(legacy, data, restore=True)
        assert legacy.query(EVERY_ROW) == rows, "the archive did not give back the rows"
        shutil.rmtree(data / "archives")  # so that only this round's can save the table
        killed, took = in_child(decommission, chance.uniform(0, seconds))
        seconds = seconds if killed else took
        if killed:
            found["table" * legacy.has("notes") + "+archive" * any(data.glob("archives/*.jsonl"))] += 1
        assert decommission().decommissioned
    run(legacy, data, restore=True)
    assert legacy.query(EVERY_ROW) == rows, "the archive did not give back the rows"
    return f"{kills} kills of --decommission, each finished and restored in full. They left: {dict(found)}"


if __name__ == "__main__":
    main()
