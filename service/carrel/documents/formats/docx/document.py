"""What is kept while one DOCX is read, and what is written after its text."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.drawings import Drawing
from carrel.documents.formats.docx.list_numbers import NoteNumbers, Numbering
from carrel.documents.formats.docx.styles import Styles
from carrel.documents.formats.picture import open_picture
from carrel.documents.formats.shared import drawingml, pictures
from carrel.documents.formats.shared.package import DAMAGE, Part
from carrel.documents.formats.shared.picture_sizes import SCAN
from carrel.documents.text_writer import TextWriter

_VECTORS = (".emf", ".wmf", ".emz", ".wmz", ".svg")


class Document:
    def __init__(self, main: Part, out: TextWriter) -> None:
        self.main = main
        self.out = out
        self.gap = out.gap
        self.styles = Styles([root for _, root in self.parts("styles")])
        self.numbering = Numbering(self.styles, [root for _, root in self.parts("numbering")], self.gap)
        self.notes = {kind: NoteNumbers(kind, main, self.gap) for kind in ("footnote", "endnote")}
        self.section = 0
        self.changes: list[str] = []
        self.objects: dict[str, Part] = {}
        self.has_text = False
        self.first_snippets: list[tuple[Part | None, float]] = []
        self._shown: set[Part] = set()

    def parts(self, kind: str) -> Iterator[tuple[Part, Element]]:
        """The parts of that kind, with their roots. A damaged one is named, and the rest is read."""
        for part in self.main.related(kind):
            try:
                yield part, part.root()
            except DAMAGE:
                self.gap(f"its {kind} part is damaged")

    def names_picture(self, drawing: Drawing, part: Part) -> bool:
        """A letterhead's logo is not worth a line, and a scan speaks for itself."""
        return part is self.main and (bool(drawing.description) or drawing.share < SCAN)

    def read_picture(self, picture: Part | None) -> None:
        if picture is None:
            self.gap("a picture that is only linked to was not read")
        elif picture.name.lower().endswith(_VECTORS):
            self.gap("a drawing was not read")
        elif picture not in self._shown:
            self._shown.add(picture)
            self.out.picture(lambda: open_picture(picture.data()))

    def read_snippet(self, picture: Part | None, share: float) -> None:
        if not self.has_text:  # it may turn out to be all that the document has
            self.first_snippets.append((picture, share))
        elif picture and picture not in self._shown:
            self._shown.add(picture)
            pictures.read(picture.data(), self.out, share=share)

    def read_graphic(self, graphic: Element, part: Part) -> None:
        """A chart or a diagram, which are the same here as on a slide."""
        self.has_text = True
        try:
            drawingml.Drawing(part, self.out, page_area=1).write([graphic])
        except DAMAGE:
            self.gap("a chart or a diagram is damaged")
