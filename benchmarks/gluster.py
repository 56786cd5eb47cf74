"""Each call on a GlusterFS mount, behind PgBouncer, beside a bare FastAPI route that does its file work there."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, count, cycle
from typing import Any, NamedTuple

from benchmarks import corpus
from benchmarks.bench import Bench, MissingDataError, MissingError
from benchmarks.rest import TEXT, overwrite
from benchmarks.rows import Row, within
from benchmarks.servers import Server, Session, bare, carrel
from benchmarks.timing import Work, agree, alternate, timed
from benchmarks.wire import Connection
from tests.support import gluster
from tests.support.pgbouncer import PGBOUNCER, PgBouncer
from tests.support.postgres import Postgres, find_programs

_TARGET = 2
_SETTLING_SECONDS = 2.1  # until then, Carrel trusts no file's times on a shared volume


class _Pair(NamedTuple):
    """One job, as Carrel's call and as the bare one."""

    work: str
    ours: Work
    bare: Work
    calls_in_round: int = 5
    prepare: Work = lambda: None
    """Runs before each call of either, and is not measured."""


def rows(bench: Bench) -> list[Row]:
    if reason := gluster.why_not_allowed():
        raise MissingDataError(reason)
    if reason := gluster.why_not_possible():
        raise MissingError(reason)
    if not (PGBOUNCER and find_programs()):
        raise MissingError("It needs a database. On Debian: apt install postgresql pgbouncer")
    bench.program("glusterfs", "glusterfs-server")
    return gluster.in_namespaces(_measure, bench)


def _measure(bench: Bench) -> list[Row]:
    cluster = gluster.Gluster(bench.scratch / "gluster")
    volume = cluster.new_volume()
    mount = cluster.mount(volume)
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres(durable=True)))
        url = stack.enter_context(PgBouncer(postgres)).url_for(postgres.new_database())
        server = stack.enter_context(carrel(mount / "data", database_url=url))
        session = Session(server)
        floor = stack.enter_context(bare(session.root, "benchmarks.bare_mount")).connect()
        if not bench.quick:  # asking for the counts takes seconds
            cluster.command("volume", "profile", volume, "start")
        # The reads come last. Once there is an index, each change is followed by work in the background.
        pairs = chain(
            _changes(session, floor), _forks(bench, server, session, floor), _reads(bench, session, floor)
        )
        rows = []
        for pair in pairs:
            ours, theirs = _times(bench, server, pair)
            work, peer = pair.work, "bare"
            if not bench.quick:
                work += f", {_round_trips(cluster, volume, pair, pair.ours)} round trips"
                peer += f", {_round_trips(cluster, volume, pair, pair.bare)}"
            rows.append(within(work, ours, peer, theirs, _TARGET))
        return rows


def _times(bench: Bench, server: Server, pair: _Pair) -> list[list[float]]:
    def measure(call: Work, calls: int) -> float:
        taken = []
        for _ in range(calls):
            pair.prepare()
            taken.append(timed(call))
        return sorted(taken)[calls // 2]

    if bench.quick:
        return [[measure(pair.ours, 1)], [measure(pair.bare, 1)]]
    measure(pair.ours, 1)
    measure(pair.bare, 1)
    server.settle()
    return alternate(
        bench.rounds, *(partial(measure, call, pair.calls_in_round) for call in (pair.ours, pair.bare))
    )


def _round_trips(cluster: gluster.Gluster, volume: str, pair: _Pair, call: Work) -> int:
    """The requests that the brick gets for one call: the fewer of two tries, since background work may add some."""
    counts = []
    for _ in range(2):
        pair.prepare()
        cluster.round_trips(volume)
        call()
        counts.append(cluster.round_trips(volume).total())
    return min(counts)


def _reads(bench: Bench, session: Session, floor: Connection) -> Iterator[_Pair]:
    files = bench.size(300, quick=10)
    corpus.fill(session.root / "plain", files, 1024)
    (session.root / "read.txt").write_text(TEXT)
    time.sleep(bench.size(_SETTLING_SECONDS, quick=0))

    def pair(work: str, tool: str, route: str, calls: int, **arguments: str) -> _Pair:
        return _Pair(work, session.prepare(tool, **arguments), floor.prepare("POST", route, arguments), calls)

    def paths(answer: Any, key: str) -> list[str]:
        return [item["path"] for item in answer[key]]

    agree("read", carrel=session.call("read_file", path="read.txt")["content"], written=TEXT)
    yield pair("Read 4 KB", "read_file", "/read", 15, path="read.txt")

    listed = session.call("list_files", path="plain"), floor.json("POST", "/list-within", {"path": "plain"})
    agree("list", carrel=paths(listed[0], "entries"), bare=paths(listed[1], "entries"))
    yield pair(f"List {files} files", "list_files", "/list-within", 1, path="plain")

    query = {"path": "plain", "pattern": "000007"}
    found = session.call("search_files", **query), floor.json("POST", "/search-within", query)
    agree("search", carrel=paths(found[0], "matches"), bare=paths(found[1], "matches"))
    yield pair(f"Search {files} files", "search_files", "/search-within", 1, **query)

    ranked = session.call("find_passages", path="plain", query="000007")
    agree("passages", carrel=paths(ranked, "passages")[:1], written=["plain/000007.md"])
    yield _Pair(
        f"Find passages in {files} files",
        session.prepare("find_passages", path="plain", query="witness evidence"),
        floor.prepare("POST", "/passages", {"path": "plain"}),
        calls_in_round=1,
    )


def _changes(session: Session, floor: Connection) -> Iterator[_Pair]:
    """Each side has files of its own, and its text is new each time."""
    serial = count()
    for side in ("ours", "bare"):
        for name in ("edit", "log", "move-0"):
            session.call("write_file", path=f"{side}-{name}.txt", content="mark " + TEXT)

    def post(route: str, **arguments: str) -> object:
        return floor.json("POST", route, arguments)

    write = overwrite(session.http, "POST", f"{session.tools}/write_file", path="ours.txt")
    bare_write = overwrite(floor, "POST", "/write", path="bare.txt")
    yield _Pair("Replace 4 KB", write, bare_write)
    yield _Pair(
        "Create 4 KB",
        lambda: session.call("write_file", path=f"ours-{next(serial)}.txt", content=f"{next(serial)} {TEXT}"),
        lambda: post("/write", path=f"bare-{next(serial)}.txt", content=f"{next(serial)} {TEXT}"),
    )
    yield _Pair(
        "Append a line",
        session.prepare("write_file", path="ours-log.txt", content="a line\n", mode="append"),
        floor.prepare("POST", "/append", {"path": "bare-log.txt", "content": "a line\n"}),
    )
    bare_edit = floor.prepare(
        "POST", "/edit", {"path": "bare-edit.txt", "pattern": "mark", "content": "mark."}
    )
    yield _Pair(
        "Edit",
        session.prepare("edit_file", path="ours-edit.txt", old_text="mark", new_text="mark."),
        bare_edit,
    )
    code = "from pathlib import Path\nfile = Path('ours-edit.txt')\nfile.write_text(file.read_text() + '.')"
    yield _Pair("A script that edits", session.prepare("run_script", code=code), bare_edit)

    our_moves, bare_moves = (
        cycle([(f"{side}-move-0.txt", f"{side}-move-1.txt"), (f"{side}-move-1.txt", f"{side}-move-0.txt")])
        for side in ("ours", "bare")
    )

    def move() -> object:
        source, destination = next(our_moves)
        return session.call("move_file", source=source, destination=destination)

    def bare_move() -> object:
        source, destination = next(bare_moves)
        return post("/move", path=source, content=destination)

    yield _Pair("Move", move, bare_move)

    change_ids = []

    def write_last() -> None:
        session.call("write_file", path="last.txt", content=f"{next(serial)} {TEXT}")

    def write_twice() -> None:
        write_last()
        write_last()
        (last,) = session.http.json("GET", f"{session.workspace}/history?page_size=1")["items"]
        change_ids.append(last["id"])

    yield _Pair(
        "Undo a write",
        lambda: session.http.json("POST", f"{session.workspace}/history/{change_ids[-1]}/undo", {}),
        bare_write,
        calls_in_round=3,
        prepare=write_twice,
    )
    yield _Pair(
        "Delete",
        session.prepare("delete_file", path="last.txt"),
        floor.prepare("POST", "/delete", {"path": "last.txt"}),
        calls_in_round=3,
        prepare=write_last,
    )


def _forks(bench: Bench, server: Server, session: Session, floor: Connection) -> Iterator[_Pair]:
    files = bench.size(30, quick=3)
    serial = count()
    source = Session(server)
    for folder in (source.root, session.root / "forked"):
        corpus.fill(folder, files, 1024)
    yield _Pair(
        f"Fork {files} files",
        source.http.prepare("POST", f"/v1/sessions/{source.info['id']}/fork", {}),
        lambda: floor.json("POST", "/fork", {"path": "forked", "content": f"fork-{next(serial)}"}),
        calls_in_round=1,
    )
