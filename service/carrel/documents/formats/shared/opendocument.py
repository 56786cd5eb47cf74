"""Turns OpenDocument's paragraphs, lists, tables and drawings into lines, for the readers of ODT, ODS and ODP.

A reader opens an `OpenDocument` and passes elements of its `body` to `write`. Drawings, footnotes, comments and
links are met in the middle of a paragraph, so they are collected and written after it, or at the end.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.formats.shared.opendocument_lists import ListCounter
from carrel.documents.formats.shared.package import Package, attribute, name_of, resolve
from carrel.documents.formats.shared.symbols import check_box
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_MANIFEST = "META-INF/manifest.xml"
_DRAWING_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_CHARACTERS = {"tab": "\t", "line-break": "\n", "s": " "}
_SKIPPED_ELEMENTS = {"notes", "forms", "number", "ruby-text", "title", "desc", "page-number"}
_SKIPPED_ELEMENTS |= {"page-count", "sheet-name", "binary-data"}
_SPACES = re.compile(r"[ \t\r\n\xa0]+")
_MOST_REPEATED_CELLS = 100


class _Line(NamedTuple):
    text: str
    heading_level: int = 0


class _ListPlace(NamedTuple):
    """The list that an element is in, by its key in the `ListCounter`, and how deep."""

    key: str
    depth: int


_IN_NO_LIST = _ListPlace("", 0)


class OpenDocument:
    """One OpenDocument file, with its styles and what is still to be written.

    It reads as it does with all tracked changes accepted. What they deleted is among the notes at its end.
    """

    def __init__(self, data: bytes, out: TextWriter) -> None:
        self._package = Package(data, out)
        self._out = out
        if _MANIFEST in self._package and b"encryption-data" in self._package.read(_MANIFEST):
            raise UnreadableError("encrypted")
        content = self._package.xml("content.xml")
        self._styles_root = self._package.xml("styles.xml") if "styles.xml" in self._package else Element("")
        self.body = content.findall("{*}body/*")[0]
        self.pending_drawings: list[Element] = []
        """Drawings that were met within text, and wait to be written after it."""
        self._pending_notes: list[str] = []
        styles = [*_styles_in(self._styles_root), *_styles_in(content)]
        self._styles = {attribute(style, "name"): style for style in styles if name_of(style) == "style"}
        self._properties_by_style: dict[str, dict[str, str]] = {"": {}}
        self._list_counter = ListCounter(styles)
        self._controls = {attribute(control, "id"): control for control in content.iterfind(".//{*}form/*")}

    def style(self, element: Element) -> dict[str, str]:
        """Return the properties of an element's style, with those that it inherits."""
        return self._style_properties(attribute(element, "style-name"))

    def write(self, elements: Iterable[Element], label: str = "", *, is_alone: bool = False) -> None:
        """Write elements, each followed by its drawings. `label` starts each line.

        `is_alone` says that there is no text beside the drawings, so that a picture is taken for a scan.
        """
        for element in elements:
            for line in self._lines(element):
                if line.heading_level:
                    self._out.heading(line.text, line.heading_level)
                if line.text.strip() or not label:
                    self._out.line(label + line.text)
            self.write_pending_drawings(is_alone=is_alone, label=label)

    def write_pending_drawings(self, *, is_alone: bool = False, label: str = "") -> None:
        """Write the drawings that have been met so far. The arguments are those of `write`."""
        drawings = self.pending_drawings
        self.pending_drawings = []
        for drawing in drawings:
            sources = [child for child in drawing if name_of(child) in ("object", "object-ole", "image")]
            # A frame's further children stand in for its first, in programs that cannot show that.
            if sources and drawing.find("{*}table") is None:
                description = drawing.findtext("{*}title", "") + " " + drawing.findtext("{*}desc", "")
                self._write_picture_or_object(sources[0], description, is_alone)
                self.write(sources[0], label)
            elif name_of(drawing) == "control":
                self._write_control(self._controls.get(attribute(drawing, "control")))
            else:
                inner = drawing.findall("{*}text-box/*") or [
                    child for child in drawing if child not in sources
                ]
                self.write(inner, label, is_alone=is_alone)

    def write_margins_and_notes(self, master: str | None = None) -> None:
        """Write the headers and footers, of one master page or of all, and then the notes that were met."""
        written = set()
        for page in self._styles_root.iterfind("{*}master-styles/{*}master-page"):
            if master is not None and master != attribute(page, "name"):
                continue
            for margin in page:
                line = self._margin_line(margin)
                if line and line not in written:
                    written.add(line)
                    self._out.line(line)
        self.write_pending_drawings()
        for note in self._pending_notes:
            self._out.line(note)
        self._pending_notes.clear()

    def cell_text(self, cell: Element) -> str:
        """Return all the text within an element as one line, with its comments last."""
        children = sorted(cell, key=lambda child: name_of(child) == "annotation")
        text = text_marks.one_line(" ".join(line.text for child in children for line in self._lines(child)))
        return self._with_style_marks(text, cell) if text else ""

    def _margin_line(self, margin: Element) -> str:
        kind = name_of(margin).partition("-")[0]  # there is also `header-left` and the like
        if kind not in ("header", "footer"):
            return ""
        text = self.cell_text(margin)
        if attribute(margin, "display") == "false" or text_marks.is_page_number(text):
            return ""
        return f"[{kind.title()}] {text}"

    def _style_properties(self, name: str) -> dict[str, str]:
        if name not in self._properties_by_style:
            self._properties_by_style[name] = {}  # styles may be based on each other in a ring
            style = self._styles.get(name, Element(""))
            own: dict[str, str] = {}
            for element in (style, *style):
                own |= {key.rpartition("}")[2]: value for key, value in element.items()}
            inherited = self._style_properties(own.get("parent-style-name", ""))
            self._properties_by_style[name] = inherited | own
        return self._properties_by_style[name]

    def _lines(self, element: Element, place: _ListPlace = _IN_NO_LIST) -> list[_Line]:
        """Turn a block into lines. Its drawings and notes are set aside for later."""
        name = name_of(element)
        if name in ("p", "h"):
            return [self._paragraph(element, place)]
        if name == "list":
            return self._list(element, place)
        if name == "table-row":
            return self._table_row(element)
        if name == "annotation":
            return [_Line(self._comment(element))]
        if name == "tracked-changes":
            self._note_deletions(element)
            return []
        if element.tag.startswith(_DRAWING_NAMESPACE):
            self.pending_drawings.append(element)
            return []
        if name in _SKIPPED_ELEMENTS or name.endswith("-source"):
            return []
        lines = [line for child in element for line in self._lines(child)]
        if name == "section" and attribute(element, "display") == "none":
            return [line._replace(text=text_marks.hidden(line.text)) for line in lines]
        return lines

    def _paragraph(self, element: Element, place: _ListPlace) -> _Line:
        text = self._with_style_marks(self._inline_text(element), element)
        level = int(attribute(element, "outline-level") or 1) if name_of(element) == "h" else 0
        if level and not place.depth and attribute(element, "is-list-header") != "true":
            text = self._list_counter.next_heading_label(element, level, self.style(element)) + text
        return _Line(text, level)

    def _list(self, element: Element, outer: _ListPlace) -> list[_Line]:
        first_paragraph = element.find("*/{*}p")
        inherited_style = ""
        if first_paragraph is not None:
            inherited_style = self.style(first_paragraph).get("list-style-name", "")
        key = outer.key or self._list_counter.begin_list(element, inherited_style)
        place = _ListPlace(key, outer.depth + 1)
        lines = []
        for item in element:
            label = ""
            if name_of(item) == "list-item" and len(item) and name_of(item[0]) != "list":
                label = self._list_counter.next_label(key, place.depth, attribute(item, "start-value"))
            for child in item:
                for line in self._lines(child, place):
                    lines.append(_Line(label + line.text, line.heading_level) if line.text else line)
                    label = ""
        return lines

    def _table_row(self, row: Element) -> list[_Line]:
        cells = []
        for cell in row:
            count = min(int(attribute(cell, "number-columns-repeated", "1")), _MOST_REPEATED_CELLS)
            cells += [self.cell_text(cell)] * count
        return [_Line(text_marks.row(cells))] if any(cells) else []

    def _note_deletions(self, tracked_changes: Element) -> None:
        for deletion in tracked_changes.iterfind("*/{*}deletion"):
            for block in deletion[1:]:  # the first child says who deleted it
                self._pending_notes += [f"[Deleted: {line.text}]" for line in self._lines(block) if line.text]

    def _inline_text(self, element: Element) -> str:
        text = _SPACES.sub(" ", element.text or "")
        for child in element:
            name = name_of(child)
            if name in _CHARACTERS:
                text += _CHARACTERS[name]
            elif name == "note":
                text += self._add_footnote(child)
            elif name == "annotation":
                self._pending_notes.append(self._comment(child))
            elif name == "fieldmark":
                text += _form_field_text(child)
            elif child.tag.startswith(_DRAWING_NAMESPACE):
                self.pending_drawings.append(child)
            elif name not in _SKIPPED_ELEMENTS or name == "title":  # within text, a title is a field
                words = self._with_style_marks(self._inline_text(child), child)
                if link := text_marks.link(words, attribute(child, "href")):
                    self._pending_notes.append(link)
                text += words
            text += _SPACES.sub(" ", child.tail or "")
        return text.replace("\xad", "")

    def _with_style_marks(self, text: str, element: Element) -> str:
        """Mark the text as raised, struck or hidden, where the element's style makes it so."""
        style = self.style(element)
        if not style:
            return text
        if re.match("super|[1-9]", style.get("text-position", "")):
            text = text_marks.raised(text)
        if style.get("text-line-through-style", "none") != "none":
            text = text_marks.struck(text.replace("~~", ""))
        return text_marks.hidden(text) if style.get("display") == "none" else text

    def _add_footnote(self, note: Element) -> str:
        """Set a footnote or endnote aside for the end, and return the mark that stands in the text."""
        kind = attribute(note, "note-class", "footnote").title()
        mark = f"[{kind} {note.findtext('{*}note-citation', '')}]"
        for body in note.iterfind("{*}note-body"):
            self._pending_notes.append(f"{mark} {self.cell_text(body)}")
        return mark

    def _comment(self, annotation: Element) -> str:
        return text_marks.comment(self.cell_text(annotation), annotation.findtext("{*}creator", ""))

    def _write_picture_or_object(self, source: Element, description: str, is_alone: bool) -> None:
        part = resolve("", attribute(source, "href"))
        if name_of(source) == "image" and part in self._package:
            pictures.announce_and_read(self._package.read(part), self._out, description, prominent=is_alone)
        elif f"{part}/content.xml" in self._package:
            self._write_inner_document(self._package.xml(f"{part}/content.xml"))
        elif part in self._package:
            self._out.embed(part, partial(self._package.read, part), label="Object")
        else:
            self._out.gap("a picture or object that is kept outside the file was not read")

    def _write_inner_document(self, root: Element) -> None:
        """Write a chart, a formula or another document that is stored in this package."""
        texts = []
        for block in root.iterfind("{*}body/*/*"):
            texts += [self.cell_text(element) for element in block.iter() if name_of(element) == "title"]
            texts += [line.text for line in self._lines(block)]
        formulas = [formula.text or "" for formula in root.iterfind(".//{*}semantics/{*}annotation")]
        self._out.line("\n".join(["[Object]", *filter(None, texts), *formulas]))

    def _write_control(self, control: Element | None) -> None:
        if control is not None and name_of(control) in ("checkbox", "radio"):
            is_checked = attribute(control, "current-state") == "checked"
            is_selected = attribute(control, "current-selected") == "true"
            self._out.line(f"{check_box(is_checked or is_selected)} {attribute(control, 'label')}")
        elif value := attribute(control, "current-value") or attribute(control, "label"):
            self._out.line(value)
        else:
            self._out.gap("a form control was not read")


def _styles_in(root: Element) -> Iterator[Element]:
    yield from root.iterfind("{*}styles/*")
    yield from root.iterfind("{*}automatic-styles/*")


def _form_field_text(field: Element) -> str:
    """Return what a check box or a drop-down list of Word's kind shows."""
    parameters = [(attribute(parameter, "name"), attribute(parameter, "value")) for parameter in field]
    if "CHECKBOX" in attribute(field, "type"):
        return check_box(dict(parameters).get("Checkbox_Checked") == "true")
    entries = [value for name, value in parameters if name == "Dropdown_ListEntry"]
    selected = int(dict(parameters).get("Dropdown_Selected", 0))
    return next(iter(entries[selected:]), "")
