"""Writes what is within a Word paragraph: runs of text, links and pictures."""

import re
from typing import NamedTuple

from lxml import etree

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.directions import stretches
from carrel.authoring.markdown.docx.elements import RELATIONSHIPS, Element, add, add_text
from carrel.authoring.markdown.docx.package import TEMPLATES, Package, Part

_EMU_PER_POINT = 12700
_TALLEST_PICTURE = 0.9  # of the text's height, which leaves room for a heading
_CHARACTERS = {"\n": "br", "\t": "tab"}


class Place(NamedTuple):
    """Where a block is written, and what it takes from the blocks around it."""

    part: Part
    parent: Element
    width: float
    """Of the page's text or of the cell, before any indent."""
    style: str = "BodyText"
    indent: float = 0
    list_level: int = 0
    font_size: float | None = None
    """If it is not the style's."""


def add_words(paragraph: Element, text: tree.Text, place: Place, in_right_to_left: bool) -> None:
    parent = paragraph
    if text.link.startswith("#"):
        parent = add(paragraph, "hyperlink", anchor=text.link.removeprefix("#"))
    elif text.link:
        parent = add(paragraph, "hyperlink")
        parent.set(f"{{{RELATIONSHIPS}}}id", place.part.refer_to("hyperlink", text.link))
    for words, is_right_to_left in stretches(text.text, in_right_to_left):
        run = add(parent, "r")
        _add_formatting(run, text, place.font_size, is_right_to_left)
        for piece in re.split(r"([\n\t])", words):
            if piece in _CHARACTERS:
                add(run, _CHARACTERS[piece])
            elif piece:
                add_text(run, piece)


def add_picture(paragraph: Element, picture: tree.Picture, place: Place, package: Package) -> None:
    prepared = package.pictures[picture.source]
    room = (place.width - place.indent, package.page.text_height * _TALLEST_PICTURE)
    width, height = (max(1, round(side * _EMU_PER_POINT)) for side in prepared.size_within(*room))
    drawing = TEMPLATES.get_template("picture.xml").render(
        id=package.new_id(),
        relationship=place.part.refer_to("image", package.picture_name(picture.source)),
        description=picture.description,
        width=width,
        height=height,
    )
    add(add(paragraph, "r"), "drawing").append(etree.fromstring(drawing))


def add_footnote_mark(paragraph: Element, name: str, **attributes: object) -> None:
    """Add a note's number: `footnoteReference` in the text, and `footnoteRef` in the note."""
    run = add(paragraph, "r")
    add(add(run, "rPr"), "rStyle", val="FootnoteReference")
    add(run, name, **attributes)


def _add_formatting(run: Element, text: tree.Text, font_size: float | None, is_right_to_left: bool) -> None:
    """Each property whose name ends in `Cs` is the same for Arabic, Hebrew and other complex scripts."""
    properties: dict[str, dict[str, object]] = {}
    if text.link:
        properties["rStyle"] = {"val": "Hyperlink"}
    elif "code" in text.marks:
        properties["rStyle"] = {"val": "VerbatimChar"}
    if "bold" in text.marks:
        properties |= {"b": {}, "bCs": {}}
    if "italic" in text.marks:
        properties |= {"i": {}, "iCs": {}}
    if "struck" in text.marks:
        properties["strike"] = {}
    if font_size:
        half_points: dict[str, object] = {"val": round(2 * font_size)}
        properties |= {"sz": half_points, "szCs": half_points}
    if "underlined" in text.marks:
        properties["u"] = {"val": "single"}
    if "raised" in text.marks or "lowered" in text.marks:
        properties["vertAlign"] = {"val": "superscript" if "raised" in text.marks else "subscript"}
    if is_right_to_left:
        properties["rtl"] = {}
    if properties:
        element = add(run, "rPr")
        for name, attributes in properties.items():
            add(element, name, **attributes)
