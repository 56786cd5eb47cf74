"""Reads a DOCX: a line for each paragraph or table row, then headers, footers, notes and comments.

It reads as the document does with all tracked changes accepted. The changes are listed at the end.
`blocks.py` makes the lines, `runs.py` reads within a paragraph, and `document.py` holds what they share.
"""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.blocks import BlockReader
from carrel.documents.formats.docx.document import DocxLine, Output, WordDocument
from carrel.documents.formats.docx.elements import attribute, body_of
from carrel.documents.formats.shared.package import OfficePart
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

OLE_MAGIC = b"\xd0\xcf\x11\xe0"


def read(data: bytes, out: TextWriter) -> None:
    if data.startswith(OLE_MAGIC):
        raise UnreadableError("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "unknown")
    main = OfficePart.main(data, out, "word/document.xml")
    document = WordDocument(main, out)
    write_text(document, body_of(main))
    _write(document, _tracked_changes(document))
    document.read_postponed_snippets()
    for part in document.objects.values():
        part.embed(out)


def write_text(document: WordDocument, body: Iterable[Element]) -> None:
    """Write the body, and then the headers, footers, notes and comments."""
    main = document.main
    _write(document, BlockReader(document, main).read(body))
    if not document.has_text:  # then its pictures are all that it has to say, however small they are
        for picture in main.related("image"):
            document.read_picture(picture)
    _write(document, _headers_and_footers(document))
    _write(document, _notes(document))
    _write(document, _comments(document))


def _write(document: WordDocument, outputs: Iterable[Output]) -> None:
    for output in outputs:
        if isinstance(output, DocxLine):
            if output.level:
                document.out.heading(output.heading, output.level)
            document.out.line(output.text)
            if not document.has_text and output.text.replace("[Picture]", "").strip():
                document.has_text = True
        else:
            output()


def _labelled(label: str, document: WordDocument, part: OfficePart, element: Element) -> Iterator[Output]:
    """Read a header, a note or the like, and start each of its lines with `label`."""
    for output in BlockReader(document, part).read(element):
        if isinstance(output, DocxLine):
            for line in output.text.split("\n"):
                if line.strip():
                    yield DocxLine(f"{label} {line.strip()}")
        else:
            yield output


def _headers_and_footers(document: WordDocument) -> Iterator[Output]:
    for kind in ("header", "footer"):
        label = f"[{kind.title()}]"
        outputs: list[Output] = []
        for part, root in document.parts(kind):
            outputs += _labelled(label, document, part, root)
        yield from document.without_repeats(outputs)


def _notes(document: WordDocument) -> Iterator[Output]:
    """Yield the footnotes and the endnotes in the order of their references, and then those that have none."""
    for kind, numbers in document.notes.items():
        for part, root in document.parts(kind + "s"):
            notes = {attribute(note, "id"): note for note in root if _is_content(note)}
            for note_id, mark in list(numbers.marks.items()):
                if note_id in notes:
                    yield from _labelled(f"[{kind.title()} {mark}]", document, part, notes.pop(note_id))
            for note in notes.values():
                yield from _labelled(f"[Unused {kind}]", document, part, note)


def _is_content(note: Element) -> bool:
    """Whether it is a real note, and not the rule above the notes or the notice that they go on overleaf."""
    return attribute(note, "type") in ("", "normal")


def _comments(document: WordDocument) -> Iterator[Output]:
    for part, root in document.parts("comments"):
        for comment in root:
            label = f"[Comment {attribute(comment, 'id')}]"
            if author := attribute(comment, "author"):
                label += f" {author}:"
            yield from _labelled(label, document, part, comment)


def _tracked_changes(document: WordDocument) -> Iterator[Output]:
    for count, change in enumerate(document.changes, 1):
        line = f"[Change {count}] {change}"
        yield DocxLine(line, heading="Tracked changes", level=1) if count == 1 else DocxLine(line)
