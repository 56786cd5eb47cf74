"""Ten times the size: two workers, one on a small store and one on a large, take turns at the same jobs."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import insert, select, update

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.rest import overwrite
from benchmarks.rows import Row, megabytes, within
from benchmarks.servers import Session, carrel
from benchmarks.timing import Work, agree, interleave
from carrel.db import counters
from carrel.db.schema import changes, sessions, workspaces
from carrel.settings import Settings
from carrel.store import Store

CONSTANT = 2
LINEAR = 15
"""The most that a job may grow. One that has to look at everything grows 10 times, or 12.5 if it sorts."""
BOUNDED = 1.5

_CHANGED_FILES = 500
_LINES_IN_A_PAGE = 1000


class Job(NamedTuple):
    name: str
    work: Work
    may_grow: float


Setup = Callable[[Store, Session, int], list[Job]]
"""Fills a store to a size, checks the answers, and returns the jobs."""


def rows(bench: Bench) -> Iterator[Row]:
    part = bench.size(1, quick=20)
    yield from _pair(bench, _many_sessions, 100_000 // part, 10_000 // part, "{:,} sessions".format)
    yield from _pair(bench, _large_folder, 100_000 // part, 10_000 // part, "{:,} files".format)
    yield from _pair(bench, _large_file, (1 << 30) // part, 100_000_000 // part, megabytes)
    yield from _pair(bench, _long_history, 1_000_000 // part, 100_000 // part, "{:,} changes".format)


def _pair(bench: Bench, setup: Setup, large: int, small: int, label: Callable[[int], str]) -> Iterator[Row]:
    folder = bench.scratch / "pair"
    jobs = []
    peaks = []
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        for size in (large, small):
            store = stack.enter_context(_store(folder / str(size)))
            server = stack.enter_context(carrel(store.data.root))
            jobs.append(setup(store, Session(server), size))
            os.sync()
            peaks.append(max(server.peak_memory(job.work) for job in jobs[-1]))
            server.settle()
        for on_large, on_small in zip(*jobs, strict=True):
            ours, theirs = interleave(bench.size(5, quick=2), on_large.work, on_small.work, seconds=0.1)
            yield within(f"{label(large)}: {on_large.name}", ours, label(small), theirs, on_large.may_grow)
    yield within(f"{label(large)}: peak memory", peaks[:1], label(small), peaks[1:], BOUNDED, megabytes)


def _store(data_dir: Path) -> Store:
    """One whose hourly clean-up counts as done, so that it does not start in the middle of a round."""
    store = Store(Settings(data_dir=data_dir, database_url=None))
    counters.count(store.db, "clean-up", seconds=3600)
    return store


def _many_sessions(store: Store, session: Session, count: int) -> list[Job]:
    _copy_session(store, count - 1)
    session.call("write_file", path="read.txt", content=corpus.prose(4096))
    newest = partial(session.http.json, "GET", "/v1/sessions")
    find = partial(session.http.json, "GET", "/v1/sessions?external_id=copy-7")
    agree("sessions", made=[count, 1], found=[newest()["total"], find()["total"]])
    return [
        Job("read 4 KB", session.prepare("read_file", path="read.txt"), CONSTANT),
        Job("find one by `external_id`", find, CONSTANT),
        Job("first page of the list, with its total", newest, LINEAR),
        Job("create one", session.http.prepare("POST", "/v1/sessions", {}), CONSTANT),
    ]


def _copy_session(store: Store, copies: int) -> None:
    """Rows and folders like those of the only session. Making each durable on its own would take minutes."""
    names = [f"copy-{number}" for number in range(copies)]
    with store.db.write() as connection:
        workspace, session = (
            connection.execute(select(table)).one()._asdict() for table in (workspaces, sessions)
        )
        connection.execute(insert(workspaces), [workspace | {"id": name, "folder": name} for name in names])
        owned = (
            {"id": name, "workspace_id": name, "external_id": name, "created_at": session["created_at"] - age}
            for age, name in enumerate(names)
        )
        connection.execute(insert(sessions), [session | own for own in owned])
    for name in names:
        os.mkdir(store.root_of(name))


def _large_folder(store: Store, session: Session, count: int) -> list[Job]:
    names = corpus.fill(session.root / "files", count, 0)
    every_page = partial(session.collect, "list_files", "entries", path="files")
    agree("list", made=[f"files/{name}" for name in names], listed=[entry["path"] for entry in every_page()])
    return [Job("list, paged to the end", every_page, LINEAR)]


def _large_file(store: Store, session: Session, size: int) -> list[Job]:
    page, end = corpus.prose(64 * _LINES_IN_A_PAGE), "The very last line.\n"
    pages = size // len(page)
    with (session.root / "large.txt").open("w") as file:
        file.writelines([page] * pages + [end])
    read = partial(session.call, "read_file", path="large.txt", limit=_LINES_IN_A_PAGE)
    last_line = pages * _LINES_IN_A_PAGE + 1
    last = partial(read, offset=last_line)
    search = partial(session.collect, "search_files", "matches", path="large.txt", pattern="very last")
    agree("read", file=[page, end], carrel=[read()["content"], last()["content"]])
    agree("search", file=[last_line], carrel=[match["line"] for match in search()])
    return [
        Job("first page", read, CONSTANT),
        Job("last page, by its line number", last, LINEAR),
        Job("search", search, LINEAR),
    ]


def _long_history(store: Store, session: Session, count: int) -> list[Job]:
    for number in range(_CHANGED_FILES):
        session.call("write_file", path=f"{number}.md", content=str(number))
    _repeat_history(store, count)
    route = partial(session.http.json, "GET", f"{session.workspace}/history")
    agree("history", made=count, total=route()["total"])
    return [
        Job("`file_history`, first page", session.prepare("file_history"), CONSTANT),
        Job("`file_history` of one file", session.prepare("file_history", path="7.md", limit=10), CONSTANT),
        Job("`/history`, first page with its total", route, LINEAR),
        Job(
            "write 4 KB",
            overwrite(session.http, "POST", f"{session.tools}/write_file", path="7.md"),
            CONSTANT,
        ),
    ]


def _repeat_history(store: Store, count: int) -> None:
    """Double the only workspace's rows until there are enough."""
    rows = _CHANGED_FILES
    with store.db.write() as connection:
        while rows < count:
            later = [column + rows if column.name in ("id", "batch") else column for column in changes.c]
            copies = select(*later).where(changes.c.id <= min(rows, count - rows))
            connection.execute(insert(changes).from_select(list(changes.c), copies))
            rows = min(2 * rows, count)
        connection.execute(update(workspaces).values(last_change=count))
