"""Finds what a drawing in a DOCX holds: pictures, text boxes, charts, diagrams and other programs' objects.

`drawing_of` only sorts these into a `Drawing`. `blocks.py` writes them after the line that they stand in.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, descendants, number
from carrel.documents.formats.shared.package import OfficePart, name_of

_PAGE_AREA = 595 * 842  # A4, in square points
_POINTS_PER_UNIT = {"pt": 1, "in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "px": 0.75}
_EMU_IN_A_POINT = 12700
_CSS_SIDE = re.compile(r"(?<![\w-])(?:width|height): ?(\d*\.?\d+)(pt|in|cm|mm|px)")
_UNREAD = {"OLEObject": "a linked object", "contentPart": "handwriting", "control": "an ActiveX control"}


@dataclass
class Drawing:
    """The contents of one drawing."""

    description: str = ""
    floats: bool = False
    """Whether it is anchored to its paragraph, and not set into the line."""
    boxes: list[Element] = field(default_factory=list)
    """Text boxes, which hold paragraphs of their own."""
    lines: list[str] = field(default_factory=list)
    """WordArt."""
    graphics: list[Element] = field(default_factory=list)
    """Charts and diagrams."""
    pictures: list[OfficePart | None] = field(default_factory=list)
    """One that is only linked to has no part."""
    share: float = 0
    """How much of a page each picture takes."""
    objects: list[OfficePart] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def drawing_of(element: Element, part: OfficePart) -> Drawing:
    """Collect the contents of a `drawing` element, or of the older `pict` and `object`."""
    drawing = Drawing()
    for inner in _outside_boxes(element):
        target = part.follow(_relationship_id(inner))
        match name_of(inner):
            case "txbxContent":
                drawing.boxes.append(inner)
            case "anchor":
                drawing.floats = True
            case "docPr" | "shape":
                description = inner.get("descr") or inner.get("alt") or inner.get("title") or ""
                drawing.description = drawing.description or description.strip()
            case "blip" | "imagedata" if _relationship_id(inner):
                drawing.pictures.append(target)
            case "textpath" if inner.get("string"):  # WordArt, as in a watermark
                drawing.lines.append(inner.get("string", ""))
            case "graphicData" if any(name_of(graphic) in ("chart", "relIds") for graphic in inner):
                drawing.graphics.append(inner)
            case "OLEObject" | "objectEmbed" if target:
                drawing.objects.append(target)
            case name if name in _UNREAD:
                drawing.gaps.append(f"{_UNREAD[name]} was not read")
    if drawing.objects:
        drawing.pictures.clear()  # they only stand in for the object
    if drawing.pictures:
        drawing.share = _share_of_page(element) / len(drawing.pictures)
    return drawing


def _outside_boxes(element: Element) -> Iterator[Element]:
    """Yield all descendants, but for those within a text box or a fallback for older programs."""
    for inner in element:
        if name_of(inner) != "Fallback":
            yield inner
            if name_of(inner) != "txbxContent":
                yield from _outside_boxes(inner)


def _relationship_id(element: Element) -> str:
    ids = {key.rpartition("}")[2]: found for key, found in element.items() if "relationships}" in key}
    return ids.get("embed") or ids.get("id") or ids.get("link", "")


def _share_of_page(element: Element) -> float:
    """Measure how much of a page a drawing takes, by its `extent` or, in the older form, by its CSS."""
    extent = next(descendants(element, "extent"), None)
    if extent is not None:
        area = number(extent.get("cx", "")) * number(extent.get("cy", ""))
        return area / _EMU_IN_A_POINT**2 / _PAGE_AREA
    style = next(filter(None, (attribute(shape, "style") for shape in element)), "")
    sides = [float(size) * _POINTS_PER_UNIT[unit] for size, unit in _CSS_SIDE.findall(style)]
    return math.prod(sides) / _PAGE_AREA if len(sides) == 2 else 0
