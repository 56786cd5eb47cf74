"""What each hand-made fast path buys. One stays only while it gains a fifth on some row."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.load import CONNECTIONS, rate
from benchmarks.rest import TEXT
from benchmarks.rows import Row, faster, more
from benchmarks.search import RARE
from benchmarks.servers import Session, carrel
from benchmarks.timing import agree, alternate, interleave

GAIN = 1.2
_SHORTCUTS = {
    "quick reads": ("a hop to a thread", "read_file"),
    "router": ("FastAPI's router", "read_file"),
    "threads": ("anyio's threads", "list_files"),
    "direct": ("SQLAlchemy's pool and execution", "list_files"),
}
"""For each: the usual way, and a tool that takes the shortcut. A quick read takes neither of the last two."""


def rows(bench: Bench) -> Iterator[Row]:
    data = bench.scratch / "data"
    with carrel(data) as server:
        session = Session(server)
        (session.root / "read.txt").write_text(TEXT)
        for name, (usual, tool) in _SHORTCUTS.items():
            with patch.dict(os.environ, WITHOUT=name), carrel(data, "benchmarks.without") as plain:
                sessions = {"ours": session, "plain": Session(plain, session.info)}
                agree(tool, **{key: each.call(tool, path="read.txt") for key, each in sessions.items()})
                request = session.encode(tool, path="read.txt")
                measures = (partial(rate, bench, each, request, 1) for each in (server, plain))
                ours, theirs = alternate(bench.size(5, quick=2), *measures)
                yield more(
                    f"`{tool}` a second, {CONNECTIONS} connections", ours, f"with {usual}", theirs, GAIN
                )
        corpus.copy_library(session.root / "copies/0")
        for copy in range(1, copies := bench.size(10, quick=2)):
            shutil.copytree(session.root / "copies/0", session.root / f"copies/{copy}")
        os.sync()
        with carrel(data, search_cache_bytes=1) as plain:
            searches = [
                partial(RARE.in_carrel, each, "copies") for each in (session, Session(plain, session.info))
            ]
            for search, each in [*zip(searches, (server, plain), strict=True)] * 2:
                search()
                each.settle()
            agree("search", ours=searches[0](), plain=searches[1]())
            ours, theirs = interleave(bench.rounds, *searches)
            yield faster(f"Repeated search in {copies} copies", ours, "with no filters", theirs, GAIN)
