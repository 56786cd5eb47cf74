"""Having a document parsed in a child process. `cache.py` calls `parse`, and `parser.py` is the child.

A parser that crashes or hangs is ended, and the next document gets a new one.
"""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from carrel import queues
from carrel.documents.limits import Limits
from carrel.processes import ChildLostError, ProcessMessage, ProcessPool

_IDLE_SECONDS = 20
_QUEUED_SECONDS = 600


class ParserRole(NamedTuple):
    """Why a document is parsed, which decides the parser's priority and time.

    Each role has processes of its own, since a process cannot take back its priority or its memory.
    """

    parsers: ProcessPool
    time_factor: int
    """A parse may take this many times `document_seconds`, since a process that gives way takes longer."""


def _parsers(*, niceness: int, most_at_once: int, most_for_one_owner: int) -> ProcessPool:
    return ProcessPool(
        "carrel.documents.parser",
        "a parser",
        niceness=niceness,
        idle_seconds=_IDLE_SECONDS,
        most_at_once=most_at_once,
        most_for_one_owner=most_for_one_owner,
    )


FOR_CALLER = ParserRole(_parsers(niceness=2, most_at_once=3, most_for_one_owner=2), time_factor=1)
"""A caller waits for the text."""
AHEAD = ParserRole(_parsers(niceness=19, most_at_once=1, most_for_one_owner=1), time_factor=5)
"""A change has just brought the document, and nobody has asked for it yet."""
RECOGNISING = ParserRole(_parsers(niceness=10, most_at_once=1, most_for_one_owner=1), time_factor=10)
"""Its pictures are read by OCR."""


def parse(
    source: int, target: int, job: dict[str, Any], limits: Limits, role: ParserRole, owners: Sequence[str]
) -> dict[str, Any]:
    """Write the text of the open file `source` to `target`. Returns the text's record, or a `refusal`.

    `owners` are the workspace and the user that it is for. Neither gets all the parsers.
    """
    record: dict[str, Any] = _ask(job, [source, target], limits, role, owners).body
    if "errno" in record:
        raise OSError(record["errno"], os.strerror(record["errno"]))
    return record


def draw(source: int, kind: str, page: str, limits: Limits) -> tuple[bytes, dict[str, Any]]:
    """Make a picture of one page of the open file `source`. Returns its bytes, and facts about it or a `refusal`."""
    answer = _ask(
        {"view": "image", "kind": kind, "page": page}, [source], limits, FOR_CALLER, current_owners()
    )
    return b"".join(answer.payloads), answer.body


def current_owners() -> Sequence[str]:
    """The workspace and the user of the call that this thread runs."""
    call = queues.current.get()
    return call.owners if call else ()


def _ask(
    job: dict[str, Any], files: list[int], limits: Limits, role: ParserRole, owners: Sequence[str]
) -> ProcessMessage:
    limits = limits._replace(seconds=limits.seconds * role.time_factor)
    message = ProcessMessage(job | {"limits": limits}, files=files)
    try:
        return role.parsers.run(message, limits.seconds, owners=owners, wait_seconds=_QUEUED_SECONDS)
    except TimeoutError:
        return ProcessMessage({"refusal": "slow"})
    except ChildLostError:
        return ProcessMessage({"refusal": "crashed"})
