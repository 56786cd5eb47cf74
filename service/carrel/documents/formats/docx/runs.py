"""What is inside one paragraph: its runs, fields, links and drawings."""

from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.document import Document
from carrel.documents.formats.docx.drawings import Drawing, drawing_of
from carrel.documents.formats.docx.elements import attribute, child, is_on, number
from carrel.documents.formats.docx.equations import linear
from carrel.documents.formats.docx.fields import Field
from carrel.documents.formats.docx.spans import Change, Look, Span, accepted
from carrel.documents.formats.docx.styles import Properties
from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import Part, name_of
from carrel.documents.formats.shared.symbols import in_font

CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}

_UNSEEN = {"pPr", "rPr", "sdtPr", "sdtEndPr", "Fallback", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_TYPED = str.maketrans({"\xad": "", "\xa0": " ", "\r": ""})
_SCRIPTS = {"superscript": "^", "subscript": "_"}
_RAISED = 6  # half-points above the line, from which text looks like a superscript


def change_in(element: Element) -> Change:
    who = (attribute(element, "author"), attribute(element, "date")[:10])
    return Change(CHANGES[name_of(element)], ", ".join(filter(None, who)))


def setting_of(element: Element, outer: Span) -> Span:
    """An empty span with the look and the change that this element gives to what is in it."""
    name = name_of(element)
    if name in CHANGES and not outer.is_removed:
        return outer._replace(change=change_in(element))
    if name == "sdt" and is_on(child(element, "sdtPr", "showingPlcHdr")):
        return outer._replace(look=Look(aside="Not filled in"))
    return outer


@dataclass
class Runs:
    """Gathers a line: one paragraph, or several that Word shows as one."""

    document: Document
    part: Part
    spans: list[Span] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    """They go at the line's end, where they split no phrase."""
    drawings: list[Drawing] = field(default_factory=list)
    _style: str = ""
    _font: str = ""
    _fields: list[Field] = field(default_factory=list)
    _custom_mark: tuple[str, str] | None = None

    def add_paragraph(self, paragraph: Element, style: str, setting: Span) -> None:
        self._style = style
        self._add_children(paragraph, setting)
        self._fields.clear()  # so that one left open hides nothing further on

    def _add_children(self, element: Element, setting: Span) -> None:
        for each in element:
            name = name_of(each)
            if name == "r":
                self._add_run(each, setting)
            elif name in ("t", "delText"):
                self._add_text(in_font((each.text or "").translate(_TYPED), self._font), setting)
            elif name not in _UNSEEN:
                self._add_other(name, each, setting)

    def _add_run(self, run: Element, setting: Span) -> None:
        if properties := self.document.styles.of_run(child(run, "rPr"), self._style):
            setting = Span("", _look_of(properties, setting.look), setting.change)
        self._font = attribute(properties.get("rFonts"), "ascii")
        self._add_children(run, setting)

    def _add_other(self, name: str, element: Element, setting: Span) -> None:
        if name in _CHARACTERS:
            self._add_text(_CHARACTERS[name], setting)
        elif name in ("sym", "symEx"):
            char = chr(int(attribute(element, "char") or "20", 16))
            self._add_text(in_font(char, attribute(element, "font")), setting)
        elif name in ("oMath", "oMathPara"):
            self._add_text(linear(element), setting)
        elif name in ("footnoteReference", "endnoteReference", "commentReference"):
            self._add_reference(name.removesuffix("Reference"), element, setting)
        elif name in ("drawing", "pict", "object"):
            self._add_drawing(element, setting)
        elif name == "txbxContent":
            self.drawings.append(Drawing(boxes=[element]))
        elif name in ("fldChar", "instrText", "delInstrText", "fldSimple"):
            self._add_to_field(name, element, setting)
        elif name in ("contentPart", "subDoc"):
            self.document.gap(f"{'a linked document' if name == 'subDoc' else 'handwriting'} was not read")
        else:
            start = len(self.spans)
            self._add_children(element, setting_of(element, setting))
            if name == "hyperlink":
                self._add_link(start, self.part.target(attribute(element, "id")))

    def _add_link(self, start: int, address: str) -> None:
        """For the spans from `start` on."""
        if address:
            self.marks.append(text_marks.link(accepted(self.spans[start:]), address))

    def _add_text(self, text: str, setting: Span) -> None:
        for open_field in reversed(self._fields):
            if not open_field.in_result:  # an inner field's result is part of the outer one's instruction
                open_field.instruction += text
                return
            open_field.has_result = open_field.has_result or bool(text)
        if self._custom_mark and text.strip():
            kind, note_id = self._custom_mark
            self._custom_mark = None
            self._add_note_mark(kind, note_id, text.strip(), setting)
        else:
            self.spans.append(Span(text, setting.look, setting.change))

    def _add_to_field(self, name: str, element: Element, setting: Span) -> None:
        step = attribute(element, "fldCharType")
        if name == "fldSimple":
            self._fields.append(
                Field(len(self.spans), instruction=attribute(element, "instr"), in_result=True)
            )
            self._add_children(element, setting)
            step = "end"
        if step == "begin":
            self._fields.append(Field(len(self.spans), child(element, "ffData")))
        elif not self._fields:
            return
        elif step == "separate":
            self._fields[-1].in_result = True
        elif step == "end":
            self._end_field(self._fields.pop(), setting)
        else:
            self._fields[-1].instruction += element.text or ""

    def _end_field(self, ended: Field, setting: Span) -> None:
        self._add_link(ended.start, ended.link)
        if not ended.has_result:
            self._add_text(ended.computed(), setting)
            if ended.is_counter:
                self.document.gap("the numbers of LISTNUM and AUTONUM fields were not worked out")

    def _add_reference(self, kind: str, reference: Element, setting: Span) -> None:
        note_id = attribute(reference, "id")
        if kind == "comment":
            self.spans.append(Span(f"[Comment {note_id}]"))
        elif setting.is_removed:
            self._add_text(f"[{kind.title()}]", _level(setting))
        elif attribute(reference, "customMarkFollows") in ("1", "true", "on"):
            self._custom_mark = kind, note_id
        else:
            mark = self.document.notes[kind].next(self.document.section)
            self._add_note_mark(kind, note_id, mark, setting)

    def _add_note_mark(self, kind: str, note_id: str, mark: str, setting: Span) -> None:
        self.document.notes[kind].shown[note_id] = mark
        self._add_text(f"[{kind.title()} {mark}]", _level(setting))

    def _add_drawing(self, element: Element, setting: Span) -> None:
        if setting.is_removed:
            self._add_text("[Drawing]", setting)
            return
        drawing = drawing_of(element, self.part)
        self.drawings.append(drawing)
        names = [f"[Object: {part.file_name}]" for part in drawing.objects]
        if drawing.pictures and self.document.names_picture(drawing, self.part):
            names.append(text_marks.picture(drawing.description))
        if drawing.floats:
            self.marks += names
        else:
            self._add_text("".join(names), _level(setting))


def _level(setting: Span) -> Span:
    """For a mark, which is never raised."""
    return setting._replace(look=setting.look._replace(script=""))


def _look_of(run: Properties, outer: Look) -> Look:
    raised = number(attribute(run.get("position"))) >= _RAISED
    return Look(
        aside="Hidden" if is_on(run.get("vanish")) else outer.aside,
        struck=is_on(run.get("strike")) or is_on(run.get("dstrike")),
        script=_SCRIPTS.get(attribute(run.get("vertAlign")), "^" if raised else ""),
    )
