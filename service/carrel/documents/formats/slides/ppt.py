"""Reads a presentation of PowerPoint 97 to 2003.

The library anydoc gives its text, but not where a slide ends, so it has no pages.
"""

import io
import re

import olefile

from carrel.documents.formats.shared import anydoc_blocks, text_marks
from carrel.documents.formats.slides import ppt_layout
from carrel.documents.text_writer import TextWriter

# Records of [MS-PPT] that the library passes over, each told by its header.
_TRANSITION = re.compile(rb"\0\0\xf9\x03\x10\0\0\0.{10}(?P<flags>.)", re.DOTALL)
_COMMENT = re.compile(rb"\x0f\0\xe0\x2e.{4,200}?\x10\0\xba\x0f(?P<length>.{4})", re.DOTALL)
_OBJECT = re.compile(rb"[\0\x01]\0\xc3\x0f\x18\0\0\0")
_HIDDEN_FLAG = 4


def read(data: bytes, out: TextWriter) -> None:
    document = anydoc_blocks.parse(data, "ppt")
    records = olefile.OleFileIO(io.BytesIO(data)).openstream("PowerPoint Document").read()
    writer = anydoc_blocks.AnydocWriter(document, out)
    writer.write_all(quote_prefix="[Notes] ", body=ppt_layout.arrange(document.blocks, records, writer, out))
    for found in _COMMENT.finditer(records):
        length = int.from_bytes(found["length"], "little")
        text = records[found.end() : found.end() + length]
        out.line(text_marks.comment(text.decode("utf-16-le", "replace")))
    if _OBJECT.search(records):
        out.gap("an embedded object, such as a chart, was not read")
    hidden = sum(1 for found in _TRANSITION.finditer(records) if ord(found["flags"]) & _HIDDEN_FLAG)
    if hidden:
        out.line(f"[Hidden slides, which are read above but not marked: {hidden}]")
