"""Child processes, for work that may crash, hang, take much memory or hold the interpreter for long.

Documents are parsed in them, long searches run, indexes are built and pictures scaled. Each kind of child is a
module that calls `serve`, and has a `ProcessPool` in the server:

    # The server
    counters = ProcessPool("carrel.counter", "a counter", niceness=5, idle_seconds=20)
    size = counters.run(ProcessMessage({}, files=[fd]), seconds=10).body

    # carrel/counter.py
    def count(job: ProcessMessage, parent: Channel) -> ProcessMessage:
        return ProcessMessage(os.fstat(job.files[0]).st_size)

    if __name__ == "__main__":
        serve(count)

A child is handed open files, never paths. It does not get the server's environment, and it ends when the server does.
"""

from carrel.processes.child_side import end_after, limit_memory, serve
from carrel.processes.messages import Channel, ProcessMessage
from carrel.processes.pool import NO_TELEMETRY, Child, ChildLostError, ProcessPool

__all__ = [
    "NO_TELEMETRY",
    "Channel",
    "Child",
    "ChildLostError",
    "ProcessMessage",
    "ProcessPool",
    "end_after",
    "limit_memory",
    "serve",
]
