"""Running one authoring function in a child process, within limits of time and memory. `worker.py` is the child.

    # The server, which never imports the function's module
    stamped = authoring.run(jail.settings, "stamps:add_stamp", old_bytes, text="Draft")

    # carrel/authoring/stamps.py
    def add_stamp(data: bytes, *, text: str) -> Authored:
        return Authored(new_bytes, {"pages": 3})

A `CarrelError` that the function raises is raised again in the server.
"""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from carrel import queues
from carrel.authoring import remembered
from carrel.errors import CarrelError
from carrel.processes import ChildLostError, ProcessMessage, ProcessPool

if TYPE_CHECKING:
    from carrel.settings import Settings

_QUEUED_SECONDS = 600
_WRITERS = ProcessPool(
    "carrel.authoring.worker",
    "a document writer",
    niceness=2,
    idle_seconds=60,
    most_at_once=3,
    most_for_one_owner=2,
    # Each thread reserves address space, so with one for each core a large machine would pass the limit.
    environment={"RAYON_NUM_THREADS": "2", "MALLOC_ARENA_MAX": "2"},
)


class Authored(NamedTuple):
    """What an authoring function returns."""

    data: bytes
    """The whole new file, or nothing if the function only looks."""
    facts: Any = None
    """What else it has to say. Anything that JSON can hold."""


def run(settings: "Settings", function: str, /, *contents: bytes, **arguments: Any) -> Authored:
    """Call `function(*contents, **arguments)` in a child. It is named as `module:function`, below this package.

    The arguments travel as JSON. The caller may hold a workspace's lock, but need not.
    """
    seconds = settings.document_seconds
    job = {
        "function": function,
        "arguments": arguments,
        "seconds": seconds,
        "max_bytes": int(settings.max_document_bytes),
    }
    message = ProcessMessage(job, payloads=contents)
    answer = remembered.once(message, partial(_ask, message, seconds))
    if "error" in answer.body:
        raise CarrelError(**answer.body["error"])
    return Authored(answer.payloads[0], answer.body["facts"])


def _ask(job: ProcessMessage, seconds: float) -> ProcessMessage:
    call = queues.current.get()
    owners = call.owners if call else ()
    try:
        return _WRITERS.run(job, seconds, owners=owners, wait_seconds=_QUEUED_SECONDS, retry=True)
    except TimeoutError:
        return refusal(past_limit(f"took more than {seconds:g} seconds"))
    except ChildLostError:
        return refusal(past_limit("failed, most likely for lack of memory"))


def refusal(error: CarrelError) -> ProcessMessage:
    """The answer from which `run` makes the same error again."""
    arguments = {
        "code": error.code,
        "detail": error.detail,
        "hint": error.hint,
        "status": error.status,
        "for_programs": error.for_programs,
        **error.extra,
    }
    return ProcessMessage({"error": arguments})


def past_limit(what_happened: str) -> CarrelError:
    """The error for a document that is too much work. `what_happened` continues a sentence about that work."""
    return CarrelError(
        "too_large",
        f"The work on the document {what_happened}. Nothing was changed.",
        "Split it into smaller documents.",
    )
