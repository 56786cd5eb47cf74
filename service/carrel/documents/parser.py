"""The parser process: takes a document's descriptor, writes its text to another, and answers."""

import hashlib
import math
import os
import resource
import signal
from contextlib import suppress
from typing import Any

from carrel import disk
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import OutputError, TextWriter
from carrel.processes import become_child, receive, send

_BASE_MEMORY, _RECOGNITION_MEMORY = 1 << 30, 4 << 30  # of address space


def main() -> None:
    parent = become_child(int(os.environ["NICENESS"]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ConnectionError):
        send(parent, "ready")
        while True:
            job, (source, target) = receive(parent)
            limits = Limits(*job["limits"])
            # The parent ends a slow parser. The alarm is for when the parent itself has gone.
            signal.alarm(min(math.ceil(limits.seconds) + 5, 1 << 30))
            memory = (_RECOGNITION_MEMORY if job["recognise"] else _BASE_MEMORY) + 3 * limits.max_bytes
            with suppress(ValueError, OSError):  # macOS does not take this limit
                resource.setrlimit(resource.RLIMIT_AS, (memory, resource.getrlimit(resource.RLIMIT_AS)[1]))
            answer = _answer(job, limits, source, target)
            signal.alarm(0)
            os.close(source)
            os.close(target)
            send(parent, answer)


def _answer(job: dict[str, Any], limits: Limits, source: int, target: int) -> dict[str, Any]:
    recogniser = Recogniser(job["recognised"], job["recognise"])
    try:
        data = b"".join(disk.read_chunks(source, 0, limits.max_bytes))
        if hashlib.sha256(data).hexdigest() != job["digest"]:
            return {"refusal": "changed"}
        with open(target, "wb", closefd=False) as file:
            out = TextWriter(file, limits, recogniser)
            out.read(job["kind"], data)
            return out.finish() | {"recognised": recogniser.texts}
    except UnreadableError as error:
        return {"refusal": error.refusal}
    except (OutputError, OSError) as error:  # the disk's fault, not the document's
        return {"errno": error.args[0] or 0}


if __name__ == "__main__":
    main()
