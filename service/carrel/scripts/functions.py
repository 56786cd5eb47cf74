"""The functions that only scripts have: `read_text`, `read_table`, `write_table`, `set_cells` and `formula`."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_monty import MontyNamedTuple

from carrel.authoring import made_mark, sheets
from carrel.errors import bad_argument
from carrel.operations.save import put_bytes
from carrel.operations.text_files import suffix_of
from carrel.operations.write_document import check_replaceable, is_made_from_text
from carrel.operations.write_target import write_target
from carrel.results.changes import WriteResult
from carrel.scripts import contents
from carrel.scripts.draft import Draft, as_path
from carrel.scripts.open_files import OpenFiles

_FORMULA = "Formula"
_DEEPEST_CELL = 3  # in a row, of a sheet, of a workbook


class Functions:
    """One script's functions."""

    def __init__(self, draft: Draft, open_files: OpenFiles) -> None:
        self._draft = draft
        self._open_files = open_files
        self._shifted: dict[str, set[str]] = {}
        """For each workbook, the sheets whose rows the script was last given under other numbers."""
        self._read: dict[str, dict[str, bool]] = {}
        """For each workbook, the sheets that the script has read, each with its last `all_rows`."""

    def by_name(self) -> dict[str, Callable[..., Any]]:
        return {
            "read_text": self.read_text,
            "read_table": self.read_table,
            "write_table": self.write_table,
            "set_cells": self.set_cells,
            "formula": formula,
        }

    def read_text(self, path: Any, encoding: str | None = None) -> str:
        self._open_files.flush(as_path(path))
        return contents.read_text(self._draft, as_path(path), encoding=encoding and str(encoding))

    def read_table(
        self, path: Any, sheet: str | int | None = None, all_rows: bool = False, day_first: bool | None = None
    ) -> Sequence[object]:
        self._open_files.flush(as_path(path))
        path, data = contents.read_bytes(self._draft, as_path(path))
        table = sheets.read_table(
            data, path, self._draft.view.settings, sheet, all_rows=all_rows, day_first=day_first
        )
        self._remark(path, table.remarks)
        self._read.setdefault(path, {})[table.sheet] = bool(all_rows)
        shifted = self._shifted.setdefault(path, set())
        if table.is_shifted:
            shifted.add(table.sheet)
        else:
            shifted.discard(table.sheet)
        return table.rows

    def write_table(
        self, path: Any, rows: object, sheet: str | int | None = None, formats: object = None
    ) -> WriteResult:
        self._open_files.flush()
        plan = self._draft.to_change()
        settings = plan.jail.settings
        rows = _with_formulas(rows)
        with write_target(plan.view, plan, as_path(path)) as (location, old):
            path = location.path
            read = self._read.get(path, {})
            if old and suffix_of(path) in (".xlsx", ".xlsm") and old.start(2).startswith(b"PK"):
                _, before = contents.read_bytes(self._draft, path)
                data, remarks = sheets.rewrite_table(before, path, rows, settings, sheet, read)
                if data == before and not formats:
                    remarks = ["It already holds these rows, so write_table changed nothing."]
            else:
                if isinstance(sheet, str) and not isinstance(rows, dict):
                    rows = {sheet: rows}
                data, remarks = sheets.write_table(rows, path, settings)
                if is_made_from_text(path):
                    check_replaceable(plan.view, old)
                    data = made_mark.marked(data)
            if formats:
                names = list(rows) if isinstance(rows, dict) else [sheet or next(iter(read), None)]
                data = sheets.with_formats(data, path, formats, settings, names)
            if old and is_made_from_text(path):
                plan.rely_on(old)  # a person may save it while the script runs
            self._draft.budget.count_written(len(data))
            result = put_bytes(plan, path, old, data)
        if made_mark.is_as_made(data):
            self._shifted.pop(path, None)
        self._remark(path, remarks)
        return result

    def set_cells(
        self, path: Any, cells: Any, sheet: str | int | None = None, formats: object = None
    ) -> WriteResult:
        self._open_files.flush()
        plan = self._draft.to_change()
        with write_target(plan.view, plan, as_path(path)) as (location, old):
            location.require()
            path, data = contents.read_bytes(self._draft, location.path)
            shifted = self._shifted.get(path, ())
            written = sheets.set_cells(
                data, path, _with_formulas(cells), plan.jail.settings, sheet, shifted=shifted
            )
            data = written.data
            if formats:
                data = sheets.with_formats(data, path, formats, plan.jail.settings, [sheet])
            self._draft.budget.count_written(len(data))
            result = put_bytes(plan, path, old, data)
        self._remark(path, written.remarks)
        return result

    def _remark(self, path: str, remarks: list[str]) -> None:
        for remark in remarks:
            self._draft.remarks.add(path, remark)


def formula(source: Any) -> MontyNamedTuple:
    """A cell's formula, as a value that no file's content can turn into."""
    if not isinstance(source, str):
        raise bad_argument("source", "is not a string.", 'Write it like formula("SUM(B2:B4)").')
    return MontyNamedTuple(_FORMULA, ("source",), (source,))


def _with_formulas(value: Any, depth: int = _DEEPEST_CELL) -> Any:
    """Rows or cells, with a `Formula` for each value that `formula` gave."""
    if isinstance(value, MontyNamedTuple) and value._type_name == _FORMULA:
        return sheets.Formula(str(getattr(value, "source", "")))
    if depth and isinstance(value, list | tuple):
        return [_with_formulas(item, depth - 1) for item in value]
    if depth and isinstance(value, dict):
        return {key: _with_formulas(item, depth - 1) for key, item in value.items()}
    return value
