"""Tables as plain values: reading them from a CSV or a workbook, writing them, and changing a workbook's cells.

The functions here are called in the server. They block, and need no lock. A `path` only gives the format and a
name for messages. What concerns a workbook goes on in a child process, in `jobs.py`.
"""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from carrel import authoring, documents
from carrel.authoring import made_mark
from carrel.authoring.sheets import csv_files, values
from carrel.authoring.sheets.tables import Table
from carrel.authoring.sheets.values import Formula
from carrel.documents import Limits
from carrel.errors import bad_argument, quoted
from carrel.text import encodings

if TYPE_CHECKING:
    from carrel.settings import Settings

__all__ = [
    "Formula",
    "Table",
    "Written",
    "read_table",
    "rewrite_table",
    "set_cells",
    "with_formats",
    "write_table",
]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


class Written(NamedTuple):
    """A whole new file, and what its writer should be told."""

    data: bytes
    remarks: list[str]


def read_table(
    data: bytes,
    path: str,
    settings: "Settings",
    sheet: str | int | None = None,
    *,
    all_rows: bool = False,
    day_first: bool | None = None,
) -> Table:
    """Read a CSV, or one sheet of a workbook: by its name, by its number from 1, or else the first with cells.

    A title and empty rows are left out, unless `all_rows` is set. `day_first` is for dates that are stored as text.
    """
    if day_first is not None and not isinstance(day_first, bool):
        raise bad_argument("day_first", "is neither True nor False.", "With True, 03/04/2025 is in April.")
    head = data[: encodings.HEAD]
    if encodings.is_binary(head):
        kind = documents.kind_of_binary(head, path)
    else:
        kind = documents.kind_of_text(head, path, markup=True)
    if kind is None and not data.startswith(b"PK\x03\x04"):
        return csv_files.read(data, path, settings.encodings, sheet, all_rows=all_rows, day_first=day_first)
    answer = authoring.run(
        settings,
        "sheets.jobs:read_table",
        data,
        kind=kind or "xlsx",
        path=path,
        sheet=values.checked_sheet(sheet),
        all_rows=bool(all_rows),
        day_first=day_first,
        limits=_limits(settings),
    )
    return Table(values.unpack(answer.data), **answer.facts)


def write_table(rows: object, path: str, settings: "Settings") -> Written:
    """Make a CSV, TSV or XLSX file of `rows`, or of `{sheet: rows}`. A row is a list, or a dict by heading."""
    suffix = path[path.rfind(".") :].lower()
    if suffix not in (*_DELIMITERS, ".xlsx"):
        hint = "End the name in .xlsx, .csv or .tsv."
        raise bad_argument("path", f"is {quoted(path)}, and tables are not written in that format.", hint)
    sheets = values.checked_sheets(rows)
    if suffix in _DELIMITERS:
        return Written(*csv_files.write(sheets, _DELIMITERS[suffix]))
    answer = authoring.run(settings, "sheets.jobs:write_table", values.pack(list(sheets.items())))
    return Written(answer.data, answer.facts["warnings"])


def rewrite_table(
    data: bytes, path: str, rows: object, settings: "Settings", sheet: str | int | None, read: dict[str, bool]
) -> Written:
    """Put `rows`, or `{sheet: rows}`, into an existing XLSX or XLSM file.

    `read` has the sheets that the caller has read, each with its `all_rows`.
    """
    checked = values.checked_sheets(rows)
    wanted = list(checked) if isinstance(rows, Mapping) else [values.checked_sheet(sheet)]
    answer = authoring.run(
        settings,
        "sheets.jobs:rewrite_table",
        data,
        values.pack(list(zip(wanted, checked.values(), strict=True))),
        path=path,
        read=read,
        is_as_made=made_mark.is_as_made(data),
        limits=_limits(settings),
    )
    return Written(
        made_mark.marked(answer.data) if answer.facts["is_new"] else answer.data, answer.facts["warnings"]
    )


def with_formats(
    data: bytes, path: str, formats: object, settings: "Settings", sheets: list[str | int | None]
) -> bytes:
    """Give cells of these sheets number formats, such as `{"C": "0.0%"}`."""
    if not isinstance(formats, Mapping):
        raise bad_argument("formats", "is not a dict.", 'Give one such as {"C": "0.0%"}.')
    codes = {str(place): str(code) for place, code in formats.items()}
    job = "sheets.jobs:set_formats"
    return authoring.run(
        settings, job, data, path=path, sheets=sheets, formats=codes, limits=_limits(settings)
    ).data


def set_cells(
    data: bytes,
    path: str,
    cells: object,
    settings: "Settings",
    sheet: str | int | None = None,
    *,
    shifted: Collection[str] = (),
) -> Written:
    """Change cells of an XLSX or XLSM file, given as `{"B5": 900, "Rates!C2": 0.2}`.

    `shifted` names the sheets that the caller has read as a `Table` that `is_shifted`. These are refused, since
    a row's number that was counted from such a table is wrong.
    """
    answer = authoring.run(
        settings,
        "sheets.jobs:set_cells",
        data,
        values.pack(values.checked_cells(cells)),
        path=path,
        sheet=values.checked_sheet(sheet),
        shifted=list(shifted),
        limits=_limits(settings),
    )
    return Written(answer.data, answer.facts["warnings"])


def _limits(settings: "Settings") -> Limits:
    return Limits("", int(settings.max_document_bytes), settings.document_seconds, settings.encodings)
