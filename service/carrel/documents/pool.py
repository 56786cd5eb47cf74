"""The parser processes. One that crashes or hangs is ended, and the next document gets a new one."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from carrel import queues
from carrel.documents.limits import Limits
from carrel.processes import Child, receive, send

_IDLE_SECONDS = 20
_START_SECONDS = 60
_QUEUED_SECONDS = 600


class Role(NamedTuple):
    """Each role has processes of its own, since a process cannot take back its priority or its memory."""

    name: str
    niceness: int
    processes: int
    for_one_owner: int
    patience: int
    """Times `document_seconds`, since a process that gives way takes longer."""


FOR_CALLER = Role("caller", niceness=2, processes=3, for_one_owner=2, patience=1)
AHEAD = Role("ahead", niceness=19, processes=1, for_one_owner=1, patience=5)
RECOGNISING = Role("recognising", niceness=10, processes=1, for_one_owner=1, patience=10)

_idle: dict[Role, dict[Child, threading.Timer]] = {FOR_CALLER: {}, AHEAD: {}, RECOGNISING: {}}


def parse(
    source: int, target: int, job: dict[str, Any], limits: Limits, role: Role, owners: Sequence[str]
) -> dict[str, Any]:
    """Write the text of `source` to `target`. Returns the transcript's record, or a `refusal`."""
    limits = limits._replace(seconds=limits.seconds * role.patience)
    with _turn(role, owners):
        parser = _take(role)
        try:
            parser.socket.settimeout(limits.seconds)
            send(parser.socket, job | {"limits": limits}, [source, target])
            record: dict[str, Any] = receive(parser.socket)[0]
        except (OSError, ValueError) as error:
            parser.end()
            return {"refusal": "slow" if isinstance(error, TimeoutError) else "crashed"}
        _put_back(role, parser)
    if "errno" in record:
        raise OSError(record["errno"], os.strerror(record["errno"]))
    return record


@contextmanager
def _turn(role: Role, owners: Sequence[str]) -> Iterator[None]:
    """No workspace or user gets every parser, so another's document never waits behind all of theirs."""
    with ExitStack() as stack:
        for owner, capacity in [*((owner, role.for_one_owner) for owner in owners), (None, role.processes)]:
            turn = queues.Turn(("parser", role.name, owner), capacity)
            stack.callback(turn.release)
            if turn.granted:
                queues.wait_for(turn.granted, "a parser", _QUEUED_SECONDS)
        yield


def _take(role: Role) -> Child:
    while True:
        try:
            parser, timer = _idle[role].popitem()
        except KeyError:
            return _start(role)
        timer.cancel()
        if parser.process.poll() is None:
            return parser
        parser.end()


def _start(role: Role) -> Child:
    parser = Child("carrel.documents.parser", NICENESS=str(role.niceness), OPENBLAS_NUM_THREADS="1")
    try:
        parser.socket.settimeout(_START_SECONDS)
        receive(parser.socket)  # its start does not count against a document's time
    except OSError:
        parser.end()
        raise ChildProcessError(0, "the document parser did not start") from None
    return parser


def _put_back(role: Role, parser: Child) -> None:
    def retire() -> None:
        if _idle[role].pop(parser, None):
            parser.end()

    timer = _idle[role][parser] = threading.Timer(_IDLE_SECONDS, retire)
    timer.daemon = True
    timer.start()
