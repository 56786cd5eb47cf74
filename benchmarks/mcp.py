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
from typing import Any

from benchmarks.bench import Bench
from benchmarks.corpus import copy_library, fill, prose
from benchmarks.rows import Row, faster, seconds, under, within
from benchmarks.timing import agree, alternate, timed
from carrel.accounts.users import ADMIN, ensure_user
from carrel.cases.sessions import create_session
from carrel.settings import Settings
from carrel.store import Store

PEER, PEER_VERSION = "server-filesystem", "2026.8.31"

Call = dict[str, Any]
Page = dict[str, Any]
Run = Callable[[str, Call, float], dict[str, Any]]
"""Has a server answer a call for so many seconds, and gives the `times` and the last pages, as `results`."""

_CARREL = [sys.executable, "-m", "carrel"]
_WARM_UP, _ROUND = 1.0, 0.25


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

        ours, theirs, times = race(
            _call("read_file", path="page.md"), _call("read_text_file", path=root / "page.md")
        )
        agree("read", disk=text, carrel=ours[0]["content"], peer=theirs)
        yield within("Read 4 KB", times[0], PEER, times[1], 1.3)

        ours, theirs, times = race(
            _call("list_files", path="many"), _call("list_directory_with_sizes", path=root / "many")
        )
        agree(
            "list",
            disk=sizes,
            carrel={Path(entry["path"]).name: entry["size"] for entry in _entries(ours)},
            peer={name: int(size) for name, size in re.findall(r"\[FILE\] (\S+) +(\d+) B", theirs)},
        )
        yield faster("List 1,000 files with sizes", times[0], PEER, times[1], 2)

        for pattern in ("__init__.py", "test_*.py") if not bench.quick else ("__init__.py",):
            ours, theirs, times = race(
                _call("list_files", path="lib", pattern=pattern, recursive=True),
                _call("search_files", path=root / "lib", pattern=f"**/{pattern}"),
            )
            found = {path for path in library if path.match(pattern)}
            agree(
                pattern,
                disk=found,
                carrel={root / entry["path"] for entry in _entries(ours)},
                peer=set(map(Path, theirs.splitlines())),
            )
            work = f"Find `{pattern}` in the standard library ({len(found)} of {len(library):,})"
            yield faster(work, times[0], PEER, times[1], 10)

    ask_for_help = partial(subprocess.run, [*_CARREL, "--help"], check=True, capture_output=True)
    yield under("`carrel --help`", statistics.median(timed(ask_for_help) for _ in range(5)), seconds, 0.3)


def _call(name: str, **arguments: object) -> Call:
    return {"name": name, "arguments": arguments}


def _entries(pages: list[Page]) -> list[dict[str, Any]]:
    return [entry for page in pages for entry in page["entries"]]


def _race(run: Run, rounds: int, ours: Call, theirs: Call) -> tuple[list[Page], str, list[list[float]]]:
    """Carrel's pages, the peer's text, and each one's median time in each round."""

    def median(server: str, call: Call) -> float:
        return float(statistics.median(run(server, call, _ROUND)["times"]))

    own = [page["structuredContent"] for page in run("carrel", ours, _WARM_UP)["results"]]
    other = run(PEER, theirs, _WARM_UP)["results"][0]["content"][0]["text"]
    return own, other, alternate(rounds, partial(median, "carrel", ours), partial(median, PEER, theirs))


@contextmanager
def _client(bench: Bench, carrel: list[str], root: Path) -> Iterator[Run]:
    node, peer = (
        bench.program("node", "nodejs"),
        bench.node_peer(f"@modelcontextprotocol/{PEER}", PEER_VERSION),
    )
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
