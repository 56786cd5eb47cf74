"""Turns a DOCX's paragraphs and tables into lines. What is inside a paragraph is read by `runs.py`.

One line is not always one paragraph: Word runs a paragraph into the next where its mark is deleted or hidden.
So `BlockReader` gathers paragraphs until a line ends, and only then yields it.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.document import DocxLine, Output, ShownParagraph, WordDocument
from carrel.documents.formats.docx.drawings import Drawing
from carrel.documents.formats.docx.elements import attribute, child, is_on, number, value
from carrel.documents.formats.docx.runs import RunCollector, context_within, tracked_change_of
from carrel.documents.formats.docx.spans import PLAIN, Span, accepted_text, pieces_of, redline
from carrel.documents.formats.docx.styles import Properties, properties_in
from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import OfficePart, name_of
from carrel.documents.formats.shared.picture_sizes import FIGURE
from carrel.documents.structure import Piece

_MOST_COLUMNS = 64  # Word's own limit is 63
_LAYOUT_CHANGES = {
    "tblPrChange",
    "trPrChange",
    "tcPrChange",
    "sectPrChange",
    "cellIns",
    "cellDel",
    "cellMerge",
}


class BlockReader:
    """Reads a body, a cell, a text box, a header or a note."""

    def __init__(self, document: WordDocument, part: OfficePart, *, in_cell: bool = False) -> None:
        self._document = document
        self._part = part
        self._in_cell = in_cell
        # The line that is being gathered.
        self._runs = RunCollector(document, part)
        self._line_properties: Properties | None = None  # of the paragraph that gives the line its number
        self._ends_in_a_word = False
        self._paragraphs: list[Element] = []

    def read(self, elements: Iterable[Element], context: Span = PLAIN) -> Iterator[Output]:
        """Yield the lines of these elements. `context` has the formatting and the tracked change around them."""
        yield from self._blocks(elements, context)
        yield from self._end_line()

    def _blocks(self, elements: Iterable[Element], context: Span) -> Iterator[Output]:
        for element in elements:
            name = name_of(element)
            if name == "p":
                yield from self._paragraph(element, context)
            elif name == "tr":
                yield from self._end_line()
                yield from self._row(element, context)
            elif name == "altChunk":
                yield from self._end_line()
                yield partial(self._write_inserted_file, self._part.follow(attribute(element, "id")))
            elif name.endswith("Pr"):
                self._note_layout_change(element)
            elif name != "Fallback":
                yield from self._blocks(element, context_within(element, context))

    def _paragraph(self, paragraph: Element, context: Span) -> Iterator[Output]:
        properties = properties_in(child(paragraph, "pPr"))
        style = attribute(properties.get("pStyle"))
        first_span = len(self._runs.spans)
        self._paragraphs.append(paragraph)
        self._runs.add_paragraph(paragraph, style, context)
        spans = [span for span in self._runs.spans[first_span:] if span.is_wording]
        if self._ends_in_a_word and spans and spans[0].text[0].isalnum():
            self._runs.spans.insert(first_span, Span(" "))
        ends_section = "sectPr" in properties
        if ends_section:
            self._document.section += 1
        if attribute(properties.get("framePr"), "dropCap") in ("drop", "margin"):
            return  # it is only the first letter of the next paragraph
        if spans:
            self._ends_in_a_word = not spans[-1].text[-1].isspace()

        # Where a paragraph's own mark is deleted or hidden, Word runs it into the next.
        mark = self._document.styles.run_properties(properties.get("rPr"), style)
        self._note_changes_of_paragraph(properties, mark, first_span)
        mark_is_hidden = is_on(mark.get("vanish")) or is_on(mark.get("specVanish"))
        mark_is_removed = "del" in mark or "moveFrom" in mark or context.is_removed
        shows_text = any(span.formatting.aside != "Hidden" for span in spans)
        is_visible = shows_text or not (mark_is_hidden or mark_is_removed)
        if self._line_properties is None and is_visible:
            is_bare_section_break = ends_section and not spans  # which has no number
            self._line_properties = {} if is_bare_section_break else properties
        runs_into_next = mark_is_removed or (mark_is_hidden and shows_text)
        if mark_is_removed:  # then nothing parts its last word from the next
            self._ends_in_a_word = False
        if not runs_into_next:
            yield from self._end_line(even_empty=True)

    def _note_changes_of_paragraph(self, properties: Properties, mark: Properties, first_span: int) -> None:
        """Add the tracked changes of a paragraph's break and of its formatting, which show in none of its text."""
        changes = [span.change for span in self._runs.spans[first_span:] if span.text]
        kinds = {change.kind if change else "" for change in changes}
        for name in ("ins", "del", "moveTo", "moveFrom"):
            if name in mark:
                change = tracked_change_of(mark[name])
                if kinds != {change.kind}:  # else the whole paragraph came or went
                    self._runs.unseen_changes.append((len(self._runs.spans), Span("¶", change=change)))
        if "pPrChange" in properties:
            formatted = Span("¶", change=tracked_change_of(properties["pPrChange"]))
            self._runs.unseen_changes.append((len(self._runs.spans), formatted))
        if "sectPr" in properties:
            self._note_layout_change(properties["sectPr"])

    def _note_layout_change(self, properties: Iterable[Element]) -> None:
        """Report a tracked change among the properties of a table, a row, a cell or a section."""
        if any(name_of(inner) in _LAYOUT_CHANGES for inner in properties):
            self._document.gap("tracked changes to the layout of tables or pages are not listed")

    def _end_line(self, *, even_empty: bool = False) -> Iterator[Output]:
        """Yield the line that has been gathered and then its drawings, and begin a new one."""
        runs = self._runs
        properties = self._line_properties or {}
        paragraphs = self._paragraphs
        self._paragraphs = []
        self._runs = RunCollector(self._document, self._part)
        self._line_properties = None
        self._ends_in_a_word = False

        text = accepted_text(runs.spans)
        end_marks = list(filter(None, runs.end_marks))
        after_text = [Piece(f" {mark}") for mark in end_marks]
        all_spans = runs.with_unseen_changes()
        numbers: tuple[int, ...] = ()
        if changes := redline(all_spans):
            self._document.changes.append(changes)
            numbers = (len(self._document.changes),)
            end_marks.append(f"[Change {len(self._document.changes)}]")
        if text or end_marks or even_empty:
            label = self._document.list_numbers.next_label(properties)
            shown = ShownParagraph(label, text, end_marks, runs.spans, paragraphs, self._part, self._in_cell)
            level = self._document.styles.heading_level(properties)
            line = DocxLine(self._document.text_of(shown), heading=label + text, level=level, changes=numbers)
            if changes or any(span.comment_id for span in all_spans):
                line = line._replace(cells=((Piece(label), *pieces_of(all_spans), *after_text),))
            yield line
        for drawing in runs.drawings:
            yield from self._drawing(drawing)

    def _drawing(self, drawing: Drawing) -> Iterator[Output]:
        document = self._document
        for box in drawing.boxes:
            yield from BlockReader(document, self._part, in_cell=self._in_cell).read(box)
        yield from map(DocxLine, drawing.lines)
        for graphic in drawing.graphics:
            yield partial(document.read_graphic, graphic, self._part)
        is_in_body = self._part is document.main  # a picture elsewhere is a letterhead or a watermark
        for picture in drawing.pictures:
            if is_in_body and drawing.share >= FIGURE:
                yield partial(document.read_picture, picture)
            else:
                yield partial(document.read_snippet, picture, drawing.share if is_in_body else 0)
        for gap in drawing.gaps:
            document.gap(gap)
        document.objects |= {part.name: part for part in drawing.objects}

    def _row(self, row: Element, context: Span) -> Iterator[Output]:
        """Yield a table's row as one line, and then the pictures and charts in it.

        Each column has a cell, also where cells are merged, so that values stay under their headings.
        """
        properties = properties_in(child(row, "trPr"))
        if "del" in properties:
            yield from self._removed_row(row, context._replace(change=tracked_change_of(properties["del"])))
            return
        self._note_layout_change(properties.values())
        cells = [""] * _column_count(attribute(properties.get("gridBefore")))
        paragraphs: list[list[DocxLine]] = [[] for _ in cells]
        after_row: list[Output] = []
        for cell, cell_context in _cells(row, context):
            lines = []
            paragraphs.append([])
            for output in BlockReader(self._document, self._part, in_cell=True).read(cell, cell_context):
                if isinstance(output, DocxLine):
                    lines += output.text.split("\n")
                    paragraphs[-1].append(output)
                else:
                    after_row.append(output)
            text = " ".join(filter(None, lines))
            merge = child(cell, "tcPr", "vMerge")
            if not text and merge is not None and attribute(merge) != "restart":
                text = text_marks.MERGED
            cells.append(text or self._document.text_of_empty(cell))
            cells += [""] * (_column_count(value(cell, "tcPr", "gridSpan")) - 1)
            paragraphs += [[] for _ in cells[len(paragraphs) :]]
        row_text = f"[Row: {'; '.join(cells)}]" if self._in_cell else text_marks.row(cells)
        yield _row_line(row_text, cells, paragraphs)
        yield from after_row

    def _removed_row(self, row: Element, context: Span) -> Iterator[Output]:
        """Treat a deleted row as deleted text, bars and all, so that it is listed among the changes."""
        runs = RunCollector(self._document, self._part)
        for cell, _ in _cells(row, context):
            runs.spans.append(context._replace(text=" | "))
            for paragraph in cell.iterfind(".//{*}p"):
                runs.add_paragraph(paragraph, "", context)
                runs.spans.append(context._replace(text=" "))
        self._runs.spans += [*runs.spans, context._replace(text="|")]
        yield from self._end_line()

    def _write_inserted_file(self, part: OfficePart | None) -> None:
        """Read another file, often HTML, that Word turns into paragraphs when it opens the document."""
        if part:
            self._document.has_text = True
            part.embed(self._document.out, "Inserted file")
        else:
            self._document.gap("an inserted file is missing")


def _row_line(text: str, cells: list[str], paragraphs: list[list[DocxLine]]) -> DocxLine:
    """Make a row's line, with a redline if any paragraph in its cells has one."""
    marked = [paragraph for in_cell in paragraphs for paragraph in in_cell if paragraph.cells]
    if not marked:
        return DocxLine(text)
    redlines = tuple(_redline_of_cell(*cell) for cell in zip(cells, paragraphs, strict=True))
    changes = tuple(change for paragraph in marked for change in paragraph.changes)
    return DocxLine(text, cells=redlines, is_row=True, changes=changes)


def _redline_of_cell(text: str, paragraphs: list[DocxLine]) -> tuple[Piece, ...]:
    if not any(paragraph.cells for paragraph in paragraphs):
        return (Piece(text),)
    pieces: list[Piece] = []
    for paragraph in paragraphs:
        for inner_cell in paragraph.cells or [(Piece(paragraph.text),)]:
            pieces += [*inner_cell, Piece(" ")]
    return tuple(pieces)


def _cells(element: Element, context: Span) -> Iterator[tuple[Element, Span]]:
    """Yield a row's cells, each with its context. Content controls and the like may be wrapped around them."""
    for inner in element:
        if name_of(inner) == "tc":
            yield inner, context
        else:
            yield from _cells(inner, context_within(inner, context))


def _column_count(text: str) -> int:
    return min(number(text), _MOST_COLUMNS)
