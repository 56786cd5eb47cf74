"""Another user's read and write, beside one user who loads the worker."""

import json
import os
import select
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.documents import chapters
from benchmarks.events import listen_to_many
from benchmarks.rest import TEXT, overwrite
from benchmarks.rows import Row, within
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import WrongAnswerError, timed
from benchmarks.wire import HOST

Load = Callable[[Bench, Server], AbstractContextManager[None]]
_serial = count()


def rows(bench: Bench) -> Iterator[Row]:
    return beside_each(bench, _LOADS)


def beside_each(bench: Bench, loads: dict[str, Load]) -> Iterator[Row]:
    """One user's reads and writes while another makes each of these loads, on a server of its own."""
    data = bench.scratch / "data"
    with carrel(data) as server:
        add = [sys.executable, "-m", "carrel", "users", "add", "other", "--data-dir", str(data)]
        added = json.loads(subprocess.run(add, capture_output=True, check=True).stdout)
        other = Session(replace(server, token=added["token"]))
        (other.root / "read.txt").write_text(TEXT)
        calls = {
            "read": other.prepare("read_file", path="read.txt"),
            "write": overwrite(other.http, "POST", f"{other.tools}/write_file", path="write.txt"),
        }
        for name, load in loads.items():
            idle, busy = ({kind: list[float]() for kind in calls} for _ in range(2))
            for _ in range(bench.size(3, quick=1)):
                _measure(calls, idle)
                with load(bench, server):
                    _measure(calls, busy)
            for kind in calls:
                yield within(f"A {kind} beside {name}, 99th percentile", busy[kind], "idle", idle[kind], 10)


def _measure(calls: dict[str, Callable[[], object]], figures: dict[str, list[float]]) -> None:
    """The calls take turns, for one second or for a hundred of each."""
    taken, until = {kind: list[float]() for kind in calls}, time.monotonic() + 1
    while time.monotonic() < until or len(taken["read"]) < 100:
        for kind, call in calls.items():
            taken[kind].append(timed(call))
    for kind, each in taken.items():
        figures[kind].append(statistics.quantiles(each, n=100, method="inclusive")[-1])


@contextmanager
def under_way(server: Server, requests: Sequence[bytes]) -> Iterator[None]:
    """Each on a connection of its own. The load must outlast the block."""
    with ExitStack() as stack:
        connections = [
            stack.enter_context(socket.create_connection((HOST, server.port), 300)) for _ in requests
        ]
        for connection, request in zip(connections, requests, strict=True):
            connection.sendall(request)
            time.sleep(0.1 if connection is connections[0] else 0)
        time.sleep(0.2)
        yield
        if len(select.select(connections, [], [], 0)[0]) == len(connections):
            raise WrongAnswerError("The load was over before the measuring was.")
        if any(connection.recv(65536)[9:10] != b"2" for connection in connections):
            raise WrongAnswerError("A call of the load failed.")
    server.settle()


def _behind_a_copy(route: str, body: object, bench: Bench, server: Server) -> AbstractContextManager[None]:
    session = Session(server)
    corpus.fill(session.root / "source", bench.size(6000, quick=4000), 1024)
    os.sync()
    copy = session.encode("copy_file", source="source", destination="copy")
    waiter = session.http.encode("POST", route.format(tools=session.tools, workspace=session.workspace), body)
    return under_way(server, [copy, *[waiter] * bench.size(40, quick=4)])


def _first_reads(bench: Bench, server: Server) -> AbstractContextManager[None]:
    session, requests = Session(server), []
    for number, data in enumerate(islice(cycle(chapters(100)), 32)):
        (session.root / f"{number}.pdf").write_bytes(
            data + b"\n%% %d" % next(_serial)
        )  # so that none is cached
        requests.append(session.encode("read_file", path=f"{number}.pdf", limit=1))
    return under_way(server, requests)


@contextmanager
def _stalled_bodies(bench: Bench, server: Server) -> Iterator[None]:
    request = Session(server).encode("write_file", path="a", content="x" * 15_000_000)
    with ExitStack() as stack:
        for _ in range(40):
            connection = stack.enter_context(socket.create_connection((HOST, server.port)))
            with suppress(ConnectionError):
                connection.sendall(request.replace(server.token.encode(), b"invalid")[:-1])
        yield


@contextmanager
def _listeners(bench: Bench, server: Server) -> Iterator[None]:
    with ExitStack() as stack:
        listen_to_many(stack, server, bench.size(500, quick=50))
        yield


_LOADS: dict[str, Load] = {
    "40 writers behind a folder copy": partial(
        _behind_a_copy, "{tools}/write_file", {"path": "a", "content": "x"}
    ),
    "40 checkpoints behind a folder copy": partial(_behind_a_copy, "{workspace}/checkpoints", {}),
    "32 first reads of PDFs": _first_reads,
    "40 stalled bodies": _stalled_bodies,
    "500 listeners": _listeners,
}
