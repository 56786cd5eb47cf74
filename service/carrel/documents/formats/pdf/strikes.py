"""Struck words. A word processor that saves a redline as PDF draws them as plain text with a line on top."""

from typing import Any

from carrel.documents.formats.pdf.page_characters import Letters
from carrel.documents.formats.pdf.pdfium import bounds_of_objects, c

_THICKEST, _WIDEST_LETTER = 3, 20  # points
_LOWEST, _HIGHEST = 0.3, 0.7  # of a character's height; an underline is below, and a table's rule outside
_COVERED = 0.6  # of the line's length; a chart's grid runs on far past the label that it crosses


def strike_drawn(page: Any, letters: Letters) -> None:
    lines: dict[float, list[tuple[float, float]]] = {}
    for left, bottom, right, top in bounds_of_objects(page.raw, c.FPDF_PAGEOBJ_PATH):
        if top - bottom < min(_THICKEST, right - left):
            lines.setdefault((bottom + top) / 2, []).append((left, right))
    struck: set[int] = set()
    # Asking where each character is takes much longer than counting those that a line touches.
    for level, spans in lines.items():
        if letters.count_at(level, min(spans)[0], max(right for _, right in spans)):
            for left, right in spans:
                if letters.count_at(level, left, right) > (right - left) / _WIDEST_LETTER:
                    struck.update(_struck_by(left, right, level, letters))
    letters.strike(struck)


def _struck_by(left: float, right: float, level: float, letters: Letters) -> list[int]:
    widths = {
        at: box.right - box.left
        for at, box in letters.boxes.items()
        if box.bottom < level < box.top
        and _LOWEST < (level - box.bottom) / (box.top - box.bottom) < _HIGHEST
        and left <= box.centre[0] <= right
    }
    return list(widths) if sum(widths.values()) > _COVERED * (right - left) else []
