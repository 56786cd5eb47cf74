"""What history stores for small changes to large things."""

import os
import random
import statistics
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.history import stored_bytes
from benchmarks.rows import Row, megabytes, under, within
from benchmarks.servers import Session, carrel
from benchmarks.timing import agree, alternate, timed
from carrel.datadir import DataDir

_LINE = "2026-01-01T00:00:00Z INFO still alive\n"
_ROUNDS = 10

Added = Callable[[Callable[[], object]], int]


def rows(bench: Bench) -> Iterator[Row]:
    data = DataDir(bench.scratch / "data")

    def added(work: Callable[[], object]) -> int:
        before = stored_bytes(data)
        work()
        return stored_bytes(data) - before

    with carrel(data.root) as server:
        for measure in (_appends, _edits, _rename, _checkpoint):
            yield from measure(bench, Session(server), added)


def _noise(size: int) -> str:
    """Lines of random hexadecimal digits, which compress to a half and no further."""
    return random.Random(size).randbytes(size // 2).hex("\n", 32)[: size - 1] + "\n"


def _appends(bench: Bench, session: Session, added: Added) -> Iterator[Row]:
    count, logs = bench.size(1000, quick=100), {"large.log": _noise(20_000_000), "small.log": _noise(4000)}
    for name, text in logs.items():
        (session.root / name).write_text(text)
    os.sync()

    def mean_time(name: str) -> float:
        append = session.prepare("write_file", path=name, content=_LINE, mode="append")
        return statistics.mean(timed(append) for _ in range(count // _ROUNDS))

    times: list[list[float]] = []
    grown = added(lambda: times.extend(alternate(_ROUNDS, *(partial(mean_time, name) for name in logs))))
    agree("log", sent=logs["large.log"] + _LINE * count, file=(session.root / "large.log").read_text())
    yield under(
        f"Storage for {count:,} appends each to a log of 20 MB and one of 4 KB", grown, megabytes, 25e6
    )
    yield within("Append to 20 MB, mean", times[0], "to 4 KB", times[1], 2)


def _edits(bench: Bench, session: Session, added: Added) -> Iterator[Row]:
    count, text = bench.size(500, quick=20), _noise(5_000_000)
    (session.root / "large.txt").write_text(text)

    def edit() -> None:
        for line in random.Random(1).sample(text.splitlines()[:-1], count):
            session.call("edit_file", path="large.txt", old_text=line, new_text=line[::-1])

    yield under(f"Storage for {count} one-line edits of 5 MB", added(edit), megabytes, 40e6)


def _rename(bench: Bench, session: Session, added: Added) -> Iterator[Row]:
    files = bench.size(10_000, quick=100)
    corpus.fill(session.root / "before", files, 10_000, header="{} ")
    grown = added(partial(session.call, "move_file", source="before", destination="after"))
    agree("files", made=files, moved=len(os.listdir(session.root / "after")))
    yield under(f"Storage for renaming a folder of {files:,} files of 10 KB", grown, megabytes, 1e6)


def _checkpoint(bench: Bench, session: Session, added: Added) -> Iterator[Row]:
    files = bench.size(30_000, quick=1000)
    for number in range(files // 100):
        corpus.fill(session.root / f"{number:03}", 100, 200, header=f"{number} {{}} ")
    take = partial(session.http.json, "POST", f"{session.workspace}/checkpoints", {})
    agree("files", made=files, checkpoint=take()["files"])
    with next((session.root / "005").iterdir()).open("r+b") as file:
        file.write(b"#")
    yield under(
        f"Storage for a checkpoint of {files:,} files after a one-byte change", added(take), megabytes, 1e5
    )
