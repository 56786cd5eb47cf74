"""The rows of the group `shortcuts` for `carrel/mcp/sdk_dispatch.py`, beside the MCP SDK's own transports.

They compare the server's processor time for a call, which other work on the machine hardly changes.
"""

import http.client
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil

from benchmarks.bench import Bench
from benchmarks.corpus import prose
from benchmarks.rows import Row, faster
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import agree, alternate
from benchmarks.wire import HOST
from run import ROOT

_WITH_HANDSHAKE = "2025-11-25"
_WITHOUT_HANDSHAKE = "2026-07-28"
_WITHOUT = {"WITHOUT": "mcp dispatch"}
_WARM_UP_CALLS = 100


class _Connection(NamedTuple):
    """A client's connection to a server, over either transport."""

    read_file: Callable[[], dict[str, Any]]
    """Makes the call, and gives the reply."""
    server: psutil.Process


def rows(bench: Bench, data: Path, server: Server, session: Session, gain: float) -> Iterator[Row]:
    """A row for each transport and each kind of revision. `server` is a usual one on the folder `data`.

    The rows for stdio are held to `gain`. Over HTTP, most of a call's time goes to what both servers share.
    """
    text = prose(4096)
    (session.root / "page.md").write_text(text)
    calls = bench.size(3000, quick=300)

    def compare(
        name: str,
        ours: AbstractContextManager[_Connection],
        sdks: AbstractContextManager[_Connection],
        target: float | None,
    ) -> Row:
        with ours as own, sdks as other:
            agree(name, disk=text, ours=_warm_up(own), sdk=_warm_up(other))
            measures = [partial(_cpu_seconds_per_call, connection, calls) for connection in (own, other)]
            own_times, other_times = alternate(bench.rounds, *measures)
        work = f"Processor time to read 4 KB by MCP, {name}"
        return faster(work, own_times, "with the SDK's transport", other_times, target)

    session_id = session.info["id"]
    with patch.dict(os.environ, _WITHOUT), carrel(data, "benchmarks.without") as plain:
        for revision in (_WITH_HANDSHAKE, _WITHOUT_HANDSHAKE):
            over_stdio = partial(_over_stdio, data, session_id, revision)
            yield compare(f"stdio, {revision}", over_stdio("carrel"), over_stdio("benchmarks.without"), gain)
            over_http = partial(_over_http, session_id, revision)
            yield compare(f"HTTP, {revision}", over_http(server), over_http(plain), None)


def _warm_up(connection: _Connection) -> str:
    """Returns the text that the server read."""
    for _ in range(_WARM_UP_CALLS):
        reply = connection.read_file()
    return str(reply["result"]["structuredContent"]["content"])


def _cpu_seconds_per_call(connection: _Connection, calls: int) -> float:
    before = connection.server.cpu_times()
    for _ in range(calls):
        connection.read_file()
    after = connection.server.cpu_times()
    return float(after.user - before.user + after.system - before.system) / calls


def _request(method: str, params: dict[str, Any]) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def _read_request(revision: str) -> bytes:
    params: dict[str, Any] = {"name": "read_file", "arguments": {"path": "page.md"}}
    if revision == _WITHOUT_HANDSHAKE:
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    return _request("tools/call", params)


@contextmanager
def _over_stdio(data: Path, session_id: str, revision: str, module: str) -> Iterator[_Connection]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CARREL_")}
    with subprocess.Popen(
        [sys.executable, "-m", module, "mcp", "--session", session_id, "--data-dir", str(data)],
        cwd=ROOT,
        env=inherited | _WITHOUT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:

        def send(line: bytes) -> None:
            assert process.stdin
            process.stdin.write(line + b"\n")
            process.stdin.flush()

        def ask(line: bytes) -> dict[str, Any]:
            assert process.stdout
            send(line)
            return dict(json.loads(process.stdout.readline()))

        if revision == _WITH_HANDSHAKE:
            client = {"name": "benchmark", "version": "1"}
            ask(
                _request(
                    "initialize", {"protocolVersion": revision, "capabilities": {}, "clientInfo": client}
                )
            )
            send(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')
        yield _Connection(partial(ask, _read_request(revision)), psutil.Process(process.pid))


@contextmanager
def _over_http(session_id: str, revision: str, server: Server) -> Iterator[_Connection]:
    body = _read_request(revision)
    headers = {
        "Authorization": f"Bearer {server.token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "read_file",
    }
    with closing(http.client.HTTPConnection(HOST, server.port)) as connection:

        def read_file() -> dict[str, Any]:
            connection.request("POST", f"/v1/sessions/{session_id}/mcp", body, headers)
            return dict(json.loads(connection.getresponse().read()))

        yield _Connection(read_file, server.process)
