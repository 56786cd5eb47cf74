"""The child process for test_processes.py. A job's body names what it is to do."""

import os
import socket
import sys
import time

from carrel.processes import ProcessMessage, end_after, limit_memory, serve


def describe(job, parent):
    return ProcessMessage({"pid": os.getpid(), "niceness": os.nice(0), "environment": dict(os.environ)})


def echo(job, parent):
    contents = [os.pread(fd, 100, 0) for fd in job.files]
    return ProcessMessage("echo", payloads=[*job.payloads, *contents])


def add_up(job, parent):
    """Asks the parent for numbers until it has no more."""
    total = 0
    while True:
        parent.send(ProcessMessage("next"))
        number = parent.receive().body
        if number is None:
            return ProcessMessage(total)
        total += number


def crash(job, parent):
    os._exit(1)


def fail(job, parent):
    raise RuntimeError("a fault in the handler")


def hang(job, parent):
    time.sleep(600)


def chatter(job, parent):
    while True:
        parent.send(ProcessMessage("still here"))


def babble(job, parent):
    socket.socket(fileno=os.dup(parent.fileno())).sendall(b"\0\0\0\3[1,")


def send_a_file(job, parent):
    return ProcessMessage("a file", files=[parent.fileno()])


def allocate(job, parent):
    limit_memory(1 << 30)
    try:
        with end_after(60):
            bytes(2 << 30)
    except MemoryError:
        return ProcessMessage("refused")
    return ProcessMessage("allowed")


if __name__ == "__main__":
    if "FAIL_TO_START" in os.environ:
        sys.exit(1)
    serve(lambda job, parent: globals()[job.body](job, parent))
