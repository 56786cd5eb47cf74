"""The messages between the server and a child process, and the socket that carries them.

On the socket a message is a length, that many bytes of JSON, and then its payloads. It is JSON and not pickle, so
that a child which a document has taken over cannot reach into the server.
"""

import json
import socket
import struct
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

_LENGTH = struct.Struct("!I")
_MOST_FILES = 4
_MOST_READ_AT_ONCE = 1 << 20


class ProcessMessage(NamedTuple):
    """A job, an answer, or a step of a conversation."""

    body: Any
    """Anything that JSON can hold. A tuple arrives as a list."""
    files: Sequence[int] = ()
    """Up to four open descriptors. The receiver gets its own copies of them."""
    payloads: Sequence[bytes] = ()
    """Bytes that travel as they are."""


class Channel:
    """One end of a socket pair, which sends and receives whole messages."""

    def __init__(self, connection: socket.socket, *, accepts_files: bool = False) -> None:
        """Without `accepts_files`, descriptors that the other end sends are dropped."""
        self._socket = connection
        self._accepts_files = accepts_files
        self._deadline: float | None = None

    def set_time_limit(self, seconds: float | None) -> None:
        """Allow this long, from now, for all further sending and receiving. After that they raise TimeoutError."""
        if seconds is None:
            self._deadline = None
            self._socket.settimeout(None)
        else:
            self._deadline = time.monotonic() + seconds

    def send(self, message: ProcessMessage) -> None:
        """Send a message. Raises ConnectionError if the other end is gone."""
        sizes = [len(payload) for payload in message.payloads]
        text = json.dumps([message.body, sizes]).encode()
        data = _LENGTH.pack(len(text)) + text
        if message.files:
            self._apply_deadline()
            sent = socket.send_fds(self._socket, [data], message.files)
            data = data[sent:]
        for piece in (data, *message.payloads):
            if piece:
                self._apply_deadline()
                self._socket.sendall(piece)

    def receive(self) -> ProcessMessage:
        """Wait for the next message. Raises ConnectionError if the other end is gone, or sends anything else."""
        start = b""
        files: list[int] = []
        if self._accepts_files:
            self._apply_deadline()
            start, files, _, _ = socket.recv_fds(self._socket, _LENGTH.size, _MOST_FILES)
        (length,) = _LENGTH.unpack(start + self._read(_LENGTH.size - len(start)))
        try:
            body, sizes = json.loads(self._read(length))
            payloads = [self._read(size) for size in sizes]
        except (ValueError, TypeError, RecursionError) as error:
            raise ConnectionError("what arrived is not a message") from error
        return ProcessMessage(body, files, payloads)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes:
        """Read exactly `size` bytes."""
        pieces = []
        while size > 0:
            self._apply_deadline()
            piece = self._socket.recv(min(size, _MOST_READ_AT_ONCE))
            if not piece:
                raise ConnectionResetError
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def _apply_deadline(self) -> None:
        if self._deadline is None:
            return
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0:
            raise TimeoutError
        self._socket.settimeout(seconds_left)
