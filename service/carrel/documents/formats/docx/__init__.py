"""The text of a DOCX: a line for each paragraph or table row, then headers, footers, notes and comments.

It reads as the document does with all tracked changes accepted. The changes are listed at the end.
"""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.blocks import Blocks, Item, Line
from carrel.documents.formats.docx.document import Document
from carrel.documents.formats.docx.elements import attribute, body_of
from carrel.documents.formats.shared.package import Part
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

OLE_MAGIC = b"\xd0\xcf\x11\xe0"


def read(data: bytes, out: TextWriter) -> None:
    if data.startswith(OLE_MAGIC):
        raise UnreadableError("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "unknown")
    main = Part.main(data, out, "word/document.xml")
    document = Document(main, out)
    _write(document, Blocks(document, main).read(body_of(main)))
    if document.has_text:
        for snippet in document.first_snippets:
            document.read_snippet(*snippet)
    else:  # then its pictures are all that it has to say, however small they are
        for picture in main.related("image"):
            document.read_picture(picture)
    for items in (_margins(document), _notes(document), _comments(document), _changes(document)):
        _write(document, items)
    for part in document.objects.values():
        part.embed(out)


def _write(document: Document, items: Iterable[Item]) -> None:
    for item in items:
        if isinstance(item, Line):
            if item.level:
                document.out.heading(item.heading, item.level)
            document.out.line(item.text)
            document.has_text = document.has_text or bool(item.text.replace("[Picture]", "").strip())
        else:
            item()


def _labelled(label: str, document: Document, part: Part, element: Element) -> Iterator[Item]:
    for item in Blocks(document, part).read(element):
        if isinstance(item, Line):
            yield from (Line(f"{label} {line.strip()}") for line in item.text.split("\n") if line.strip())
        else:
            yield item


def _margins(document: Document) -> Iterator[Item]:
    for kind in ("header", "footer"):
        label = f"[{kind.title()}]"
        items = (
            item for part, root in document.parts(kind) for item in _labelled(label, document, part, root)
        )
        yield from dict.fromkeys(items)


def _notes(document: Document) -> Iterator[Item]:
    """In the order of their references."""
    for kind, numbers in document.notes.items():
        for part, root in document.parts(kind + "s"):
            notes = {attribute(note, "id"): note for note in root if _is_content(note)}
            for note_id, mark in list(numbers.shown.items()):
                if note_id in notes:
                    yield from _labelled(f"[{kind.title()} {mark}]", document, part, notes.pop(note_id))
            for note in notes.values():
                yield from _labelled(f"[Unused {kind}]", document, part, note)


def _is_content(note: Element) -> bool:
    """Not the rule above the notes, nor the notice that they go on overleaf."""
    return attribute(note, "type") in ("", "normal")


def _comments(document: Document) -> Iterator[Item]:
    for part, root in document.parts("comments"):
        for comment in root:
            author = attribute(comment, "author")
            label = f"[Comment {attribute(comment, 'id')}]" + (author and f" {author}:")
            yield from _labelled(label, document, part, comment)


def _changes(document: Document) -> Iterator[Item]:
    for count, change in enumerate(document.changes, 1):
        yield Line(f"[Change {count}] {change}", "Tracked changes", level=int(count == 1))
