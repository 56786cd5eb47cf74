"""Sets a page's pieces into rows, from the top. A *row* is the pieces on one baseline, from the left."""

import re
from itertools import pairwise
from operator import attrgetter

from carrel.documents.formats.pdf.pdfium import Box
from carrel.documents.formats.pdf.pieces import WORD_GAP, Piece

Row = list[Piece]

# In heights of a line.
_SAME_BASELINE = 0.42
_SPACE = 0.45
_WIDEST_JUSTIFIED_SPACE = 3

_LEADS_IN = re.compile(r"[$€£¥(•·▪●◦○■➢]|[A-Z]{1,2}\$")
_TRAILS = re.compile(r"\)?%\)?|\)")
_NUMBER = re.compile(r"[-+−–—(~$€£¥ ]*(?:\d[\d.,'’ ]*|[-–—])[-)%~$€£¥ ]*(?:\^\d+|\(\w\)|[A-Z]{2,3})?")
_YEAR = re.compile(r"(?:19|20)\d\d(?:\^\d+| ?\(\w\))?")
_MARKER = re.compile(r"\(?(?:\d{1,3}(?:\.\d{1,2})*|[a-zA-Z]|[ivxlIVXL]{1,6})[.)]?|[^\w\s]{1,3}")


class Rules:
    """A page's level and upright lines, once it is turned upright."""

    def __init__(self, boxes: list[Box]) -> None:
        self._level = [box for box in boxes if box.width > box.height]
        self._upright = [box for box in boxes if box.height > max(box.width, 5)]

    def part(self, left: float, right: float, baseline: float) -> bool:
        """Whether an upright line crosses a baseline between `left` and `right`."""
        return any(
            left - 1 <= rule.right and rule.left <= right + 1 and rule.bottom <= baseline + 2 <= rule.top
            for rule in self._upright
        )

    def levels_across(self, left: float, right: float) -> list[float]:
        """Return the heights of the level lines that reach from `left` to `right`, be it in several strokes."""
        reached: dict[int, float] = {}
        for rule in sorted(self._level):
            level = round((rule.bottom + rule.top) / 2)
            if rule.left <= reached.get(level, left) + 2:
                reached[level] = max(reached.get(level, left), rule.right)
        return sorted(level for level, end in reached.items() if end >= right - 2 and end > left)


def rows_of(pieces: list[Piece], rules: Rules) -> list[Row]:
    """Sort pieces into rows, and join those that belong together, such as an amount and its currency."""
    rows: list[Row] = []
    leader = None
    for piece in sorted(pieces, key=attrgetter("baseline"), reverse=True):
        if leader is None or not _share_a_row(leader, piece):
            rows.append([])
            leader = piece
        elif piece.height > 1.2 * leader.height:  # the first was a raised one
            leader = piece
        rows[-1].append(piece)
    return [_joined(sorted(row, key=attrgetter("left")), rules) if len(row) > 1 else row for row in rows]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_amount(text: str) -> bool:
    """Whether it is a number, but not a year, which may head a column."""
    return is_number(text) and not _YEAR.fullmatch(text)


def is_marker(text: str) -> bool:
    """Whether it may be the number or bullet of a list's item."""
    return bool(_MARKER.fullmatch(text))


def height_of(row: Row) -> float:
    return max(piece.height for piece in row)


def spacing(upper: Row, lower: Row) -> float:
    """Return the distance between two rows' baselines, in heights of a line."""
    return (upper[-1].baseline - lower[-1].baseline) / min(height_of(upper), height_of(lower))


def line_of(row: Row) -> str:
    return " ".join(piece.text for piece in row)


def _share_a_row(upper: Piece, lower: Piece) -> bool:
    smaller, larger = sorted((upper.height, lower.height))
    return upper.baseline - lower.baseline < _SAME_BASELINE * min(larger, 1.5 * smaller)


def _joined(row: Row, rules: Rules) -> Row:
    if _is_justified(row):
        for piece in row[1:]:
            row[0].extend(piece)
        return row[:1]
    joined = row[:1]
    for piece in row[1:]:
        last = joined[-1]
        gap = (piece.left - last.right) / min(last.height, piece.height)
        if piece.text == last.text and abs(piece.left - last.left) < 1:
            continue  # it is drawn twice, to look bold
        if _LEADS_IN.fullmatch(last.text) and not _LEADS_IN.fullmatch(piece.text):
            last.extend(piece, "" if last.text[-1] in "$€£¥(" else " ")
        elif _TRAILS.fullmatch(piece.text) and last.text[-1] in "0123456789)—–" and gap < 1.5:
            last.extend(piece, "")
        elif (
            gap > _SPACE
            or (_LEADS_IN.match(piece.text) and is_number(last.text))
            or (gap > WORD_GAP and rules.part(last.right, piece.left, piece.baseline))
        ):
            joined.append(piece)
        else:
            last.extend(piece, "" if -0.3 < gap < WORD_GAP else " ")
    return joined


def _is_justified(row: Row) -> bool:
    """Whether it is one line of prose, whose spaces are all stretched alike."""
    if len(row) < 3 or sum(piece.text[0].islower() for piece in row) < len(row) / 2:
        return False
    gaps = [after.left - before.right for before, after in pairwise(row)]
    height = row[0].height
    return max(gaps) < _WIDEST_JUSTIFIED_SPACE * height and max(gaps) - min(gaps) < 0.15 * height
