"""The parser process: takes a document's descriptor, writes its text to another, and answers."""

import hashlib
import math
import os
import resource
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from carrel import disk
from carrel.documents.docx import docx_lines
from carrel.documents.kinds import UnreadableError
from carrel.documents.pdf import pdf_pages
from carrel.processes import become_child, receive, send

_BASE_MEMORY = 1 << 30


def main() -> None:
    parent = become_child(niceness=2)  # a caller waits, and the time limit runs
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ConnectionError):
        send(parent, "ready")
        while True:
            job, (source, target) = receive(parent)
            # The parent ends a slow parser. The alarm is for when the parent itself has gone.
            signal.alarm(min(math.ceil(job["seconds"]) + 5, 1 << 30))
            with suppress(ValueError, OSError):  # macOS does not take this limit
                hard = resource.getrlimit(resource.RLIMIT_AS)[1]
                resource.setrlimit(resource.RLIMIT_AS, (_BASE_MEMORY + 3 * job["max_bytes"], hard))
            answer = _answer(job, source, target)
            signal.alarm(0)
            os.close(source)
            os.close(target)
            send(parent, answer)


def _answer(job: dict[str, Any], source: int, target: int) -> dict[str, Any]:
    try:
        data = b"".join(disk.read_chunks(source, 0, job["max_bytes"]))
        if hashlib.sha256(data).hexdigest() != job["digest"]:
            return {"refusal": "changed"}
        starts, line, size = [], 1, 0
        with open(target, "wb", closefd=False) as out:
            for piece in _pieces(job["kind"], data, job["max_bytes"]):
                if (size := size + out.write(piece.encode(errors="replace"))) > job["max_bytes"]:
                    return {"refusal": "large"}
                if job["kind"] == "pdf":
                    starts.append(line)
                    line += piece.count("\n")
    except UnreadableError as error:
        return {"refusal": error.refusal}
    except OSError as error:  # the disk's fault, not the document's
        return {"errno": error.errno or 0}
    return {"pages": starts}


def _pieces(kind: str, data: bytes, max_bytes: int) -> Iterator[str]:
    try:
        yield from pdf_pages(data) if kind == "pdf" else docx_lines(data, max_bytes)
    except UnreadableError:
        raise
    except MemoryError:
        raise UnreadableError("large") from None
    except Exception:  # zipfile, zlib, expat and PDFium each have their own ways to say it
        raise UnreadableError("damaged") from None


if __name__ == "__main__":
    main()
