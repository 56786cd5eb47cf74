"""Finds struck words in a PDF. A word processor that saves a redline draws them as plain text with a line on top."""

from typing import Any

from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import bounds_of_objects, c

_THICKEST = 3  # points
_WIDEST_LETTER = 20  # points
# Where a strike lies in a character's height. An underline is below, and a table's rule outside.
_LOWEST = 0.3
_HIGHEST = 0.7
_COVERED = 0.6  # of the line's length; a chart's grid runs on far past the label that it crosses


def mark_drawn_strikes(page: Any, characters: PageCharacters) -> None:
    """Mark the characters that a thin level line is drawn through."""
    lines: dict[float, list[tuple[float, float]]] = {}
    for left, bottom, right, top in bounds_of_objects(page.raw, c.FPDF_PAGEOBJ_PATH):
        if top - bottom < min(_THICKEST, right - left):
            lines.setdefault((bottom + top) / 2, []).append((left, right))
    struck: set[int] = set()
    # Asking where each character is takes much longer than counting those that a line touches.
    for level, spans in lines.items():
        if characters.count_at(level, min(spans)[0], max(right for _, right in spans)):
            for left, right in spans:
                if characters.count_at(level, left, right) > (right - left) / _WIDEST_LETTER:
                    struck.update(_struck_by(left, right, level, characters))
    characters.strike(struck)


def _struck_by(left: float, right: float, level: float, characters: PageCharacters) -> list[int]:
    """List the characters that the line from `left` to `right`, at the height `level`, strikes."""
    widths = {
        index: box.right - box.left
        for index, box in characters.boxes.items()
        if box.bottom < level < box.top
        and _LOWEST < (level - box.bottom) / (box.top - box.bottom) < _HIGHEST
        and left <= box.centre[0] <= right
    }
    return list(widths) if sum(widths.values()) > _COVERED * (right - left) else []
