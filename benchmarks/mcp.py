"""`carrel mcp` beside the reference filesystem server, both over stdio, with the official TypeScript client.

Run `python -m benchmarks mcp`. It needs Node.js.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.bench import Bench
from benchmarks.corpus import copy_library, fill, prose
from benchmarks.rows import Row, faster, seconds, under, within
from benchmarks.timing import agree, alternate, timed
from carrel.accounts.users import ADMIN, ensure_user
from carrel.cases.sessions import create_session
from carrel.settings import Settings
from carrel.store import Store

PEER = "server-filesystem"
PEER_VERSION = "2026.8.31"

Call = dict[str, Any]
Page = dict[str, Any]
Run = Callable[[str, Call, float], dict[str, Any]]
"""Has a server answer a call for so many seconds, and gives the `times` and the last pages, as `results`."""

_CARREL = [sys.executable, "-m", "carrel"]
_WARM_UP_SECONDS = 1.0
_ROUND_SECONDS = 0.25


class _Race(NamedTuple):
    """What the two servers answered to the same task, and each one's median time in each round."""

    our_pages: list[Page]
    their_text: str
    our_times: list[float]
    their_times: list[float]


def rows(bench: Bench) -> Iterator[Row]:
    data = bench.scratch / "data"
    with Store(Settings(data_dir=data, database_url=None)) as store:
        session, _ = create_session(store, ensure_user(store, ADMIN))
    root = Path(session["workspace_path"])
    text = prose(4096)
    (root / "page.md").write_text(text)
    sizes = dict.fromkeys(fill(root / "many", 1000, 500), 500)
    library = copy_library(root / "lib", bench.size(None, quick=200))

    with _client(bench, [*_CARREL, "mcp", "--session", session["id"], "--data-dir", str(data)], root) as run:
        race = partial(_race, run, bench.rounds)

        read = race(_call("read_file", path="page.md"), _call("read_text_file", path=root / "page.md"))
        agree("read", disk=text, carrel=read.our_pages[0]["content"], peer=read.their_text)
        yield within("Read 4 KB", read.our_times, PEER, read.their_times, 1.3)

        listing = race(
            _call("list_files", path="many"), _call("list_directory_with_sizes", path=root / "many")
        )
        agree(
            "list",
            disk=sizes,
            carrel={Path(entry["path"]).name: entry["size"] for entry in _entries(listing.our_pages)},
            peer={
                name: int(size) for name, size in re.findall(r"\[FILE\] (\S+) +(\d+) B", listing.their_text)
            },
        )
        yield faster("List 1,000 files with sizes", listing.our_times, PEER, listing.their_times, 2)

        for pattern in bench.size(["__init__.py", "test_*.py"], quick=["__init__.py"]):
            search = race(
                _call("list_files", path="lib", pattern=pattern, recursive=True),
                _call("search_files", path=root / "lib", pattern=f"**/{pattern}"),
            )
            found = {path for path in library if path.match(pattern)}
            agree(
                pattern,
                disk=found,
                carrel={root / entry["path"] for entry in _entries(search.our_pages)},
                peer=set(map(Path, search.their_text.splitlines())),
            )
            work = f"Find `{pattern}` in the standard library ({len(found)} of {len(library):,})"
            yield faster(work, search.our_times, PEER, search.their_times, 10)

    ask_for_help = partial(subprocess.run, [*_CARREL, "--help"], check=True, capture_output=True)
    yield under("`carrel --help`", statistics.median(timed(ask_for_help) for _ in range(5)), seconds, 0.3)


def _call(name: str, **arguments: object) -> Call:
    return {"name": name, "arguments": arguments}


def _entries(pages: list[Page]) -> list[dict[str, Any]]:
    return [entry for page in pages for entry in page["entries"]]


def _race(run: Run, rounds: int, ours: Call, theirs: Call) -> _Race:
    def median(server: str, call: Call) -> float:
        return float(statistics.median(run(server, call, _ROUND_SECONDS)["times"]))

    our_results = run("carrel", ours, _WARM_UP_SECONDS)["results"]
    their_results = run(PEER, theirs, _WARM_UP_SECONDS)["results"]
    our_times, their_times = alternate(rounds, partial(median, "carrel", ours), partial(median, PEER, theirs))
    our_pages = [result["structuredContent"] for result in our_results]
    return _Race(our_pages, their_results[0]["content"][0]["text"], our_times, their_times)


@contextmanager
def _client(bench: Bench, carrel: list[str], root: Path) -> Iterator[Run]:
    """Start `mcp.mjs`, which connects to both servers and takes its orders as lines of JSON."""
    node = bench.program("node", "nodejs")
    peer = bench.node_peer(f"@modelcontextprotocol/{PEER}", PEER_VERSION)
    servers = {"carrel": carrel, PEER: [node, str(peer / "dist" / "index.js"), str(root)]}
    with subprocess.Popen(
        [node, str(Path(__file__).with_suffix(".mjs")), str(peer), json.dumps(servers)],
        env={name: value for name, value in os.environ.items() if not name.startswith("CARREL_")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:

        def run(server: str, call: Call, duration: float) -> dict[str, Any]:
            assert client.stdout
            order = {"server": server, "call": call, "seconds": duration}
            print(json.dumps(order, default=str), file=client.stdin, flush=True)
            return dict(json.loads(client.stdout.readline()))

        yield run
