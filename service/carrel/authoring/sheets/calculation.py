"""Brings the results of a workbook's formulas up to date, with the library formualizer.

The library is given a copy in which only the formulas in question are left, so the others keep their results,
whatever they use. A result that cannot be trusted is not stored, and neither is any that depends on it. The
cell then has no value until a spreadsheet opens the file, and Carrel's reader says so.
"""

import io
import math
import zipfile
from bisect import bisect_left
from typing import NamedTuple

import formualizer

from carrel.authoring.sheets import new_formulas
from carrel.authoring.sheets.dependencies import Dependencies, Inputs, Place
from carrel.authoring.sheets.sheet_xml import Position, Sheet, Stored, parse, store, stored_in, write_formula
from carrel.authoring.sheets.tables import some
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets import references
from carrel.documents.formats.sheets.grid import cell_name
from carrel.documents.formats.sheets.references import Area, area_of
from carrel.errors import CarrelError

_VOLATILE = {"NOW", "TODAY", "RAND", "RANDBETWEEN", "RANDARRAY"}
_SKIPS_ITS_KIND = {"SUBTOTAL", "AGGREGATE"}
_NEEDS_THE_FILE = {"CELL", "INFO", "FORMULATEXT", "ISFORMULA", "GETPIVOTDATA"}
_CIRCULAR = "#CIRC!"


class _Result(NamedTuple):
    area: Area
    values: list[Stored | None]
    """One for each of the area's cells."""


class _Computed(NamedTuple):
    results: dict[Place, _Result]
    doubts: dict[Place, str]
    """Why a formula has no result. It completes the words "since it …"."""


def name_of(place: Place) -> str:
    sheet, position = place
    return references.on_sheet(sheet.name, cell_name(*position))


class Calculation:
    """Make one before `cells` are changed, and call `finish` after."""

    def __init__(self, book: Workbook, cells: list[Place]) -> None:
        self._book = book
        self.changed = set(cells)
        """The cells whose values may have changed. `finish` adds the results of formulas."""
        self._distrusted = self._find_disagreements()

    def finish(self) -> list[str]:
        """Store the new results. Returns remarks on those that are errors or could not be computed."""
        while True:
            graph = Dependencies(self._book)
            stale = graph.downstream(self.changed) | (self.changed & graph.inputs.keys())
            results, doubts = self._compute(graph, stale)
            doubts |= {place: why for place, why in self._distrusted.items() if place in stale}
            doubts |= self._unexpected_arrays(results)
            for place in (
                graph.downstream(cell for each in doubts for cell in _cells_of(each)) - doubts.keys()
            ):
                doubts[place] = "depends on such a formula"
            results = {place: result for place, result in results.items() if place not in doubts}
            known = self.changed | {cell for place in stale for cell in _cells_of(place)}
            for place, result in results.items():
                self._store(place, result)
            self.changed = known | {cell for place in results for cell in _cells_of(place)}
            if self.changed == known:  # else an array has grown, into cells that other formulas may read
                break
        for place in doubts:
            for sheet, position in _cells_of(place):
                store(sheet.cell(*position), None)
        if doubts:
            self._book.ask_for_calculation()
        return _remarks(results, doubts)

    def _find_disagreements(self) -> dict[Place, str]:
        """Compute the formulas in question as they stand. Where that is not what is stored, one side is wrong."""
        graph = Dependencies(self._book)
        stale = graph.downstream(self.changed)
        volatile = {place for place in stale if graph.inputs[place].functions & _VOLATILE}
        comparable = (
            {place for place in stale if self._has_result(place)} - volatile - graph.downstream(volatile)
        )
        if not comparable:
            return {}
        found = {}
        for place, result in self._compute(graph, stale).results.items():
            sheet, position = place
            if place in comparable and not _agree(stored_in(sheet.find(*position)), result.values[0]):
                found[place] = "was stored with another result than Carrel computes, even before this change"
        # What differs only through a cell that is being replaced says nothing about the library.
        excused = (found.keys() & self.changed) | graph.downstream(found.keys() & self.changed)
        return {place: why for place, why in found.items() if place not in excused}

    def _compute(self, graph: Dependencies, stale: set[Place]) -> _Computed:
        """Compute the stale formulas, and those without a result, which the stale ones may read."""
        if not stale:
            return _Computed({}, {})
        live = stale | {place for place in graph.inputs if not self._has_result(place)}
        doubts = {place: why for place in live if (why := _obstacle(place, graph.inputs[place]))}
        helpers = set()  # which must be seen to be formulas
        if any(graph.inputs[place].functions & _SKIPS_ITS_KIND for place in live):
            helpers = {place for place, inputs in graph.inputs.items() if inputs.functions & _SKIPS_ITS_KIND}
        helpers |= {place for place in graph.inputs if _may_grow(place)}
        helpers = {place for place in helpers if not _obstacle(place, graph.inputs[place])}
        positions: dict[Sheet, set[Position]] = {
            sheet: set() for sheet in self._book.sheets if sheet.formulas
        }
        for sheet, position in (live | helpers) - doubts.keys():
            positions[sheet].add(position)
        copy = self._book.save({sheet: sheet.stand_in(kept) for sheet, kept in positions.items()})
        try:
            answer = formualizer.recalculate_xlsx_bytes(copy)
        except (OSError, RuntimeError) as error:
            return _Computed({}, dict.fromkeys(live, _cause(error, stale)))

        unknown = {
            references.plain_function_name(each["name"]) for each in answer["summary"]["unknown_functions"]
        }
        for place in live | helpers:
            if missing := graph.inputs[place].functions & unknown:
                doubts[place] = f"calls {min(missing)}, which Carrel does not know"
        results = _read_results(answer["bytes"], positions)
        return _Computed({place: results[place] for place in live - doubts.keys()}, doubts)

    def _has_result(self, place: Place) -> bool:
        sheet, position = place
        stored = stored_in(sheet.find(*position))
        return stored is not None and not (
            self._book.is_uncalculated and stored.text == "0" and stored.kind != "b"
        )

    def _unexpected_arrays(self, results: dict[Place, _Result]) -> dict[Place, str]:
        """Find the old formulas of one cell that gave several. A spreadsheet would pick one of them."""
        found = {}
        for (sheet, position), result in results.items():
            formula = sheet.formulas[position]
            if not formula.is_new and not formula.kind and not result.area.is_one_cell:
                found[sheet, position] = "uses a range where one cell is expected"
        return found

    def _store(self, place: Place, result: _Result) -> None:
        sheet, position = place
        formula = sheet.formulas[position]
        is_new_array = formula.is_new and new_formulas.works_on_arrays(formula.text)
        if result.area != formula.area or is_new_array:
            for cell in formula.area.cells():
                store(sheet.cell(*cell), None)
            write_formula(sheet.cell(*position), formula.text, array=result.area)
            sheet.formulas[position] = formula._replace(area=result.area, kind="array")
        for cell, value in zip(result.area.cells(), result.values, strict=True):
            if value == Stored("n", "0"):
                value = Stored("n", "0.0")  # a bare 0 is what programs store that cannot calculate
            if value != stored_in(sheet.find(*cell)):
                store(sheet.cell(*cell), value)


def _cells_of(place: Place) -> list[Place]:
    sheet, position = place
    return [(sheet, cell) for cell in sheet.formulas[position].area.cells()]


def _may_grow(place: Place) -> bool:
    """Whether it is an array whose size follows its result. Others refer to all of it by its first cell."""
    sheet, position = place
    cell = sheet.find(*position)
    return cell is not None and "cm" in cell.attrib and not sheet.formulas[position].area.is_one_cell


def _obstacle(place: Place, inputs: Inputs) -> str | None:
    """Say why the library cannot compute a formula, where that is known beforehand."""
    sheet, position = place
    if sheet.formulas[position].kind == "dataTable":
        return "is a data table"
    if needed := inputs.functions & _NEEDS_THE_FILE:
        return f"calls {min(needed)}, which only a spreadsheet can answer"
    if inputs.functions & _SKIPS_ITS_KIND:
        for source, area in inputs.areas:
            if bisect_left(source.hidden_rows, area.top) < bisect_left(source.hidden_rows, area.bottom + 1):
                return "depends on which rows are hidden"
    return None


def _cause(error: Exception, stale: set[Place]) -> str:
    """Say why the library refused. A circle that the caller has just made is refused in turn."""
    if _CIRCULAR not in str(error):
        return f"is part of a calculation that failed ({str(error)[:200].rpartition('failed: ')[2]})"
    if new := sorted(name_of((sheet, cell)) for sheet, cell in stale if sheet.formulas[cell].is_new):
        detail = f"A formula depends on its own result. Look at {some(new)}."
        raise CarrelError("invalid_argument", detail, "Leave a formula's own cell out of its ranges.")
    return "is part of a calculation that goes in a circle"


def _read_results(data: bytes, positions: dict[Sheet, set[Position]]) -> dict[Place, _Result]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = {name.lower(): name for name in archive.namelist()}
    results = {}
    for sheet, kept in positions.items():
        if not kept:
            continue
        computed = Sheet(sheet.name, sheet.part, is_hidden=False)
        computed.root = parse(archive.read(members[sheet.part.name.lower()]))
        for row, column in kept:
            cell = computed.find(row, column)
            assert cell is not None
            extent = cell.find("{*}f").get("ref")
            area = area_of(extent) if extent else Area(row, column, row, column)
            values = [stored_in(computed.find(*each)) for each in area.cells()]
            results[sheet, (row, column)] = _Result(area, values)
    return results


def _agree(stored: Stored | None, computed: Stored | None) -> bool:
    if stored is None or computed is None or stored.kind in ("s", "d"):
        return True  # stored in a form that cannot be compared here
    if stored.kind == computed.kind == "n":
        return math.isclose(float(stored.text), float(computed.text), rel_tol=1e-7, abs_tol=1e-7)
    return stored == computed


def _remarks(results: dict[Place, _Result], doubts: dict[Place, str]) -> list[str]:
    def in_order(place: Place) -> tuple[str, Position]:
        return place[0].name, place[1]

    remarks = []
    errors = []
    for place in sorted(results, key=in_order):
        area, (value, *_) = results[place]
        if value and value.kind == "e":
            errors.append(f"{name_of(place)} ({value.text})")
        elif not area.is_one_cell and place[0].formulas[place[1]].is_new:
            remarks.append(f"The formula in {name_of(place)} fills {area}.")
    if errors:
        remarks.append(f"Formulas give errors: {some(errors)}.")
    names_by_cause: dict[str, list[str]] = {}
    for place in sorted(doubts, key=in_order):
        names_by_cause.setdefault(doubts[place], []).append(name_of(place))
    for why, names in sorted(names_by_cause.items(), key=lambda each: each[0].startswith("depends on such")):
        remarks.append(
            f"Not computed, and without a value until a spreadsheet opens the file: {some(names)}. It {why}."
        )
    return remarks
