"""Puts Arabic, Hebrew and the like into the order of reading. A PDF holds only where each letter stands.

Everything is read from the right, but for numbers and for words of other scripts, which keep their own direction.
"""

import math
import re
import unicodedata
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from carrel.documents.formats.pdf.page_characters import Floats, Indexes, PageCharacters
from carrel.documents.formats.pdf.pdfium import Box

_SCRIPTS = "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # without their digits
_LETTER = re.compile(f"[{_SCRIPTS}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_SCRIPTS}]")
_PRESENTATION_FORM = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]")
_SPACE = 0.15  # of the height of a line
# In characters, by the order of drawing.
_FARTHEST_SIGN = 4
_LONGEST_WORDS = 40

# These match a line's directions, a letter to a glyph, as `_direction` gives them.
_NUMBER = r"t*d+(?:[stp]d+)*[tp]*"  # Arabic sets a per cent sign to the left
_LEFT_TO_RIGHT = re.compile(rf"(?:{_NUMBER}s?)?L(?:[^R]*[Ld])?|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "d", "AN": "d", "ES": "s", "CS": "s", "ET": "t"}

_OPENING = "([{"
_CLOSING = ")]}"
_BRACKET = re.compile(r"[()\[\]{}]")


class _Glyph(NamedTuple):
    """A letter with its vowel signs, or a ligature."""

    box: Box
    text: str
    at: int
    """The index of its first character."""


def occurs_in(text: str) -> bool:
    return not text.isascii() and bool(_LETTER.search(text))


def prevails_in(text: str) -> bool:
    return occurs_in(text) and len(_LETTER.findall(text)) > len(_OTHER_LETTER.findall(text))


def join_vowel_signs(characters: PageCharacters, indexes: Indexes) -> Indexes:
    """Put each vowel sign behind its letter in `characters`, and return the indexes of all but these."""
    signs = [at for at in indexes.tolist() if unicodedata.combining(characters.plain[at])]
    letters = set(indexes.tolist()).difference(signs)
    boxes = characters.boxes if signs else {}
    joined = []
    for sign in signs:
        near = letters.intersection(range(sign - _FARTHEST_SIGN, sign + _FARTHEST_SIGN + 1))
        if near:
            _, letter = min((_remoteness(boxes[at], boxes[sign]), at) for at in near)
            characters.chars[letter] += characters.chars[sign]
            if not _differ_in_height(boxes[letter], boxes[sign]):
                characters.sides[letter] = Box(*characters.sides[letter]).joined(boxes[sign])
            joined.append(sign)
    return np.setdiff1d(indexes, np.array(joined, np.intp))


def text_of(characters: PageCharacters, indexes: Indexes, sides: Floats, is_page_from_the_right: bool) -> str:
    """Return the text of a piece, whose characters are sorted from left to right."""
    glyphs = _spaced_glyphs(characters, indexes, sides)
    directions = _directions(glyphs)
    is_item_number = is_page_from_the_right and glyphs[0] == "." and "L" not in directions
    if "R" not in directions and not is_item_number:
        return "".join(glyphs)
    if _starts_at_the_right(directions, is_page_from_the_right):
        glyphs = _read_from_the_right(glyphs, directions)
    else:
        for run in _RIGHT_TO_LEFT.finditer(directions):
            glyphs[run.start() : run.end()] = _read_from_the_right(glyphs[run.start() : run.end()], run[0])
    text = _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]), "".join(glyphs))
    return _BRACKET.sub(_facing_its_words, text)


def _differ_in_height(letter: Box, sign: Box) -> bool:
    """Where a letter and its signs are drawn as one, PDFium gives each a slice of one box."""
    return (letter.bottom, letter.top) != (sign.bottom, sign.top)


def _remoteness(letter: Box, sign: Box) -> tuple[bool, float]:
    return _differ_in_height(letter, sign), math.dist(letter.centre, sign.centre)


def _starts_at_the_right(directions: str, is_page_from_the_right: bool) -> bool:
    """A line runs as the script at both its ends does, or else as most of it or of its page."""
    letters = re.sub("[^LR]", "", directions)
    if letters.count("R") > letters.count("L"):
        return True
    if letters and letters[0] == letters[-1]:
        return letters[0] == "R"
    return is_page_from_the_right


def _spaced_glyphs(characters: PageCharacters, indexes: Indexes, sides: Floats) -> list[str]:
    """List the texts of the glyphs, and the spaces between them, from left to right."""
    glyphs = []
    placed = zip(indexes.tolist(), sides.tolist(), strict=True)
    for side, group in groupby(placed, key=itemgetter(1)):
        own = [at for at, _ in group]
        glyphs += [_Glyph(Box(*side), text, own[0]) for text in _texts_of_glyph(characters, own)]
    texts = [glyphs[0].text]
    for before, glyph in pairwise(glyphs):
        if glyph.box.left - before.box.right > _least_space(characters, before, glyph) * glyph.box.height:
            texts.append(" ")
        texts.append(glyph.text)
    return texts


def _least_space(characters: PageCharacters, one: _Glyph, other: _Glyph) -> float:
    """Return from which width on the gap between two glyphs is a space, in heights of a line.

    Arabic letters may stand well apart within a word and overlap between two, so the file's own spaces count most.
    """
    start, end = sorted((one.at, other.at))
    stretch = characters.plain[start : end + 1]
    ends = one.text[:1] + other.text[:1]
    if end - start > _LONGEST_WORDS or not (ends.isalpha() or (ends[:1] == "f" and ends.isalnum())):
        return _SPACE
    if " " not in stretch:
        return 2 * _SPACE if occurs_in(stretch[0]) == occurs_in(stretch[-1]) else _SPACE
    if any(map(unicodedata.combining, stretch)) and not characters.is_drawn_space(start + stretch.index(" ")):
        return 2 * _SPACE
    return -_SPACE if stretch.count(" ") == 1 else _SPACE


def _texts_of_glyph(characters: PageCharacters, indexes: list[int]) -> list[str]:
    """Return a glyph's letters of each direction. PDFium turns a ligature round, along with the rest of its word."""
    turned = [at for at in reversed(indexes) if occurs_in(characters.plain[at])]
    others = [at for at in indexes if at not in turned]
    return ["".join(characters.chars[at] for at in part) for part in (turned, others) if part]


def _directions(glyphs: list[str]) -> str:
    """After an Arabic word, unlike a Hebrew one, a hyphen joins no digits: `2020-2024` is set as `2024-2020`."""
    directions = list(map(_direction, glyphs))
    follows_arabic = False
    for at in reversed(range(len(glyphs))):
        kinds = set(map(unicodedata.bidirectional, glyphs[at]))
        if directions[at] in "LR":
            follows_arabic = "AL" in kinds
        elif follows_arabic and "ES" in kinds and directions[at - 1 : at] == ["d"]:
            directions[at] = " "
    return "".join(directions)


def _direction(glyph: str) -> str:
    """`L` or `R` for a letter, `d` for a digit, `s` for a separator, `p` for per cent, `t` for another unit."""
    if glyph in ("%", "٪"):
        return "p"
    kinds = (unicodedata.bidirectional(char) for char in glyph)
    return next((_DIRECTIONS[kind] for kind in kinds if kind in _DIRECTIONS), " ")


def _read_from_the_right(glyphs: list[str], directions: str) -> list[str]:
    glyphs = list(glyphs)
    for run in _LEFT_TO_RIGHT.finditer(directions):
        glyphs[run.start() : run.end()] = reversed(glyphs[run.start() : run.end()])
    return glyphs[::-1]


def _facing_its_words(found: re.Match[str]) -> str:
    """Programs differ on whether they store a bracket mirrored, so the spaces beside it must decide."""
    before = found.string[: found.start()][-1:].strip()
    after = found.string[found.end() :][:1]
    kind = max(_OPENING.find(found[0]), _CLOSING.find(found[0]))
    if after.isalnum() and not before:
        return _OPENING[kind]
    if before.isalnum() and not after.isalnum():
        return _CLOSING[kind]
    earlier = found.string[: found.start()]
    is_second = (earlier.count(_OPENING[kind]) + earlier.count(_CLOSING[kind])) % 2
    return _CLOSING[kind] if is_second else _OPENING[kind]
