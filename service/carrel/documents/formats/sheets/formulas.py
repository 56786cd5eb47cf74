"""Writes a workbook for `view="formulas"`: an overview of all its formulas, and then each sheet's rows.

The overview comes first since a long sheet's total stands at its end, where few would read. It gives a formula
that was filled down only once, and points out two common slips.
"""

from collections.abc import Iterator
from typing import NamedTuple

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.cells import CellGrid, Reader, read_cells
from carrel.documents.formats.sheets.grid import cell_name, column_letters
from carrel.documents.formats.sheets.references import Area
from carrel.documents.text_writer import TextWriter

_MOST_LISTED = 30
"""Of each sheet's formulas, and of its slips."""
NOT_READ = "formulas are not read in this format, only their results; a copy saved as XLSX shows them"


class _Run(NamedTuple):
    """Cells below one another that hold one formula, filled down from the first."""

    area: Area
    formula: str


def write_view(read: Reader, data: bytes, out: TextWriter, *, reads_formulas: bool = True) -> None:
    """Write the view of a workbook, with its format's reader."""
    sheets, gaps = read_cells(read, data, out.limits, prepare=lambda sheets: None)
    if reads_formulas:
        _write_overview(sheets, out)
    else:
        out.gap(NOT_READ)
    for number, sheet in enumerate(sheets, 1):
        _write_rows(sheet, out)
        for gap in gaps:
            if gap.page == number and gap.refusal:
                out.unread(gap.refusal)
            elif gap.page == number:
                out.gap(gap.what)


def _write_overview(sheets: list[CellGrid], out: TextWriter) -> None:
    by_name = {sheet.name.casefold(): sheet for sheet in sheets}
    for sheet in sheets:
        runs = _runs(sheet)
        last_row = max([*sheet.rows, *(row for row, _ in sheet.formulas)], default=-1)
        out.line(f"[Formulas in {sheet.name}: {len(sheet.formulas) or 'none'}. Rows: {last_row + 1}]")
        _write_some([*_short_ranges(sheet, runs, by_name), *_typed_over(sheet, runs)], out)
        runs.sort(key=lambda run: (":" not in run.formula, run.area))  # totals first
        _write_some([_describe(sheet, run) for run in runs], out)
        for name, meaning in sheet.defined_names.items():
            out.line(f"[Name] {name}: ={text_marks.one_line(meaning)}")


def _write_some(lines: list[str], out: TextWriter) -> None:
    for line in lines[:_MOST_LISTED]:
        out.line(line)
    if len(lines) > _MOST_LISTED:
        out.line(f"[And {len(lines) - _MOST_LISTED} more, which are in the rows below]")


def _runs(sheet: CellGrid) -> list[_Run]:
    """Gather the formulas into runs, column by column."""
    runs: list[_Run] = []
    for row, column in sorted(sheet.formulas, key=lambda cell: (cell[1], cell[0])):
        formula = sheet.formulas[row, column]
        if runs:
            area, first = runs[-1]
            is_next = (area.bottom + 1, area.left) == (row, column)
            if is_next and references.moved(first, row - area.top, 0) == formula:
                runs[-1] = _Run(Area(area.top, column, row, column), first)
                continue
        runs.append(_Run(Area(row, column, row, column), formula))
    return runs


def _describe(sheet: CellGrid, run: _Run) -> str:
    if run.area.is_one_cell:
        return f"{run.area}: {_cell_text(sheet, run.area.top, run.area.left)}"
    return f"{run.area}: {_shown(run.formula)}, filled down"


def _short_ranges(sheet: CellGrid, runs: list[_Run], sheets: dict[str, CellGrid]) -> Iterator[str]:
    """Point out each range that ends while the numbers in its row or column go on."""
    for run in runs:
        for token in references.TOKEN.finditer(run.formula):
            source = sheets.get((references.sheet_of(token) or sheet.name).casefold())
            if not token["area"] or source is None:
                continue
            area = references.area_of(token["area"])
            moves_with_the_run = not run.area.is_one_cell and token["area"].count("$") < 4
            if moves_with_the_run and area.top != area.bottom:  # a running total, or a moving average
                continue
            own_cell = (run.area.top, run.area.left) if source is sheet else None
            for left_out in _numbers_beside(source, area, own_cell):
                yield f"[Check] {run.area}: {token[0]} leaves out the numbers next to it, in {left_out}"


def _numbers_beside(sheet: CellGrid, area: Area, own_cell: tuple[int, int] | None) -> Iterator[Area]:
    """Yield the stretches of numbers that go on from either end of a range."""
    if area.top != area.bottom:
        ends = [(area.top, area.right, -1, 0), (area.bottom, area.right, 1, 0)]
    elif area.left != area.right:
        ends = [(area.top, area.right, 0, 1)]  # what stands to its left is usually another kind of number
    else:
        return
    for row, column, down, right in ends:
        found: list[tuple[int, int]] = []
        cell = (row + down, column + right)
        while cell != own_cell and _is_entry(sheet, cell, (row, column)):
            found.append(cell)
            cell = (cell[0] + down, cell[1] + right)
        is_heading = down < 0 and len(found) == 1 and cell[0] not in sheet.values  # such as a year
        if found and not is_heading:
            yield Area(*min(found), *max(found))


def _is_entry(sheet: CellGrid, cell: tuple[int, int], end: tuple[int, int]) -> bool:
    """Whether a cell is one more like the one at a range's `end`: a typed number, or the same formula."""
    if cell not in sheet.formulas:
        return _is_number(sheet, *cell)
    if end not in sheet.formulas:
        return False
    return references.moved(sheet.formulas[end], cell[0] - end[0], cell[1] - end[1]) == sheet.formulas[cell]


def _is_number(sheet: CellGrid, row: int, column: int) -> bool:
    return type(sheet.values.get(row, {}).get(column)) in (int, float)


def _typed_over(sheet: CellGrid, runs: list[_Run]) -> Iterator[str]:
    """Point out the typed numbers and other formulas that interrupt a formula which was filled down."""
    for index, (area, formula) in enumerate(runs):
        for later in runs[index + 1 : index + 3]:
            between = Area(area.bottom + 1, area.left, later.area.top - 1, area.left)
            if later.area.left != area.left or not 0 <= between.bottom - between.top < 3:
                continue
            goes_on = references.moved(formula, later.area.top - area.top, 0) == later.formula
            is_filled = all(cell in sheet.formulas or _is_number(sheet, *cell) for cell in between.cells())
            if goes_on and is_filled:
                content = _cell_text(sheet, between.top, between.left)
                yield f"[Check] {between}: {content} interrupts the formula above and below it"
                break


def _write_rows(sheet: CellGrid, out: TextWriter) -> None:
    out.page(sheet.name, announce=True)
    if sheet.is_hidden:
        out.line("[Hidden sheet]")
    used = {row: set(texts) for row, texts in sheet.rows.items()}
    for row, column in sheet.formulas:
        used.setdefault(row, set()).add(column)
    if not used:
        return
    columns = sorted(set().union(*used.values()))
    letters = [
        text_marks.hidden(column_letters(column))
        if column in sheet.hidden_columns
        else column_letters(column)
        for column in columns
    ]
    out.line(text_marks.row(["", *letters]))
    for row in sorted(used):
        texts = [_cell_text(sheet, row, column) for column in columns[: columns.index(max(used[row])) + 1]]
        line = text_marks.row([str(row + 1), *texts])
        out.line(f"[Hidden row] {line}" if row in sheet.hidden_rows else line)
    if sheet.without_result:
        out.gap(f"formulas have no stored values, such as {cell_name(*sheet.without_result[0])}")


def _cell_text(sheet: CellGrid, row: int, column: int) -> str:
    text = sheet.rows.get(row, {}).get(column, "")
    formula = sheet.formulas.get((row, column))
    if formula is None:
        return f"'{text}" if text.startswith("=") else text
    return f"{_shown(formula)} → {text}" if text else _shown(formula)


def _shown(formula: str) -> str:
    return "=" + formula.replace("\n", " ").replace("\r", "")
