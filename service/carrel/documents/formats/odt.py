"""Reads an OpenDocument text: a line for each paragraph or table row, then headers, footers, notes and comments."""

from carrel.documents.formats.shared.opendocument import OpenDocument
from carrel.documents.text_writer import TextWriter


def read(data: bytes, out: TextWriter) -> None:
    document = OpenDocument(data, out)
    has_text = any(text.strip() for text in document.body.itertext())
    document.write(document.body, is_alone=not has_text)
    document.write_margins_and_notes()
