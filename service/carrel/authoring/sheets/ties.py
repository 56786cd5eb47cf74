"""Finds what is tied to a sheet's cells by their addresses, and refuses to move the cells from under it."""

from collections.abc import Iterator

from carrel.authoring.sheets import copies
from carrel.authoring.sheets.calculation import name_of
from carrel.authoring.sheets.inputs import inputs_of
from carrel.authoring.sheets.rearrangement import Rearrangement
from carrel.authoring.sheets.sheet_xml import Position, Sheet
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.references import Area, area_of
from carrel.errors import CarrelError

_WAY_OUT = "Change single cells with set_cells, or write the rows to a new .xlsx name."


def refusal(cause: str, hint: str = _WAY_OUT) -> CarrelError:
    return CarrelError("invalid_argument", f"{cause} Nothing was changed.", hint)


def check_ties(book: Workbook, sheet: Sheet, change: Rearrangement) -> None:
    """Refuse a change that would make anything wrong. The sheet's own formulas are left to `carried_formula`."""
    for what, area in _on_single_cells(sheet):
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
    for rule in sheet.root.iter("{*}conditionalFormatting", "{*}dataValidation", "{*}sqref"):
        for area in map(area_of, (rule.get("sqref") or rule.text or "").split()):
            covers_all = all(area.top <= row <= area.bottom for row in change.rows.disturbed)
            if not change.keeps_together(area) and not (
                covers_all and change.columns.stays(area.left, area.right)
            ):
                raise _would_be_wrong(f"the rule for the format or the values of {area}")


def carried_formula(book: Workbook, sheet: Sheet, change: Rearrangement, old: Position, new: Position) -> str:
    """A formula's text at its new place. It may read its own row, and ranges that hold what they held."""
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


def _would_be_wrong(what: str, hint: str = _WAY_OUT) -> CarrelError:
    return refusal(f"These rows move or remove cells, which would make {what} wrong.", hint)


def _on_single_cells(sheet: Sheet) -> Iterator[tuple[str, Area]]:
    for what, tag in (("the merged cells", "mergeCell"), ("the link in", "hyperlink")):
        for element in sheet.root.iterfind(f"*/{{*}}{tag}[@ref]"):
            yield what, area_of(element.get("ref"))
    for part in sheet.part.related("comments"):
        for comment in part.root().iterfind(".//{*}comment[@ref]"):
            yield "the comment on", area_of(comment.attrib["ref"])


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
