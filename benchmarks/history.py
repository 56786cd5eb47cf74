"""What history costs a write, what a batch saves, and what a checkpoint costs its caller and others."""

import itertools
import os
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from unittest.mock import patch

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.rest import overwrite
from benchmarks.rows import Row, faster, megabytes, seconds, under, within
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import agree, alternate, interleave, timed
from carrel.datadir import DataDir
from carrel.settings import MIB

_FILES_IN_A_FOLDER = 100
_BATCH = 200
_WRITERS_PAUSE = 0.05


def rows(bench: Bench) -> Iterator[Row]:
    data = DataDir(bench.scratch / "data")
    with carrel(data.root) as server:
        with carrel(bench.scratch / "baseline", module="benchmarks.without_history") as baseline:
            yield _overwrites(bench, Session(server), Session(baseline))
        with (
            patch.dict(os.environ, WITHOUT="spare copies"),
            carrel(bench.scratch / "no spares", "benchmarks.without") as baseline,
        ):
            for mebibytes in (1, bench.size(64, quick=16)):
                yield _uploads(bench, mebibytes, Session(server), Session(baseline))
        yield _batch(bench, Session(server))
        yield from _checkpoints(bench, server, data)
        yield _wait_beside_a_checkpoint(bench, server)


def _overwrites(bench: Bench, *sessions: Session) -> Row:
    calls = [overwrite(each.http, "POST", f"{each.tools}/write_file", path="write.txt") for each in sessions]
    ours, theirs = interleave(bench.rounds, *calls, seconds=0.3)
    for session, call in zip(sessions, calls, strict=True):
        agree("write", sent=call(), file=(session.root / "write.txt").read_text())
    recorded = [bool(session.call("file_history")["changes"]) for session in sessions]
    agree("history", expected=[True, False], recorded=recorded)
    return within("Overwrite 4 KB with history", ours, "without history", theirs, 1.5)


def _uploads(bench: Bench, mebibytes: int, *sessions: Session) -> Row:
    block = os.urandom(MIB - 8)
    numbers = itertools.count()

    def upload(session: Session) -> float:
        number = next(numbers)
        pieces = [number.to_bytes(8) + block] * mebibytes
        os.sync()  # so that neither pays for the other's
        return timed(
            partial(session.http.upload, f"{session.workspace}/files/{number}", mebibytes * MIB, pieces)
        )

    ours, theirs = alternate(2 * bench.rounds, *(partial(upload, each) for each in sessions))
    kept = [each.http.json("GET", each.workspace)["history_bytes"] > 0 for each in sessions]
    agree("spare copies", expected=[True, False], kept=kept)
    return within(f"Upload {mebibytes} MiB with a spare copy", ours, "without one", theirs, 1.2)


def _batch(bench: Bench, session: Session) -> Row:
    numbers = itertools.count()

    def writes() -> list[dict[str, str]]:
        folder = next(numbers)
        return [
            {"path": f"{folder}/{each}.txt", "content": f"{folder} {each}\n" * 50} for each in range(_BATCH)
        ]

    def together() -> float:
        changes = [{"action": "write", **each} for each in writes()]
        return timed(session.prepare("change_files", changes=changes))

    def one_by_one() -> float:
        return sum(timed(session.prepare("write_file", **each)) for each in writes())

    ours, theirs = alternate(bench.rounds, together, one_by_one)
    agree("files", batch=len(os.listdir(session.root / "0")), singles=len(os.listdir(session.root / "1")))
    return faster(f"`change_files` of {_BATCH} small files", ours, f"{_BATCH} single writes", theirs, 3)


def _wait_beside_a_checkpoint(bench: Bench, server: Server) -> Row:
    """Another caller writes all the while."""
    files = bench.size(40_000, quick=2000)
    waits = []
    checkpoints = []
    for _ in range(bench.size(3, quick=1)):
        session = _filled(server, files)
        writer = Session(server, session.info)
        write = overwrite(writer.http, "POST", f"{writer.tools}/write_file", path="write.txt")
        with ThreadPoolExecutor(1) as beside:
            taking = beside.submit(
                timed, partial(session.http.json, "POST", f"{session.workspace}/checkpoints", {})
            )
            longest = 0.0
            while not taking.done():
                longest = max(longest, timed(write))
                time.sleep(_WRITERS_PAUSE)
        waits.append(longest)
        checkpoints.append(taking.result())
    work = f"A write's longest wait beside the first checkpoint of {files:,} files"
    return within(work, waits, "the checkpoint", checkpoints, 0.1)


def _filled(server: Server, files: int) -> Session:
    session = Session(server)
    for number in range(files // _FILES_IN_A_FOLDER):
        corpus.fill(session.root / f"{number:03}", _FILES_IN_A_FOLDER, 2048, header=f"{number} ")
    os.sync()
    server.settle()
    return session


def _checkpoints(bench: Bench, server: Server, data: DataDir) -> Iterator[Row]:
    files = bench.size(10_000, quick=1000)
    session = _filled(server, files)
    take = partial(session.http.json, "POST", f"{session.workspace}/checkpoints", {})
    walk, added = partial(_stat_all, str(session.root)), []

    def again() -> float:
        before, taken = stored_bytes(data), timed(take)
        added.append(stored_bytes(data) - before)
        return taken

    yield under(f"First checkpoint of {files:,} files of 2 KB", timed(take), seconds)
    ours, theirs = alternate(bench.rounds, again, partial(timed, walk))
    agree("files", made=files, checkpoint=take()["files"], walk=walk())
    yield within("A further checkpoint, nothing changed", ours, "`stat` walk", theirs, 3)
    yield under("Storage that it adds, at most", max(added), megabytes, 2e6)


def _stat_all(folder: str) -> int:
    files = 0
    with os.scandir(folder) as entries:
        for entry in entries:
            entry.stat(follow_symlinks=False)
            files += _stat_all(entry.path) if entry.is_dir(follow_symlinks=False) else 1
    return files


def stored_bytes(data: DataDir) -> int:
    """The database's pages in use, since its files grow in steps, and the kept content beside it."""
    with closing(sqlite3.connect(data.database)) as database:
        pages, free, size = (
            int(database.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size + sum(
        path.stat().st_size for path in data.history.rglob("*") if path.is_file()
    )
