"""Gives a page's text as a person reads it: upright, column by column, and with its tables in rows.

Characters become pieces (`pieces.py`), and pieces rows (`rows.py`). The rows are split into blocks where prose
stands in columns (`columns.py`), and each block is written as lines and tables (`tables.py`).
"""

from dataclasses import replace

import numpy as np

from carrel.documents.formats.pdf import fields, right_to_left
from carrel.documents.formats.pdf.columns import blocks_of
from carrel.documents.formats.pdf.continued_tables import EarlierTables
from carrel.documents.formats.pdf.page_characters import Indexes, PageCharacters, as_typed
from carrel.documents.formats.pdf.pdfium import Box
from carrel.documents.formats.pdf.pieces import Piece, pieces_of
from carrel.documents.formats.pdf.rows import Rules, rows_of
from carrel.documents.formats.pdf.strikes import mark_drawn_strikes
from carrel.documents.formats.pdf.tables import BlockWriter
from carrel.documents.formats.shared.text_marks import one_line

_TALLEST_IN_A_LINE = 72  # points; a signature is lower, and a chart taller
_FIRST_IDEOGRAPH = 0x2E80


class PageLayout:
    """Lays out one page. Making it marks the characters that are struck."""

    def __init__(self, characters: PageCharacters, rules: list[Box], rotation: int) -> None:
        """`rotation` is the page's own, which counts only if it has no text to go by."""
        self._characters = characters
        self._rules = rules
        groups = characters.by_direction
        self._tilted = groups.get(None)
        self._groups = {turn: group for turn, group in groups.items() if turn is not None and len(group)}
        if self._groups.keys() == {0} and _runs_downwards(characters):
            self._groups = {270: self._groups[0]}
        self._turn = max(self._groups, key=lambda turn: len(self._groups[turn]), default=rotation)
        mark_drawn_strikes(characters, self._turned_rules(self._turn), self._turn)

    def text(
        self, values: list[fields.FieldValue], marks: list[tuple[str, Box]], earlier: EarlierTables
    ) -> str:
        """Return the text, with the fields' values and the marks where they stand.

        Text that runs another way than most, such as a note up the margin, comes last.
        """
        filled_in = fields.fill_in(self._characters, values, self._turn)
        pieces = self._pieces(self._turn)
        placed = [_placed(mark, box.turned(self._turn), pieces) for mark, box in marks]
        lines = text_lines(pieces + filled_in + placed, self._turned_rules(self._turn), earlier)
        for turn in sorted(self._groups.keys() - {self._turn}):
            lines += text_lines(self._pieces(turn), self._turned_rules(turn))
        if self._tilted is not None:
            lines += self._tilted_lines(self._tilted)
        return "\n".join(lines)

    def _turned_rules(self, turn: int) -> list[Box]:
        return [rule.turned(turn) for rule in self._rules] if turn else self._rules

    def _pieces(self, turn: int) -> list[Piece]:
        if turn not in self._groups:
            return []
        return pieces_of(self._characters, self._groups[turn], turn, self._turned_rules(turn))

    def _tilted_lines(self, indexes: Indexes) -> list[str]:
        """Give tilted text, such as a watermark, in the order of drawing."""
        places = np.searchsorted(self._characters.ink, indexes)
        runs = np.split(indexes, np.flatnonzero(np.diff(places) > 1) + 1)
        return [one_line(as_typed("".join(self._characters.chars[run[0] : run[-1] + 1]))) for run in runs]


def text_lines(pieces: list[Piece], rule_boxes: list[Box], earlier: EarlierTables | None = None) -> list[str]:
    """Return the lines of an upright page."""
    is_mirrored = right_to_left.prevails_in("".join(piece.text for piece in pieces))
    if is_mirrored:
        # In a mirror, its first column is at the left.
        rule_boxes = [box._replace(left=-box.right, right=-box.left) for box in rule_boxes]
        pieces = [replace(piece, left=-piece.right, right=-piece.left) for piece in pieces]
    rules = Rules(rule_boxes)
    writer = BlockWriter(rules, earlier or EarlierTables(), is_mirrored=is_mirrored)
    return [line for block in blocks_of(rows_of(pieces, rules), rules) for line in writer.lines_of(block)]


def _runs_downwards(characters: PageCharacters) -> bool:
    """Whether most characters stand under the one before, as Chinese and Japanese may."""
    if characters.plain.isascii() or np.median(characters.codes[characters.ink]) < _FIRST_IDEOGRAPH:
        return False
    left, bottom, right, _ = characters.sides[characters.ink].T
    is_under = (abs(np.diff(left)) < (right - left)[1:] / 2) & (np.diff(bottom) < 0)
    return bool(is_under.sum() > len(left) / 2)


def _placed(mark: str, box: Box, pieces: list[Piece]) -> Piece:
    """Make a mark's piece. It joins the line that it is drawn on, as a signature is, and else has its own."""
    piece = Piece.mark(mark, box._replace(right=box.left + 1))
    if box.height > _TALLEST_IN_A_LINE:
        return piece
    level = [
        each for each in pieces if box.bottom - each.height / 2 < each.baseline < box.top - each.height / 3
    ]

    def distance(line: Piece) -> float:
        across = max(line.left - box.right, box.left - line.right, 0)
        return across + abs(line.baseline - box.bottom - box.height / 4)

    if level:
        nearest = min(level, key=distance)
        piece.baseline = nearest.baseline
        piece.order = nearest.order
    return piece
