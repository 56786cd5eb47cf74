"""Finds struck words in a PDF. A word processor that saves a redline draws them as plain text with a line on top."""

import numpy as np

from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box
from carrel.documents.formats.pdf.pieces import turned_sides

# Where a strike lies in a character's height. An underline is below, and a table's rule outside.
_LOWEST = 0.3
_HIGHEST = 0.7
_COVERED = 0.6  # of the line's length; a chart's grid runs on far past the label that it crosses


def mark_drawn_strikes(characters: PageCharacters, rules: list[Box], turn: int) -> None:
    """Mark the characters that a thin level line is drawn through. `turn` has set the rules upright."""
    levels: dict[float, list[Box]] = {}
    for rule in rules:
        if rule.height < rule.width:
            levels.setdefault((rule.bottom + rule.top) / 2, []).append(rule)
    if not levels:
        return
    left, bottom, right, top = turned_sides(characters.sides[characters.ink], turn).T
    lowest = bottom + _LOWEST * (top - bottom)
    highest = bottom + _HIGHEST * (top - bottom)
    struck: set[int] = set()
    for level, lines in levels.items():
        crossed = np.flatnonzero((lowest < level) & (level < highest))
        if not len(crossed):
            continue
        centres = (left[crossed] + right[crossed]) / 2
        for line in lines:
            under = crossed[(line.left <= centres) & (centres <= line.right)]
            if (right[under] - left[under]).sum() > _COVERED * line.width:
                struck.update(characters.ink[under].tolist())
    characters.strike(struck)
