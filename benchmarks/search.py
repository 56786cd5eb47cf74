"""Search over REST, beside ripgrep, deepagents and a bare FastAPI route."""

import json
import os
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

from deepagents.backends import filesystem

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.rows import Row, faster, megabytes, under, within
from benchmarks.servers import Server, Session, bare, carrel
from benchmarks.timing import Work, agree, alternate, interleave, median_time, timed, times
from benchmarks.wire import HOST

Places = list[tuple[str, int]]


@dataclass(frozen=True)
class Query:
    pattern: str
    literal: bool = False
    ignore_case: bool = False

    def in_carrel(self, session: Session, path: str) -> list[Any]:
        return session.collect("search_files", "matches", path=path, limit=10_000, **vars(self))

    def in_ripgrep(self, root: Path, path: str) -> bytes:
        """It reads no ignore files and does not sort, which is its fastest way to do this job."""
        flags = ["--fixed-strings"] * self.literal + ["--ignore-case"] * self.ignore_case
        command = ["rg", "--no-config", "--no-ignore", "--hidden", "-n", *flags, "-e", self.pattern, path]
        return subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True).stdout


LITERAL = Query("getaddrinfo", literal=True)
FIRST_SEARCHES = {
    "a literal": LITERAL,
    "ignoring case": Query("deprecated", ignore_case=True),
    "a date regex": Query("[0-9]{4}-[0-9]{2}-[0-9]{2}"),
}
RARE = Query("Mersenne", literal=True)
LONG = Query("[a-z]{5}[0-9]{9}[A-Z]{5}")
"""It has no plain text in it, so every file has to be read every time."""


def rows(bench: Bench) -> Iterator[Row]:
    bench.program("rg", "ripgrep")
    bench.versions["deepagents"] = version("deepagents")
    with carrel(bench.scratch / "data") as server:
        session, copies = Session(server), bench.size(10, quick=2)
        files = corpus.copy_library(session.root / "copies/0")
        for copy in range(1, copies):
            shutil.copytree(session.root / "copies/0", session.root / f"copies/{copy}")
        os.sync()
        yield from _few_files(bench, session)
        yield _one_package(bench, server, session)
        yield from _first_searches(bench, server, session, files)
        yield _after_a_start(bench, session)
        yield _repeated(bench, server, session, copies)
        yield _reads_meanwhile(bench, server, session)
        yield under("Memory of the worker and its searchers after all these", server.memory(), megabytes)


def _few_files(bench: Bench, session: Session) -> Iterator[Row]:
    query = Query("000017")
    corpus.fill(session.root / "few", 30, 16 << 10)
    with bare(session.root) as server:
        floor = partial(server.connect().json, "POST", "/search", {"path": "few", "pattern": query.pattern})
        agree("search", carrel=_places(query.in_carrel(session, "few")), bare=_places(floor()["matches"]))
        ours, theirs, least = interleave(bench.rounds, *_checked(query, session, "few"), floor)
    yield faster("Search 30 files of 16 KB", ours, "ripgrep", theirs, 3)
    yield within("Search 30 files of 16 KB", ours, "bare route", least)


def _one_package(bench: Bench, server: Server, session: Session) -> Row:
    """Through an ordinary client, which costs more than the benchmark's own."""
    query, path = Query("Barry"), "copies/0/email"
    _, ripgrep = _checked(query, session, path)
    body, headers = (
        json.dumps({"pattern": query.pattern, "path": path}),
        {"Authorization": f"Bearer {server.token}"},
    )
    with closing(HTTPConnection(HOST, server.port)) as client:

        def search() -> Any:
            client.request("POST", f"{session.tools}/search_files", body, headers)
            return json.loads(client.getresponse().read())["matches"]

        agree("search", ours=query.in_carrel(session, path), ordinary=search())
        ours, theirs = interleave(bench.rounds, search, ripgrep)
    return faster("Search the `email` package for `Barry`, through `http.client`", ours, "ripgrep", theirs, 3)


def _first_searches(bench: Bench, server: Server, session: Session, files: list[Path]) -> Iterator[Row]:
    def first(search: Work) -> float:
        for file in files:
            file.touch()  # to the cache it is now a file never seen
        taken = timed(search)
        server.settle()
        return taken

    size = f"{len(files):,} files, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB"
    for name, query in FIRST_SEARCHES.items():
        search, ripgrep = _checked(query, session, "copies/0")
        backends = _deepagents(query, session, "copies/0") if query.literal else {}  # it has no other kind
        server.settle()
        peers = (partial(timed, peer) for peer in (ripgrep, *backends.values()))
        ours, theirs, *others = alternate(bench.rounds, partial(first, search), *peers)
        work = f"First search of {size}: {name}"
        yield within(work, ours, "ripgrep", theirs, 1.5)
        for backend, figures in zip(backends, others, strict=True):
            yield faster(work, ours, backend, figures, None if backend.endswith("with ripgrep") else 4)


def _after_a_start(bench: Bench, session: Session) -> Row:
    """A new worker has no searcher processes yet, and has not loaded its regex engine."""

    def first() -> float:
        with carrel(bench.scratch / "data") as server:
            server.settle()
            return timed(partial(LITERAL.in_carrel, Session(server, session.info), "copies/0"))

    ripgrep = partial(median_time, partial(LITERAL.in_ripgrep, session.root, "copies/0"), 0.1)
    ours, theirs = alternate(bench.size(3, quick=1), first, ripgrep)
    return within("The same literal, as a new worker's very first call", ours, "ripgrep", theirs)


def _repeated(bench: Bench, server: Server, session: Session, copies: int) -> Row:
    calls = _checked(RARE, session, "copies")
    server.settle()
    ours, theirs = interleave(bench.rounds, *calls)
    return faster(f"Repeated search for a rare word in {copies} copies", ours, "ripgrep", theirs, 1.5)


def _reads_meanwhile(bench: Bench, server: Server, session: Session) -> Row:
    (session.root / "read.txt").write_text(corpus.prose(4096))
    read, searchers = session.prepare("read_file", path="read.txt"), 4

    def slow_read() -> float:
        return statistics.quantiles(times(read, bench.size(1.5, quick=0.5)), n=100)[-1]

    def keep_searching(done: threading.Event) -> None:
        own = Session(server, session.info)
        while not done.is_set():
            LONG.in_carrel(own, "copies")

    def while_searching() -> float:
        with ThreadPoolExecutor(searchers) as threads:
            done = threading.Event()
            searches = [threads.submit(keep_searching, done) for _ in range(searchers)]
            try:
                time.sleep(0.1)
                figure = slow_read()
            finally:
                done.set()
        for search in searches:
            search.result()
        server.settle()
        return figure

    busy, idle = alternate(bench.size(5, quick=2), while_searching, slow_read)
    return within("Read 4 KB during four long searches, 99th percentile", busy, "idle", idle, 5)


def _checked(query: Query, session: Session, path: str) -> tuple[Work, Work]:
    """Our search and ripgrep's, once they have found the same lines."""
    ours, theirs = partial(query.in_carrel, session, path), partial(query.in_ripgrep, session.root, path)
    lines = (line.split(b":", 2) for line in theirs().split(b"\n")[:-1])
    found = sorted((os.fsdecode(name), int(number)) for name, number, _ in lines)
    agree(query.pattern, carrel=_places(ours()), ripgrep=found)
    return ours, theirs


def _deepagents(query: Query, session: Session, path: str) -> dict[str, Work]:
    """It runs ripgrep where that is installed, and else searches in Python."""
    backend = filesystem.FilesystemBackend(session.root, virtual_mode=True)

    def with_ripgrep() -> Any:
        return backend.grep(query.pattern, f"/{path}").matches

    def without() -> Any:
        with patch.object(filesystem, "_resolve_ripgrep_path", lambda: None):
            return with_ripgrep()

    ours = _places(query.in_carrel(session, path))
    agree(query.pattern, carrel=ours, deepagents=_places(with_ripgrep()), in_python=_places(without()))
    return {"deepagents with ripgrep": with_ripgrep, "deepagents without ripgrep": without}


def _places(matches: Iterable[Any]) -> Places:
    return sorted((match["path"].removeprefix("/"), match["line"]) for match in matches)
