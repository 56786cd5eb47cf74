"""What runs inside a child process: the loop that takes jobs, and the limits that a child can put on itself."""

import math
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from carrel.processes.messages import Channel, ProcessMessage

NICENESS_VARIABLE = "NICENESS"

Handler = Callable[[ProcessMessage, Channel], ProcessMessage | None]
"""Does one job and returns its answer, or None to send none. It may talk to the parent meanwhile."""

_GRACE_SECONDS = 5
_LONGEST_ALARM = 1 << 30


def serve(handle: Handler) -> None:
    """Do the parent's jobs, one after another, until the parent is gone.

    A job's files are closed when `handle` returns. If it raises, the process ends with the traceback on the
    server's stderr, and the parent gets a `ChildLostError`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent decides
    os.nice(int(os.environ[NICENESS_VARIABLE]))
    parent = Channel(socket.socket(fileno=sys.stdin.fileno()), accepts_files=True)
    with suppress(ConnectionError):
        parent.send(ProcessMessage("ready"))
        while True:
            _do_job(handle, parent)


def _do_job(handle: Handler, parent: Channel) -> None:
    job = parent.receive()
    answer = handle(job, parent)
    for fd in job.files:
        os.close(fd)
    if answer is not None:
        parent.send(answer)


@contextmanager
def end_after(seconds: float) -> Iterator[None]:
    """End this process if the block runs well past `seconds`.

    The parent ends a slow child sooner. This is for when the parent itself has gone.
    """
    signal.alarm(min(math.ceil(seconds) + _GRACE_SECONDS, _LONGEST_ALARM))
    try:
        yield
    finally:
        signal.alarm(0)


def limit_memory(size: int, *, permanently: bool = False) -> None:
    """Limit this process to `size` bytes of address space, and let it leave no core dump if it crashes."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(ValueError, OSError):  # macOS does not take this limit
        resource.setrlimit(resource.RLIMIT_AS, (size, size if permanently else ceiling))
