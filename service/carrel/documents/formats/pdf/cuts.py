"""Tells where a piece of a line ends: at a wide gap, at a rule, or where the next character is elsewhere."""

import numpy as np
from numpy.typing import NDArray

from carrel.documents.formats.pdf.page_characters import Floats, Indexes, PageCharacters
from carrel.documents.formats.pdf.pdfium import Box

Flags = NDArray[np.bool_]

# All in heights of a line.
WORD_GAP = 0.12
_SIGN_GAP = 0.3
_WIDE_GAP = 0.55
_WIDEST_JUSTIFIED = 2.5

_SHORTEST_RULE = 5  # points
_CURRENCY_CODES = [ord(sign) for sign in "$€£¥"]


def cuts(characters: PageCharacters, indexes: Indexes, sides: Floats, rules: list[Box]) -> Flags:
    """Tell for each character but the last whether a piece ends with it."""
    left, bottom, right, top = sides.T
    codes = characters.codes[indexes]
    widths = right - left
    heights = np.maximum(top - bottom, 1)
    gaps = left[1:] - right[:-1]
    lower = np.minimum(heights[1:], heights[:-1])
    higher = np.maximum(heights[1:], heights[:-1])
    shared_height = np.minimum(top[1:], top[:-1]) - np.maximum(bottom[1:], bottom[:-1])
    # In a typewriter's font a space is as wide as a letter.
    widest_space = np.clip(1.15 * np.minimum(widths[1:], widths[:-1]), _WIDE_GAP * higher, higher)
    is_cut: Flags = gaps > widest_space
    is_cut[_justified_spaces(characters, indexes, gaps / higher)] = False
    is_cut |= shared_height < 0.3 * lower
    is_cut |= right[1:] < left[:-1] - 0.5 * higher
    is_cut |= higher > 2.5 * lower
    # A currency's sign stands at the left of its cell, which may be close to the amount before.
    is_lone_sign = np.isin(codes[1:-1], _CURRENCY_CODES) & (gaps[1:] > _SIGN_GAP * higher[1:])
    is_cut[:-1] |= is_lone_sign & (gaps[:-1] > WORD_GAP * higher[:-1])
    # What is filled in on a line of underscores is drawn apart, and must come before the next label.
    is_blank = codes == ord("_")
    is_cut[1:] |= is_blank[:-2] & is_blank[1:-1] & ~is_blank[2:] & (gaps[1:] > WORD_GAP * higher[1:])
    # What was written over hidden words is drawn apart too, and must come before the rest of their line.
    if characters.hidden_ends:
        is_cut |= np.isin(indexes[:-1], characters.hidden_ends) & (gaps > WORD_GAP * higher)
    _cut_at_rules(is_cut, sides, rules)
    return is_cut


def _justified_spaces(characters: PageCharacters, indexes: Indexes, gaps: Floats) -> Indexes:
    """Find the spaces that are stretched to fill a line. Each is as wide as the next, and amid a sentence."""
    spaces = np.flatnonzero(abs(gaps) > WORD_GAP)
    widths = gaps[spaces]
    are_alike = (abs(np.diff(widths)) < 0.1) & (widths[1:] > _SIGN_GAP) & (widths[1:] < _WIDEST_JUSTIFIED)
    found = []
    for at in np.flatnonzero(are_alike).tolist():
        pair = spaces[at : at + 2]
        firsts = [characters.plain[first] for first in indexes[pair + 1]]
        if any(first.isalpha() and not first.isupper() for first in firsts):
            found += [space for space in pair if characters.is_beside_a_space(int(indexes[space]))]
    return np.array(found, np.intp)


def _cut_at_rules(is_cut: Flags, sides: Floats, rules: list[Box]) -> None:
    upright = [rule for rule in rules if rule.height > max(rule.width, _SHORTEST_RULE)]
    if not upright:
        return
    left, bottom, right, top = sides.T
    spaces = np.flatnonzero(~is_cut & (left[1:] - right[:-1] > WORD_GAP * (top - bottom)[1:]))
    middles = (bottom[spaces] + top[spaces]) / 2
    starts = right[spaces] - 1
    ends = left[spaces + 1] + 1
    for rule in upright:
        x = rule.centre[0]
        is_cut[spaces[(rule.bottom < middles) & (middles < rule.top) & (starts <= x) & (x <= ends)]] = True
