"""Reads one message as mail programs save it. A web page saved as one file (MHT) is the same format."""

from carrel.documents.formats.mail import mime
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter
from carrel.text import charsets


def read(data: bytes, out: TextWriter) -> None:
    mime.write(mime.parse(as_sent(data)), out)


def as_sent(data: bytes) -> bytes:
    """Take away what an editor adds: a BOM, UTF-16, or blank lines that would end the headers at once."""
    data = charsets.without_bom(data).lstrip()
    if b"\0" in data.partition(b"\n")[0]:  # no header holds one
        raise UnreadableError("damaged")
    return data
