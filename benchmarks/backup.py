"""A backup's stream beside `tar`, its memory, and what a second one adds to a restic repository."""

import os
import random
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.rows import Row, megabytes, under, within
from benchmarks.timing import agree, alternate, timed
from carrel.accounts.users import ensure_user
from carrel.cases.cases import create_case
from carrel.settings import Settings
from carrel.store import Store

KIB = 1 << 10
CASE = {"notes": (100, 4 * KIB), "letters": (40, 100 * KIB), "scans": (8, 2048 * KIB)}
"""How many files of what size are in each folder of a case."""

_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def rows(bench: Bench) -> Iterator[Row]:
    data = bench.scratch / "data"
    backup = [sys.executable, "-m", "carrel", "backup", "-", "--data-dir", str(data)]
    tar = [bench.program("tar"), "-cf", "-", "--exclude=./locks", "--exclude=./cache", "-C", str(data), "."]
    count = bench.size(100, quick=2)
    with Store(Settings(data_dir=data, database_url=None)) as store:
        cases = [_new_case(store, bench) for _ in range(max(count // 10, 1))]
        early_memory, early_size = _peak_memory(backup), _size_of(data / "workspaces")
        cases += [_new_case(store, bench) for _ in range(count - len(cases))]
    size = _size_of(data / "workspaces")
    files = sorted(path for case in cases for path in case.rglob("*") if path.is_file())
    work = f"{megabytes(size)} in {len(files):,} files"
    os.sync()

    measures = [partial(timed, partial(_read_to_end, command, size)) for command in (backup, tar)]
    ours, theirs = alternate(bench.size(3, quick=1), *measures)
    yield within(f"The stream of {work}", ours, "tar", theirs, 1.5)
    peer = f"with {megabytes(early_size)}"
    yield within(f"Memory with {work}", [_peak_memory(backup)], peer, [early_memory], 1.1, megabytes)

    add_snapshot = _Repository(bench, backup).add_snapshot
    first = add_snapshot()
    chance = random.Random(0)
    _rewrite(list(cases[count // 2].rglob("*")))
    yield under("Added to restic after 1 case in 100 was rewritten", add_snapshot() / first, _percent, 0.05)
    if not bench.quick:
        _rewrite(chance.sample(files, len(files) // 100))
        yield under(
            "Added after 1 file in 100 was rewritten, in all cases", add_snapshot() / first, _percent, 0.05
        )


class _Repository:
    """A restic repository in the scratch folder."""

    def __init__(self, bench: Bench, backup: list[str]) -> None:
        self._folder = bench.scratch / "repository"
        self._restic = [
            bench.program("restic"),
            "-q",
            "--no-cache",
            "--insecure-no-password",
            "-r",
            str(self._folder),
        ]
        self._backup = backup
        subprocess.run([*self._restic, "init"], check=True)

    def add_snapshot(self) -> int:
        """The bytes by which the repository grows."""
        before = _size_of(self._folder)
        command = [*self._restic, "backup", "--stdin-from-command", "--", *self._backup]
        subprocess.run(command, check=True, capture_output=True)
        return _size_of(self._folder) - before


def _new_case(store: Store, bench: Bench) -> Path:
    """A case of random bytes, so that compression gains nothing."""
    root = Path(create_case(store, ensure_user(store, "owner"), "A case")["workspace_path"])
    for name, (files, size) in CASE.items():
        (root / name).mkdir()
        for number in range(bench.size(files, quick=files // 8)):
            (root / name / f"{number:03}").write_bytes(os.urandom(size))
    return root


def _rewrite(paths: list[Path]) -> None:
    for path in paths:
        if path.is_file():
            path.write_bytes(os.urandom(path.stat().st_size))


def _read_to_end(command: list[str], least_bytes: int) -> None:
    """Run a command into a pipe. Into /dev/null, `tar` would not read the files."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        count = int(subprocess.check_output(["wc", "-c"], stdin=process.stdout))
    agree(command[0], expected=(0, True), found=(process.returncode, count >= least_bytes))


def _peak_memory(command: list[str]) -> int:
    """Measured from a small process, since a child's count starts at its parent's size."""
    return int(subprocess.check_output([sys.executable, "-c", _PEAK_MEMORY, *command]))


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _percent(share: float) -> str:
    return f"{share:.1%}"
