"""Puts back the second of two letters that PDFium drops, as in an italic `ff` or a tilted `22`.

Where each letter is drawn by itself, their boxes overlap so far that it takes one for a shadow of the other, and
gives `ef ect`.
"""

import re

from carrel.documents.formats.pdf.graphics import Graphics, Placed
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box

_BEFORE_A_GAP = re.compile(r"f(?<!ff)(?![a-z])")
_ITALIC_WIDTH = 0.4  # of its height; an upright `f` is narrower


def restore_doubled_letters(characters: PageCharacters, graphics: Graphics) -> None:
    suspects = {found.start() for found in _BEFORE_A_GAP.finditer(characters.plain)}
    suspects = {at for at in suspects if _is_italic(Box(*characters.sides[at].tolist()))}
    suspects.update(map(int, characters.by_direction.get(None, ())))
    for at in suspects:
        drawn = graphics.text_and_next(characters.object_at(at))
        if (
            len(drawn) == 2
            and _are_twins(drawn[0].box, drawn[1].box)
            and _is_dropped(drawn[1], characters, at)
        ):
            characters.chars[at] *= 2
            _drop_false_space(characters, at, advance=drawn[1].box.left - drawn[0].box.left)


def _is_italic(box: Box) -> bool:
    return box.width > _ITALIC_WIDTH * box.height


def _are_twins(first: Box, second: Box) -> bool:
    """Whether two letters are alike, and the second starts within the first but not on top of it."""
    is_alike = abs(first.width - second.width) < 0.01 and abs(first.height - second.height) < 0.01
    is_one_letter = first.width < 1.5 * first.height
    return is_alike and is_one_letter and 0.2 * first.width < second.left - first.left < 0.6 * first.width


def _is_dropped(twin: Placed, characters: PageCharacters, at: int) -> bool:
    following = range(at + 1, min(at + 4, len(characters.plain)))
    return all(bytes(characters.object_at(each)) != bytes(twin.handle) for each in following)


def _drop_false_space(characters: PageCharacters, at: int, advance: float) -> None:
    """PDFium puts a space where the second letter was, also within a word."""
    if characters.plain[at + 1 : at + 2] == " " and at + 2 < len(characters.plain):
        distance = characters.origin(at + 2)[0] - characters.origin(at)[0]
        if distance < 2.6 * advance:
            characters.chars[at + 1] = ""
