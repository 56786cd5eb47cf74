"""A presentation of PowerPoint 97 to 2003. The library gives its text in order, but not where a slide ends."""

from carrel.documents.formats.shared import blocks
from carrel.documents.transcript import Transcript


def read(data: bytes, out: Transcript) -> None:
    blocks.Writer(blocks.parse(data, "ppt"), out).write_all(quote="[Notes] ")
