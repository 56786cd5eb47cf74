"""Paragraphs and tables as lines."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.document import Document
from carrel.documents.formats.docx.drawings import Drawing
from carrel.documents.formats.docx.elements import attribute, child, is_on, number, value
from carrel.documents.formats.docx.runs import Runs, change_in, setting_of
from carrel.documents.formats.docx.spans import Span, accepted, redline
from carrel.documents.formats.docx.styles import Properties, properties_in
from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import Part, name_of
from carrel.documents.formats.shared.picture_sizes import FIGURE, SNIPPET

_MOST_COLUMNS = 64  # Word's own limit is 63


class Line(NamedTuple):
    text: str
    heading: str = ""
    level: int = 0


Item = Line | Callable[[], None]
"""A line, or something that writes lines of its own at this place, as a scanned page does."""


class Blocks:
    """Reads a body, a cell, a text box, a header or a note."""

    def __init__(self, document: Document, part: Part, *, in_cell: bool = False) -> None:
        self._document = document
        self._part = part
        self._in_cell = in_cell
        self._runs = Runs(document, part)
        self._leader: Properties | None = None  # of the paragraph that gives the line its number
        self._ends_in_a_word = False

    def read(self, elements: Iterable[Element], setting: Span = Span("")) -> Iterator[Item]:  # noqa: B008
        yield from self._blocks(elements, setting)
        yield from self._end_line()

    def _blocks(self, elements: Iterable[Element], setting: Span) -> Iterator[Item]:
        for element in elements:
            name = name_of(element)
            if name == "p":
                yield from self._paragraph(element, setting)
            elif name == "tr":
                yield from self._end_line()
                yield from self._row(element, setting)
            elif name == "altChunk":
                yield from self._end_line()
                yield partial(self._insert, self._part.follow(attribute(element, "id")))
            elif name != "Fallback" and not name.endswith("Pr"):
                yield from self._blocks(element, setting_of(element, setting))

    def _paragraph(self, paragraph: Element, setting: Span) -> Iterator[Item]:
        own = properties_in(child(paragraph, "pPr"))
        style = attribute(own.get("pStyle"))
        first = len(self._runs.spans)
        self._runs.add_paragraph(paragraph, style, setting)
        kept = [span for span in self._runs.spans[first:] if span.text and not span.is_removed]
        if self._ends_in_a_word and kept and kept[0].text[0].isalnum():
            self._runs.spans.insert(first, Span(" "))
        shows_text = any(span.look.aside != "Hidden" for span in kept)
        self._document.section += "sectPr" in own

        # Where a paragraph's own mark is deleted or hidden, Word runs it into the next.
        mark = self._document.styles.of_run(own.get("rPr"), style)
        is_hidden = is_on(mark.get("vanish")) or is_on(mark.get("specVanish"))
        is_removed = "del" in mark or "moveFrom" in mark or setting.is_removed
        if attribute(own.get("framePr"), "dropCap") in ("drop", "margin"):
            return
        if kept:
            self._ends_in_a_word = not kept[-1].text[-1].isspace()
        if self._leader is None and (shows_text or not (is_hidden or is_removed)):
            self._leader = own if kept or "sectPr" not in own else {}  # a bare section break has no number
        if not is_removed and not (is_hidden and shows_text):
            yield from self._end_line(even_empty=True)

    def _end_line(self, *, even_empty: bool = False) -> Iterator[Item]:
        runs, leader = self._runs, self._leader or {}
        self._runs = Runs(self._document, self._part)
        self._leader = None
        self._ends_in_a_word = False
        text = accepted(runs.spans)
        ending = list(filter(None, runs.marks))
        if changes := redline(runs.spans):
            self._document.changes.append(changes)
            ending.append(f"[Change {len(self._document.changes)}]")
        if text or ending or even_empty:
            text = self._document.numbering.label(leader) + text
            line = " ".join([text, *ending] if text else ending)
            yield Line(line, text, self._document.styles.heading_level(leader))
        for drawing in runs.drawings:
            yield from self._drawing(drawing)

    def _drawing(self, drawing: Drawing) -> Iterator[Item]:
        for box in drawing.boxes:
            yield from Blocks(self._document, self._part, in_cell=self._in_cell).read(box)
        yield from map(Line, drawing.lines)
        yield from (partial(self._document.read_graphic, each, self._part) for each in drawing.graphics)
        is_paper = self._part is not self._document.main  # as a letterhead or a watermark is
        if drawing.share >= FIGURE and not is_paper:
            yield from (partial(self._document.read_picture, each) for each in drawing.pictures)
        elif drawing.share >= SNIPPET and not is_paper:
            yield from (
                partial(self._document.read_snippet, each, drawing.share) for each in drawing.pictures
            )
        for gap in drawing.gaps:
            self._document.gap(gap)
        self._document.objects |= {part.name: part for part in drawing.objects}

    def _row(self, row: Element, setting: Span) -> Iterator[Item]:
        """Each column has a cell, also where cells are merged, so that values stay under their headings."""
        own = properties_in(child(row, "trPr"))
        if "del" in own:
            yield from self._removed_row(row, setting._replace(change=change_in(own["del"])))
            return
        cells = [""] * _columns(attribute(own.get("gridBefore")))
        later: list[Item] = []
        for cell, cell_setting in _cells(row, setting):
            items = list(Blocks(self._document, self._part, in_cell=True).read(cell, cell_setting))
            later += [item for item in items if not isinstance(item, Line)]
            lines = (line for item in items if isinstance(item, Line) for line in item.text.split("\n"))
            text = " ".join(filter(None, lines))
            merge = child(cell, "tcPr", "vMerge")
            if not text and merge is not None and attribute(merge) != "restart":
                text = text_marks.MERGED
            cells += [text] + [""] * (_columns(value(cell, "tcPr", "gridSpan")) - 1)
        if self._in_cell:
            yield Line(f"[Row: {'; '.join(cells)}]")
        else:
            yield Line(text_marks.row(cells))
        yield from later

    def _removed_row(self, row: Element, setting: Span) -> Iterator[Item]:
        runs = Runs(self._document, self._part)
        for cell, _ in _cells(row, setting):
            runs.spans.append(setting._replace(text=" | "))
            for paragraph in cell.iterfind(".//{*}p"):
                runs.add_paragraph(paragraph, "", setting)
                runs.spans.append(setting._replace(text=" "))
        self._runs.spans += [*runs.spans, setting._replace(text="|")]
        yield from self._end_line()

    def _insert(self, chunk: Part | None) -> None:
        """Another file, often HTML, that Word turns into paragraphs when it opens the document."""
        if chunk:
            self._document.has_text = True
            chunk.embed(self._document.out, "Inserted file")
        else:
            self._document.gap("an inserted file is missing")


def _cells(element: Element, setting: Span) -> Iterator[tuple[Element, Span]]:
    for each in element:
        if name_of(each) == "tc":
            yield each, setting
        else:
            yield from _cells(each, setting_of(each, setting))


def _columns(count: str) -> int:
    return min(number(count), _MOST_COLUMNS)
