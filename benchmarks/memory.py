"""A worker's memory when idle, and over a million calls."""

import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.load import load
from benchmarks.rows import Row, megabytes, under, within
from benchmarks.servers import Server, Session, carrel

FLAT = 1.05

_FILES = 200
_MOST_SECONDS = 660


def rows(bench: Bench) -> Iterator[Row]:
    with carrel(bench.scratch / "data") as server:
        session = Session(server)
        requests = _mixed_calls(session)
        for request in requests:
            session.http.send(request)
        server.settle()
        yield under("Memory of an idle worker", server.memory(), megabytes, 120e6)

        wanted, deadline = bench.size(1_000_000, quick=5000), time.monotonic() + _MOST_SECONDS
        first = _call(bench, server, requests, wanted // 10, deadline)
        early = server.memory()
        calls = first + _call(bench, server, requests, wanted - first, deadline)
        work, peer = f"Memory after {calls:,} calls", f"after {first:,}"
        row = within(work, [server.memory()], peer, [early], FLAT, megabytes)
        yield row if calls >= wanted else replace(row, target=f"{row.target} after {wanted:,}", met=False)


def _mixed_calls(session: Session) -> list[bytes]:
    """A read of each file, and then one call of each other common kind."""
    names = corpus.fill(session.root / "files", _FILES, 4096)
    corpus.fill(session.root / "Notes", 10, 1024)
    return [
        *(session.encode("read_file", path=f"files/{name}") for name in names),
        session.encode("write_file", path="draft.md", content=corpus.prose(4096)),
        session.encode("edit_file", path="draft.md", old_text="\n", new_text=".\n", replace_all=True),
        session.encode("list_files", path="Notes"),
        session.encode("search_files", path="Notes", pattern="000007"),
        session.encode("file_history", limit=5),
    ]


def _call(bench: Bench, server: Server, requests: list[bytes], wanted: int, deadline: float) -> int:
    calls = 0
    while calls < wanted and time.monotonic() < deadline:
        calls += load(bench, server, requests, bench.size(4, quick=1)).calls
    server.settle()
    return calls
