"""How soon a listener hears of a change, and what listeners cost everyone else."""

import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.rows import Row, seconds, under, within
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import alternate, times
from benchmarks.wire import Connection

LISTENERS = 200
FILES = 1000

_PATIENCE_SECONDS = 30


def rows(bench: Bench) -> Iterator[Row]:
    # Two servers on one folder, since behind one port there is no telling which worker answers.
    with carrel(bench.scratch / "data") as server, carrel(bench.scratch / "data") as other:
        session = Session(server)
        corpus.fill(session.root / "files", FILES, 4096)
        yield from _delays(bench, server, session, Session(other, session.info))
        yield _reads_meanwhile(bench, server, session)
        yield _idle_listeners(bench, server)


def _delays(bench: Bench, server: Server, session: Session, elsewhere: Session) -> Iterator[Row]:
    def write(name: str) -> None:
        elsewhere.call("write_file", path=name, content="New")

    def copy(name: str) -> None:
        subprocess.run(["cp", "files/000000.md", name], cwd=session.root, check=True)

    def slowest(change: Callable[[str], None], changes: int, pause: float) -> float:
        delays = []
        for number in range(changes):
            time.sleep(chance.uniform(0, pause))  # so that changes do not fall in step with the polling
            name, start = f"{change.__name__}-{number}.txt", time.perf_counter()
            change(name)
            _hear(events, name)
            delays.append(time.perf_counter() - start)
        return max(delays)

    chance = random.Random(0)
    writes = bench.size(40, quick=5)
    copies = bench.size(10, quick=2)
    with closing(server.connect()) as connection:
        events = _listen(connection, session)
        work = f"Event for a write through another worker, slowest of {writes}"
        yield under(work, slowest(write, writes, 0.1), seconds, 0.25)
        work = f"Event for a `cp` among {FILES:,} files, slowest of {copies}"
        yield under(work, slowest(copy, copies, 0.5), seconds, 2)


def _reads_meanwhile(bench: Bench, server: Server, session: Session) -> Row:
    read = session.prepare("read_file", path="files/000000.md")

    def mean_read() -> float:
        """Not the median, which would hide the few reads that meet a poll."""
        time.sleep(0.3)  # listeners have come or gone
        return statistics.mean(times(read, bench.size(1.5, quick=0.6)))

    def with_listeners() -> float:
        with ExitStack() as stack:
            connections = [stack.enter_context(closing(server.connect())) for _ in range(LISTENERS)]
            streams = [_listen(connection, session) for connection in connections]
            figure, name = mean_read(), f"heard-{time.time_ns()}.txt"
            session.call("write_file", path=name, content="New")
            for events in streams:
                _hear(events, name)
        return figure

    busy, idle = alternate(bench.size(5, quick=2), with_listeners, mean_read)
    return within(f"Read 4 KB with {LISTENERS} listeners, mean", busy, "idle", idle, 1.5)


def _idle_listeners(bench: Bench, server: Server) -> Row:
    count, span = bench.size(500, quick=50), bench.size(15, quick=2)
    with ExitStack() as stack:
        listen_to_many(stack, server, count)
        time.sleep(2)
        before = sum(server.process.cpu_times()[:2])
        time.sleep(span)
        share = (sum(server.process.cpu_times()[:2]) - before) / span
    return under(
        f"Share of a core for {count} idle listeners on as many workspaces", share, "{:.1%}".format, 0.1
    )


def listen_to_many(stack: ExitStack, server: Server, count: int) -> None:
    """Each to a new workspace."""
    for _ in range(count):
        session = Session(server)
        _listen(stack.enter_context(closing(session.http)), session)


def _listen(connection: Connection, session: Session) -> Iterator[bytes]:
    return connection.stream(connection.encode("GET", f"{session.workspace}/events"))


def _hear(events: Iterator[bytes], name: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for event in events:
        if f'"{name}"'.encode() in event:
            return
        if time.monotonic() > deadline:
            break
    raise TimeoutError(f"No event named {name}.")
