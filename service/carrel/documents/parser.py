"""The parser process. It reads a document from one descriptor, writes its text to another, and answers with a record.

It also draws pages. `pool.py` starts it and sends it the jobs.
"""

import hashlib
from typing import Any

from carrel import disk
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.part_writer import PartWriter
from carrel.documents.refusals import UnreadableError, refusing_damage
from carrel.documents.text_writer import OutputError, TextWriter
from carrel.processes import Channel, ProcessMessage, end_after, limit_memory, serve

# A parser's address space is one of the first two, and room for a few copies of the largest document.
_BASE_MEMORY = 1 << 30
_RECOGNITION_MEMORY = 4 << 30
_DOCUMENT_COPIES = 3


def _handle(message: ProcessMessage, parent: Channel) -> ProcessMessage:
    job = message.body
    limits = Limits(*job["limits"])
    memory = _RECOGNITION_MEMORY if job.get("recognise") else _BASE_MEMORY
    limit_memory(memory + _DOCUMENT_COPIES * limits.max_bytes)
    with end_after(limits.seconds):
        if job["view"] == "image":
            return _draw(job, *message.files)
        return ProcessMessage(_parse(job, limits, *message.files))


def _draw(job: dict[str, Any], source: int) -> ProcessMessage:
    """Answer with facts about a page's picture and its bytes, or with a `refusal`."""
    from carrel.documents import page_pictures  # here, since most documents need no Pillow

    try:
        with refusing_damage(), open(source, "rb", closefd=False) as file:
            file.seek(0)
            picture = page_pictures.picture_of(file, job["kind"], job["page"])
    except page_pictures.NoSuchPageError as error:
        return ProcessMessage({"refusal": error.refusal, "total_pages": error.total_pages})
    except UnreadableError as error:
        return ProcessMessage({"refusal": error.refusal})
    return ProcessMessage(picture.facts, payloads=[picture.data])


def _parse(job: dict[str, Any], limits: Limits, source: int, target: int) -> dict[str, Any]:
    """Write the document's text. Returns its record, a `refusal`, or the `errno` of a failing disk."""
    recogniser = Recogniser(job["recognised"], job["recognise"])
    try:
        data = b"".join(disk.read_chunks(source, 0, limits.max_bytes))
        if hashlib.sha256(data).hexdigest() != job["digest"]:
            return {"refusal": "changed"}
        with open(target, "wb", closefd=False) as file:
            out = PartWriter(file, limits) if job["view"] == "parts" else TextWriter(file, limits, recogniser)
            out.read(job["kind"], data, formulas=job["view"] == "formulas")
            return out.finish() | {"recognised": recogniser.texts}
    except UnreadableError as error:
        return {"refusal": error.refusal}
    except (OutputError, OSError) as error:  # the disk's fault, not the document's
        return {"errno": error.args[0] or 0}


if __name__ == "__main__":
    serve(_handle)
