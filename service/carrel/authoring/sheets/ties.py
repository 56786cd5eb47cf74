"""Finds what is tied to a sheet's cells by their addresses, and refuses to move the cells from under it."""

import re
from collections.abc import Iterator
from itertools import chain

from carrel.authoring.sheets import copies
from carrel.authoring.sheets.calculation import name_of
from carrel.authoring.sheets.inputs import inputs_of
from carrel.authoring.sheets.rearrangement import Rearrangement
from carrel.authoring.sheets.sheet_xml import Position, Sheet
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.references import Area, area_of
from carrel.documents.formats.sheets.xlsx_elements import whole_number
from carrel.errors import CarrelError

_WAY_OUT = "Change single cells with set_cells, or write the rows to a new .xlsx name."
_TOTAL = re.compile(
    r"((?:SUM|AVERAGE|COUNTA?|MIN|MAX)\(|SUBTOTAL\(\d+,)(\$?[A-Z]+\$?)(\d+):(\$?[A-Z]+\$?)(\d+)\)",
    re.IGNORECASE,
)


def refusal(cause: str, hint: str = _WAY_OUT) -> CarrelError:
    return CarrelError("invalid_argument", f"{cause} Nothing was changed.", hint)


def check_ties(book: Workbook, sheet: Sheet, change: Rearrangement) -> None:
    """Refuse a change that would make anything wrong. The sheet's own formulas are left to `carried_formula`."""
    for what, area in chain(_on_single_cells(sheet), _pictures(sheet, change)):
        if not change.leaves(area):
            raise _would_be_wrong(f"{what} {area}")
    for what, owner, source in _readers(book, sheet):
        inputs = inputs_of(book, owner, source)
        areas = [area for own, area in inputs.areas if own is sheet]
        if inputs.are_unknown or not all(map(change.keeps_together, areas)):
            raise _would_be_wrong(what)
    for table in book.tables.values():
        if table.sheet is sheet and not change.keeps_together(table.area):
            raise _would_be_wrong(f"the table {table.name}")
    _check_rules(book, sheet, change)


def _check_rules(book: Workbook, sheet: Sheet, change: Rearrangement) -> None:
    """Check the cells that conditional formats and validations cover, and those that they read."""
    for rule in sheet.root.iter("{*}conditionalFormatting", "{*}dataValidation", "{*}sqref"):
        for area in map(area_of, (rule.get("sqref") or rule.text or "").split()):
            covers_all = all(area.top <= row <= area.bottom for row in change.rows.disturbed)
            if not change.keeps_together(area) and not (
                covers_all and change.columns.stays(area.left, area.right)
            ):
                raise _would_be_wrong(f"the rule for the format or the values of {area}")
    for other, source in _rule_formulas(book):
        for own, area in inputs_of(book, other, source).areas:
            is_list = area.top < area.bottom  # a single row is read anew for each row that the rule covers
            is_kept = change.keeps_together(area) if is_list else change.columns.stays(area.left, area.right)
            if own is sheet and not is_kept:
                raise _would_be_wrong(f"the rule for a format or for values that reads {area}")


def carried_formula(book: Workbook, sheet: Sheet, change: Rearrangement, old: Position, new: Position) -> str:
    """A formula's text at its new place. It may read its own row, and ranges that hold what they held."""
    if total := stretched_total(sheet, change, old, new):
        return total
    formula = sheet.formulas[old]
    text = references.moved(formula.text, new[0] - old[0], 0)
    before = inputs_of(book, sheet, formula.text)
    after = inputs_of(book, sheet, text)
    is_right = not before.are_unknown and (not formula.kind or change.leaves(formula.area))
    for (owner, was), (_, now) in zip(before.areas, after.areas, strict=True):
        is_own_row = (was.top, was.bottom, now.top, now.bottom) == (old[0], old[0], new[0], new[0])
        if owner is sheet and is_own_row:
            is_right = is_right and change.columns.stays(was.left, was.right)
        else:
            is_right = is_right and was == now and (owner is not sheet or change.keeps_together(was))
    if not is_right:
        raise _would_be_wrong(
            f"the formula in {name_of((sheet, old))}",
            f'Give that cell a formula("…") for its new place. It is now ={formula.text[:200]}. {_WAY_OUT}',
        )
    return text


def check_unmoved_formula(book: Workbook, sheet: Sheet, change: Rearrangement, position: Position) -> None:
    """Refuse a change after which a formula that is left as it is would be wrong."""
    if carried_formula(book, sheet, change, position, position) != sheet.formulas[position].text:
        raise _would_be_wrong(f"the formula in {name_of((sheet, position))}")


def stretched_total(sheet: Sheet, change: Rearrangement, old: Position, new: Position) -> str | None:
    """A plain total of the rows just above it, over those rows as they are now. None for any other formula."""
    formula = sheet.formulas[old]
    found = _TOTAL.fullmatch(formula.text)
    if found is None or formula.kind:
        return None
    opening, left, top, right, bottom = found.groups()
    area = area_of(f"{left}{top}:{right}{bottom}")
    is_just_below = area.bottom < old[0] and not any(map(change.rows.had, range(area.bottom + 1, old[0])))
    rows = change.rows.stretched(area.top, area.bottom) if is_just_below else None
    if rows is None or rows[1] >= new[0] or not change.columns.stays(area.left, area.right):
        return None
    first, last = rows
    has_others_between = any(row in change.rows.sources for row in range(last + 1, new[0]))
    if has_others_between or any(first <= row <= last for row in change.fresh_totals):
        return None
    last = max(last, area.bottom + new[0] - old[0])  # it keeps the spare rows that it had
    return f"{opening}{left}{first + 1}:{right}{last + 1})"


def _would_be_wrong(what: str, hint: str = _WAY_OUT) -> CarrelError:
    return refusal(f"These rows move or remove cells, which would make {what} wrong.", hint)


def _on_single_cells(sheet: Sheet) -> Iterator[tuple[str, Area]]:
    for what, tag in (("the merged cells", "mergeCell"), ("the link in", "hyperlink")):
        for element in sheet.root.iterfind(f"*/{{*}}{tag}[@ref]"):
            yield what, area_of(element.get("ref"))
    for part in sheet.part.related("comments"):
        for comment in part.root().iterfind(".//{*}comment[@ref]"):
            yield "the comment on", area_of(comment.attrib["ref"])


def _pictures(sheet: Sheet, change: Rearrangement) -> Iterator[tuple[str, Area]]:
    """The pictures in cells, and those that lie on one of the table's columns."""
    for cell in sheet.root.iterfind("{*}sheetData/*/{*}c[@vm][@r]"):
        yield "the picture or linked data in", area_of(cell.get("r"))
    for drawing in sheet.part.related("drawing"):
        for anchor in drawing.root():
            if anchor.find("{*}pic") is not None and (corner := anchor.find("{*}from")) is not None:
                row = whole_number(corner.findtext("{*}row"))
                column = whole_number(corner.findtext("{*}col"))
                if change.columns.had(column):
                    yield "the picture on", Area(row, column, row, column)


def _rule_formulas(book: Workbook) -> Iterator[tuple[Sheet, str]]:
    for sheet in book.sheets:
        for rule in sheet.root.iter("{*}cfRule", "{*}dataValidation"):
            for element in rule.iter("{*}formula", "{*}formula1", "{*}formula2", "{*}f"):
                yield sheet, element.text or ""


def _readers(book: Workbook, sheet: Sheet) -> Iterator[tuple[str, Sheet, str]]:
    """What may read the sheet from outside: its name, the sheet that it is on, and its formula."""
    for name in book.main.root().iterfind("{*}definedNames/*"):
        if not name.get("name", "").startswith("_xl") and "!" in (name.text or ""):
            yield f"the name {name.get('name')}", sheet, name.text or ""
    for other in book.sheets:
        if other is not sheet:
            for position, formula in other.formulas.items():
                yield f"the formula in {name_of((other, position))}", other, formula.text
        for drawing in other.part.related("drawing"):
            for chart in drawing.related("chart"):
                for source in chart.root().iterfind(".//{*}f"):
                    yield "a chart", other, source.text or ""
        for pivot in other.part.related("pivotTable"):
            for cache in pivot.related("pivotCacheDefinition"):
                for text in copies.pivot_sources(cache):
                    yield "a pivot table", other, text
