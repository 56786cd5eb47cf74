"""Writes a block's rows as lines, and those that make a table as `| a |  | c |`, with wrapped cells on one line."""

from collections.abc import Iterator
from itertools import pairwise

from carrel.documents.formats.pdf.hyphens import unwrapped
from carrel.documents.formats.pdf.pieces import Piece
from carrel.documents.formats.pdf.rows import Row, Rules, is_amount, is_marker, is_number, line_of, spacing
from carrel.documents.formats.pdf.table_columns import Column, columns_of
from carrel.documents.formats.shared import text_marks

Cells = dict[int, list[Piece]]
"""A table's row: the lines of each cell that is not empty, by the index of its column."""

# Between baselines, in heights of a line.
_HALF_LINE = 0.72
_WRAPPED = 1.4
_BLANK_LINE = 2.2
_FAR = 6

_MOST_LONE_ROWS = 8  # in a table's first column, one after the other


def lines_of(rows: list[Row], rules: Rules) -> Iterator[str]:
    """Yield the text of a block, line by line."""
    done = 0
    for start, end in _table_spans(rows):
        columns = columns_of(rows[start:end], rules)
        if _is_table(rows[start:end], columns):
            yield from map(line_of, rows[done:start])
            yield from _table_lines(rows[start:end], columns, rules)
            done = end
    yield from map(line_of, rows[done:])


def _table_spans(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of rows that may be a table."""
    floor = 0
    at = 0
    while at < len(rows):
        if len(rows[at]) == 1:
            at += 1
            continue
        end, fullest = _end_of_table(rows, at)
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
            if is_after_blank and (_straddles(row, fullest) or _straddles(fullest, row)):
                break
            if len(row) >= len(fullest):
                fullest = row
        elif end < at or not (_is_overhang(row, fullest, distance) or _is_wrapped(row, distance)):
            continue
        end = at + 1
        is_after_blank = False
    return end, fullest


def _is_prose(row: Row, fullest: Row) -> bool:
    """Whether a row is a line of prose or a footnote, which runs from a table's first column into others."""
    if len(row) > 2 or (len(row) == 2 and not is_marker(row[0].text)):
        return False
    if row[0].left >= fullest[0].right:
        return False
    crossed = [piece for piece in fullest[1:] if row[0].left < piece.left < row[-1].right]
    return len(crossed) >= len(row) and (len(row) == 1 or (len(fullest) > 2 and row[1].overlaps(fullest[0])))


def _straddles(row: Row, other: Row) -> bool:
    """Whether a piece of one row lies over two of the other."""
    return any(sum(map(piece.overlaps, other)) > 1 for piece in row)


def _is_overhang(row: Row, fullest: Row, distance: float) -> bool:
    """Whether a row is one more line of a heading or a cell, above or below the rest of its table."""
    if len(row) > 1 or row[0].left < fullest[0].right:
        return False
    return distance < (_BLANK_LINE if is_amount(row[0].text) else _WRAPPED)


def _is_wrapped(row: Row, distance: float) -> bool:
    return distance < _HALF_LINE or (distance < _WRAPPED and row[0].text[0].islower())


def _is_table(rows: list[Row], columns: list[Column]) -> bool:
    """Whether pieces line up in columns, and are not merely a list's items or labels with their values."""
    split_rows = [row for row in rows if len(row) > 1]
    if len(split_rows) < 2 or all(map(_reads_as_a_line, split_rows)):
        return False
    lined_up = [column for column in columns if len(column.pieces) > 1]
    return len(lined_up) >= max(2, len(columns) / 3)


def _reads_as_a_line(row: Row) -> bool:
    if len(row) == 2 and is_marker(row[0].text) and not is_number(row[1].text):
        return True
    return len(row) % 2 == 0 and all(label.text.endswith(":") for label in row[::2])


def _table_lines(rows: list[Row], columns: list[Column], rules: Rules) -> Iterator[str]:
    lines: list[Cells] = [{} for _ in rows]
    for place, column in enumerate(columns):
        for index, piece in column.pieces.items():
            lines[index][place] = [piece]
    table = _unwrap(rows, lines, columns, rules)
    for cells in table:
        texts = ([piece.text for piece in cells.get(place, ())] for place in range(len(columns)))
        yield text_marks.row(map(unwrapped, texts))


def _unwrap(rows: list[Row], lines: list[Cells], columns: list[Column], rules: Rules) -> list[Cells]:
    """Join the lines that are one row of the table."""
    levels = rules.levels_across(columns[0].left, columns[-1].left + 5)
    is_ruled_off = [
        any(lower[0].baseline < level < upper[0].baseline for level in levels)
        for upper, lower in pairwise(rows)
    ]
    is_grid = _is_grid(lines, is_ruled_off)
    table = lines[:1]
    is_head = not _has_amounts(lines[0])
    for index, line in enumerate(lines[1:]):
        above = table[-1]
        distance = spacing(rows[index], rows[index + 1])
        is_head = is_head and not _has_amounts(line)
        if is_ruled_off[index] or _both_have_amounts(above, line):
            table.append(line)
        elif is_grid or _goes_on(above, line, distance) or (is_head and _is_stacked(above, line, distance)):
            for place, pieces in line.items():
                above.setdefault(place, []).extend(pieces)
        else:
            table.append(line)
    return table


def _is_grid(lines: list[Cells], is_ruled_off: list[bool]) -> bool:
    """Whether there is a rule under each row, and not just under the headings and above the total."""
    bands = [lines[:1]]
    for line, is_first in zip(lines[1:], is_ruled_off, strict=True):
        if is_first:
            bands.append([])
        bands[-1].append(line)
    if len(bands) < 3 or any(_both_have_amounts(*pair) for band in bands for pair in pairwise(band)):
        return False
    # A band whose lines are all full is several rows, unless its first cell is wrapped.
    full = max(map(len, lines))
    for band in bands[1:]:
        if sum(len(line) == full and _starts_afresh(line) for line in band) > 2:
            return False
    return True


def _starts_afresh(line: Cells) -> bool:
    return not any(pieces[0].text[0].islower() for pieces in line.values())


def _has_amounts(line: Cells) -> bool:
    return any(is_amount(pieces[-1].text) for pieces in line.values())


def _both_have_amounts(above: Cells, line: Cells) -> bool:
    """Whether joining two lines would put two amounts into one cell."""
    shared = above.keys() & line.keys()
    return any(is_amount(line[place][0].text) and is_number(above[place][-1].text) for place in shared)


def _goes_on(above: Cells, line: Cells, distance: float) -> bool:
    """Whether a line has the wrapped ends of the cells above it."""
    shared = above.keys() & line.keys()
    if distance < _HALF_LINE:  # cells of different heights are centred
        return not any(is_number(above[place][-1].text) for place in shared)
    if distance > _WRAPPED or not shared:
        return False
    if any(is_number(line[place][0].text) or is_number(above[place][-1].text) for place in shared):
        return False
    if 0 not in line:
        return 0 in above and shared == line.keys()
    if 0 not in above or above[0][-1].text.endswith(":") or not line[0][0].text[0].islower():
        return False
    is_label_alone = len(above) == 1 or len(line) == 1
    return is_label_alone or (not above[0][0].text[0].islower() and not _has_amounts(line))


def _is_stacked(above: Cells, line: Cells, distance: float) -> bool:
    """Whether a line is the lower part of the headings above it, each of which is over one column."""
    if distance > _WRAPPED or 0 in above or not above.keys() <= line.keys():
        return False
    lower = [pieces[0] for pieces in line.values()]
    if _straddles([pieces[-1] for pieces in above.values()], lower):
        return False
    return all(above[place][-1].overlaps(line[place][0]) for place in above)
