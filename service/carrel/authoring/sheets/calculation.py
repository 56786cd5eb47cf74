"""Brings the results of a workbook's formulas up to date when cells change.

Only the formulas that depend on those cells are computed, so the others keep their results, whatever they use.
A result that cannot be trusted is not stored, and neither is any that depends on it. The cell then has no value
until a spreadsheet opens the file, and Carrel's reader says so.
"""

import math
from typing import NamedTuple

from carrel.authoring.sheets import engine, new_formulas
from carrel.authoring.sheets.dependencies import Dependencies, Place
from carrel.authoring.sheets.engine import Result
from carrel.authoring.sheets.sheet_xml import Position, Stored, store, stored_in, write_formula
from carrel.authoring.sheets.tables import some
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets import references, xlsx_elements
from carrel.documents.formats.sheets.grid import cell_name
from carrel.errors import CarrelError

_VOLATILE = {"NOW", "TODAY", "RAND", "RANDBETWEEN", "RANDARRAY"}
_DEPENDS = "depends on such a formula"
_BARE_ZERO = Stored("n", "0")
"""What programs that cannot calculate store for every formula, while asking a spreadsheet to do it."""
_COMPUTED_ZERO = Stored("n", "0.0")
_BLOCKED = Stored("e", "#SPILL!")


class _Computed(NamedTuple):
    results: dict[Place, Result]
    doubts: dict[Place, str]
    """Why a formula has no result. It continues a sentence about the formula."""


def name_of(place: Place) -> str:
    sheet, position = place
    return references.on_sheet(sheet.name, cell_name(*position))


class Calculation:
    """Make one before `cells` are changed, and call `finish` after."""

    def __init__(self, book: Workbook, cells: list[Place]) -> None:
        self._book = book
        self._graph = Dependencies(book)
        self.changed = set(cells)
        """The cells whose values may have changed. `finish` adds the results of formulas."""
        self._distrusted = self._find_disagreements()

    def finish(self) -> list[str]:
        """Store the new results. Returns remarks on those that are errors or could not be computed."""
        self._graph.update(self.changed)
        while True:
            stale = self._graph.downstream(self.changed) | (self.changed & self._graph.inputs.keys())
            results, doubts = self._compute(stale, self._distrusted)
            known = self.changed | {cell for place in stale for cell in _cells_of(place)}
            for place, result in results.items():
                _store(place, result)
            self.changed = known | {cell for place in stale for cell in _cells_of(place)}
            if self.changed == known:  # else an array has grown, into cells that other formulas may read
                break
        for place in doubts:
            for sheet, position in _cells_of(place):
                store(sheet.cell(*position), None)
        if doubts and not self._book.is_uncalculated:
            self._ask_for_calculation()
        return _result_remarks(results) + _doubt_remarks(doubts)

    def _ask_for_calculation(self) -> None:
        """Have a spreadsheet compute the file when it opens it. The zeros that are stored must still count."""
        self._book.ask_for_calculation()
        for sheet, position in self._graph.inputs:
            if stored_in(sheet.find(*position)) == _BARE_ZERO:
                store(sheet.cell(*position), _COMPUTED_ZERO)

    def _find_disagreements(self) -> dict[Place, str]:
        """Compute the formulas in question as they stand. Where that is not what is stored, one side is wrong."""
        graph = self._graph
        stale = graph.downstream(self.changed)
        volatile = {place for place in stale if graph.inputs[place].functions & _VOLATILE}
        comparable = set(filter(self._has_result, stale)) - volatile - graph.downstream(volatile)
        if not comparable:
            return {}
        differing = set()
        for (sheet, position), result in self._compute(stale, {}).results.items():
            if (sheet, position) in comparable and not _agree(
                stored_in(sheet.find(*position)), result.values[0]
            ):
                differing.add((sheet, position))
        # What differs only through a cell that is being replaced says nothing about the library.
        replaced = differing & self.changed
        why = "was stored with another result than is computed here, even before this change"
        return dict.fromkeys(differing - replaced - graph.downstream(replaced), why)

    def _compute(self, stale: set[Place], distrusted: dict[Place, str]) -> _Computed:
        """Compute the stale formulas, and those without a result, which the stale ones may read."""
        if not stale:
            return _Computed({}, {})
        inputs = self._graph.inputs
        wanted = stale | {place for place in inputs if place not in stale and not self._has_result(place)}
        obstacles = {place: engine.obstacle(place, inputs[place]) for place in wanted | self._helpers(wanted)}
        try:
            results = engine.compute(
                self._book, {place: inputs[place] for place, why in obstacles.items() if not why}
            )
        except engine.NotComputedError as error:
            return _Computed({}, dict.fromkeys(wanted, _cause(error, stale)))

        doubts = {}
        unsure_cells = []
        for place in wanted:
            if why := obstacles[place] or distrusted.get(place) or _wrong_size(place, results[place]):
                doubts[place] = why
                unsure_cells += _cells_of(place)
        for place in self._graph.downstream(unsure_cells) & wanted:
            doubts.setdefault(place, _DEPENDS)
        return _Computed({place: results[place] for place in wanted - doubts.keys()}, doubts)

    def _helpers(self, wanted: set[Place]) -> set[Place]:
        """Return the other formulas that the `wanted` ones must see as formulas, and not only as their results."""
        inputs = self._graph.inputs
        functions = set().union(*(inputs[place].functions for place in wanted))
        helpers = set()
        if functions & engine.SKIPS_ITS_KIND:
            helpers |= {place for place in inputs if inputs[place].functions & engine.SKIPS_ITS_KIND}
        if "ANCHORARRAY" in functions:  # `A1#`, which is all that the formula in A1 gives
            helpers |= set(filter(_may_grow, inputs))
        return helpers

    def _has_result(self, place: Place) -> bool:
        sheet, position = place
        stored = stored_in(sheet.find(*position))
        return stored is not None and not xlsx_elements.lacks_result(*stored, self._book.is_uncalculated)


def _store(place: Place, result: Result) -> None:
    sheet, position = place
    formula = sheet.formulas[position]
    is_new_array = formula.is_new and new_formulas.works_on_arrays(formula.text)
    if result.area != formula.area or is_new_array:
        for cell in formula.area.cells():
            store(sheet.cell(*cell), None)
        write_formula(sheet.cell(*position), formula.text, array=result.area)
        sheet.formulas[position] = formula._replace(area=result.area, kind="array")
    for cell, value in zip(result.area.cells(), result.values, strict=True):
        if value == _BARE_ZERO:
            value = _COMPUTED_ZERO
        if value != stored_in(sheet.find(*cell)):
            store(sheet.cell(*cell), value)


def _cells_of(place: Place) -> list[Place]:
    sheet, position = place
    formula = sheet.formulas[position]
    return [(sheet, cell) for cell in formula.area.cells()] if formula.kind else [place]


def _may_grow(place: Place) -> bool:
    """Whether a formula takes as many cells as its result needs."""
    sheet, position = place
    cell = sheet.find(*position)
    return sheet.formulas[position].is_new or (cell is not None and "cm" in cell.attrib)


def _wrong_size(place: Place, result: Result) -> str:
    """Say so if a result does not fit its formula's cells. A spreadsheet would then cut it, or fill it up."""
    sheet, position = place
    fits = result.area == sheet.formulas[position].area and result.values[0] != _BLOCKED
    return "" if fits or _may_grow(place) else "gives more or fewer values than it has cells"


def _cause(error: engine.NotComputedError, stale: set[Place]) -> str:
    """Say why the library refused. A circle that the caller has just made is refused in turn."""
    if not error.is_circular:
        return f"is part of a calculation that failed ({error})"
    if new := sorted(name_of((sheet, cell)) for sheet, cell in stale if sheet.formulas[cell].is_new):
        detail = f"A formula depends on its own result. Look at {some(new)}."
        raise CarrelError("invalid_argument", detail, "Leave a formula's own cell out of its ranges.")
    return "is part of a calculation that goes in a circle"


def _agree(stored: Stored | None, computed: Stored | None) -> bool:
    if stored is None or computed is None or stored.kind in ("s", "d"):
        return True  # stored in a form that cannot be compared here
    if stored.kind == computed.kind == "n":
        return math.isclose(float(stored.text), float(computed.text), rel_tol=1e-7, abs_tol=1e-7)
    return stored == computed


def _in_order(place: Place) -> tuple[str, Position]:
    return place[0].name, place[1]


def _result_remarks(results: dict[Place, Result]) -> list[str]:
    errors = []
    arrays = []
    for place in sorted(results, key=_in_order):
        sheet, position = place
        area, (value, *_) = results[place]
        if value and value.kind == "e":
            errors.append(f"{name_of(place)} ({value.text})")
        elif not area.is_one_cell and sheet.formulas[position].is_new:
            arrays.append(references.on_sheet(sheet.name, str(area)))
    remarks = []
    if errors:
        remarks.append(f"Formulas give errors: {some(errors)}.")
    if arrays:
        remarks.append(f"Formulas give several values, which fill {some(arrays)}.")
    return remarks


def _doubt_remarks(doubts: dict[Place, str]) -> list[str]:
    names_by_cause: dict[str, list[str]] = {}
    for place in sorted(doubts, key=_in_order):
        names_by_cause.setdefault(doubts[place], []).append(name_of(place))
    return [
        f"Without a value until a spreadsheet opens the file, since it {why}: {some(names_by_cause[why])}."
        for why in sorted(names_by_cause, key=lambda why: why == _DEPENDS)
    ]
