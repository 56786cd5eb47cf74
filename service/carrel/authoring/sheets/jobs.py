"""The functions that the child process runs for tables. `carrel.authoring.run` calls them by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lxml import etree

from carrel.authoring import Authored
from carrel.authoring.sheets import edit, new_workbook, sheet_table, text_tables, values
from carrel.authoring.sheets.new_workbook import NewSheet
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents import Limits, UnreadableError, containers
from carrel.documents.formats.shared.package import DAMAGE_ERRORS
from carrel.errors import CarrelError, quoted


def read_table(
    data: bytes, *, kind: str, path: str, sheet: str | int | None, all_rows: bool, limits: list[Any]
) -> Authored:
    with _refusing_unreadable(path, damage=(Exception,)):  # each library has its own ways to say it
        kind = containers.kind_of(data) or kind
        if kind in sheet_table.READERS:
            table = sheet_table.read_sheet(kind, data, Limits(*limits), sheet, all_rows)
        elif kind in ("xlsb", "html"):
            table = sheet_table.read_shown_text(kind, data, Limits(*limits), sheet, all_rows)
        else:
            hint = "read_text gives its text, with a table's rows as `| a | b |`."
            raise CarrelError("invalid_argument", f"{quoted(path)} is neither a workbook nor a CSV.", hint)
    facts = table._asdict()
    return Authored(values.pack(facts.pop("rows")), facts)


def write_table(sheets: bytes) -> Authored:
    data, remarks = new_workbook.make([NewSheet(name, rows, {}) for name, rows in values.unpack(sheets)])
    return Authored(data, {"warnings": remarks})


def from_text(content: bytes) -> Authored:
    """Make a workbook of CSV, or of Markdown tables, in UTF-8."""
    sheets, remarks = text_tables.sheets_of(content.decode())
    data, more_remarks = new_workbook.make(sheets)
    return Authored(data, {"warnings": remarks + more_remarks})


def set_cells(
    data: bytes, cells: bytes, *, path: str, sheet: str | int | None, shifted: list[str], limits: list[Any]
) -> Authored:
    with _refusing_unreadable(path, damage=(*DAMAGE_ERRORS, etree.XMLSyntaxError)):
        book = _open_for_editing(data, path, Limits(*limits))
        chosen = book.choose_sheet(sheet)
        given = values.unpack(cells)
        by_place = {edit.place_of(address, book, chosen): value for address, value in given}
        if misread := next((own.name for own, _ in by_place if own.name in shifted), None):
            raise CarrelError(
                "invalid_argument",
                f"read_table left out a title or empty rows of {quoted(misread)}, so its indexes are not the "
                "sheet's row numbers. Nothing was changed.",
                "Read it with read_table(path, sheet, all_rows=True): rows[i] is then row i + 1.",
            )
        remarks = edit.set_cells(book, by_place)
        names_no_sheet = sheet is None and any("!" not in address for address, _ in given)
        if names_no_sheet and len(book.sheets) > 1 and chosen in {own for own, _ in by_place}:
            remarks.append(f"No sheet was named, so the cells were set on {quoted(chosen.name)}.")
        return Authored(book.save(), {"warnings": remarks})


def _open_for_editing(data: bytes, path: str, limits: Limits) -> Workbook:
    kind = containers.kind_of(data)
    if kind is None and data.startswith(b"PK"):
        raise UnreadableError("damaged")
    if kind != "xlsx":
        detail = f"{quoted(path)} is not an XLSX or XLSM file, and only in those can cells be set."
        raise CarrelError(
            "invalid_argument", detail, "Change the rows that read_table gives, and use write_table."
        )
    book = Workbook(data, limits)
    if book.is_signed:
        detail = f"{quoted(path)} is digitally signed, and any change would break the signature."
        raise CarrelError("invalid_argument", detail, "Ask for a copy without the signature.")
    return book


@contextmanager
def _refusing_unreadable(path: str, damage: tuple[type[Exception], ...]) -> Iterator[None]:
    """Turn the errors that mean `damage` into the refusal that reading the file gives."""
    try:
        yield
    except (CarrelError, MemoryError):
        raise
    except UnreadableError as error:
        raise error.about(path) from None
    except damage as error:
        raise UnreadableError("damaged").about(path) from error
