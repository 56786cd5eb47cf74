"""Tells whether a PDF's page needs OCR, as a scan or letters drawn as outlines do, and renders it for that."""

import ctypes
from collections.abc import Iterator
from typing import Any, Literal

from PIL.Image import Image

from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box, c, kinds_of_objects
from carrel.documents.formats.shared.picture_sizes import FIGURE, SCAN

PictureKind = Literal["scan", "figure", None]

_STAMPED = 600
"""Up to so many characters on a page can all be stamps: a court's header, a legend and a Bates number."""
_FULL = 4000
"""So many characters leave no room for a figure."""
_BODY = 300
"""So many characters inside the margins are the page's own text."""
_MARGIN = 0.1
_LETTER_SEGMENTS = 8  # a box or a rule has fewer than a letter does
_LINE_SEGMENTS = 500
_RULE = 8  # points high
_MAY_BE_IMAGES = {c.FPDF_PAGEOBJ_IMAGE, c.FPDF_PAGEOBJ_FORM}
_PIXELS = 2000
_MOST_SCALE = 4


def pictures_on(page: Any, characters: PageCharacters, *, has_images: bool) -> PictureKind:
    """Tell whether a page is a scan, has a figure that may hold text, or neither.

    Listing a page's objects is slow, so it is done only where a picture may be.
    """
    is_sparse = len(characters.chars) <= _STAMPED
    has_room = has_images and len(characters.chars) < _FULL
    if not is_sparse and not (has_room and kinds_of_objects(page.raw) & _MAY_BE_IMAGES):
        return None
    sheet = Box(*page.get_bbox())
    images = [_bounds(*each).within(sheet) for each in _objects(page.raw, c.FPDF_PAGEOBJ_IMAGE)]
    covered = sum(box.area for box in images)
    if not characters.text():
        return "scan" if images or not _is_blank(page) else None
    if covered >= FIGURE * sheet.area and not _has_text_layer(page):
        large = (box for box in images if box.area >= FIGURE * sheet.area)
        bare = sum(box.area for box in large if _is_bare(box, characters, sheet))
        if _is_bare(sheet, characters, sheet):
            bare = covered  # some scanners store a page as many strips
        if bare:
            return "scan" if bare >= SCAN * sheet.area else "figure"
    return "scan" if is_sparse and _has_outlines(page, sheet) and _is_bare(sheet, characters, sheet) else None


def render(page: Any, *, with_text: bool) -> Image:
    """Draw a page for OCR. Without `with_text`, text that has been read already is left out, or it would come twice."""
    if not with_text:
        for each, _ in _objects(page.raw, c.FPDF_PAGEOBJ_TEXT):
            c.FPDFTextObj_SetTextRenderMode(each, c.FPDF_TEXTRENDERMODE_INVISIBLE)
    scale = min(_PIXELS / max(page.get_size()), _MOST_SCALE)
    image: Image = page.render(scale=scale, draw_annots=False, may_draw_forms=False).to_pil()
    return image


def _is_bare(box: Box, characters: PageCharacters, sheet: Box) -> bool:
    """Whether there is no more text on it than stamps account for."""
    margin = (sheet.top - sheet.bottom) * _MARGIN
    body = box.within(
        Box(sheet.left + margin / 2, sheet.bottom + margin, sheet.right - margin / 2, sheet.top - margin)
    )
    return sum(map(body.holds, characters.boxes.values())) < _BODY


def _has_text_layer(page: Any) -> bool:
    """Whether a scanner's own recognition is laid over the picture, as invisible text."""
    modes = (c.FPDFTextObj_GetTextRenderMode(each) for each, _ in _objects(page.raw, c.FPDF_PAGEOBJ_TEXT))
    return c.FPDF_TEXTRENDERMODE_INVISIBLE in modes


def _has_outlines(page: Any, sheet: Box) -> bool:
    """Whether curved shapes spread wider or higher than a logo does."""
    segments, boxes = 0, []
    for each, forms in _objects(page.raw, c.FPDF_PAGEOBJ_PATH):
        if (count := c.FPDFPath_CountSegments(each)) >= _LETTER_SEGMENTS:
            segments += count
            boxes.append(_bounds(each, forms))
    if segments < _LINE_SEGMENTS or not sheet.area:
        return False
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    width = (max(rights) - min(lefts)) / (sheet.right - sheet.left)
    height = (max(tops) - min(bottoms)) / (sheet.top - sheet.bottom)
    return bool(max(width, height) >= SCAN)


def _is_blank(page: Any) -> bool:
    """Whether it shows one colour, with at most a rule on it."""
    scale = _PIXELS / 4 / max(page.get_size())
    small = page.render(scale=scale, draw_annots=False, may_draw_forms=False).to_pil().convert("L")
    paper = small.getpixel((0, 0))
    ink = small.point(lambda shade: shade != paper).getbbox()
    return ink is None or ink[3] - ink[1] <= _RULE * scale


def _objects(parent: Any, kind: int, forms: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The objects of that kind, each with the form objects that it is in, from the innermost."""
    count = c.FPDFFormObj_CountObjects if forms else c.FPDFPage_CountObjects
    get = c.FPDFFormObj_GetObject if forms else c.FPDFPage_GetObject
    for index in range(count(parent)):
        each = get(parent, index)
        found = c.FPDFPageObj_GetType(each)
        if found == kind:
            yield each, forms
        elif found == c.FPDF_PAGEOBJ_FORM:
            yield from _objects(each, kind, (each, *forms))


def _bounds(each: Any, forms: tuple[Any, ...]) -> Box:
    sides = [ctypes.c_float() for _ in range(4)]
    c.FPDFPageObj_GetBounds(each, *sides)
    left, bottom, right, top = (side.value for side in sides)
    corners = [(x, y) for x in (left, right) for y in (bottom, top)]
    for form in forms:
        m = c.FS_MATRIX()
        c.FPDFPageObj_GetMatrix(form, m)
        corners = [(m.a * x + m.c * y + m.e, m.b * x + m.d * y + m.f) for x, y in corners]
    return Box.around(corners)
