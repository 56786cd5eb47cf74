"""Puts Arabic, Hebrew and the like into the order of reading. A PDF holds only where each letter stands.

Everything is read from the right, but for numbers and for words of other scripts, which keep their own direction.
"""

import re
import unicodedata
from itertools import groupby

import numpy as np

from carrel.documents.formats.pdf.page_characters import Floats, Indexes, PageCharacters

_SCRIPTS = "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # without their digits
_LETTER = re.compile(f"[{_SCRIPTS}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_SCRIPTS}]")
_PRESENTATION_FORM = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]")
# In heights of a line.
_WORD_GAP = 0.08
_WIDE_GAP = 0.4

# These match a line's directions, a letter to a glyph, as `_direction` gives them.
_NUMBER = r"t*d+(?:[st]d+)*t*"
_LEFT_TO_RIGHT = re.compile(rf"(?:{_NUMBER}s?)?L(?:[^R]*[Ld])?|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "d", "AN": "d", "ES": "s", "CS": "s", "ET": "t"}

_OPENING = "([{"
_CLOSING = ")]}"
_BRACKET = re.compile(r"[()\[\]{}]")


def occurs_in(text: str) -> bool:
    return not text.isascii() and bool(_LETTER.search(text))


def prevails_in(text: str) -> bool:
    return occurs_in(text) and len(_LETTER.findall(text)) > len(_OTHER_LETTER.findall(text))


def text_of(characters: PageCharacters, indexes: Indexes, sides: Floats) -> str:
    """Return the text of a piece, whose characters are sorted from left to right."""
    glyphs = _glyphs(characters, indexes, sides)
    directions = "".join(map(_direction, glyphs))
    if "R" not in directions:
        return "".join(glyphs)
    if _starts_at_the_right(directions, characters.plain):
        glyphs = _read_from_the_right(glyphs, directions)
    else:
        for run in _RIGHT_TO_LEFT.finditer(directions):
            glyphs[run.start() : run.end()] = _read_from_the_right(glyphs[run.start() : run.end()], run[0])
    text = _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]), "".join(glyphs))
    return _BRACKET.sub(_facing_its_words, text)


def _starts_at_the_right(directions: str, page_text: str) -> bool:
    """A line runs as the script at both its ends does, or else as most of its page."""
    letters = re.sub("[^LR]", "", directions)
    if letters[0] == letters[-1] == "R":
        return True
    return letters.count("R") > letters.count("L") or prevails_in(page_text)


def _glyphs(characters: PageCharacters, indexes: Indexes, sides: Floats) -> list[str]:
    """List the glyphs and spaces from left to right. A glyph is a letter with its vowel signs, or a ligature."""
    glyphs: list[str] = []
    signs = []
    centres = []
    edge = float(sides[0, 0])
    previous = int(indexes[0])
    height = float(np.median(sides[:, 3] - sides[:, 1]))
    placed = zip(indexes.tolist(), sides.tolist(), strict=True)
    for (left, _, right, _), group in groupby(placed, key=lambda each: each[1]):
        own = [at for at, _ in group]
        text = _letters_of_glyph(characters, own)
        if all(map(unicodedata.combining, text)):
            signs.append(((left + right) / 2, text))
            continue
        # Some Arabic letters stand well apart within a word, but then the file has no space between them.
        is_unspaced = _are_unspaced(characters.plain, previous, own[0])
        if left - edge > (_WIDE_GAP if is_unspaced else _WORD_GAP) * height:
            glyphs.append(" ")
        previous = own[0]
        centres.append(((left + right) / 2, len(glyphs)))
        glyphs.append(text)
        edge = max(edge, right)
    for x, sign in signs if centres else ():
        _, nearest = min((abs(centre - x), at) for centre, at in centres)
        glyphs[nearest] += sign
    return glyphs


def _are_unspaced(plain: str, one: int, other: int) -> bool:
    """Whether the file has two characters in one word of a script that runs from the right."""
    stretch = plain[min(one, other) : max(one, other) + 1]
    return len(_LETTER.findall(stretch)) == len(stretch)


def _letters_of_glyph(characters: PageCharacters, indexes: list[int]) -> str:
    """PDFium turns the letters of a ligature round, along with the rest of its word."""
    if occurs_in(characters.plain[indexes[0]]):
        indexes = indexes[::-1]
    return "".join(characters.chars[at] for at in indexes)


def _direction(glyph: str) -> str:
    """`L` or `R` for a letter, `d` for a digit, `s` for what may separate digits, `t` for a unit's sign."""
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
    if before and not after.isalnum():
        return _CLOSING[kind]
    return found[0]
