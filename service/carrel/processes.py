"""Child processes that are handed open files, never paths, and that end when their parent does."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

_LENGTH = struct.Struct("!I")
_MOST_FILES = 4
_KEPT_VARIABLES = ("PATH", "LANG", "LC_", "PYTHON", "TMPDIR", "LD_", "DYLD_", "COVERAGE_")
NO_TELEMETRY = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_XET_TELEMETRY_ENABLED": "0",
}
"""Without these, onnxruntime, huggingface-hub and hf-xet report their use to their makers.

They must be set before the library is imported. Every `Child` has them from its start.
"""


class Child:
    """`python -m module`, at the other end of a socket."""

    def __init__(self, module: str, **environment: str) -> None:
        # The server's environment holds the database's password, which no child needs.
        kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)}
        kept["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, sys.path))
        self.socket, theirs = socket.socketpair()
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=kept | environment | NO_TELEMETRY,
                )
            except OSError:
                self.socket.close()
                raise

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self.socket.close()


def become_child(niceness: int) -> socket.socket:
    """In the child: give way to the server's requests, and return the socket to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent decides
    os.nice(niceness)
    return socket.socket(fileno=sys.stdin.fileno())


def send(to: socket.socket, message: object, files: Sequence[int] = ()) -> None:
    """JSON, not pickle: a parser that a document has taken over must not reach into the server."""
    body = json.dumps(message).encode()
    data = _LENGTH.pack(len(body)) + body
    sent = socket.send_fds(to, [data], files) if files else 0
    if sent < len(data):
        to.sendall(data[sent:])


def receive(source: socket.socket) -> tuple[Any, list[int]]:
    """The next message and its files. Raises ConnectionError once the other end is gone."""
    start, files, _, _ = socket.recv_fds(source, _LENGTH.size, _MOST_FILES)
    (length,) = _LENGTH.unpack(start + _exactly(source, _LENGTH.size - len(start)))
    return json.loads(_exactly(source, length)), files


def _exactly(source: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := source.recv(min(size - len(data), 1 << 20))):
            raise ConnectionResetError
        data += more
    return data
