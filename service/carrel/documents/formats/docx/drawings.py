"""What is set into the text: pictures, text boxes, charts, diagrams and other programs' objects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, descendants, number
from carrel.documents.formats.shared.package import Part, name_of

_PAGE = 595 * 842  # A4, in square points
_POINTS = {"pt": 1, "in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "px": 0.75}
_EMU_IN_A_POINT = 12700
_UNREAD = {"OLEObject": "a linked object", "contentPart": "handwriting", "control": "an ActiveX control"}


@dataclass
class Drawing:
    description: str = ""
    floats: bool = False
    boxes: list[Element] = field(default_factory=list)
    """Text boxes, which hold paragraphs of their own."""
    lines: list[str] = field(default_factory=list)
    graphics: list[Element] = field(default_factory=list)
    """Charts and diagrams."""
    pictures: list[Part | None] = field(default_factory=list)
    """One that is only linked to has no part."""
    share: float = 0
    """How much of a page each of them takes."""
    objects: list[Part] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def drawing_of(element: Element, part: Part) -> Drawing:
    """From a `drawing`, or from the older `pict` and `object`."""
    drawing = Drawing()
    for each in _outside_boxes(element):
        target = part.follow(_relationship(each))
        match name_of(each):
            case "txbxContent":
                drawing.boxes.append(each)
            case "anchor":
                drawing.floats = True
            case "docPr" | "shape":
                description = each.get("descr") or each.get("alt") or each.get("title") or ""
                drawing.description = drawing.description or description.strip()
            case "blip" | "imagedata" if _relationship(each):
                drawing.pictures.append(target)
            case "textpath" if each.get("string"):  # WordArt, as in a watermark
                drawing.lines.append(each.get("string", ""))
            case "graphicData" if any(name_of(inner) in ("chart", "relIds") for inner in each):
                drawing.graphics.append(each)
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
    for each in element:
        if name_of(each) != "Fallback":
            yield each
            if name_of(each) != "txbxContent":
                yield from _outside_boxes(each)


def _relationship(element: Element) -> str:
    ids = {key.rpartition("}")[2]: found for key, found in element.items() if "relationships}" in key}
    return ids.get("embed") or ids.get("id") or ids.get("link", "")


def _share_of_page(element: Element) -> float:
    if (extent := next(descendants(element, "extent"), None)) is not None:
        return number(extent.get("cx", "")) * number(extent.get("cy", "")) / _EMU_IN_A_POINT**2 / _PAGE
    style = next(filter(None, (attribute(each, "style") for each in element)), "")
    sizes = re.findall(r"(?<![\w-])(?:width|height): ?(\d*\.?\d+)(pt|in|cm|mm|px)", style)
    sides = [float(size) * _POINTS[unit] for size, unit in sizes]
    return sides[0] * sides[1] / _PAGE if len(sides) == 2 else 0
