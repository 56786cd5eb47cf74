"""Looks up a DOCX's styles, for the few properties that change what the text means: headings, lists, hidden text."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, child, number, value
from carrel.documents.formats.shared.package import name_of

Properties = dict[str, Element]
"""The children of a `pPr` or an `rPr`, by their names."""

_BODY_TEXT = 9  # the outline level of what is no heading


def properties_in(element: Element | None) -> Properties:
    return {} if element is None else {name_of(inner): inner for inner in element}


class Styles:
    """The styles of one document, by their ids. `roots` are its styles parts."""

    def __init__(self, roots: list[Element]) -> None:
        self._styles = {
            attribute(style, "styleId"): style for root in roots for style in root.iterfind("{*}style")
        }
        self._inherited: dict[tuple[str, str], Properties] = {}

    def lineage(self, style_id: str) -> Iterator[tuple[str, Element]]:
        """Yield a style and those that it is based on, each with its id."""
        seen = set()  # styles may be based on inner other in a ring
        while style_id in self._styles and style_id not in seen:
            seen.add(style_id)
            yield style_id, self._styles[style_id]
            style_id = value(self._styles[style_id], "basedOn")

    def properties(self, style_id: str, kind: str) -> Properties:
        """Return what a style says of its paragraph (`pPr`) or of its runs (`rPr`), with what it inherits."""
        if (style_id, kind) not in self._inherited:
            merged: Properties = {}
            for _, style in self.lineage(style_id):
                merged = properties_in(child(style, kind)) | merged
            self._inherited[style_id, kind] = merged
        return self._inherited[style_id, kind]

    def run_properties(self, own: Element | None, paragraph_style: str) -> Properties:
        """Return a run's properties: its `own`, over its character style's, over its paragraph style's."""
        direct = properties_in(own)
        character = self.properties(attribute(direct.get("rStyle")), "rPr")
        return self.properties(paragraph_style, "rPr") | character | direct

    def heading_level(self, paragraph: Properties) -> int:
        """Return a paragraph's level in the outline, from 1, or 0 for body text."""
        style_id = attribute(paragraph.get("pStyle"))
        level = paragraph.get("outlineLvl", self.properties(style_id, "pPr").get("outlineLvl"))
        if level is not None:
            depth = number(attribute(level))
            return depth + 1 if 0 <= depth < _BODY_TEXT else 0
        # A built-in style is stored under its English name in every language.
        name = value(self._styles.get(style_id), "name").lower()
        if name == "title":
            return 1
        if name.startswith("heading "):
            return number(name.removeprefix("heading "))
        return 0
