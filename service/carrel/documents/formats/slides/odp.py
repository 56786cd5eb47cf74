"""Reads an OpenDocument presentation: each slide's title, its shapes, its footer and its speaker's notes."""

import re
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.opendocument import OpenDocument
from carrel.documents.formats.shared.package import attribute
from carrel.documents.formats.slides.reading_order import Box, in_reading_order
from carrel.documents.text_writer import TextWriter

_LENGTH = re.compile(r"(-?\d*\.?\d+)(cm|mm|in|pt)")
_POINTS = {"cm": 72 / 2.54, "mm": 72 / 25.4, "in": 72, "pt": 1}


def read(data: bytes, out: TextWriter) -> None:
    document = OpenDocument(data, out)
    declarations = document.body.iterfind("{*}footer-decl")
    footers = {attribute(footer, "name"): footer.text for footer in declarations}
    for slide in document.body.iterfind("{*}page"):
        out.page()
        if document.style(slide).get("visibility") == "hidden":
            out.line("[Hidden slide]")
        titles = [shape for shape in slide if attribute(shape, "class") == "title"]
        for title in titles:
            _write_title(document, title, out)
        for group in slide.findall(".//{*}g"):
            group[:] = in_reading_order(list(group), _box_of_text)
        other_shapes = in_reading_order([shape for shape in slide if shape not in titles], _box_of_text)
        document.write(other_shapes, is_alone=not any(map(_shows_text, other_shapes)))
        if footer_text := footers.get(attribute(slide, "use-footer-name")):
            out.line(footer_text)
        with out.structured("notes"):
            document.write(slide.iterfind("{*}notes/{*}frame"), "[Notes] ")
        document.write_margins_and_notes(master="")  # only the notes, since no master page has this name


def _write_title(document: OpenDocument, shape: Element, out: TextWriter) -> None:
    for box in shape.findall("{*}text-box") or [shape]:
        if title := document.cell_text(box):
            out.heading(title)
            out.line(title)


def _box_of_text(shape: Element) -> Box | None:
    """Where a shape with text is. A group has no place of its own, but is where its members are."""
    if not _shows_text(shape):
        return None
    if shape.tag.endswith("}g") and (boxes := list(filter(None, map(_box_of_text, shape)))):
        left = min(box.left for box in boxes)
        top = min(box.top for box in boxes)
        right = max(box.left + box.width for box in boxes)
        bottom = max(box.top + box.height for box in boxes)
        return Box(left, top, right - left, bottom - top)
    lengths = []
    for name in ("x", "y", "width", "height"):
        length = _LENGTH.fullmatch(attribute(shape, name))
        if not length:
            return None
        lengths.append(float(length[1]) * _POINTS[length[2]])
    return Box(*lengths)


def _shows_text(shape: Element) -> bool:
    if shape.tag.endswith("}notes"):
        return False
    return any("".join(paragraph.itertext()).strip() for paragraph in shape.iterfind(".//{*}p"))
