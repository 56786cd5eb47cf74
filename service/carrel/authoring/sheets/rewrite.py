"""Puts new rows in place of a sheet's old ones. Formatting and formulas go along with their rows and columns."""

from copy import deepcopy

from carrel.authoring.sheets import edit, tables, ties
from carrel.authoring.sheets.calculation import name_of
from carrel.authoring.sheets.dependencies import Place
from carrel.authoring.sheets.rearrangement import Axis, Rearrangement, is_filled
from carrel.authoring.sheets.sheet_xml import Position, Sheet, Stored, store, stored_in
from carrel.authoring.sheets.values import Cell, Formula, Rows, check_size
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets.grid import MOST_COLUMNS, MOST_ROWS
from carrel.documents.formats.sheets.xlsx_elements import whole_number
from carrel.errors import quoted

_ROW_LOOKS = ("s", "customFormat", "ht", "customHeight", "hidden", "outlineLevel")


def rewrite_sheet(book: Workbook, sheet: Sheet, old: Rows, rows: Rows, read_whole: bool | None) -> list[str]:
    """Change the sheet, whose values from A1 on are `old`. Returns remarks.

    `read_whole` is the `all_rows` with which the caller has read it, or None if it has not.
    """
    header = tables.header_index(old)
    old, new = _of_one_size(old, _placed(sheet, old, rows, header, read_whole))
    change = Rearrangement(old, new, header)
    if change.moves_cells:
        ties.check_ties(book, sheet, change)
    remarks = _removed_formulas(sheet, change)
    if old and not rows:
        remarks.append(f"There were no rows, so the sheet {quoted(sheet.name)} was emptied.")
    cells, as_stored = _differing_cells(book, sheet, change, old, new)
    if not cells:
        return remarks
    _carry_formatting(sheet, change, header, len(new[0]))
    remarks += edit.set_cells(book, cells, tells_of_replaced=False)
    for position, stored in as_stored.items():
        store(sheet.cell(*position), stored)
    if change.rows.fresh and any(each.formulas or each.part.related("drawing") for each in book.sheets):
        remarks.append(
            "A total just below its rows takes in new ones. "
            "Other formulas and charts keep their ranges, which may leave them out."
        )
    return remarks


def _differing_cells(
    book: Workbook, sheet: Sheet, change: Rearrangement, old: Rows, new: Rows
) -> tuple[dict[Place, Cell], dict[Position, Stored]]:
    """The cells that are to be set, and how those were stored that a plain value would not give back."""
    unseen = _unseen_formulas(book, sheet, change)
    cells: dict[Place, Cell] = {}
    as_stored: dict[Position, Stored] = {}
    for row, values in enumerate(new):
        for column, value in enumerate(values):
            position = (row, column)
            source = (change.rows.sources.get(row, -1), change.columns.sources.get(column, -1))
            is_carried = -1 not in source and _is_same(old[source[0]][source[1]], value)
            if position in unseen and not isinstance(value, Formula):
                if value is not None:
                    raise _replaces_formula(sheet, position)
            elif source in sheet.formulas and not isinstance(value, Formula):
                if not is_carried:
                    raise _replaces_formula(sheet, source)
                text = sheet.formulas[source].text
                if change.moves_cells:
                    carried = ties.carried_formula(book, sheet, change, source, position)
                else:
                    carried = ties.stretched_total(sheet, change, source, position) or text
                if source != position or carried != text:
                    cells[sheet, position] = Formula(carried)
            elif not _is_same(old[row][column], value) or position in sheet.formulas:
                cells[sheet, position] = value
                if is_carried and (stored := stored_in(sheet.find(*source))) and stored.kind in ("s", "e"):
                    as_stored[position] = stored  # an error, or a text that may have formatting within it
    return cells, as_stored


def _unseen_formulas(book: Workbook, sheet: Sheet, change: Rearrangement) -> set[Position]:
    """The formulas in rows or columns that show nothing, as in a form. They stay where they are."""
    unseen = {
        (row, column)
        for row, column in sheet.formulas
        if not (change.rows.had(row) and change.columns.had(column))
    }
    if change.moves_cells:
        for position in unseen:
            ties.check_unmoved_formula(book, sheet, change, position)
    return unseen


def _placed(sheet: Sheet, old: Rows, rows: Rows, header: int, read_whole: bool | None) -> Rows:
    """The new rows from A1 on. A title that `read_table` leaves out stays above them."""
    if read_whole or not old or not rows:
        return rows
    headings = set(old[header]) - {None}
    if headings.intersection(rows[0]):
        return _under_title(old, rows, header)
    if read_whole is None and len(rows) > header and headings.intersection(rows[header]):
        return rows
    if read_whole is not None:
        return _under_title(old, rows, header)
    raise ties.refusal(
        f"The rows have none of the headings of the sheet {quoted(sheet.name)}, and would overwrite what it holds.",
        "To replace what it holds, call read_table(path, sheet) first, in the same script. Or write to a new name.",
    )


def _under_title(old: Rows, rows: Rows, header: int) -> Rows:
    """As many rows as there were keep the empty rows between them too."""
    numbers = [number for number in range(header, len(old)) if is_filled(old[number])]
    if len(numbers) != len(rows):
        return old[:header] + rows
    by_number = dict(zip(numbers, rows, strict=True))
    return [by_number.get(number, row) for number, row in enumerate(old)]


def _of_one_size(old: Rows, new: Rows) -> tuple[Rows, Rows]:
    height = max(len(old), len(new))
    width = max(map(len, old + new), default=0)
    check_size(height * width)
    if height > MOST_ROWS or width > MOST_COLUMNS:
        raise ties.refusal("A sheet cannot hold so many rows or columns.", "Write a CSV.")

    def padded(rows: Rows) -> Rows:
        filled = [[None if cell == "" else cell for cell in row] for row in rows]
        return [row + [None] * (width - len(row)) for row in filled + [[]] * (height - len(rows))]

    return padded(old), padded(new)


def _is_same(old: Cell, new: Cell) -> bool:
    return old == new and isinstance(old, bool) == isinstance(new, bool)


def _removed_formulas(sheet: Sheet, change: Rearrangement) -> list[str]:
    """Tell of the formulas whose row or column has gone. Where it may only have changed, that is refused."""
    removed = []
    for row, column in sheet.formulas:
        if not (change.rows.had(row) and change.columns.had(column)):
            continue
        row_is_gone = row not in change.rows.targets
        column_is_gone = column not in change.columns.targets
        if (row_is_gone and change.rows.fresh) or (column_is_gone and change.columns.fresh):
            raise _replaces_formula(sheet, (row, column))
        if row_is_gone or column_is_gone:
            removed.append(name_of((sheet, (row, column))))
    return [f"Formulas were removed with their rows or columns: {tables.some(removed)}."] if removed else []


def _replaces_formula(sheet: Sheet, position: Position) -> Exception:
    return ties.refusal(
        f"These rows would put a plain value in place of the formula in {name_of((sheet, position))}.",
        'Leave its value as read_table gave it, and it is computed again. Or give a formula("…"), or use set_cells.',
    )


def _carry_formatting(sheet: Sheet, change: Rearrangement, header: int, width: int) -> None:
    """Give each cell and row the look of the one that it was. A fresh one looks like the one before it."""
    rows = _models(change.rows, first=header + 1)
    columns = _models(change.columns, first=0)
    styles: dict[Position, str | None] = {}
    looks: dict[int, dict[str, str]] = {}
    for row in rows.keys() | change.rows.disturbed:
        for column in range(width):
            has_model = row in rows and (column in columns or column not in change.columns.disturbed)
            model = sheet.find(rows[row], columns.get(column, column)) if has_model else None
            styles[row, column] = None if model is None else model.get("s")
        if rows.get(row) != row:
            attributes = sheet.row_attributes(rows[row]) if row in change.rows.sources else {}
            looks[row] = {name: attributes[name] for name in _ROW_LOOKS if name in attributes}
    for position, style in styles.items():
        if style is not None:
            sheet.cell(*position).set("s", style)
        elif sheet.find(*position) is not None:
            sheet.cell(*position).attrib.pop("s", None)
    for row, look in looks.items():
        element = sheet.cell(row, 0).getparent()
        for name in _ROW_LOOKS:
            element.attrib.pop(name, None)
        element.attrib.update(look)
    if change.columns.disturbed:
        _carry_widths(sheet, change.columns.sources, width)


def _models(axis: Axis, first: int) -> dict[int, int]:
    """For each new row or column, the old one whose look it gets. A fresh one takes none from before `first`."""
    models = dict(axis.sources)
    for index in sorted(axis.fresh):
        before = models.get(index - 1, -1)
        if before >= first:
            models[index] = before
        elif axis.had(first):
            models[index] = first
    return models


def _carry_widths(sheet: Sheet, sources: dict[int, int], width: int) -> None:
    holder = sheet.root.find("{*}cols")
    if holder is None:
        return
    spans = [(whole_number(each.get("min")), whole_number(each.get("max")), each) for each in holder]
    carried = []
    for target, source in sorted(sources.items()):
        for first, last, element in spans:
            if first <= source + 1 <= last:
                carried.append(deepcopy(element))
                carried[-1].attrib.update({"min": str(target + 1), "max": str(target + 1)})
    for first, last, element in spans:
        if last > width:
            element.set("min", str(max(first, width + 1)))
            carried.append(element)
    holder[:] = carried
    if not carried:
        sheet.root.remove(holder)
