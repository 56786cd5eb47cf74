"""The parser processes. One that crashes or hangs is ended, and the next document gets a new one."""

import os
import threading
from typing import Any

from carrel.documents.kinds import DocumentKind, Limits
from carrel.processes import Child, receive, send

_IDLE_SECONDS = 20
_START_SECONDS = 60

_turns = threading.Semaphore(2)
_idle: dict[Child, threading.Timer] = {}


def parse(source: int, target: int, kind: DocumentKind, limits: Limits, digest: str) -> dict[str, Any]:
    """Write the text of `source` to `target`. Returns its `pages`, or a `refusal`."""
    job = {"kind": kind, "digest": digest, "max_bytes": limits.max_bytes, "seconds": limits.seconds}
    with _turns:
        parser = _take()
        try:
            parser.socket.settimeout(limits.seconds)
            send(parser.socket, job, [source, target])
            record: dict[str, Any] = receive(parser.socket)[0]
        except (OSError, ValueError) as error:
            parser.end()
            return {"refusal": "slow" if isinstance(error, TimeoutError) else "crashed"}
        _put_back(parser)
    if "errno" in record:
        raise OSError(record["errno"], os.strerror(record["errno"]))
    return record


def _take() -> Child:
    while True:
        try:
            parser, timer = _idle.popitem()
        except KeyError:
            return _start()
        timer.cancel()
        if parser.process.poll() is None:
            return parser
        parser.end()


def _start() -> Child:
    parser = Child("carrel.documents.parser")
    try:
        parser.socket.settimeout(_START_SECONDS)
        receive(parser.socket)  # its start does not count against a document's time
    except OSError:
        parser.end()
        raise ChildProcessError(0, "the document parser did not start") from None
    return parser


def _put_back(parser: Child) -> None:
    def retire() -> None:
        if _idle.pop(parser, None):
            parser.end()

    timer = _idle[parser] = threading.Timer(_IDLE_SECONDS, retire)
    timer.daemon = True
    timer.start()
