"""What find_passages costs on FinanceBench's filings: a call beside ripgrep, the index beside parsing, and a write.

It needs ripgrep, and the filings that `benchmarks.question_sets` names.
"""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.bench import Bench
from benchmarks.question_sets import filings
from benchmarks.ranking import wait_until_indexed
from benchmarks.rest import overwrite
from benchmarks.rows import Row, megabytes, under, within
from benchmarks.servers import Session, carrel
from benchmarks.timing import agree, interleave, timed

QUERIES = {
    "two words": "goodwill impairment",
    "a question": "How much cash did the company pay in dividends to its shareholders in fiscal 2022?",
}
WORD = "goodwill"
"""What ripgrep looks for, in any case. That is less than either query asks of Carrel."""


def rows(bench: Bench) -> Iterator[Row]:
    bench.program("rg", "ripgrep")
    files = dict(islice(filings().items(), bench.size(None, quick=4)))
    with carrel(bench.scratch / "data", ocr=False) as server:
        session, large = Session(server), Session(server)
        _put(session.root, files)
        parsing = timed(lambda: [session.call("read_file", path=name, limit=1) for name in files])
        indexing = timed(partial(wait_until_indexed, session))
        yield within(f"Index {len(files)} filings", [indexing], "parsing them", [parsing], 0.25)
        size = sum(path.stat().st_size for path in (bench.scratch / "data/cache/passages").glob("*/*"))
        yield under("Their index on disk", size, megabytes)

        _put(bench.scratch / "text", {f"{name}.txt": _text(session, name) for name in files})
        for copy in range(10):
            _put(large.root / f"copy-{copy}", files)
        wait_until_indexed(large)
        server.settle()
        for kind, query in QUERIES.items():
            yield from _calls(bench, kind, query, session, large)
        with (
            patch.dict(os.environ, WITHOUT="index"),
            carrel(bench.scratch / "plain", "benchmarks.without") as plain,
        ):
            yield _writes(bench, session, Session(plain))


def _put(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)


def _text(session: Session, name: str) -> bytes:
    return "".join(session.collect("read_file", "content", path=name, limit=100_000)).encode()


def _calls(bench: Bench, kind: str, query: str, session: Session, large: Session) -> Iterator[Row]:
    agree(
        kind,
        wanted=[True, True],
        found=[bool(each.call("find_passages", query=query)["passages"]) for each in (session, large)],
    )
    command = ["rg", "--no-config", "--no-ignore", "-n", "-i", WORD, "."]
    ripgrep = partial(subprocess.run, command, cwd=bench.scratch / "text", stdout=subprocess.PIPE, check=True)
    calls = (each.prepare("find_passages", query=query) for each in (session, large))
    ours, tenfold, theirs = interleave(bench.rounds, *calls, ripgrep)
    yield within(f"Find {kind}", ours, "ripgrep", theirs, 1)
    yield within(f"Find {kind} in ten times as much", tenfold, "in one", ours, 3)


def _writes(bench: Bench, *sessions: Session) -> Row:
    calls = [overwrite(each.http, "POST", f"{each.tools}/write_file", path="write.txt") for each in sessions]
    ours, theirs = interleave(bench.rounds, *calls, seconds=0.3)
    return within("Overwrite 4 KB in an indexed workspace", ours, "without indexing", theirs, 1.05)
