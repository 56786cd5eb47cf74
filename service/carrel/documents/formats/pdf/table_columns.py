"""Finds a table's columns, from where the pieces of its rows stand."""

from dataclasses import dataclass

from carrel.documents.formats.pdf.pieces import Piece
from carrel.documents.formats.pdf.rows import Row, Rules, is_amount


@dataclass(slots=True)
class Column:
    left: float
    right: float
    pieces: dict[int, Piece]
    """By the index of their row."""

    def absorb(self, other: "Column") -> None:
        self.left = min(self.left, other.left)
        self.right = max(self.right, other.right)
        self.pieces |= other.pieces


def columns_of(rows: list[Row], rules: Rules) -> list[Column]:
    """Give each piece its column. The fullest rows come first, since they show the columns best."""
    columns: list[Column] = []
    for index in sorted(range(len(rows)), key=lambda index: (-len(rows[index]), -index)):
        for piece in rows[index]:
            _place(piece, index, columns)
    columns.sort(key=lambda column: column.left)
    joined = columns[:1]
    for column in columns[1:]:
        if _is_one_column(joined[-1], column, rules):
            joined[-1].absorb(column)
        else:
            joined.append(column)
    return joined


def _place(piece: Piece, index: int, columns: list[Column]) -> None:
    own = Column(piece.left, piece.right, {index: piece})
    touched = [
        column
        for column in columns
        if column.left < piece.right and piece.left < column.right and index not in column.pieces
    ]
    if not touched:
        columns.append(own)
    elif len(touched) == 1:
        touched[0].absorb(own)
    elif is_amount(piece.text) and piece.text[0] in "$€£¥":
        # Only its currency is further left.
        max(touched, key=lambda column: column.left).pieces[index] = piece
    else:  # it spans them, so it stands in the first and does not widen it
        min(touched, key=lambda column: column.left).pieces[index] = piece


def _is_one_column(left: Column, right: Column, rules: Rules) -> bool:
    """Whether two neighbours are one, as a heading that is set to the left is with amounts set to the right."""
    if not left.pieces.keys().isdisjoint(right.pieces):
        return False
    if left.right > right.left:
        return True
    baselines = [next(iter(column.pieces.values())).baseline for column in (left, right)]
    if any(rules.part(left.right, right.left, baseline) for baseline in baselines):
        return False
    return any(_heads(*pair) or _has_no_values(pair[0]) for pair in ((left, right), (right, left)))


def _heads(upper: Column, lower: Column) -> bool:
    """Whether one column has only words, which are all above the other, or above its amounts."""
    amounts = [index for index, piece in lower.pieces.items() if is_amount(piece.text)]
    is_above = max(upper.pieces) < min(amounts or lower.pieces)
    return is_above and not any(is_amount(piece.text) for piece in upper.pieces.values())


def _has_no_values(column: Column) -> bool:
    """Whether it has only dashes, which are often centred among amounts that are not."""
    return all(piece.text in ("-", "–", "—") for piece in column.pieces.values())
