"""Remembers what the authoring process answered, for the rest of one call.

A call can so make its documents before it queues for its workspace. When it then asks for the same work under the
lock, the answer is there. If a file has changed meanwhile, the job is another one, and is done anew.
"""

import hashlib
import json
from collections.abc import Callable
from weakref import WeakKeyDictionary

from carrel import queues
from carrel.processes import ProcessMessage

_MOST_BYTES = 64 << 20

_by_call: WeakKeyDictionary[queues.Call, dict[str, ProcessMessage]] = WeakKeyDictionary()


def remember_answers(call: queues.Call) -> None:
    """From now on, let this call do each job only once."""
    _by_call.setdefault(call, {})


def once(job: ProcessMessage, ask: Callable[[], ProcessMessage]) -> ProcessMessage:
    """The answer to a job: the one that the current call remembers, or else what `ask` gives."""
    call = queues.current.get()
    known = _by_call.get(call) if call else None
    if known is None:
        return ask()
    key = json.dumps([job.body, *(hashlib.sha256(payload).hexdigest() for payload in job.payloads)])
    if key in known:
        return known[key]
    answer = ask()
    if sum(map(_size_of, known.values())) < _MOST_BYTES:
        known[key] = answer
    return answer


def _size_of(answer: ProcessMessage) -> int:
    return sum(map(len, answer.payloads))
