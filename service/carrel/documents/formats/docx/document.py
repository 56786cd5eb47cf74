"""`WordDocument` holds what the readers of one DOCX share, such as its styles and counters, and reads its pictures."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.drawings import Drawing
from carrel.documents.formats.docx.list_numbers import ListNumbers
from carrel.documents.formats.docx.note_numbers import NoteNumbers
from carrel.documents.formats.docx.spans import Span
from carrel.documents.formats.docx.styles import Styles
from carrel.documents.formats.shared import drawingml, pictures
from carrel.documents.formats.shared.package import DAMAGE_ERRORS, OfficePart
from carrel.documents.formats.shared.picture_sizes import SCAN
from carrel.documents.structure import Piece
from carrel.documents.text_writer import TextWriter

_VECTOR_SUFFIXES = (".emf", ".wmf", ".emz", ".wmz", ".svg")


class DocxLine(NamedTuple):
    """A line of text. If it has a `level`, it is in the outline under the title `heading`."""

    text: str
    heading: str = ""
    level: int = 0
    cells: tuple[tuple[Piece, ...], ...] = ()
    """Its redline, if it has tracked changes or comments. A paragraph has one cell."""
    is_row: bool = False
    changes: tuple[int, ...] = ()
    """The numbers under which its changes are listed."""


Output = DocxLine | Callable[[], None]
"""A line, or a function that writes lines of its own at this place, as a scanned page does."""


class ShownParagraph(NamedTuple):
    """What Word shows as one paragraph, and the elements that it was read from."""

    label: str
    """Its number or bullet."""
    text: str
    end_marks: list[str]
    spans: list[Span]
    elements: list[Element]
    part: OfficePart
    in_cell: bool


class WordDocument:
    """The state of reading one DOCX, with what is collected to be written after its body.

    An editor overrides `text_of`, `text_of_empty` and `without_repeats`, to learn where each line came from.
    """

    def __init__(self, main: OfficePart, out: TextWriter) -> None:
        self.main = main
        self.out = out
        self.gap = out.gap
        self.styles = Styles([root for _, root in self.parts("styles")])
        self.list_numbers = ListNumbers(self.styles, [root for _, root in self.parts("numbering")], self.gap)
        self.notes = {kind: NoteNumbers(kind, main, self.gap) for kind in ("footnote", "endnote")}
        self.section = 0
        """How many sections have ended so far."""
        self.changes: list[str] = []
        """A description of the tracked changes of each line that has any."""
        self.change_lines: dict[int, int] = {}
        """The line that each of those was written to, by its number."""
        self.comment_lines: dict[str, int] = {}
        """The line that each comment is on, by its id."""
        self.objects: dict[str, OfficePart] = {}
        """Other programs' embedded files, by name."""
        self.has_text = False
        self.postponed_snippets: list[tuple[OfficePart | None, float]] = []
        """The arguments of the calls of `read_snippet` that came before any text."""
        self._pictures_read: set[OfficePart] = set()

    def parts(self, kind: str) -> Iterator[tuple[OfficePart, Element]]:
        """Yield the parts of that kind, with their roots. A damaged one is reported, and the rest is read."""
        for part in self.main.related(kind):
            try:
                yield part, part.root()
            except DAMAGE_ERRORS:
                self.gap(f"its {kind} part is damaged")

    def text_of(self, paragraph: ShownParagraph) -> str:
        text = paragraph.label + paragraph.text
        return " ".join([text, *paragraph.end_marks] if text else paragraph.end_marks)

    def text_of_empty(self, cell: Element) -> str:
        return ""

    def without_repeats(self, outputs: list[Output]) -> Iterable[Output]:
        """Keep the first of equal lines. The sections' headers often repeat each other."""
        return dict.fromkeys(outputs)

    def is_worth_naming(self, drawing: Drawing, part: OfficePart) -> bool:
        """Whether a picture gets a `[Picture]` mark. A letterhead's logo does not, and a scan speaks for itself."""
        return part is self.main and (bool(drawing.description) or drawing.share < SCAN)

    def read_picture(self, picture: OfficePart | None) -> None:
        """Hand a picture to OCR as a scan, once. None stands for a picture that is only linked to."""
        if picture is None:
            self.gap("a picture that is only linked to was not read")
        elif picture.name.lower().endswith(_VECTOR_SUFFIXES):
            self.gap("a drawing was not read")
        elif picture not in self._pictures_read:
            self._pictures_read.add(picture)
            self._read_picture(picture, prominent=True, share=1)

    def read_snippet(self, picture: OfficePart | None, share: float) -> None:
        """Read a small picture, which takes that `share` of its page and may be a pasted sentence."""
        if not self.has_text:  # it may turn out to be all that the document has
            self.postponed_snippets.append((picture, share))
        else:
            self._read_snippet(picture, share)

    def read_postponed_snippets(self) -> None:
        for picture, share in self.postponed_snippets:
            self._read_snippet(picture, share)

    def _read_snippet(self, picture: OfficePart | None, share: float) -> None:
        if picture is None:
            self.gap("a picture that is only linked to was not read")
        elif picture not in self._pictures_read:
            self._pictures_read.add(picture)
            self._read_picture(picture, prominent=False, share=share)

    def _read_picture(self, picture: OfficePart, *, prominent: bool, share: float) -> None:
        try:
            pictures.read(picture.data(), self.out, prominent=prominent, share=share)
        except DAMAGE_ERRORS:
            self.gap("a picture is damaged")

    def read_graphic(self, graphic: Element, part: OfficePart) -> None:
        """Write a chart or a diagram, which are the same here as on a slide."""
        self.has_text = True
        try:
            drawingml.ShapeWriter(part, self.out, page_area=1).write([graphic])
        except DAMAGE_ERRORS:
            self.gap("a chart or a diagram is damaged")
