"""Reads a mailbox in one file, as Thunderbird and Google export it. Each message is a page."""

import re

from carrel.documents.formats.mail import eml, mime
from carrel.documents.text_writer import TextWriter

# Not every program escapes a sentence that starts with "From", so a header must follow.
_SEPARATOR = re.compile(rb"^From \S+ .*\d:\d\d.*\n(?=[!-9;-~]+:)", re.MULTILINE)
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)


def read(data: bytes, out: TextWriter) -> None:
    for source in filter(None, _SEPARATOR.split(eml.as_sent(data))):
        message = mime.parse(_ESCAPED_FROM.sub(rb"\1", source))
        out.page(mime.header_text(message.get("Subject", "")), announce=True)
        mime.write(message, out)
