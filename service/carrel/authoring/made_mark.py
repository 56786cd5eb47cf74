"""The mark by which Carrel knows a document that it made from text, and that nobody has changed since.

The mark is a hash of all the file's other bytes, in a comment that no program shows: the ZIP's own for a Word file
or a workbook, and one in the trailer of a PDF. A program that saves the file drops the comment, or changes what was
hashed. The mark goes along with copies, forks and restores, and needs no record beside the file.
"""

import hashlib
import re

LABEL = b"%Carrel made "
_MARK = re.compile(re.escape(LABEL) + rb"[0-9a-f]{64}\n")
_MARK_BYTES = len(LABEL) + 65
NEAR_THE_END = 256
_NO_ZIP_COMMENT = b"\0\0"  # a ZIP ends with its comment's length, and then the comment


def marked(document: bytes) -> bytes:
    """A new PDF or ZIP, with the mark."""
    if document.startswith(b"%PDF-"):
        at = document.rindex(b"startxref")
        before, after = document[:at], document[at:]
    else:
        assert document.endswith(_NO_ZIP_COMMENT)
        before, after = document.removesuffix(_NO_ZIP_COMMENT) + _MARK_BYTES.to_bytes(2, "little"), b""
    return before + _mark_for(before, after) + after


def is_as_made(document: bytes) -> bool:
    """Whether a file is exactly as `marked` gave it."""
    mark = _MARK.search(document, max(len(document) - NEAR_THE_END, 0))
    return mark is not None and mark[0] == _mark_for(document[: mark.start()], document[mark.end() :])


def _mark_for(before: bytes, after: bytes) -> bytes:
    return LABEL + hashlib.sha256(before + after).hexdigest().encode() + b"\n"
