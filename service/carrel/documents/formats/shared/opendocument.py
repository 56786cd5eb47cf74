"""What OpenDocument's texts, spreadsheets and presentations share: paragraphs, lists, tables and drawings."""

import re
from collections.abc import Iterable
from functools import partial
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.formats.shared.opendocument_lists import Numbering
from carrel.documents.formats.shared.package import Package, attribute, name_of, resolve
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_DRAWN = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_UNSEEN = {"notes", "forms", "number", "ruby-text", "title", "desc", "page-number"}
_UNSEEN |= {"page-count", "sheet-name", "binary-data"}
_SPACES = re.compile(r"[ \t\r\n\xa0]+")
_MOST_REPEATS = 100

_Line = tuple[str, int]
"""Its text, and its level if it is a heading."""


class OpenDocument:
    """It reads as it does with all tracked changes accepted. What they deleted is among the notes at its end."""

    def __init__(self, data: bytes, out: TextWriter) -> None:
        self._package, self._out = Package(data, out), out
        manifest = "META-INF/manifest.xml"
        if manifest in self._package and b"encryption-data" in self._package.read(manifest):
            raise UnreadableError("encrypted")
        content = self._package.xml("content.xml")
        self._shared = self._package.xml("styles.xml") if "styles.xml" in self._package else Element("")
        self.body = content.findall("{*}body/*")[0]
        self.floating: list[Element] = []
        """Drawings that were met within text, and wait to be written after it."""
        self._notes: list[str] = []
        roots = (self._shared, content)
        styles = [
            each
            for root in roots
            for kind in ("styles", "automatic-styles")
            for each in root.iterfind(f"{{*}}{kind}/*")
        ]
        self._styles = {attribute(each, "name"): each for each in styles if name_of(each) == "style"}
        self._properties: dict[str, dict[str, str]] = {"": {}}
        self._numbering = Numbering(styles)
        self._controls = {attribute(each, "id"): each for each in content.iterfind(".//{*}form/*")}

    def style(self, element: Element) -> dict[str, str]:
        """The properties of an element's style, with those that it inherits."""
        return self._style(attribute(element, "style-name"))

    def write(self, elements: Iterable[Element], label: str = "", *, is_alone: bool = False) -> None:
        for element in elements:
            for text, level in self._lines(element):
                if level:
                    self._out.heading(text, level)
                if text.strip() or not label:
                    self._out.line(label + text)
            self.write_floating(is_alone=is_alone, label=label)

    def write_floating(self, *, is_alone: bool = False, label: str = "") -> None:
        """`is_alone` says that there is no text beside them."""
        drawings, self.floating = self.floating, []
        for drawing in drawings:
            description = " ".join(drawing.findtext("{*}" + name, "") for name in ("title", "desc"))
            sources = [each for each in drawing if name_of(each) in ("object", "object-ole", "image")]
            # A frame's further children stand in for its first, in programs that cannot show that.
            if sources and drawing.find("{*}table") is None:
                self._write_source(sources[0], description, is_alone)
                self.write(sources[0], label)
            elif name_of(drawing) == "control":
                self._write_control(self._controls.get(attribute(drawing, "control")))
            else:
                inner = drawing.findall("{*}text-box/*") or [each for each in drawing if each not in sources]
                self.write(inner, label, is_alone=is_alone)

    def write_margins(self, master: str | None = None) -> None:
        """Headers and footers, of one master page or of all, then the notes that were met."""
        seen = set()
        for page in self._shared.iterfind("{*}master-styles/{*}master-page"):
            for margin in page if master in (None, attribute(page, "name")) else ():
                label = name_of(margin)[:6].title()
                text = self.cell_text(margin) if label in ("Header", "Footer") else ""
                is_shown = attribute(margin, "display") != "false"
                if is_shown and not text_marks.is_page_number(text) and (label, text) not in seen:
                    seen.add((label, text))
                    self._out.line(f"[{label}] {text}")
        self.write_floating()
        for note in self._notes:
            self._out.line(note)
        self._notes.clear()

    def cell_text(self, cell: Element) -> str:
        children = sorted(cell, key=lambda child: name_of(child) == "annotation")
        text = text_marks.one_line(" ".join(text for child in children for text, _ in self._lines(child)))
        return text and self._styled(text, cell)

    def _style(self, name: str) -> dict[str, str]:
        if name not in self._properties:
            self._properties[name] = {}  # styles may be based on each other in a ring
            style = self._styles.get(name, Element(""))
            own = {key.rpartition("}")[2]: value for each in (style, *style) for key, value in each.items()}
            self._properties[name] = self._style(own.get("parent-style-name", "")) | own
        return self._properties[name]

    def _lines(self, element: Element, within: tuple[str, int] = ("", 0)) -> list[_Line]:
        """`within` is the list that it is in, and how deep."""
        name = name_of(element)
        if name in ("p", "h"):
            return self._paragraph(element, within)
        if name == "list":
            return self._list(element, within)
        if name == "table-row":
            counts = (
                min(int(attribute(cell, "number-columns-repeated", "1")), _MOST_REPEATS) for cell in element
            )
            cells = [
                text
                for cell, count in zip(element, counts, strict=True)
                for text in [self.cell_text(cell)] * count
            ]
            return [(text_marks.row(cells), 0)] if any(cells) else []
        if name == "annotation":
            return [(self._comment(element), 0)]
        if name == "tracked-changes":
            deleted = (each for change in element.iterfind("*/{*}deletion") for each in change[1:])
            self._notes += [f"[Deleted: {text}]" for each in deleted for text, _ in self._lines(each) if text]
            return []
        if element.tag.startswith(_DRAWN):
            self.floating.append(element)
            return []
        if name in _UNSEEN or name.endswith("-source"):
            return []
        lines = [line for child in element for line in self._lines(child)]
        is_hidden = name == "section" and attribute(element, "display") == "none"
        return [(text_marks.hidden(text), level) for text, level in lines] if is_hidden else lines

    def _paragraph(self, element: Element, within: tuple[str, int]) -> list[_Line]:
        text = self._styled(self._inline(element), element)
        level = int(attribute(element, "outline-level") or 1) if name_of(element) == "h" else 0
        if level and not within[1] and attribute(element, "is-list-header") != "true":
            text = self._numbering.heading(element, level, self.style(element)) + text
        return [(text, level)]

    def _list(self, element: Element, within: tuple[str, int]) -> list[_Line]:
        first = element.find("*/{*}p")
        inherited = "" if first is None else self.style(first).get("list-style-name", "")
        key = within[0] or self._numbering.begin(element, inherited)
        lines = []
        for item in element:
            is_labelled = name_of(item) == "list-item" and len(item) and name_of(item[0]) != "list"
            label = (
                self._numbering.item(key, within[1] + 1, attribute(item, "start-value"))
                if is_labelled
                else ""
            )
            for text, level in (line for child in item for line in self._lines(child, (key, within[1] + 1))):
                lines.append((text and label + text, level))
                label = ""
        return lines

    def _inline(self, element: Element) -> str:
        text = _SPACES.sub(" ", element.text or "")
        for child in element:
            name = name_of(child)
            if name in _CHARACTERS or name == "s":
                text += _CHARACTERS.get(name, " ")
            elif name == "note":
                text += self._note(child)
            elif name == "annotation":
                self._notes.append(self._comment(child))
            elif name == "fieldmark":
                text += _chosen(child)
            elif child.tag.startswith(_DRAWN):
                self.floating.append(child)
            elif name not in _UNSEEN or name == "title":  # here it is a field
                words = self._styled(self._inline(child), child)
                if link := text_marks.link(words, attribute(child, "href")):
                    self._notes.append(link)
                text += words
            text += _SPACES.sub(" ", child.tail or "")
        return text.replace("\xad", "")

    def _styled(self, text: str, element: Element) -> str:
        if not (style := self.style(element)):
            return text
        if re.match("super|[1-9]", style.get("text-position", "")):
            text = text_marks.raised(text)
        if style.get("text-line-through-style", "none") != "none":
            text = text_marks.struck(text.replace("~~", ""))
        return text_marks.hidden(text) if style.get("display") == "none" else text

    def _note(self, note: Element) -> str:
        mark = (
            f"[{attribute(note, 'note-class', 'footnote').title()} {note.findtext('{*}note-citation', '')}]"
        )
        self._notes += (f"{mark} {self.cell_text(body)}" for body in note.iterfind("{*}note-body"))
        return mark

    def _comment(self, note: Element) -> str:
        return text_marks.comment(self.cell_text(note), note.findtext("{*}creator", ""))

    def _write_source(self, source: Element, description: str, is_alone: bool) -> None:
        part = resolve("", attribute(source, "href"))
        if name_of(source) == "image" and part in self._package:
            pictures.show(self._package.read(part), self._out, description, prominent=is_alone)
        elif f"{part}/content.xml" in self._package:  # a chart, a formula or another document
            inner = self._package.xml(f"{part}/content.xml")
            lines = [text for each in inner.iterfind("{*}body/*/*") for text in self._object_lines(each)]
            lines += [each.text or "" for each in inner.iterfind(".//{*}semantics/{*}annotation")]
            self._out.line("\n".join(["[Object]", *lines]))
        elif part in self._package:
            self._out.embed(part, partial(self._package.read, part), label="Object")
        else:
            self._out.gap("a picture or object that is kept outside the file was not read")

    def _object_lines(self, element: Element) -> list[str]:
        titles = [self.cell_text(title) for title in element.iter() if name_of(title) == "title"]
        return [text for text in (*titles, *(text for text, _ in self._lines(element))) if text]

    def _write_control(self, control: Element | None) -> None:
        if control is not None and name_of(control) in ("checkbox", "radio"):
            is_ticked = (
                attribute(control, "current-state") == "checked"
                or attribute(control, "current-selected") == "true"
            )
            self._out.line(f"{'☒' if is_ticked else '☐'} {attribute(control, 'label')}")
        elif value := attribute(control, "current-value") or attribute(control, "label"):
            self._out.line(value)
        else:
            self._out.gap("a form control was not read")


def _chosen(field: Element) -> str:
    """What a check box or a drop-down list of Word's kind shows."""
    settings = {attribute(each, "name"): attribute(each, "value") for each in field}
    if "CHECKBOX" in attribute(field, "type"):
        return "☒" if settings.get("Checkbox_Checked") == "true" else "☐"
    entries = [attribute(each, "value") for each in field if attribute(each, "name") == "Dropdown_ListEntry"]
    return "".join(entries[int(settings.get("Dropdown_Selected", 0)) :][:1])
