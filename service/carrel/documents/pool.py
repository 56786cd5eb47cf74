"""The parser processes. One that crashes or hangs is ended, and the next document gets a new one."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from carrel import waiting
from carrel.documents.kinds import DocumentKind, Limits
from carrel.processes import Child, receive, send

_IDLE_SECONDS = 20
_START_SECONDS = 60
_QUEUED_SECONDS = 600
_PARSERS, _FOR_ONE_OWNER = 3, 2

_idle: dict[Child, threading.Timer] = {}


def parse(
    source: int, target: int, kind: DocumentKind, limits: Limits, digest: str, owners: Sequence[str]
) -> dict[str, Any]:
    """Write the text of `source` to `target`. Returns its `pages`, or a `refusal`."""
    job = {"kind": kind, "digest": digest, "max_bytes": limits.max_bytes, "seconds": limits.seconds}
    with _turn(owners):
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


@contextmanager
def _turn(owners: Sequence[str]) -> Iterator[None]:
    """No workspace or user gets every parser, so another's document never waits behind all of theirs."""
    with ExitStack() as stack:
        for owner, capacity in [*((owner, _FOR_ONE_OWNER) for owner in owners), (None, _PARSERS)]:
            turn = waiting.Turn(("parser", owner), capacity)
            stack.callback(turn.release)
            if turn.granted:
                waiting.wait_for(turn.granted, "a parser", _QUEUED_SECONDS)
        yield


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
