"""Sets a page's pieces into rows, from the top. A *row* is the pieces on one baseline, from the left."""

import re
from operator import attrgetter

from carrel.documents.formats.pdf.cuts import WORD_GAP
from carrel.documents.formats.pdf.pdfium import Box
from carrel.documents.formats.pdf.pieces import EXPONENT, Piece

Row = list[Piece]

# In heights of a line.
HALF_LINE = 0.72
WRAPPED = 1.4
"""The lines of one cell are no further apart."""
_SAME_BASELINE = 0.42
_HIGHEST_RAISED = 0.62
_SPACE = 0.45
_WIDEST_SPACE = 2.5
_NEXT_LINE = 1.7

_LONGEST_RAISED = 8  # characters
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
        elif _is_smaller(leader, piece):  # the first was a raised one
            leader = piece
        rows[-1].append(piece)
    rows = [_joined(sorted(row, key=attrgetter("left")), rules) if len(row) > 1 else row for row in rows]
    for at, row in enumerate(rows):
        if len(row) > 1:
            rows[at] = _without_wide_spaces(row, rows[max(at - 2, 0) : at] + rows[at + 1 : at + 3], rules)
    return rows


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


def straddles(row: Row, other: Row) -> bool:
    """Whether a piece of one row lies over two of the other."""
    return any(sum(map(piece.overlaps, other)) > 1 for piece in row)


def line_of(row: Row) -> str:
    return " ".join(piece.text for piece in row)


def _share_a_row(upper: Piece, lower: Piece) -> bool:
    if _is_smaller(upper, lower) and len(upper.text) <= _LONGEST_RAISED:
        return upper.baseline - lower.baseline < _HIGHEST_RAISED * lower.height
    smaller, larger = sorted((upper.height, lower.height))
    return upper.baseline - lower.baseline < _SAME_BASELINE * min(larger, 1.5 * smaller)


def _is_smaller(piece: Piece, other: Piece) -> bool:
    return piece.height < 0.85 * other.height


def _joined(row: Row, rules: Rules) -> Row:
    joined = row[:1]
    for piece in row[1:]:
        last = joined[-1]
        if piece.text == last.text and abs(piece.left - last.left) < 1:
            continue  # it is drawn twice, to look bold
        joint = _joint(last, piece, rules)
        if joint is None:
            joined.append(piece)
        else:
            last.extend(piece, joint)
    return joined


def _joint(last: Piece, piece: Piece, rules: Rules) -> str | None:
    """Return what stands between two pieces that belong together. None if they do not."""
    gap = (piece.left - last.right) / max(last.height, piece.height)
    if _LEADS_IN.fullmatch(last.text) and not _LEADS_IN.fullmatch(piece.text):
        return "" if last.text[-1] in "$€£¥(" else " "
    if _TRAILS.fullmatch(piece.text) and last.text[-1] in "0123456789)—–" and gap < 1.5:
        return ""
    if gap > _SPACE or (_LEADS_IN.match(piece.text) and is_number(last.text) and gap > WORD_GAP):
        return None
    if gap > WORD_GAP:
        return None if rules.part(last.right, piece.left, piece.baseline) else " "
    if gap < -0.4:  # one is drawn over the other, as a value is over the line that was left for it
        return " "
    is_raised = _is_smaller(piece, last) and piece.baseline - last.baseline > 0.15 * last.height
    return "^" if is_raised and EXPONENT.match(piece.text) else ""


def _without_wide_spaces(row: Row, neighbours: list[Row], rules: Rules) -> Row:
    """Join the words on the two sides of a gap that is only a wide space, as one after a sentence may be."""
    joined = row[:1]
    for piece in row[1:]:
        last = joined[-1]
        is_near = piece.left - last.right < _WIDEST_SPACE * piece.height
        if (
            is_near
            and not (is_number(piece.text) or is_number(last.text))
            and _is_amid_prose(last, piece, neighbours)
            and not rules.part(last.right, piece.left, piece.baseline)
        ):
            last.extend(piece)
        else:
            joined.append(piece)
    return joined


def _is_amid_prose(last: Piece, piece: Piece, neighbours: list[Row]) -> bool:
    """Whether the lines above and below run across the gap between two pieces, where a table's would not."""
    middle = (last.right + piece.left) / 2
    crossings = []
    for row in neighbours:
        near = [each for each in row if abs(each.baseline - piece.baseline) < _NEXT_LINE * piece.height]
        if any(each.left < middle and piece.left - 1 < each.right for each in near):
            crossings.append(True)
        elif any(map(piece.overlaps, near)):
            is_level = any(
                abs(each.left - piece.left) < 1 or abs(each.right - piece.right) < 1 for each in near
            )
            if is_level or not piece.text[0].islower():
                crossings.append(False)
    return bool(crossings) and all(crossings)
