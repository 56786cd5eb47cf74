"""Finds where the shapes of a PowerPoint slide are, and so in which order they are read."""

from functools import partial
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.drawingml import lines_of
from carrel.documents.formats.shared.package import OfficePart, name_of
from carrel.documents.formats.slides.reading_order import Box, in_reading_order

_PLACEHOLDER = "*/{*}nvPr/{*}ph"
_MARGINS = ("ftr", "dt", "sldNum")

_BoxesByPlaceholder = dict[str, Box]


class ShapeOrder:
    """Sorts the shapes of one presentation's slides."""

    def __init__(self) -> None:
        self._layouts: dict[OfficePart, _BoxesByPlaceholder] = {}

    def sort(self, shapes: list[Element], slide: OfficePart) -> list[Element]:
        """Return the shapes in reading order, with the footer last. Those within groups are sorted in place."""
        inherited: _BoxesByPlaceholder = {}
        for layout in slide.related("slideLayout"):
            if layout not in self._layouts:
                self._layouts[layout] = _placeholder_boxes(layout)
            inherited = self._layouts[layout]
        box_of = partial(_box_of_text, inherited)
        for shape in shapes:
            for group in shape.iter():
                if name_of(group) == "grpSp":
                    group[:] = in_reading_order(list(group), box_of)
        margins = [shape for shape in shapes if _placeholder(shape, "type") in _MARGINS]
        return in_reading_order([shape for shape in shapes if shape not in margins], box_of) + margins


def _placeholder_boxes(layout: OfficePart) -> _BoxesByPlaceholder:
    """The boxes of a layout's placeholders, by their index. One without its own has that of the master's body."""
    master_shapes = [
        shape for part in layout.related("slideMaster") for shape in part.root().iterfind(".//{*}sp")
    ]
    body = next((_own_box(shape) for shape in master_shapes if _placeholder(shape, "type") == "body"), None)
    boxes = {}
    for shape in layout.root().iterfind(".//{*}sp"):
        index = _placeholder(shape, "idx")
        if index and (box := _own_box(shape) or body):
            boxes[index] = box
    return boxes


def _box_of_text(inherited: _BoxesByPlaceholder, shape: Element) -> Box | None:
    """None for a shape without text, since a backdrop or a line would hide the gaps between the others."""
    if name_of(shape) != "graphicFrame" and not next(lines_of(shape), ""):
        return None
    return _own_box(shape) or inherited.get(_placeholder(shape, "idx"))


def _own_box(shape: Element) -> Box | None:
    corner = shape.find(".//{*}xfrm/{*}off")
    size = shape.find(".//{*}xfrm/{*}ext")
    if corner is None or size is None:
        return None
    try:
        return Box(
            int(corner.get("x", 0)), int(corner.get("y", 0)), int(size.get("cx", 0)), int(size.get("cy", 0))
        )
    except ValueError:  # a length with a unit, which the format allows and PowerPoint does not write
        return None


def _placeholder(shape: Element, name: str) -> str:
    placeholder = shape.find(_PLACEHOLDER)
    return "" if placeholder is None else placeholder.get(name, "")
