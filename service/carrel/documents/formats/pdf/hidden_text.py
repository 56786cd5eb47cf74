"""Finds the text on a PDF's page that nobody sees: it is painted over, white on the paper, or black on black.

Where and in which colour text is drawn only makes it suspect. The page is then drawn with and without the suspects,
so that a highlighter's stroke or a clipped box does not count as a cover.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carrel.documents.formats.pdf.graphics import Graphics, is_black
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import c, pixels_of

_LONGEST_SIDE = 1600  # pixels
_MARGIN = 4  # points
_ROUNDING = 0.5  # points
_WORD = re.compile(r"[A-Za-zÀ-ԯ]+")  # Latin, Greek and Cyrillic
_FAINTEST = 6  # of 255 shades of grey


def mark_hidden_text(page: Any, characters: PageCharacters, graphics: Graphics) -> None:
    """Mark the characters that leave no trace on the page. A scanner's invisible text is not among them."""
    suspects = {}
    for at in {*_under_fills(characters, graphics), *_white_on_paper(characters, graphics)}:
        text = characters.object_at(at)
        if text and c.FPDFTextObj_GetTextRenderMode(text) != c.FPDF_TEXTRENDERMODE_INVISIBLE:
            suspects[at] = text
    if not suspects:
        return
    has_trace, bitmap = _traces_of(page, list(suspects.values()))
    hidden = set()
    for at in suspects:
        ink = characters.ink_box(at)
        # A thin letter is drawn to the nearest pixel, which may lie beside its box.
        wider = ink._replace(left=ink.left - _ROUNDING, right=ink.right + _ROUNDING)
        pixels = has_trace[pixels_of(wider, bitmap, page)]
        if ink.area and pixels.size and not pixels.any():
            hidden.add(at)
    characters.hide(_with_whole_words(hidden, characters.plain))


def _with_whole_words(hidden: set[int], text: str) -> set[int]:
    """Have a word that is hidden at both ends be so throughout. The tail of a `p` may show below its cover."""
    whole = set(hidden)
    for word in _WORD.finditer(text):
        if word.start() in hidden and word.end() - 1 in hidden:
            whole.update(range(*word.span()))
    return whole


def _under_fills(characters: PageCharacters, graphics: Graphics) -> Iterator[int]:
    """Yield the characters that an area was filled over, and the black ones on a black area."""
    for fill in graphics.fills:
        if not fill.texts_before and not fill.is_black:
            continue
        places = characters.within(fill.box).tolist()
        if fill.is_black:
            yield from (at for at in places if is_black(characters.object_at(at)))
        # Characters come nearly in the order of drawing, so the first tells whether any was there before.
        for at in places:
            if graphics.place_of(characters.object_at(at)) >= fill.texts_before:
                break
            yield at


def _white_on_paper(characters: PageCharacters, graphics: Graphics) -> Iterator[int]:
    """Yield the characters where white text stands on nothing that has a colour."""
    grounds = graphics.blocks + [shape.box for shape in graphics.shapes]
    grounds += [image.box for image in graphics.images]
    for text in graphics.white_texts():
        if not any(ground.holds(text.box) for ground in grounds):
            # A character's box is taller than its ink, so its centre may lie above or below that.
            line = text.box._replace(bottom=text.box.bottom - _MARGIN, top=text.box.top + _MARGIN)
            places = characters.within(line).tolist()
            yield from (at for at in places if bytes(characters.object_at(at)) == bytes(text.handle))


def _traces_of(page: Any, texts: list[Any]) -> tuple[NDArray[np.bool_], Any]:
    """Return which pixels these objects change, and the rendering that has them."""
    scale = _LONGEST_SIDE / max(*page.get_size(), 1)
    options = {"scale": scale, "grayscale": True, "draw_annots": False, "may_draw_forms": False}
    with_them = page.render(**options)
    for text in texts:
        c.FPDFPageObj_SetIsActive(text, False)
    without_them = page.render(**options)
    for text in texts:
        c.FPDFPageObj_SetIsActive(text, True)
    change = abs(with_them.to_numpy().astype(np.int16) - without_them.to_numpy())
    return change >= _FAINTEST, with_them
