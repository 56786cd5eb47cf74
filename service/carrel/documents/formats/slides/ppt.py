"""A presentation of PowerPoint 97 to 2003. The library gives its text in order, but not where a slide ends."""

import io
import re

import olefile

from carrel.documents.formats.shared import anydoc_blocks, text_marks
from carrel.documents.text_writer import TextWriter

# Records of [MS-PPT] that the library passes over, each told by its header.
_TRANSITION = re.compile(rb"\0\0\xf9\x03\x10\0\0\0.{10}(.)", re.DOTALL)
_COMMENT = re.compile(rb"\x0f\0\xe0\x2e.{4,200}?\x10\0\xba\x0f(.{4})", re.DOTALL)
_OBJECT = re.compile(rb"[\0\x01]\0\xc3\x0f\x18\0\0\0")
_HIDDEN = 4


def read(data: bytes, out: TextWriter) -> None:
    anydoc_blocks.Writer(anydoc_blocks.parse(data, "ppt"), out).write_all(quote="[Notes] ")
    records = olefile.OleFileIO(io.BytesIO(data)).openstream("PowerPoint Document").read()
    for found in _COMMENT.finditer(records):
        text = records[found.end() : found.end() + int.from_bytes(found[1], "little")]
        out.line(text_marks.comment(text.decode("utf-16-le", "replace")))
    if _OBJECT.search(records):
        out.gap("an embedded object, such as a chart, was not read")
    if hidden := sum(bool(flags[0] & _HIDDEN) for flags in _TRANSITION.findall(records)):
        out.line(f"[Hidden slides, which are read above but not marked: {hidden}]")
