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
from carrel.documents.structure import Piece
from carrel.documents.text_writer import TextWriter

OLE_MAGIC = b"\xd0\xcf\x11\xe0"


def read(data: bytes, out: TextWriter) -> None:
    if data.startswith(OLE_MAGIC):
        raise UnreadableError("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "unknown")
    main = OfficePart.main(data, out, "word/document.xml")
    document = WordDocument(main, out)
    write_text(document, body_of(main))
    _write_tracked_changes(document)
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
    _write_comments(document)


def _write(document: WordDocument, outputs: Iterable[Output]) -> None:
    for output in outputs:
        if isinstance(output, DocxLine):
            if output.level:
                document.out.heading(output.heading, output.level)
            _write_line(document, output)
            if not document.has_text and output.text.replace("[Picture]", "").strip():
                document.has_text = True
        else:
            output()


def _write_line(document: WordDocument, line: DocxLine) -> None:
    out = document.out
    if not line.cells:
        out.line(line.text)
        return
    document.change_lines |= dict.fromkeys(line.changes, out.next_line)
    comment_ids = [piece.text for cell in line.cells for piece in cell if piece.kind == "comment"]
    document.comment_lines |= dict.fromkeys(comment_ids, out.next_line)
    with out.structured("redline", cells=line.cells, is_row=line.is_row):
        out.line(line.text)


def _labelled(label: str, document: WordDocument, part: OfficePart, element: Element) -> Iterator[Output]:
    """Read a header, a note or the like, and start each of its lines with `label`."""
    for output in BlockReader(document, part).read(element):
        if isinstance(output, DocxLine):
            lines = [f"{label} {line.strip()}" for line in output.text.split("\n") if line.strip()]
            if output.cells:
                cells = ((Piece(f"{label} "), *output.cells[0]), *output.cells[1:])
                yield output._replace(text="\n".join(lines), level=0, cells=cells)
            else:
                yield from map(DocxLine, lines)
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


def _write_comments(document: WordDocument) -> None:
    for part, root in document.parts("comments"):
        for comment in root:
            comment_id = attribute(comment, "id")
            label = f"[Comment {comment_id}]"
            if author := attribute(comment, "author"):
                label += f" {author}:"
            outputs = list(_labelled(label, document, part, comment))
            lines = [output.text for output in outputs if isinstance(output, DocxLine)]
            with document.out.structured(
                "comment",
                anchor=document.comment_lines.get(comment_id),
                id=comment_id,
                author=author,
                day=attribute(comment, "date").partition("T")[0],
                text="\n".join(line.removeprefix(f"{label} ") for line in lines),
            ):
                _write(document, outputs)


def _write_tracked_changes(document: WordDocument) -> None:
    for count, change in enumerate(document.changes, 1):
        line = DocxLine(f"[Change {count}] {change}")
        if count == 1:
            line = line._replace(heading="Tracked changes", level=1)
        with document.out.structured("change", anchor=document.change_lines.get(count)):
            _write(document, [line])
