"""Writes a block's rows as lines, and those that make a table as `| a |  | c |`, with wrapped cells on one line."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from carrel.documents.formats.pdf import right_to_left
from carrel.documents.formats.pdf.continued_tables import EarlierTables, Grid
from carrel.documents.formats.pdf.hyphens import unwrapped
from carrel.documents.formats.pdf.rows import (
    HALF_LINE,
    WRAPPED,
    Row,
    Rules,
    is_amount,
    is_marker,
    is_number,
    line_of,
    spacing,
    straddles,
)
from carrel.documents.formats.pdf.table_columns import Column, columns_of
from carrel.documents.formats.pdf.wrapped_cells import Cells, table_rows
from carrel.documents.formats.shared import text_marks

# Between baselines, in heights of a line.
_BLANK_LINE = 2.2
_FAR = 6

_MOST_LONE_ROWS = 8  # in a table's first column, one after the other


class BlockWriter:
    """Writes the blocks of one page. It `is_mirrored` if it is read from the right."""

    def __init__(self, rules: Rules, earlier: EarlierTables, *, is_mirrored: bool) -> None:
        self._rules = rules
        self._earlier = earlier
        self._is_mirrored = is_mirrored

    def lines_of(self, rows: list[Row]) -> Iterator[str]:
        """Yield the text of a block, line by line."""
        rows = _levelled(rows)
        done = 0
        for start, end in _table_spans(rows, self._rules):
            if table := self._table_lines(rows[start:end]):
                yield from map(self._line, rows[done:start])
                yield from table
                done = end
        yield from map(self._line, rows[done:])

    def _line(self, row: Row) -> str:
        is_reversed = self._is_mirrored and self._runs_against_its_page([row])
        return line_of(row[::-1] if is_reversed else row)

    def _table_lines(self, rows: list[Row]) -> list[str]:
        """Write rows as a table. Empty if they make none."""
        columns = columns_of(rows, self._rules)
        is_table = _is_table(rows, columns) or _is_ruled(rows, self._rules)
        continued = self._earlier.continued_by(columns) if is_table or _is_lone_entry(rows) else None
        if continued:
            grid, places = continued
        elif is_table:
            grid = Grid(columns, self._runs_against_its_page(rows))
            places = list(range(len(columns)))
        else:
            return []
        self._earlier.add(grid)
        lines = []
        for cells in _cells(rows, columns, self._rules):
            texts = [""] * len(grid.columns)
            for index, pieces in cells.items():
                texts[places[index]] = unwrapped([piece.text for piece in pieces])
            lines.append(text_marks.row(texts[::-1] if grid.is_reversed else texts))
        return lines

    def _runs_against_its_page(self, rows: list[Row]) -> bool:
        """Whether rows are read from the other side, as an English table on an Arabic page is."""
        text = " ".join(map(line_of, rows))
        if self._is_mirrored:
            return any(map(str.isalpha, text)) and not right_to_left.occurs_in(text)
        return right_to_left.prevails_in(text)


def _levelled(rows: list[Row]) -> list[Row]:
    """Make one row of two that stand side by side and half a line apart, as centred cells do."""
    levelled = rows[:1]
    for row in rows[1:]:
        above = levelled[-1]
        if spacing(above, row) < HALF_LINE and not any(any(map(piece.overlaps, above)) for piece in row):
            levelled[-1] = sorted(above + row, key=attrgetter("left"))
        else:
            levelled.append(row)
    return levelled


def _table_spans(rows: list[Row], rules: Rules) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of rows that may be a table."""
    floor = 0
    at = 0
    while at < len(rows):
        if len(rows[at]) == 1 or _reads_as_a_line(rows[at]):
            at += 1
            continue
        end, fullest = _end_of_table(rows, at)
        end = _end_of_last_cells(rows, at, end, fullest, rules)
        start = at
        while start > floor and _is_overhang(rows[start - 1], fullest, spacing(rows[start - 1], rows[start])):
            start -= 1
        yield start, end
        floor = end
        at = end


def _end_of_table(rows: list[Row], start: int) -> tuple[int, Row]:
    """Return the end of the table that starts there, and its fullest row."""
    fullest = rows[start]
    end = start + 1
    is_after_blank = False
    for at in range(start + 1, len(rows)):
        row = rows[at]
        distance = spacing(rows[at - 1], row)
        is_after_blank = is_after_blank or distance > _BLANK_LINE
        if distance > _FAR or at - end >= _MOST_LONE_ROWS or _is_prose(row, fullest):
            break
        if len(row) > 1:
            if is_after_blank and _starts_another(row, fullest):
                break
            if is_after_blank and end == start + 1 and _reads_as_a_line(row):
                break  # what seemed a row of headings is a running head
            if len(row) >= len(fullest):
                fullest = row
        elif end < at or not (_is_overhang(row, fullest, distance) or _is_wrapped(row, distance)):
            continue
        end = at + 1
        is_after_blank = False
    return end, fullest


def _end_of_last_cells(rows: list[Row], start: int, end: int, fullest: Row, rules: Rules) -> int:
    """Return a table's end with the further lines of its last row, which a rule under them shows to be its own."""
    if end == len(rows) or len(rows[end]) > 1 or spacing(rows[end - 1], rows[end]) > _BLANK_LINE:
        return end
    levels = rules.levels_across(fullest[0].left, fullest[-1].right)
    below = [level for level in levels if level < rows[end - 1][0].baseline]
    between = [level for level in levels[len(below) :] if level < rows[start][0].baseline]
    if not below or len(between) < 2:
        return end
    within = [row for row in rows[end:] if row[0].baseline > below[-1]]
    if not within or any(len(row) > 1 or straddles(row, fullest) for row in within):
        return end
    last = within[-1][0]
    return end + len(within) if last.baseline - below[-1] < WRAPPED * last.height else end


def _is_prose(row: Row, fullest: Row) -> bool:
    """Whether a row is a line of prose or a footnote, which runs from a table's first column into others."""
    if len(row) > 2 or (len(row) == 2 and not is_marker(row[0].text)):
        return False
    if row[0].left >= fullest[0].right:
        return False
    crossed = [piece for piece in fullest[1:] if row[0].left < piece.left < row[-1].right]
    return len(crossed) >= len(row) and (len(row) == 1 or (len(fullest) > 2 and row[1].overlaps(fullest[0])))


def _starts_another(row: Row, fullest: Row) -> bool:
    """Whether a row does not fit the table above it."""
    if straddles(row, fullest) or straddles(fullest, row):
        return True
    if any(is_amount(piece.text) for piece in row) or not any(is_amount(piece.text) for piece in fullest):
        return False
    return sum(not any(map(piece.overlaps, fullest)) for piece in row) >= 2  # new headings


def _is_overhang(row: Row, fullest: Row, distance: float) -> bool:
    """Whether a row is one more line of a heading or a cell, above or below the rest of its table."""
    if len(row) > 1 or row[0].left < fullest[0].right:
        return False
    return distance < (_BLANK_LINE if is_amount(row[0].text) else WRAPPED)


def _is_wrapped(row: Row, distance: float) -> bool:
    return distance < HALF_LINE or (distance < WRAPPED and row[0].text[0].islower())


def _is_table(rows: list[Row], columns: list[Column]) -> bool:
    """Whether pieces line up in columns."""
    split_rows = [row for row in rows if len(row) > 1]
    if len(split_rows) < 2:
        return False
    if _is_prose_with_wide_spaces(split_rows, columns):
        return False
    lined_up = [column for column in columns if len(column.pieces) > 1]
    return len(lined_up) >= max(2, len(columns) / 3)


def _is_ruled(rows: list[Row], rules: Rules) -> bool:
    """Whether upright lines part all pieces of several rows, which then need not line up."""
    split_rows = [row for row in rows if len(row) > 1]
    neighbours = (pair for row in split_rows for pair in pairwise(row))
    return len(split_rows) > 1 and all(
        rules.part(one.right, other.left, one.baseline) for one, other in neighbours
    )


def _is_prose_with_wide_spaces(split_rows: list[Row], columns: list[Column]) -> bool:
    """Whether narrow gaps merely happen to lie under one another, in a few lines."""
    if len(split_rows) > 3:
        return False
    if all(left.right > right.left for left, right in pairwise(columns)):
        return True
    neighbours = [pair for row in split_rows for pair in pairwise(row)]
    if any(is_number(right.text) or right.left - left.right > 2 * right.height for left, right in neighbours):
        return False
    starts = sorted(right.left for _, right in neighbours)
    is_lined_up = any(other - one < 0.03 for one, other in pairwise(starts))
    return not is_lined_up and any(
        left.text.count(" ") >= 3 or left.text[-1] in ".,;" for left, _ in neighbours
    )


def _reads_as_a_line(row: Row) -> bool:
    """Whether a row is an item of a list, or labels with their values."""
    *markers, last = row
    if all(is_marker(piece.text) for piece in markers) and not is_number(last.text):
        return True
    are_labels = [piece.text.endswith(":") for piece in row]
    return are_labels == [True, False] * (len(row) // 2)


def _is_lone_entry(rows: list[Row]) -> bool:
    """Whether one row may be the last of an earlier table. A footer with its page's number is not."""
    split_rows = [row for row in rows if len(row) > 1]
    if len(split_rows) != 1:
        return False
    return any(is_amount(piece.text) and not piece.text.strip("-–— ").isdigit() for piece in split_rows[0])


def _cells(rows: list[Row], columns: list[Column], rules: Rules) -> list[Cells]:
    lines: list[Cells] = [{} for _ in rows]
    for place, column in enumerate(columns):
        for index, piece in column.pieces.items():
            lines[index][place] = [piece]
    levels = rules.levels_across(columns[0].left, columns[-1].left + 5)
    return table_rows(rows, lines, levels)
