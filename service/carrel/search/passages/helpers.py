"""Child processes that turn bytes into bytes, and so spare the worker its interpreter and its memory."""

import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from carrel.processes import Child, become_child, receive, send

Work = Callable[[dict[str, Any], Sequence[bytes]], bytes]


class Helpers:
    """Each job gets a process to itself. One that is left idle ends."""

    def __init__(self, module: str, *, niceness: int, idle_seconds: float, job_seconds: float) -> None:
        self._module, self._niceness = module, niceness
        self._idle_seconds, self._job_seconds = idle_seconds, job_seconds
        self._idle: dict[Child, threading.Timer] = {}

    def run(self, job: dict[str, Any], data: Sequence[bytes] = (), **environment: str) -> bytes:
        """What the work raises comes back as a ChildProcessError."""
        with suppress(KeyError, ConnectionError):  # none is idle, or it has died: then a new one gets the job
            child, timer = self._idle.popitem()
            timer.cancel()
            return self._ask(child, job, data)
        child = Child(self._module, NICENESS=str(self._niceness), OPENBLAS_NUM_THREADS="1", **environment)
        try:
            return self._ask(child, job, data)
        except ConnectionError:
            raise ChildProcessError(0, "a helper process ended before it was done") from None

    def _ask(self, child: Child, job: dict[str, Any], data: Sequence[bytes]) -> bytes:
        try:
            child.socket.settimeout(self._job_seconds)
            _send(child.socket, job, data)
            reply, results = _receive(child.socket)
        except OSError:
            child.end()
            raise
        self._put_back(child)
        if "error" in reply:
            raise ChildProcessError(0, reply["error"])
        return results[0]

    def _put_back(self, child: Child) -> None:
        def retire() -> None:
            if self._idle.pop(child, None):
                child.end()

        timer = self._idle[child] = threading.Timer(self._idle_seconds, retire)
        timer.daemon = True
        timer.start()


def serve(work: Work) -> None:
    """In the child, until the parent is gone."""
    parent = become_child(int(os.environ["NICENESS"]))
    with suppress(ConnectionError):
        while True:
            job, data = _receive(parent)
            try:
                result = work(job, data)
            except Exception as error:  # the parent logs it
                _send(parent, {"error": f"{type(error).__name__}: {error}"}, [])
            else:
                _send(parent, {}, [result])


def _send(to: socket.socket, message: dict[str, Any], data: Sequence[bytes]) -> None:
    send(to, [message, list(map(len, data))])
    with to.makefile("wb") as stream:
        stream.writelines(data)


def _receive(source: socket.socket) -> tuple[dict[str, Any], list[bytes]]:
    (message, sizes), _ = receive(source)
    with source.makefile(
        "rb"
    ) as stream:  # it cannot read too far, since the other end now waits for an answer
        data = list(map(stream.read, sizes))
    if list(map(len, data)) != sizes:
        raise ConnectionResetError
    return message, data
