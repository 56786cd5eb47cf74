"""Finds what on a PDF's page needs OCR, as pictures and letters drawn as outlines do, and renders it for that."""

import ctypes
import hashlib
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL.Image import Image

from carrel.documents.formats.pdf.drawings import around, clustered
from carrel.documents.formats.pdf.graphics import Graphics, Placed
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box, c, pixels_of
from carrel.documents.formats.shared.picture_sizes import SCAN

_BODY = 300
"""So many characters inside the margins are the page's own text. Fewer can all be stamps, such as a Bates number."""
_MARGIN = 0.1
_LOGO = 0.03  # of a page
_LETTER_SEGMENTS = 8  # a box or a rule has fewer than a letter does
_LINE_SEGMENTS = 500
_SMALLEST_LETTER = 4  # points
_RULE = 8  # points high
_PIXELS = 2000
_MOST_SCALE = 4
_SKETCH_PIXELS = 800
_INK = 50  # shades of grey away from the paper
_SURROUND = 10  # points that are rendered around a picture


class Pictures(NamedTuple):
    """What may hold text on a page."""

    kind: Literal["scan", "figure", "small", None] = None
    """A scan is most of what its page shows. A small figure is as likely a logo."""
    boxes: tuple[Box, ...] = ()
    """Where each figure is."""
    key: str = ""
    """Pages with the same figures have the same key."""


def pictures_on(page: Any, graphics: Graphics, characters: PageCharacters) -> Pictures:
    sheet = Box(*page.get_bbox())
    if not len(characters.ink):
        return Pictures("scan" if graphics.images or not _is_blank(page) else None)
    if _has_outlines(graphics, sheet) and _is_bare(sheet, characters, sheet):
        return Pictures("scan")
    images = [each._replace(box=each.box.within(sheet)) for each in graphics.images]
    images = [each for each in images if each.box.area and _has_detail(each.handle)]
    boxes = _unread_pictures(page, images, graphics, characters)
    if not boxes:
        return Pictures()
    if sum(box.area for box in boxes if _is_bare(box, characters, sheet)) >= SCAN * sheet.area:
        return Pictures("scan")
    is_small = all(box.area < _LOGO * sheet.area for box in boxes)
    return Pictures("small" if is_small else "figure", tuple(boxes), _key_of(images))


def render(page: Any, boxes: tuple[Box, ...], *, with_text: bool) -> Image:
    """Draw a page for OCR, or the part that holds `boxes`.

    Without `with_text`, text that has been read already is left out, or it would come twice.
    """
    if not with_text:
        Graphics(page).hide_text()
    sheet = Box(*page.get_bbox()).turned(page.get_rotation())
    part = around(list(boxes)).turned(page.get_rotation()) if boxes else sheet
    margins = (
        part.left - sheet.left,
        part.bottom - sheet.bottom,
        sheet.right - part.right,
        sheet.top - part.top,
    )
    crop = [max(margin - _SURROUND, 0) for margin in margins]
    scale = min(_PIXELS / max(part.width, part.height), _MOST_SCALE)
    image: Image = page.render(scale=scale, crop=crop, draw_annots=False, may_draw_forms=False).to_pil()
    return image


def _unread_pictures(
    page: Any, images: list[Placed], graphics: Graphics, characters: PageCharacters
) -> list[Box]:
    """Return where the pictures are that have room for a letter, and no text laid over them by a scanner."""
    pictures = clustered((each.box for each in images), near=1)  # some scanners store a page as many strips
    smallest = min(_SMALLEST_LETTER, _LOGO * Box(*page.get_bbox()).height)
    pictures = [box for box in pictures if min(box.width, box.height) >= smallest]
    recognised = list(graphics.invisible_texts()) if pictures else []
    overlaid = [box for box in pictures if any(map(box.holds, recognised))]
    return [
        box for box in pictures if box not in overlaid or _shows_more_than_its_text(page, box, characters)
    ]


def _shows_more_than_its_text(page: Any, picture: Box, characters: PageCharacters) -> bool:
    """Whether a few invisible words, such as a watermark, leave most of a picture's ink unaccounted for."""
    places = characters.within(picture)
    if len(places) >= _BODY:
        return False
    scale = _SKETCH_PIXELS / max(page.get_size())
    bitmap = page.render(scale=scale, grayscale=True, draw_annots=False, may_draw_forms=False)
    shades = bitmap.to_numpy().astype(np.int16)
    area = pixels_of(picture, bitmap, page)
    if not shades[area].size:
        return False
    is_ink = abs(shades - np.median(shades[area])) > _INK
    all_ink = is_ink[area].sum()
    for at in places.tolist():
        is_ink[pixels_of(characters.boxes[at], bitmap, page)] = False
    return bool(is_ink[area].sum() > all_ink / 2)


def _has_detail(image: Any) -> bool:
    """Whether it is more than one pixel, which is stretched to make a rule or a shading."""
    width = ctypes.c_uint()
    height = ctypes.c_uint()
    c.FPDFImageObj_GetImagePixelSize(image, width, height)
    return width.value > 1


def _key_of(images: list[Placed]) -> str:
    digest = hashlib.sha256()
    for handle, box in images:
        stored = ctypes.create_string_buffer(c.FPDFImageObj_GetImageDataRaw(handle, None, 0))
        c.FPDFImageObj_GetImageDataRaw(handle, stored, len(stored))
        digest.update(stored)
        # Another size may show another part of it.
        digest.update(f"{box.width:.0f} {box.height:.0f}".encode())
    return digest.hexdigest()


def _is_bare(box: Box, characters: PageCharacters, sheet: Box) -> bool:
    """Whether there is no more text on it than stamps account for."""
    margin = sheet.height * _MARGIN
    body = Box(sheet.left + margin / 2, sheet.bottom + margin, sheet.right - margin / 2, sheet.top - margin)
    return len(characters.within(box.within(body))) < _BODY


def _has_outlines(graphics: Graphics, sheet: Box) -> bool:
    """Whether curved shapes spread wider or higher than a logo does."""
    letters = [shape for shape in graphics.shapes if shape.segments >= _LETTER_SEGMENTS]
    if sum(shape.segments for shape in letters) < _LINE_SEGMENTS or not sheet.area:
        return False
    spread = around([shape.box for shape in letters])
    return max(spread.width / sheet.width, spread.height / sheet.height) >= SCAN


def _is_blank(page: Any) -> bool:
    """Whether it shows one colour, with at most a rule on it."""
    if not c.FPDFPage_CountObjects(page.raw):
        return True
    scale = _PIXELS / 4 / max(page.get_size())
    small = page.render(scale=scale, draw_annots=False, may_draw_forms=False).to_pil().convert("L")
    paper = small.getpixel((0, 0))
    ink = small.point(lambda shade: shade != paper).getbbox()
    return ink is None or ink[3] - ink[1] <= _RULE * scale
