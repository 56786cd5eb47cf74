"""The parent process of `carrel serve`: it listens on a port, and runs the workers until a signal stops them."""

import errno
import logging
import os
import resource
import signal
import socket
import sys
import tempfile
from contextlib import suppress

import uvicorn
from uvicorn.supervisors import Multiprocess

from carrel.errors import CarrelError
from carrel.server.logs import Log

STOP_SECONDS = 20
"""How long requests that are under way may take to finish, once the service is told to stop."""

_BACKLOG = 2048
_IDLE_SECONDS = 75  # longer than proxies and clients keep a connection, so that it is they who close it
_HUNG_SECONDS = 60  # a worker that is merely busy must not be taken for hung, and killed


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket, or explain why that cannot be done."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(_BACKLOG)
    except (OSError, TypeError) as error:
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise CarrelError(
                "unavailable",
                f"Port {port} on {host} is already in use, perhaps by another `carrel serve`.",
                "Stop that program, or choose another port with --port.",
            ) from None
        raise CarrelError(
            "unavailable",
            f"Carrel cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.",
            "--host must be an address of this machine, and a port below 1024 needs root.",
        ) from None
    return listener


def run(listener: socket.socket, workers: int, log_level: str) -> None:
    """Serve until a signal comes. Each worker opens the store that the environment names.

    A single worker runs in this process.
    """
    _allow_many_files()
    config = uvicorn.Config(
        "carrel.server.worker:start",
        factory=True,
        workers=workers,
        http="carrel.server.protocol:BoundedHttp",
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
        timeout_worker_healthcheck=_HUNG_SECONDS,
    )
    if workers == 1:
        _run_in_this_process(config, listener)
    else:
        _run_worker_processes(config, listener, log_level)


def _run_in_this_process(config: uvicorn.Config, listener: socket.socket) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again when it has stopped
        signal.signal(number, lambda number, frame: None)
    uvicorn.Server(config).run([listener])


def _run_worker_processes(config: uvicorn.Config, listener: socket.socket, log_level: str) -> None:
    Log(log_level).install()
    logging.getLogger("uvicorn.error").setLevel(log_level.upper())  # it tells of each worker that dies
    # The counts are mapped files. In memory, a full disk cannot turn counting into a bus error.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="carrel-metrics-", dir=memory) as counts:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(worker.exitcode == uvicorn.config.STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(1)


def _allow_many_files() -> None:
    """Raise the limit on open files. Each connection takes one, and the usual limit is 1,024 or, on macOS, 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if sys.platform == "linux" else 10_240
    if soft < 0 or soft >= wanted:  # a negative limit is none
        return
    if hard >= 0:
        wanted = min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
