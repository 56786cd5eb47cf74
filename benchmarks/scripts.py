"""A trivial script beside a read, a sum over a CSV beside CPython, and a neighbour of scripts that never rest."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.neighbours import beside_each, under_way
from benchmarks.rows import Row, megabytes, under, within
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import agree, alternate, interleave, timed

SUM = """
import csv

total = 0
with open({name!r}, newline="") as file:
    for row in csv.DictReader(file):
        total += int(row["cents"])
print(total)
"""
RESTLESS = """
import time

until = time.time() + 4
while time.time() < until:
    {step}
"""


def rows(bench: Bench) -> Iterator[Row]:
    yield from _speed(bench)
    yield from beside_each(bench, {"4 scripts that never rest": _restless_scripts})


def _restless_scripts(bench: Bench, server: Server) -> AbstractContextManager[None]:
    session = Session(server)
    _write_ledger(session.root / "ledger.csv", 50_000)
    steps = ["sum(range(10**6))", "sum(range(10**6))", 'read_table("ledger.csv")', 'search_files("Payee 7,")']
    return under_way(
        server, [session.encode("run_script", code=RESTLESS.format(step=step)) for step in steps]
    )


def _speed(bench: Bench) -> Iterator[Row]:
    count = bench.size(200_000, quick=20_000)
    with carrel(bench.scratch / "alone") as server:
        session = Session(server)
        (session.root / "a.txt").write_text("The rent is due on the first.\n")
        _write_ledger(session.root / "ledger.csv", count)
        _write_ledger(session.root / "tenfold.csv", 10 * count)
        server.settle()

        trivial = partial(session.call, "run_script", code="print(1 + 1)")
        ours, reads = interleave(bench.rounds, trivial, partial(session.call, "read_file", path="a.txt"))
        yield within("A trivial script", ours, "a read", reads, 5)

        script = partial(_in_carrel, session, "ledger.csv")
        cpython = partial(_in_cpython, session, "ledger.csv")
        tenfold = partial(_in_carrel, session, "tenfold.csv")
        agree("The sum", cpython=cpython(), carrel=script())
        measures = (partial(timed, work) for work in (script, cpython, tenfold))
        ours, theirs, larger = alternate(bench.size(5, quick=1), *measures)
        yield within(f"A sum over {count:,} CSV rows", ours, "CPython's whole process", theirs, 2)
        yield within("Ten times the rows", larger, f"{count:,} rows", ours, 12)

        server.settle()
        yield under("The idle worker then", server.process.memory_info().rss, megabytes, 120e6)
        interpreters = [child for child in server.process.children(recursive=True) if child.name() == "monty"]
        yield under(
            "Its idle interpreter", max(child.memory_info().rss for child in interpreters), megabytes, 120e6
        )


def _write_ledger(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write("id,payee,cents\n")
        file.writelines(
            f"{number},Payee {number % 97},{number * 7919 % 100_000}\n" for number in range(count)
        )


def _in_carrel(session: Session, name: str) -> str:
    return str(session.call("run_script", code=SUM.format(name=name))["output"])


def _in_cpython(session: Session, name: str) -> str:
    command = [sys.executable, "-c", SUM.format(name=name)]
    return subprocess.run(command, cwd=session.root, capture_output=True, text=True, check=True).stdout
