"""Reads what is inside a DOCX's paragraph (runs of text, fields, links, references and drawings) into spans.

A *context* is passed down the tree: an empty `Span` with the formatting and the tracked change that the
enclosing elements give to the text within them.
"""

from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.document import WordDocument
from carrel.documents.formats.docx.drawings import Drawing, drawing_of
from carrel.documents.formats.docx.elements import attribute, child, is_on, number, symbol_text
from carrel.documents.formats.docx.equations import equation_text
from carrel.documents.formats.docx.fields import WordField
from carrel.documents.formats.docx.spans import Formatting, Span, TrackedChange, accepted_text
from carrel.documents.formats.docx.styles import Properties
from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import OfficePart, name_of
from carrel.documents.formats.shared.symbols import in_font

_CHANGE_KINDS = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}

_SKIPPED_ELEMENTS = {"pPr", "rPr", "sdtPr", "sdtEndPr", "Fallback", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_AS_TYPED = str.maketrans({"\xad": "", "\xa0": " ", "\r": ""})
_UNREAD = {"contentPart": "handwriting", "subDoc": "a linked document"}
_SCRIPTS = {"superscript": "^", "subscript": "_"}
_RAISED_HALF_POINTS = 6  # above the line, from which text looks like a superscript


def tracked_change_of(element: Element) -> TrackedChange:
    """Describe the change that an element such as `ins`, `del` or `rPrChange` stands for."""
    author = attribute(element, "author")
    day = attribute(element, "date")[: len("2000-01-01")]
    return TrackedChange(
        _CHANGE_KINDS.get(name_of(element), "formatted"), ", ".join(filter(None, [author, day]))
    )


def context_within(element: Element, outer: Span) -> Span:
    """Return the context for what is inside an element, given the context around it."""
    name = name_of(element)
    if name in _CHANGE_KINDS and not outer.is_removed:
        return outer._replace(change=tracked_change_of(element))
    if name == "sdt" and is_on(child(element, "sdtPr", "showingPlcHdr")):
        return outer._replace(formatting=Formatting(aside="Not filled in"))
    return outer


@dataclass
class RunCollector:
    """Gathers the spans of one line: one paragraph, or several that Word shows as one."""

    document: WordDocument
    part: OfficePart
    spans: list[Span] = field(default_factory=list)
    end_marks: list[str] = field(default_factory=list)
    """Links and floating pictures. They go at the line's end, where they split no phrase."""
    drawings: list[Drawing] = field(default_factory=list)
    unseen_changes: list[tuple[int, Span]] = field(default_factory=list)
    """Tracked changes that show in no text, as that of a paragraph's break, each with how many spans came before."""
    _paragraph_style: str = ""
    _font: str = ""
    _source: Element | None = None
    """The element that is being read."""
    _open_fields: list[WordField] = field(default_factory=list)
    _note_awaiting_mark: tuple[str, str] | None = None
    """The kind and the id of a note whose mark is not a number, but the next text."""

    def add_paragraph(self, paragraph: Element, style: str, context: Span) -> None:
        """Add a paragraph's content. `style` is the id of its style."""
        self._paragraph_style = style
        self._add_children(paragraph, context)
        self._open_fields.clear()  # so that one left open hides nothing further on

    def with_unseen_changes(self) -> list[Span]:
        spans = list(self.spans)
        for place, change in reversed(self.unseen_changes):
            spans.insert(place, change)
        return spans

    def _add_children(self, element: Element, context: Span) -> None:
        for inner in element:
            name = name_of(inner)
            self._source = inner
            if name == "r":
                self._add_run(inner, context)
            elif name in ("t", "delText"):
                self._add_text(in_font((inner.text or "").translate(_AS_TYPED), self._font), context)
            elif name not in _SKIPPED_ELEMENTS:
                self._add_other(name, inner, context)

    def _add_run(self, run: Element, context: Span) -> None:
        if properties := self.document.styles.run_properties(child(run, "rPr"), self._paragraph_style):
            context = Span("", _formatting_of(properties, context.formatting), context.change)
        if "rPrChange" in properties and context.change is None:
            context = context._replace(change=tracked_change_of(properties["rPrChange"]))
        self._font = attribute(properties.get("rFonts"), "ascii")
        self._add_children(run, context)

    def _add_other(self, name: str, element: Element, context: Span) -> None:
        if name in _CHARACTERS:
            self._add_text(_CHARACTERS[name], context)
        elif name in ("sym", "symEx"):
            self._add_text(symbol_text(element), context)
        elif name in ("oMath", "oMathPara"):
            self._add_text(equation_text(element), context)
        elif name in ("footnoteReference", "endnoteReference", "commentReference"):
            self._add_reference(name.removesuffix("Reference"), element, context)
        elif name in ("drawing", "pict", "object"):
            self._add_drawing(element, context)
        elif name == "txbxContent":
            self.drawings.append(Drawing(boxes=[element]))
        elif name in ("fldChar", "instrText", "delInstrText", "fldSimple"):
            self._add_to_field(name, element, context)
        elif name in _UNREAD:
            self.document.gap(f"{_UNREAD[name]} was not read")
        else:
            start = len(self.spans)
            self._add_children(element, context_within(element, context))
            if name == "hyperlink":
                self._add_link(start, self.part.target(attribute(element, "id")))

    def _add_link(self, start: int, address: str) -> None:
        """Add a link whose text is the spans from `start` on."""
        if address:
            self.end_marks.append(text_marks.link(accepted_text(self.spans[start:]), address))

    def _add_text(self, text: str, context: Span) -> None:
        for open_field in reversed(self._open_fields):
            if not open_field.in_result:  # an inner field's result is part of the outer one's instruction
                open_field.instruction += text
                return
            open_field.has_result = open_field.has_result or bool(text)
        if self._note_awaiting_mark and text.strip():
            kind, note_id = self._note_awaiting_mark
            self._note_awaiting_mark = None
            self._add_note_mark(kind, note_id, text.strip(), context)
        else:
            self.spans.append(Span(text, context.formatting, context.change, self._source))

    def _add_to_field(self, name: str, element: Element, context: Span) -> None:
        """Follow a field, which is stored as marks: `begin`, its instruction, `separate`, its result, `end`."""
        step = attribute(element, "fldCharType")
        if name == "fldSimple":
            self._open_fields.append(
                WordField(len(self.spans), instruction=attribute(element, "instr"), in_result=True)
            )
            self._add_children(element, context)
            step = "end"
        if step == "begin":
            self._open_fields.append(WordField(len(self.spans), child(element, "ffData")))
        elif not self._open_fields:
            return
        elif step == "separate":
            self._open_fields[-1].in_result = True
        elif step == "end":
            self._end_field(self._open_fields.pop(), context)
        else:
            self._open_fields[-1].instruction += element.text or ""

    def _end_field(self, ended: WordField, context: Span) -> None:
        self._add_link(ended.first_span, ended.link)
        if not ended.has_result:
            self._add_text(ended.computed_text(), context)
            if ended.is_counter:
                self.document.gap("the numbers of LISTNUM and AUTONUM fields were not worked out")

    def _add_reference(self, kind: str, reference: Element, context: Span) -> None:
        note_id = attribute(reference, "id")
        if kind == "comment":
            self.spans.append(Span(f"[Comment {note_id}]", comment_id=note_id))
        elif context.is_removed:
            self._add_text(f"[{kind.title()}]", _on_the_baseline(context))
        elif attribute(reference, "customMarkFollows") in ("1", "true", "on"):
            self._note_awaiting_mark = kind, note_id
        else:
            mark = self.document.notes[kind].next_mark(self.document.section)
            self._add_note_mark(kind, note_id, mark, context)

    def _add_note_mark(self, kind: str, note_id: str, mark: str, context: Span) -> None:
        self.document.notes[kind].marks[note_id] = mark
        self._add_text(f"[{kind.title()} {mark}]", _on_the_baseline(context))

    def _add_drawing(self, element: Element, context: Span) -> None:
        if context.is_removed:
            self._add_text("[Drawing]", context)
            return
        drawing = drawing_of(element, self.part)
        self.drawings.append(drawing)
        names = [f"[Object: {part.file_name}]" for part in drawing.objects]
        if drawing.pictures and self.document.is_worth_naming(drawing, self.part):
            names.append(text_marks.picture(drawing.description))
        if drawing.floats:
            self.end_marks += names
        else:
            self._add_text("".join(names), _on_the_baseline(context))


def _on_the_baseline(context: Span) -> Span:
    """Return the context for a mark such as `[Footnote 1]`, which is never raised."""
    return context._replace(formatting=context.formatting._replace(script=""))


def _formatting_of(run: Properties, outer: Formatting) -> Formatting:
    is_raised = number(attribute(run.get("position"))) >= _RAISED_HALF_POINTS
    return Formatting(
        aside="Hidden" if is_on(run.get("vanish")) else outer.aside,
        struck=is_on(run.get("strike")) or is_on(run.get("dstrike")),
        script=_SCRIPTS.get(attribute(run.get("vertAlign")), "^" if is_raised else ""),
    )
