"""Finds what on a PDF's page needs OCR, as pictures and letters drawn as outlines do, and renders it for that."""

import ctypes
import hashlib
from typing import Any, Literal, NamedTuple

from PIL.Image import Image

from carrel.documents.formats.pdf.drawings import around, clustered
from carrel.documents.formats.pdf.graphics import Graphics, Placed
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box, c
from carrel.documents.formats.shared.picture_sizes import SCAN

_BODY = 300
"""So many characters inside the margins are the page's own text. Fewer can all be stamps, such as a Bates number."""
_MARGIN = 0.1
_LETTER_SEGMENTS = 8  # a box or a rule has fewer than a letter does
_LINE_SEGMENTS = 500
_SMALLEST_LETTER = 4  # points
_RULE = 8  # points high
_PIXELS = 2000
_MOST_SCALE = 4
_SURROUND = 10  # points that are rendered around a picture


class Pictures(NamedTuple):
    """What may hold text on a page."""

    kind: Literal["scan", "figure", "repeated", None] = None
    """A scan is most of what its page shows. What is `repeated` was on an earlier page, as a logo is."""
    boxes: tuple[Box, ...] = ()
    """Where each figure is."""


class PictureFinder:
    """Finds the pictures of one document, page by page."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def on(self, page: Any, graphics: Graphics, characters: PageCharacters) -> Pictures:
        sheet = Box(*page.get_bbox())
        if not len(characters.ink):
            return Pictures("scan" if graphics.images or not _is_blank(page) else None)
        images = [each._replace(box=each.box.within(sheet)) for each in graphics.images]
        images = [each for each in images if each.box.area and _has_detail(each.handle)]
        boxes = _unread_pictures(images, graphics)

        if _has_outlines(graphics, sheet) and _is_bare(sheet, characters, sheet):
            return Pictures("scan")
        if not boxes:
            return Pictures()
        bare = [box for box in boxes if _is_bare(box, characters, sheet)]
        if sum(box.area for box in bare) >= SCAN * sheet.area:
            return Pictures("scan")
        digests = set(map(_digest, images))
        is_repeated = digests <= self._seen
        self._seen |= digests
        return Pictures("repeated" if is_repeated else "figure", tuple(boxes))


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


def _unread_pictures(images: list[Placed], graphics: Graphics) -> list[Box]:
    """Return where the pictures are that have room for a letter, and no text laid over them by a scanner."""
    pictures = clustered((each.box for each in images), near=1)  # some scanners store a page as many strips
    pictures = [box for box in pictures if min(box.width, box.height) >= _SMALLEST_LETTER]
    recognised = list(graphics.invisible_texts()) if pictures else []
    return [box for box in pictures if not any(map(box.holds, recognised))]


def _has_detail(image: Any) -> bool:
    """Whether it is more than one pixel, which is stretched to make a rule or a shading."""
    width = ctypes.c_uint()
    height = ctypes.c_uint()
    c.FPDFImageObj_GetImagePixelSize(image, width, height)
    return width.value > 1


def _digest(image: Placed) -> bytes:
    stored = ctypes.create_string_buffer(c.FPDFImageObj_GetImageDataRaw(image.handle, None, 0))
    c.FPDFImageObj_GetImageDataRaw(image.handle, stored, len(stored))
    size = f"{image.box.width:.0f} {image.box.height:.0f}"  # another size may show another part of it
    return hashlib.sha256(stored.raw + size.encode()).digest()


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
