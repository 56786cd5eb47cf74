"""Reads CSV as people save it, and writes CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections import Counter
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from carrel.authoring.sheets import columns, spellings, tables
from carrel.authoring.sheets.tables import Table
from carrel.authoring.sheets.values import Cell, Formula, Rows, check_size
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.text import encodings

_DELIMITERS = "\t;|,"
"""Of two that split a file equally well, the earlier is less likely to be part of a value."""
_OTHER_DELIMITER = re.compile(r"[\t;|]")
_NO_DELIMITER = "\x1f"
_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_ROWS = 200
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_FENCED = re.compile(r"```\w*\r?\n(.*\n)```\s*", re.DOTALL)
_ONE_NUMBER = re.compile(r"\W{0,2}[0-9.]+(?:,[0-9.]+)*\W{0,2}")
_LIKE_A_FORMULA = re.compile(r"\s*(?:[=@].|[-+](?![0-9.,]*$))", re.DOTALL)


class Split(NamedTuple):
    """A CSV's texts, before they have types."""

    rows: list[list[str]]
    is_continental: bool
    """Whether it has the semicolons of countries that write a decimal comma."""
    first_line: int = 1
    """The line of the file on which the first row starts."""


def read(
    data: bytes, path: str, candidates: str, sheet: object, *, all_rows: bool, day_first: bool | None
) -> Table:
    """Read a CSV file. `candidates` are the encodings that it may have."""
    if sheet not in (None, 1):
        raise bad_argument("sheet", f"was given, but {quoted(path)} is text and has none.", "Leave it out.")
    encoding = encodings.detect(data, candidates, complete=False)
    if encoding is None:
        detail = f"{quoted(path)} is neither a workbook nor text."
        raise CarrelError("binary_file", detail, "Ask for a copy as XLSX, or as CSV in UTF-8.")
    text = encoding.show(data.removeprefix(encoding.bom))
    table = table_of(split(text), all_rows=all_rows, day_first=day_first)
    if encoding.guessed:
        table.remarks.append(f"The encoding is a guess: {encoding.name}.")
    if "\ufffd" in text:
        table.remarks.append("Some bytes are not text in the file's encoding, and read as \ufffd.")
    return table


def split(text: str) -> Split:
    """Split a CSV into its cells, at the delimiter that it declares or that fits it best."""
    text = text.removeprefix("\ufeff").removesuffix("\x1a")  # DOS ends a file with the latter
    first_line = 1
    if fenced := _FENCED.fullmatch(text):  # as a chat gives it
        text = fenced[1]
        first_line += 1
    declared = _DECLARATION.match(text)
    delimiter = declared[1] if declared else _delimiter(text[:_SAMPLE_CHARACTERS])
    check_size(text.count(delimiter) + max(text.count("\n"), text.count("\r")))
    lines = io.StringIO(text, newline="").readlines()
    rows = _rows(lines, delimiter)
    if declared:
        del rows[0]
        first_line += 1
    return Split(rows, delimiter == ";", first_line)


def table_of(texts: Split, *, all_rows: bool, day_first: bool | None) -> Table:
    """Make a table of texts: find its header, and give its columns their types."""
    start = tables.header_index(texts.rows)
    title = texts.rows[:start]
    body = texts.rows[start:]
    if not all_rows:
        body = [row for row in body if (row and row[0].strip()) or "".join(row).strip()]
    remarks = make_even(body)
    rows, doubts, _, unsure_dates = columns.typed(
        body, is_continental=texts.is_continental, day_first=day_first
    )
    if unsure_dates:
        doubts.append("Say which comes first in its dates with read_table(path, day_first=True), or False.")
    if all_rows:
        rows = [[text or None for text in row] for row in title] + rows
        width = max(map(len, rows), default=0)
        rows = [row + [None] * (width - len(row)) for row in rows]
    else:
        remarks = tables.title_remarks(title) + remarks
    return Table(rows, remarks + doubts + tables.entry_remarks(rows))


def make_even(rows: list[list[str]]) -> list[str]:
    """Give all rows one length, without empty columns at the end. Returns remarks on those that had another."""
    if not rows:
        return []
    if len(set(map(len, rows))) == 1 and any(row[-1] for row in rows if row):
        return []
    lengths = [len(row) for row in rows]
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    header_length = len(rows[0])
    width = max(map(len, rows))
    check_size(width * len(rows))
    longer = [f"rows[{index}]" for index, row in enumerate(rows) if len(row) > header_length]
    shorter = [f"rows[{index}]" for index, length in enumerate(lengths) if 0 < length < header_length]
    for row in rows:
        row += [""] * (width - len(row))
    remarks = []
    if longer:
        remarks.append(f"Longer than the header, so their cells may be out of place: {tables.some(longer)}.")
    if shorter:
        remarks.append(f"Shorter than the header, and filled up with empty cells: {tables.some(shorter)}.")
    return remarks


def write(sheets: dict[str, Rows], delimiter: str) -> tuple[bytes, list[str]]:
    """Return a CSV file of the one sheet, and remarks on it."""
    if len(sheets) > 1:
        raise bad_argument("rows", "has several sheets, and a CSV holds one.", "End the name in .xlsx.")
    (rows,) = sheets.values()
    guarded: list[str] = []
    target = io.StringIO()
    csv.writer(target, delimiter=delimiter).writerows([_field(cell, guarded) for cell in row] for row in rows)
    text = target.getvalue()
    remarks = []
    if guarded:
        texts = tables.some(quoted(each, 30) for each in guarded)
        remarks.append(f"An apostrophe keeps a spreadsheet from running these texts as formulas: {texts}.")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig"), remarks  # Excel needs the BOM


def _field(cell: Cell, guarded: list[str]) -> Cell:
    if isinstance(cell, str) and _LIKE_A_FORMULA.match(cell):
        guarded.append(cell)
        return f"'{cell}"
    if isinstance(cell, Formula):
        hint = "End the name in .xlsx, or compute the value."
        raise bad_argument("rows", "holds a formula, which a CSV cannot store with its result.", hint)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return float(f"{cell:.15g}")  # as a sheet shows it: 0.3, and not 0.30000000000000004
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        sign = "-" if cell.days < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return cell


def _delimiter(sample: str) -> str:
    """Choose the delimiter that splits most rows, and of two such the one that splits them more evenly."""
    lines = io.StringIO(sample, newline="").readlines()
    if any("," not in line and _OTHER_DELIMITER.search(line) for line in lines):  # such as a header
        lines = list(map(_without_decimal_commas, lines))
    scores = {delimiter: _fit(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if not any(scores[best]):
        return _NO_DELIMITER
    header, *body = filter(None, map(str.strip, lines))
    is_one_column = best == "," and "," not in header and all(map(_ONE_NUMBER.fullmatch, body))
    return _NO_DELIMITER if is_one_column else best


def _without_decimal_commas(line: str) -> str:
    """Take a line's commas out if all are in amounts that stand between other delimiters."""
    cells = [cell.strip().strip('"') for cell in _OTHER_DELIMITER.split(line)]
    with_commas = [cell for cell in cells if "," in cell]
    if len(cells) > 1 and all(len(cell) <= spellings.LONGEST for cell in with_commas):
        return line.replace(",", "") if all(map(spellings.read_number, with_commas)) else line
    return line


def _fit(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Count the rows that a delimiter splits, and those with the usual number of cells.

    Both are 0 if it seems only part of some values.
    """
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    lengths = [len(row) for row in islice(reader, _SAMPLE_ROWS) if row]
    several = [length for length in lengths if length > 1]
    if not several:
        return 0, 0
    count = max(Counter(several).values())
    from_first = len(lengths) - lengths.index(several[0])
    is_table = lengths[0] > 1 or (count > 1 and 2 * len(several) > from_first)
    return (len(several), count) if is_table else (0, 0)


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """Split lines into cells. A stray quote is let pass, unless it would swallow the lines after it."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    done = 0
    while True:
        try:
            for row in reader:
                rows.append(row)
                done = reader.line_num
            return rows
        except csv.Error:
            if reader.line_num > done + 1 or len(lines[done]) > csv.field_size_limit():
                raise CarrelError(
                    "invalid_argument",
                    f"In line {done + 1} of the CSV a quote is not closed, or a cell has more than "
                    f"{csv.field_size_limit():,} characters.",
                    "Close the quote there. A quote within a quoted cell is written twice.",
                ) from None
            mended = _with_doubled_quotes(lines[done], delimiter)
            rows += csv.reader([mended], delimiter=delimiter, skipinitialspace=True)
            done += 1


def _with_doubled_quotes(line: str, delimiter: str) -> str:
    """Double the quotes within quoted cells, where a program has not: `"To "Bo" for rent, May"`."""
    border = re.escape(delimiter)
    start = rf'(?:^|(?<={border})) *"'
    end = rf'" *(?={border}|[\r\n]*$)'
    well_formed = rf'{start}(?:[^"]|"")*+{end}'
    with_strays = rf'{start}((?:(?!{border} *").)*?){end}'

    def doubled(cell: re.Match[str]) -> str:
        return cell[0] if cell[1] is None else '"' + cell[1].replace('"', '""') + '"'

    return re.sub(f"{well_formed}|{with_strays}", doubled, line)
