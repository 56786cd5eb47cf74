"""The child process in which documents are made and edited. `pool.py` starts it and sends it the jobs."""

import pkgutil
import traceback
from collections.abc import Sequence
from typing import Any

from carrel.authoring.pool import Authored, past_limit, refusal
from carrel.errors import CarrelError
from carrel.processes import Channel, ProcessMessage, end_after, limit_memory, serve

# Its address space is the first, and room for a few copies of the largest document.
_BASE_MEMORY = 2 << 30
_DOCUMENT_COPIES = 3


def _handle(message: ProcessMessage, parent: Channel) -> ProcessMessage:
    job = message.body
    limit_memory(_BASE_MEMORY + _DOCUMENT_COPIES * job["max_bytes"])
    try:
        with end_after(job["seconds"]):
            authored = _call(job, message.payloads)
    except CarrelError as error:
        return refusal(error)
    return ProcessMessage({"facts": authored.facts}, payloads=[authored.data])


def _call(job: dict[str, Any], contents: Sequence[bytes]) -> Authored:
    """Call the job's function. Whatever goes wrong becomes a `CarrelError`."""
    try:
        function = pkgutil.resolve_name(f"carrel.authoring.{job['function']}")
        authored: Authored = function(*contents, **job["arguments"])
    except CarrelError:
        raise
    except (MemoryError, RecursionError):
        raise past_limit("needs more memory than it may have") from None
    except Exception:
        traceback.print_exc()  # into the server's log
        raise CarrelError(
            "internal_error",
            "The document could not be written, by a fault in the server. Nothing was changed.",
            "Tell the operator, whose log has the details.",
        ) from None
    if len(authored.data) > job["max_bytes"]:
        raise past_limit(f"gave more than {job['max_bytes']} bytes, the limit for a document")
    return authored


if __name__ == "__main__":
    serve(_handle)
