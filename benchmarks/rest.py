"""Single calls and throughput over REST, beside Jupyter Server and a bare FastAPI route."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any

import orjson

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.load import CONNECTIONS, rate
from benchmarks.rows import Row, faster, more, within
from benchmarks.servers import Server, Session, bare, carrel, jupyter, raw_asgi
from benchmarks.timing import agree, alternate, interleave
from benchmarks.wire import Connection
from carrel.datadir import DataDir

TEXT = corpus.prose(4096)
LISTED = 1000

_JUPYTER_READ = "/api/contents/read.txt?type=file&format=text"  # so that it need not find these out
_serial = count()


def rows(bench: Bench) -> Iterator[Row]:
    with carrel(bench.scratch / "data") as server:
        session = Session(server)
        (session.root / "read.txt").write_text(TEXT)
        corpus.fill(session.root / "plain", LISTED, 1024)
        corpus.fill(session.root / "Notes", LISTED, 1024, "_Description: What the witness said in {}_\n\n")
        os.sync()
        with jupyter(bench, session.root) as peer, bare(session.root) as floor:
            for calls in (_reads, _writes, _lists):
                yield from calls(bench, session, peer.connect(), floor.connect())
            yield from _throughput(bench, session, server, peer, floor)


def overwrite(http: Connection, method: str, route: str, **fields: str) -> Callable[[], str]:
    """A call that writes 4 KB and returns them. They are new each time, since history keeps a text once."""
    marker = "#" * 16
    request = http.encode(method, route, {**fields, "content": marker + TEXT[16:]})

    def call() -> str:
        stamp = f"{next(_serial):016}"
        http.send(request.replace(marker.encode(), stamp.encode()))
        return stamp + TEXT[16:]

    return call


def _reads(bench: Bench, session: Session, peer: Connection, floor: Connection) -> Iterator[Row]:
    calls = {
        "carrel": session.prepare("read_file", path="read.txt"),
        "jupyter": peer.prepare("GET", _JUPYTER_READ),
        "bare": floor.prepare("POST", "/read", {"path": "read.txt"}),
        "on_the_loop": floor.prepare("POST", "/read-on-the-loop", {"path": "read.txt"}),
    }
    agree("read", file=TEXT, **{name: orjson.loads(call())["content"] for name, call in calls.items()})
    ours, theirs, least, unsafe = interleave(bench.rounds, *calls.values())
    yield faster("Read 4 KB", ours, "Jupyter", theirs, 4)
    yield within("Read 4 KB", ours, "bare route", least, 2)
    yield within("Read 4 KB", ours, "bare route that blocks its event loop", unsafe)


def _writes(bench: Bench, session: Session, peer: Connection, floor: Connection) -> Iterator[Row]:
    calls = [
        overwrite(session.http, "POST", f"{session.tools}/write_file", path="write.txt"),
        overwrite(peer, "PUT", "/api/contents/write.txt", type="file", format="text"),
        overwrite(floor, "POST", "/write", path="write.txt"),
    ]
    for call in calls:
        agree("write", sent=call(), file=(session.root / "write.txt").read_text())
    ours, theirs, least = interleave(bench.rounds, *calls)
    yield faster("Write 4 KB", ours, "Jupyter", theirs, 1.4)
    yield within("Write 4 KB", ours, "bare route", least)


def _lists(bench: Bench, session: Session, peer: Connection, floor: Connection) -> Iterator[Row]:
    plain, notes = session.prepare("list_files", path="plain"), session.prepare("list_files", path="Notes")
    contents = peer.prepare("GET", "/api/contents/plain?type=directory")
    scandir = floor.prepare("POST", "/list", {"path": "plain"})
    agree("list", carrel=_sizes(plain), jupyter=_sizes(contents, "content"), bare=_sizes(scandir))
    descriptions = {entry["description"] for entry in orjson.loads(notes())["entries"]}
    agree("descriptions", notes=LISTED, carrel=len(descriptions))
    ours, described, theirs, least = interleave(bench.rounds, plain, notes, contents, scandir)
    yield faster(f"List {LISTED:,} files", ours, "Jupyter", theirs, 30)
    yield within(f"List {LISTED:,} files", ours, "bare route", least)
    yield within(f"List {LISTED:,} notes with descriptions", described, "plain list", ours, 2)


def _sizes(call: Callable[[], bytes], key: str = "entries") -> list[Any]:
    return sorted(map(itemgetter("path", "size"), orjson.loads(call())[key]))


def _throughput(bench: Bench, session: Session, server: Server, peer: Server, floor: Server) -> Iterator[Row]:
    read, span = session.encode("read_file", path="read.txt"), bench.size(2, quick=1)
    plain = floor.connect().encode("POST", "/read", {"path": "read.txt"})
    with raw_asgi(session.root, DataDir(bench.scratch / "data").database) as raw:
        agree("read", file=TEXT, raw=orjson.loads(raw.connect().send(plain))["content"])
        requests = [
            (server, read),
            (peer, peer.connect().encode("GET", _JUPYTER_READ)),
            (floor, plain),
            (raw, plain),
        ]
        measures = [
            *(partial(rate, bench, *each, span) for each in requests),
            partial(rate, bench, server, read, span, 1),
        ]
        ours, theirs, with_fastapi, most, alone = alternate(bench.size(5, quick=1), *measures)
    work = f"Reads a second, {CONNECTIONS} connections"
    yield more(work, ours, "Jupyter", theirs, 6)
    yield more(work, ours, "one connection", alone, 1)
    yield more(work, ours, "bare route", with_fastapi, 0.5)
    yield more(work, ours, "raw ASGI route", most)
