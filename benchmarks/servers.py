"""Servers in processes of their own, on 127.0.0.1, and what they use of the machine."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.bench import Bench
from benchmarks.wire import HOST, Connection
from carrel.datadir import DataDir
from run import ROOT
from tests.support.server import free_port

_JUPYTER_VERSION = "2.21.3"
_START_SECONDS = 90
_QUIET_SECONDS = 0.15


@dataclass
class Server:
    port: int
    process: psutil.Process
    _stack: ExitStack
    scheme: str = "Bearer"
    token: str = "benchmark"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def connect(self) -> Connection:
        """A new connection, which closes with the server."""
        return self._stack.enter_context(closing(Connection(self.port, f"{self.scheme} {self.token}")))

    def memory(self) -> int:
        """The resident bytes of all its processes."""
        return sum(process.memory_info().rss for process in self._processes())

    def peak_memory(self, work: Callable[[], object]) -> int:
        """The most that each of its processes held during the work, summed. Linux counts it exactly."""
        for process in self._processes():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        work()
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self._processes())
        return sum(int(status.partition("VmHWM:")[2].split()[0]) << 10 for status in statuses)

    def added_memory(self, work: Callable[[], object]) -> int:
        before = self.memory()
        return max(self.peak_memory(work) - before, 0)

    def settle(self, seconds: float = 120) -> None:
        """Wait until it has no work left in the background, which would slow down whoever is next."""
        deadline, before = time.monotonic() + seconds, None
        while (used := sum(sum(process.cpu_times()[:2]) for process in self._processes())) != before:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The server was still busy after {seconds} s.")
            before = used
            time.sleep(_QUIET_SECONDS)

    def _processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


class Session:
    """A session of a running Carrel: a new one, or the one that `info` describes."""

    def __init__(self, server: Server, info: dict[str, Any] | None = None) -> None:
        self.http = server.connect()
        self.info: dict[str, Any] = info or self.http.json("POST", "/v1/sessions", {})
        self.root = Path(self.info["workspace_path"])
        self.tools = f"/v1/sessions/{self.info['id']}/tools"
        self.workspace = f"/v1/workspaces/{self.info['workspace_id']}"

    def encode(self, tool: str, **arguments: object) -> bytes:
        return self.http.encode("POST", f"{self.tools}/{tool}", arguments)

    def prepare(self, tool: str, **arguments: object) -> Callable[[], bytes]:
        return self.http.prepare("POST", f"{self.tools}/{tool}", arguments)

    def call(self, tool: str, **arguments: object) -> Any:
        return self.http.json("POST", f"{self.tools}/{tool}", arguments)

    def collect(self, tool: str, key: str, most_pages: int = 1000, **arguments: object) -> list[Any]:
        """The list under `key`, paged to the end."""
        items, cursor = [], None
        for _ in range(most_pages):
            page = self.call(tool, **arguments, cursor=cursor)
            items += page[key]
            if (cursor := page["next_cursor"]) is None:
                return items
        raise TimeoutError(f"{tool} had not ended after {most_pages} pages.")


@contextmanager
def serve(arguments: Sequence[str], environment: Mapping[str, str]) -> Iterator[Server]:
    """Run Python with these arguments and `--port`. None of the user's own CARREL_ settings reach it."""
    port = free_port()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CARREL_")}
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        process = subprocess.Popen(
            [sys.executable, *arguments, "--port", str(port)],
            cwd=ROOT,
            env=inherited | dict(environment),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        stack.callback(_stop, process)
        if not _answers(process, port):
            log.seek(0)
            raise RuntimeError(f"{arguments} did not start:\n{log.read()[-3000:].decode(errors='replace')}")
        yield Server(port, psutil.Process(process.pid), stack)


@contextmanager
def carrel(data_dir: Path, module: str = "carrel", **settings: object) -> Iterator[Server]:
    """`carrel serve` with one worker and, but for `settings`, its defaults. Several may share a folder."""
    environment = {f"CARREL_{name.upper()}": str(value) for name, value in settings.items()}
    with serve(["-m", module, "serve", "--data-dir", str(data_dir)], environment) as server:
        server.token = DataDir(data_dir).admin_token.read_text().strip()
        yield server


@contextmanager
def jupyter(bench: Bench, root: Path) -> Iterator[Server]:
    """Jupyter Server with its defaults, and with none of the user's own configuration."""
    environment = {"PYTHONPATH": str(bench.python_peer("jupyter-server", _JUPYTER_VERSION))}
    environment |= {
        f"JUPYTER_{kind}_DIR": str(bench.scratch / "jupyter") for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    options = ["--no-browser", "--allow-root", f"--ip={HOST}", f"--ServerApp.root_dir={root}"]
    with serve(["-m", "jupyter_server", *options], environment | {"JUPYTER_TOKEN": Server.token}) as server:
        server.scheme = "token"
        yield server


@contextmanager
def bare(root: Path, module: str = "benchmarks.bare") -> Iterator[Server]:
    options = ["--host", HOST, "--no-access-log", "--no-server-header"]
    with serve(["-m", "uvicorn", f"{module}:app", *options], {"BARE_ROOT": str(root)}) as server:
        yield server


@contextmanager
def raw_asgi(root: Path, database: Path) -> Iterator[Server]:
    options = ["--host", HOST, "--no-access-log", "--no-server-header", "--lifespan", "off"]
    environment = {"BARE_ROOT": str(root), "BARE_DATABASE": str(database)}
    with serve(["-m", "uvicorn", "benchmarks.floor:app", *options], environment) as server:
        yield server


def _answers(process: subprocess.Popen[bytes], port: int) -> bool:
    """Any answer will do. The port may be open well before there is one."""
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), _START_SECONDS) as connection:
            connection.sendall(f"GET /healthz HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            if connection.recv(1 << 16):
                return True
        time.sleep(0.05)
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Its data is scratch, so it need not stop in good order. Its children are in the group that it leads."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
