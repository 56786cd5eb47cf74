"""What each hand-made fast path buys, beside a server without it. One stays only while it gains a fifth on some row."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks import corpus, mcp_dispatch
from benchmarks.bench import Bench
from benchmarks.load import CONNECTIONS, rate
from benchmarks.rest import TEXT
from benchmarks.rows import Row, faster, more
from benchmarks.search import RARE
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import agree, alternate, interleave

GAIN = 1.2


class _Shortcut(NamedTuple):
    name: str
    """As `without.py` knows it."""
    usual_way: str
    tool: str
    """One that takes the shortcut."""
    target: float | None = GAIN


_SHORTCUTS = [
    # Under load, one hop serves many reads. This shortcut is for the single read, which has the target.
    _Shortcut("quick reads", "a hop to a thread", "read_file", target=None),
    _Shortcut("router", "FastAPI's router", "read_file"),
    # A quick read takes neither of these two.
    _Shortcut("threads", "anyio's threads", "list_files"),
    _Shortcut("direct", "SQLAlchemy's pool and execution", "list_files"),
]


def rows(bench: Bench) -> Iterator[Row]:
    data = bench.scratch / "data"
    with carrel(data) as server:
        session = Session(server)
        (session.root / "read.txt").write_text(TEXT)
        yield _single_read(bench, data, session)
        for shortcut in _SHORTCUTS:
            yield _calls_per_second(bench, data, server, session, shortcut)
        yield from mcp_dispatch.rows(bench, data, server, session, GAIN)
        yield _search_filters(bench, data, server, session)


def _single_read(bench: Bench, data: Path, session: Session) -> Row:
    with patch.dict(os.environ, WITHOUT="quick reads"), carrel(data, "benchmarks.without") as plain:
        quick = session.prepare("read_file", path="read.txt")
        with_hop = Session(plain, session.info).prepare("read_file", path="read.txt")
        agree("read_file", ours=quick(), plain=with_hop())
        ours, theirs = interleave(bench.rounds, quick, with_hop)
    return faster("Read 4 KB", ours, "with a hop to a thread", theirs, GAIN)


def _calls_per_second(bench: Bench, data: Path, server: Server, session: Session, shortcut: _Shortcut) -> Row:
    tool = shortcut.tool
    with patch.dict(os.environ, WITHOUT=shortcut.name), carrel(data, "benchmarks.without") as plain:
        plain_session = Session(plain, session.info)
        agree(tool, ours=session.call(tool, path="read.txt"), plain=plain_session.call(tool, path="read.txt"))
        request = session.encode(tool, path="read.txt")
        measures = [partial(rate, bench, contender, request, 1) for contender in (server, plain)]
        ours, theirs = alternate(bench.size(5, quick=1), *measures)
    return more(
        f"`{tool}` a second, {CONNECTIONS} connections",
        ours,
        f"with {shortcut.usual_way}",
        theirs,
        shortcut.target,
    )


def _search_filters(bench: Bench, data: Path, server: Server, session: Session) -> Row:
    copies = bench.size(10, quick=2)
    corpus.copy_library(session.root / "copies/0")
    for copy in range(1, copies):
        shutil.copytree(session.root / "copies/0", session.root / f"copies/{copy}")
    os.sync()
    with carrel(data, search_cache_bytes=1) as plain:
        with_filters = partial(RARE.in_carrel, session, "copies")
        without_filters = partial(RARE.in_carrel, Session(plain, session.info), "copies")
        for _ in range(2):  # the first search starts the searchers, and the second has them make filters
            with_filters()
            server.settle()
            without_filters()
            plain.settle()
        agree("search", ours=with_filters(), plain=without_filters())
        ours, theirs = interleave(bench.rounds, with_filters, without_filters)
    return faster(f"Repeated search in {copies} copies", ours, "with no filters", theirs, GAIN)
