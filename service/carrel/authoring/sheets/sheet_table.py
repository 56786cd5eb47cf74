"""Reads one sheet of a workbook as a `Table`. It runs in the child process."""

import io
import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from carrel.authoring.sheets import csv_files, spellings, tables
from carrel.authoring.sheets.calculation import Calculation
from carrel.authoring.sheets.tables import Table, some
from carrel.authoring.sheets.values import Rows, check_size
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents import Limits, UnreadableError
from carrel.documents.document_text import Gap
from carrel.documents.formats.sheets import ods, spreadsheetml, xls, xlsx
from carrel.documents.formats.sheets.cells import CellGrid, Reader, read_cells, writer_into
from carrel.documents.formats.sheets.grid import cell_name, column_letters
from carrel.errors import quoted

READERS: dict[str, Reader] = {
    "xlsx": xlsx.read,
    "xls": xls.read,
    "ods": ods.read,
    "spreadsheetml": spreadsheetml.read,
}
_ERROR = re.compile(r"#[A-Z/0_]+[!?]|#N/A")
_BORDER = re.compile(r"(?<!\\)\|")
_MOST_SHEETS_NAMED = 30


def read_sheet(
    kind: str,
    data: bytes,
    limits: Limits,
    wanted: str | int | None,
    all_rows: bool,
    *,
    may_compute: bool = True,
) -> Table:
    """Read a sheet of a format that is among the `READERS`."""

    def prepare(sheets: list[CellGrid]) -> None:
        *earlier, sheet = sheets
        sheet.keeps_text = False
        if wanted is None:
            sheet.is_wanted = not sheet.is_hidden and not any(map(_has_cells, earlier))
        else:
            sheet.is_wanted = tables.find_sheet([each.name for each in sheets], wanted) == len(earlier)

    sheets, gaps = read_cells(READERS[kind], data, limits, prepare)
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        index: int | None = next((index for index, sheet in enumerate(sheets) if _has_cells(sheet)), 0)
    else:
        index = tables.find_sheet(names, wanted)
    if index is None:
        raise tables.no_such_sheet(names, wanted or 0)
    own_gaps = [gap for gap in gaps if gap.page == index + 1]
    if refusal := next((gap.refusal for gap in gaps if gap.refusal), None):
        raise UnreadableError(refusal)
    if kind == "xlsx" and sheets[index].without_result and may_compute:
        return _with_results(data, limits, sheets[index], wanted, all_rows)
    table = _table(sheets[index], all_rows)
    table.remarks.extend(_gap_remarks(own_gaps))
    if wanted is None:
        others = [sheet.name for sheet in sheets if not sheet.is_wanted]
        table.remarks.extend(_other_sheets(names[index], others))
    return table


def _with_results(
    data: bytes, limits: Limits, sheet: CellGrid, wanted: str | int | None, all_rows: bool
) -> Table:
    """Read a sheet whose formulas were saved without results, as programs do that cannot calculate."""
    book = Workbook(data, limits)
    own = book.choose_sheet(sheet.name)
    Calculation(book, [(own, cell) for cell in sheet.without_result]).finish()
    table = read_sheet("xlsx", book.save(), limits, wanted, all_rows, may_compute=False)
    table.remarks.append("The file holds formulas without their results. They were computed where possible.")
    return table


def read_shown_text(
    kind: str, data: bytes, limits: Limits, wanted: str | int | None, all_rows: bool, day_first: bool | None
) -> Table:
    """Read a format whose reader gives only what the cells show: XLSB, and HTML, as many an `.xls` really is."""
    target = io.BytesIO()
    out = writer_into(target, limits)
    out.read(kind, data)
    record = out.finish()
    lines = target.getvalue().decode().split("\n")
    if kind == "html":  # each table counts as a sheet
        pages = [list(run) for is_table, run in groupby(lines, _is_row) if is_table] or [[]]
    else:
        pages = [lines[start - 1 : end - 1] for start, end in pairwise([*record["pages"], len(lines) + 1])]
    names = [record["labels"].get(number, f"Sheet{number}") for number in range(1, len(pages) + 1)]
    longest = max(range(len(pages)), key=lambda index: len(pages[index])) if kind == "html" else 0
    index = longest if wanted is None else tables.find_sheet(names, wanted)
    if index is None:
        raise tables.no_such_sheet(names, wanted or 0)
    texts = [
        [cell.strip().replace("\\|", "|") for cell in _BORDER.split(line)[1:-1]]
        for line in filter(_is_row, pages[index])
    ]
    table = csv_files.table_of(
        csv_files.Split(texts, is_continental=False), all_rows=all_rows, day_first=day_first
    )
    table.remarks.append("In this format the cells are read as they are shown, so numbers may be rounded.")
    table.remarks.extend(_gap_remarks(record["gaps"]))
    if wanted is None:
        table.remarks.extend(_other_sheets(names[index], names[:index] + names[index + 1 :]))
    return table._replace(sheet=names[index])


def _table(sheet: CellGrid, all_rows: bool) -> Table:
    for row, column in sheet.without_result:
        sheet.values[row][column] = None
    numbers = sorted(sheet.values)
    if not numbers:
        return Table([], [f"The sheet {quoted(sheet.name)} is empty."], sheet.name)
    columns = range(max(map(max, sheet.values.values())) + 1)
    check_size(len(columns) * (numbers[-1] + 1 if all_rows else len(numbers)))

    def rows_at(row_numbers: range | list[int]) -> Rows:
        return [list(map(sheet.values.get(number, {}).get, columns)) for number in row_numbers]

    remarks = []
    if all_rows:
        numbers = list(range(numbers[-1] + 1))
    else:
        top = range(numbers[0], min(numbers[0] + tables.TOP_ROWS, numbers[-1] + 1))
        header = top[tables.header_index(rows_at(top))]
        remarks += tables.title_remarks(rows_at(range(top.start, header)))
        numbers = [number for number in numbers if number >= header]
    rows = rows_at(numbers)
    is_shifted = numbers[-1] + 1 != len(numbers)
    if is_shifted:
        remarks.append(
            f"Without the title and empty rows, these {len(rows):,} rows are the sheet's {numbers[0] + 1} to "
            f"{numbers[-1] + 1}. For set_cells read with all_rows=True: rows[i] is then row i + 1."
        )
    remarks += [*_layout_remarks(sheet), *_value_remarks(sheet), *tables.entry_remarks(rows)]
    return Table(rows, remarks, sheet.name, is_shifted)


def _layout_remarks(sheet: CellGrid) -> Iterator[str]:
    if hidden := sorted(sheet.hidden_rows.intersection(sheet.values)):
        yield f"Hidden rows are included: {some(str(row + 1) for row in hidden)}."
    if sheet.hidden_columns and (
        hidden := sorted(sheet.hidden_columns & set().union(*sheet.values.values()))
    ):
        yield f"Hidden columns are included: {some(map(column_letters, hidden))}."
    if sheet.struck_cells:
        yield f"Cells that are struck out are included: {some(cell_name(*cell) for cell in sheet.struck_cells)}."
    if sheet.merged:
        merged = some(cell_name(first_row, column) for first_row, _, column in sheet.merged)
        yield f"Cells that are merged downwards have their value in the first row only: {merged}."


def _value_remarks(sheet: CellGrid) -> Iterator[str]:
    if sheet.without_result:
        cells = some(cell_name(*cell) for cell in sheet.without_result)
        yield f"Formulas whose result the file does not hold are None: {cells}."
    errors = []
    numbers_as_text: dict[int, str] = {}
    for row, values in sheet.values.items():
        for column, value in values.items():
            if not isinstance(value, str) or value[0].isalpha():
                continue
            if _ERROR.fullmatch(value):
                errors.append(f"{cell_name(row, column)} ({value})")
            elif column not in numbers_as_text and _is_number_as_text(value):
                numbers_as_text[column] = f"{cell_name(row, column)} ({quoted(value)})"
    if errors:
        yield f"Errors are given as text: {some(errors)}."
    if numbers_as_text:
        yield f"Numbers that the sheet stores as text are strings, such as {some(numbers_as_text.values())}."


def _is_number_as_text(text: str) -> bool:
    return (
        len(text) <= spellings.LONGEST
        and not spellings.ID.fullmatch(text)
        and bool(spellings.read_number(text))
    )


def _gap_remarks(gaps: list[Gap]) -> list[str]:
    said = dict.fromkeys(gap.what for gap in gaps if not gap.refusal)
    return [f"{what[0].upper()}{what[1:]}." for what in said]


def _other_sheets(read: str, others: list[str]) -> list[str]:
    if not others:
        return []
    listed = some(map(quoted, others), _MOST_SHEETS_NAMED)
    return [f"Only the sheet {quoted(read)} was read. Pass `sheet` for the others: {listed}."]


def _has_cells(sheet: CellGrid) -> bool:
    return bool(sheet.values or sheet.without_result)


def _is_row(line: str) -> bool:
    return line.startswith("| ") and line.endswith(" |")
