"""Cuts a page's characters into pieces. A *piece* is a stretch of one line with no wide gap or rule in it.

It is a line of prose, or a line of a table's cell. The page is turned first, so that its text is upright.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from carrel.documents.formats.pdf import right_to_left
from carrel.documents.formats.pdf.page_characters import Floats, Indexes, PageCharacters, as_typed
from carrel.documents.formats.pdf.pdfium import Box

# All in heights of a line.
WORD_GAP = 0.12
_WIDE_GAP = 0.55
_SIGN_GAP = 0.3
_RISE = 0.15
_DESCENT = 0.2

_MARK_HEIGHT = 10  # points
_CURRENCY_CODES = [ord(sign) for sign in "$€£¥"]
_EXPONENT = re.compile(r"[-+−]?\d|[a-z](?![^\W\d])")  # and not the `st` of `1st`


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


def turned_sides(sides: Floats, turn: int) -> Floats:
    """Do as `Box.turned` does, for many boxes."""
    for _ in range(turn // 90):
        left, bottom, right, top = sides.T
        sides = np.stack([bottom, -right, top, -left], axis=1)
    return sides


def pieces_of(characters: PageCharacters, indexes: Indexes, turn: int, rules: list[Box]) -> list[Piece]:
    """Cut the characters at `indexes` into pieces. `turn` sets them upright, as the `rules` are already."""
    is_mixed = right_to_left.occurs_in(characters.plain)
    if is_mixed:
        indexes = _from_left_to_right(characters, indexes, turn)
    sides = turned_sides(characters.sides[indexes], turn)
    heights = np.maximum(sides[:, 3] - sides[:, 1], 1)
    is_cut = _cuts(sides, heights, characters.codes[indexes], rules)
    if not is_mixed:
        is_cut |= _skips_ink(characters, indexes)
        _mark_raised(characters, indexes, sides, is_cut, turn)
    starts = np.flatnonzero(np.concatenate(([True], is_cut)))
    ends = np.append(starts[1:], len(indexes))
    tallest = np.maximum.reduceat(heights, starts)
    # The baseline is that of the first character that is not small, as a raised one is.
    full_sized = np.flatnonzero(heights >= 0.8 * np.repeat(tallest, ends - starts))
    samples = full_sized[np.searchsorted(full_sized, starts)]
    if is_mixed:
        spans = zip(starts, ends, strict=True)
        texts = [
            right_to_left.text_of(characters, indexes[start:end], sides[start:end]) for start, end in spans
        ]
    else:
        spans = zip(indexes[starts].tolist(), indexes[ends - 1].tolist(), strict=True)
        texts = ["".join(characters.chars[first : last + 1]) for first, last in spans]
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


def _from_left_to_right(characters: PageCharacters, indexes: Indexes, turn: int) -> Indexes:
    """Sort characters by where they stand. PDFium's own order is wrong where scripts run both ways."""
    left, bottom, right, top = turned_sides(characters.sides[indexes], turn).T
    baselines = np.array([_baseline(characters, at, turn) for at in indexes.tolist()])
    downwards = np.argsort(-baselines, kind="stable")
    steps = -np.diff(baselines[downwards])
    lines = np.zeros(len(indexes), np.intp)
    lines[downwards[1:]] = np.cumsum(steps > 0.3 * np.median(top - bottom))
    return indexes[np.lexsort((left + right, lines))]


def _cuts(sides: Floats, heights: Floats, codes: NDArray[np.uint32], rules: list[Box]) -> NDArray[np.bool_]:
    """Tell for each character but the last whether a piece ends with it."""
    left, bottom, right, top = sides.T
    widths = right - left
    gaps = left[1:] - right[:-1]
    lower = np.minimum(heights[1:], heights[:-1])
    higher = np.maximum(heights[1:], heights[:-1])
    shared_height = np.minimum(top[1:], top[:-1]) - np.maximum(bottom[1:], bottom[:-1])
    # In a typewriter's font a space is as wide as a letter.
    widest_space = np.clip(1.15 * np.minimum(widths[1:], widths[:-1]), _WIDE_GAP * higher, higher)
    is_cut: NDArray[np.bool_] = (gaps > widest_space) | (shared_height < 0.3 * lower)
    is_cut |= right[1:] < left[:-1] - 0.5 * higher
    is_cut |= higher > 2.5 * lower
    # A currency's sign stands at the left of its cell, which may be close to the amount before.
    is_lone_sign = np.isin(codes[1:-1], _CURRENCY_CODES) & (gaps[1:] > _SIGN_GAP * higher[1:])
    is_cut[:-1] |= is_lone_sign & (gaps[:-1] > WORD_GAP * higher[:-1])
    if upright := [rule for rule in rules if rule.height > max(rule.width, _MARK_HEIGHT / 2)]:
        spaces = np.flatnonzero(~is_cut & (gaps > WORD_GAP * lower))
        middles = (bottom[spaces] + top[spaces]) / 2
        for rule in upright:
            x = rule.centre[0]
            is_beside = (rule.bottom < middles) & (middles < rule.top)
            is_cut[spaces[is_beside & (right[spaces] <= x + 1) & (x - 1 <= left[spaces + 1])]] = True
    return is_cut


def _skips_ink(characters: PageCharacters, indexes: Indexes) -> NDArray[np.bool_]:
    """Tell for each character but the last whether text of another direction is drawn before the next."""
    return np.diff(np.searchsorted(characters.ink, indexes)) > 1


def _mark_raised(
    characters: PageCharacters, indexes: Indexes, sides: Floats, is_cut: NDArray[np.bool_], turn: int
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
        if rise > _RISE * heights[place] and not is_return and _EXPONENT.match(characters.plain, at):
            characters.chars[before + 1 : at] = [""] * (at - before - 1)
            characters.chars[at] = "^" + characters.chars[at]
