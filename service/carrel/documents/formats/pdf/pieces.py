"""Cuts a page's characters into pieces. A *piece* is a stretch of one line with no wide gap or rule in it.

It is a line of prose, or a line of a table's cell. The page is turned first, so that its text is upright.
"""

import re
from dataclasses import dataclass

import numpy as np

from carrel.documents.formats.pdf import right_to_left
from carrel.documents.formats.pdf.cuts import WORD_GAP, Flags, cuts
from carrel.documents.formats.pdf.page_characters import Floats, Indexes, PageCharacters, as_typed
from carrel.documents.formats.pdf.pdfium import Box

# In heights of a line.
_RISE = 0.15
_DESCENT = 0.2

_MARK_HEIGHT = 10  # points
_RAISED_SHAPE = 0.4  # of its own height, above the baseline
EXPONENT = re.compile(r"[-+−]?\d|[^\W\d_](?![^\W\d])")  # and not the `st` of `1st`


@dataclass(slots=True)
class Piece:
    left: float
    right: float
    baseline: float
    height: float
    text: str
    order: int = 0
    """Its place in the order of drawing."""

    @classmethod
    def mark(cls, text: str, box: Box) -> "Piece":
        """Make a piece for words that are not among the page's characters. It stands at the top of `box`."""
        height = max(min(box.height, _MARK_HEIGHT), 1)
        return cls(box.left, box.right, box.top - (1 - _DESCENT) * height, height, text)

    def overlaps(self, other: "Piece") -> bool:
        """Whether one would touch the other if they were on one line."""
        return self.left < other.right and other.left < self.right

    def extend(self, other: "Piece", joint: str = " ") -> None:
        """Take in the piece that follows."""
        self.text += joint + other.text
        self.right = max(self.right, other.right)
        if other.height > self.height and len(other.text) > len(self.text) / 2:
            self.baseline = other.baseline
            self.height = other.height


def turned_sides(sides: Floats, turn: int) -> Floats:
    """Do as `Box.turned` does, for many boxes."""
    for _ in range(turn // 90):
        left, bottom, right, top = sides.T
        sides = np.stack([bottom, -right, top, -left], axis=1)
    return sides


def pieces_of(characters: PageCharacters, indexes: Indexes, turn: int, rules: list[Box]) -> list[Piece]:
    """Cut the characters at `indexes` into pieces. `turn` sets them upright, as the `rules` are already."""
    sides = turned_sides(characters.sides[indexes], turn)
    if right_to_left.occurs_in(characters.plain) or _has_words_backwards(sides):
        return _pieces_by_place(characters, indexes, turn, rules)
    is_cut = cuts(characters, indexes, sides, rules) | _skips_ink(characters, indexes)
    _close_up(characters, indexes, sides, is_cut)
    _mark_raised(characters, indexes, sides, is_cut, turn)
    starts, ends = _spans(is_cut)
    spans = zip(indexes[starts].tolist(), indexes[ends - 1].tolist(), strict=True)
    texts = ["".join(characters.chars[first : last + 1]) for first, last in spans]
    return _pieces(characters, indexes, sides, is_cut, texts, turn)


def _has_words_backwards(sides: Floats) -> bool:
    """Whether PDFium gives each line from its last word, as it does in a file that is bound on the right."""
    is_back = (np.diff(sides[:, 2]) < 0) & (abs(np.diff(sides[:, 1])) < 1)
    return bool(is_back.sum() > len(sides) / 12)


def _pieces_by_place(
    characters: PageCharacters, indexes: Indexes, turn: int, rules: list[Box]
) -> list[Piece]:
    """Sort the characters by where they stand first. PDFium's own order is wrong where scripts run both ways."""
    indexes = right_to_left.join_vowel_signs(characters, indexes)
    sides = turned_sides(characters.sides[indexes], turn)
    baselines = np.array([_baseline(characters, at, turn) for at in indexes.tolist()])
    # Many of their boxes hug the ink, so the font's size is a better height, unless the font has no true one.
    sizes = np.array([characters.size_at(at) for at in indexes.tolist()])
    heights = sides[:, 3] - sides[:, 1]
    if not 0.4 < np.median(heights) / max(np.median(sizes), 0.01) < 3:
        sizes = heights
    sides[:, 1] = baselines - _DESCENT * sizes
    sides[:, 3] = baselines + sizes
    downwards = np.argsort(-baselines, kind="stable")
    lines = np.zeros(len(indexes), np.intp)
    lines[downwards[1:]] = np.cumsum(-np.diff(baselines[downwards]) > 0.3 * np.median(sizes))
    order = np.lexsort((sides[:, 0] + sides[:, 2], lines))
    indexes = indexes[order]
    sides = sides[order]
    is_cut = cuts(characters, indexes, sides, rules)
    _mark_raised(characters, indexes, sides, is_cut, turn)
    is_page_from_the_right = right_to_left.prevails_in(characters.plain)
    texts = [
        right_to_left.text_of(characters, indexes[start:end], sides[start:end], is_page_from_the_right)
        for start, end in zip(*_spans(is_cut), strict=True)
    ]
    return _pieces(characters, indexes, sides, is_cut, texts, turn)


def _spans(is_cut: Flags) -> tuple[Indexes, Indexes]:
    """Return where the pieces start, and where they end."""
    inner = np.flatnonzero(is_cut) + 1
    return np.concatenate(([0], inner)), np.concatenate((inner, [len(is_cut) + 1]))


def _pieces(
    characters: PageCharacters, indexes: Indexes, sides: Floats, is_cut: Flags, texts: list[str], turn: int
) -> list[Piece]:
    starts, ends = _spans(is_cut)
    heights = np.maximum(sides[:, 3] - sides[:, 1], 1)
    tallest = np.maximum.reduceat(heights, starts)
    # The baseline is that of the first character that is not small, as a raised one is.
    full_sized = np.flatnonzero(heights >= 0.8 * np.repeat(tallest, ends - starts))
    samples = full_sized[np.searchsorted(full_sized, starts)]
    pieces = map(
        Piece,
        np.minimum.reduceat(sides[:, 0], starts).tolist(),
        np.maximum.reduceat(sides[:, 2], starts).tolist(),
        [_baseline(characters, at, turn) for at in indexes[samples].tolist()],
        heights[samples].tolist(),
        [" ".join(as_typed(text).split()) for text in texts],
        indexes[starts].tolist(),
    )
    return [piece for piece in pieces if piece.text]


def _baseline(characters: PageCharacters, at: int, turn: int) -> float:
    x, y = characters.origin(at)
    return (y, -x, -y, x)[turn // 90]


def _skips_ink(characters: PageCharacters, indexes: Indexes) -> Flags:
    """Tell for each character but the last whether text of another direction is drawn before the next."""
    return np.diff(np.searchsorted(characters.ink, indexes)) > 1


def _close_up(characters: PageCharacters, indexes: Indexes, sides: Floats, is_cut: Flags) -> None:
    """Take out the line ends that PDFium puts between letters that touch, where it mistakes the page's direction."""
    left, bottom, right, top = sides.T
    touches = left[1:] - right[:-1] < WORD_GAP * (top - bottom)[1:]
    has_line_end = (np.diff(indexes) == 3) & (characters.codes[indexes[:-1] + 1] == ord("\r"))
    for at in indexes[:-1][touches & has_line_end & ~is_cut].tolist():
        characters.chars[at + 2] = ""


def _mark_raised(
    characters: PageCharacters, indexes: Indexes, sides: Floats, is_cut: Flags, turn: int
) -> None:
    """Put `^` before a power or a footnote's number, which would read as part of what it follows."""
    left, bottom, right, top = sides.T
    heights = top - bottom
    rises = np.diff(bottom) > _RISE * heights[:-1]
    touches = left[1:] - right[:-1] < 2 * WORD_GAP * heights[:-1]
    for place in np.flatnonzero(rises & touches & ~is_cut).tolist():
        before, at = indexes[place : place + 2].tolist()
        rise = _baseline(characters, at, turn) - _baseline(characters, before, turn)
        is_return = heights[place] < 0.85 * heights[place + 1]  # from a lowered character
        if rise > _RISE * heights[place] and not is_return and EXPONENT.match(characters.plain, at):
            for between in range(before + 1, at):
                characters.chars[between] = characters.chars[between].strip()
            characters.chars[at] = "^" + characters.chars[at]
    if turn == 0:
        _mark_raised_shapes(characters, indexes, sides)


def _mark_raised_shapes(characters: PageCharacters, indexes: Indexes, sides: Floats) -> None:
    """Put `^` before a digit that stands on the baseline and has a raised shape, as a font's own superscripts do."""
    codes = characters.codes[indexes]
    widths = sides[:, 2] - sides[:, 0]
    is_digit = (codes >= ord("0")) & (codes <= ord("9"))
    is_narrower = widths[1:] < 0.9 * widths[:-1]
    is_after_a_word = ~is_digit[:-1] & ~np.roll(is_digit, 1)[:-1]
    may_be_raised = is_digit[1:] & (np.diff(indexes) == 1) & (is_narrower | is_after_a_word)
    for at in indexes[1:][may_be_raised].tolist():
        if _has_raised_shape(characters, at) and not _has_raised_shape(characters, at - 1):
            characters.chars[at] = "^" + characters.chars[at].removeprefix("^")


def _has_raised_shape(characters: PageCharacters, at: int) -> bool:
    if not characters.plain[at].isdigit():
        return False
    _, baseline = characters.origin(at)
    ink = characters.ink_box(at)
    return ink.bottom - baseline > _RAISED_SHAPE * ink.height > 0
