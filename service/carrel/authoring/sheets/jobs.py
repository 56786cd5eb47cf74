"""The functions that the child process runs for tables. `carrel.authoring.run` calls them by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lxml import etree

from carrel.authoring import Authored, made_mark
from carrel.authoring.sheets import (
    edit,
    new_workbook,
    number_formats,
    rewrite,
    sheet_table,
    tables,
    text_tables,
    ties,
    values,
)
from carrel.authoring.sheets.calculation import name_of
from carrel.authoring.sheets.new_workbook import NewSheet
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents import Limits, UnreadableError, containers
from carrel.documents.formats.shared.package import DAMAGE_ERRORS
from carrel.errors import CarrelError, quoted


def read_table(
    data: bytes,
    *,
    kind: str,
    path: str,
    sheet: str | int | None,
    all_rows: bool,
    day_first: bool | None,
    limits: list[Any],
) -> Authored:
    with _refusing_unreadable(path, damage=(Exception,)):  # each library has its own ways to say it
        kind = containers.kind_of(data) or kind
        if kind in sheet_table.READERS:
            table = sheet_table.read_sheet(kind, data, Limits(*limits), sheet, all_rows)
        elif kind in ("xlsb", "html"):
            table = sheet_table.read_shown_text(kind, data, Limits(*limits), sheet, all_rows, day_first)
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
        before = [edit.content_of(book, place) for place in by_place]
        remarks = edit.set_cells(book, by_place)
        is_same = before == [edit.content_of(book, place) for place in by_place]
        names_no_sheet = sheet is None and any("!" not in address for address, _ in given)
        if names_no_sheet and len(book.sheets) > 1 and chosen in {own for own, _ in by_place}:
            remarks.append(f"No sheet was named, so the cells were set on {quoted(chosen.name)}.")
        return Authored(data if is_same else book.save(), {"warnings": remarks})


def rewrite_table(
    data: bytes,
    sheets: bytes,
    *,
    path: str,
    read: dict[str, bool],
    is_as_made: bool,
    limits: list[Any],
) -> Authored:
    """Put rows into an existing workbook. `sheets` pairs each sheet, or None for the usual one, with its rows."""
    with _refusing_unreadable(path, damage=(*DAMAGE_ERRORS, etree.XMLSyntaxError)):
        book = _open_for_editing(data, path, Limits(*limits))
        given = values.unpack(sheets)
        if is_as_made:
            loses_more = bool(read) and _has_more_than_rows(book, data, Limits(*limits))
            if _is_made_anew(book, [name for name, _ in given], read, loses_more):
                return _made_anew(book, given, read, loses_more)
        remarks = []
        for wanted, rows in given:
            if wanted is None and len(read) > 1:
                raise ties.refusal("The script has read several sheets of this workbook.", "Pass `sheet`.")
            sheet = book.choose_sheet(next(iter(read), None) if wanted is None else wanted)
            old = sheet_table.read_sheet("xlsx", data, Limits(*limits), sheet.name, all_rows=True).rows
            remarks += rewrite.rewrite_sheet(book, sheet, old, rows, read.get(sheet.name))
            if wanted is None and len(book.sheets) > 1:
                remarks.append(f"The rows went to the sheet {quoted(sheet.name)}. The others are kept.")
        is_changed = any(sheet.is_changed for sheet in book.sheets)
        return Authored(book.save() if is_changed else data, {"warnings": remarks, "is_new": False})


def set_formats(
    data: bytes, *, path: str, sheets: list[str | int | None], formats: dict[str, str], limits: list[Any]
) -> Authored:
    with _refusing_unreadable(path, damage=(*DAMAGE_ERRORS, etree.XMLSyntaxError)):
        book = _open_for_editing(data, path, Limits(*limits))
        for sheet in sheets:
            number_formats.set_formats(book, book.choose_sheet(sheet), formats)
        return Authored(book.save(), {})


def _has_more_than_rows(book: Workbook, data: bytes, limits: Limits) -> bool:
    """Whether a workbook that Carrel made has what `read_table` does not give: formulas, a title, or units."""
    if any(sheet.formulas for sheet in book.sheets):
        return True
    plain = [
        NewSheet(
            sheet.name, sheet_table.read_sheet("xlsx", data, limits, sheet.name, all_rows=False).rows, {}
        )
        for sheet in book.sheets
    ]
    return made_mark.marked(new_workbook.make(plain)[0]) != data


def _is_made_anew(
    book: Workbook, wanted: list[str | int | None], read: dict[str, bool], loses_more: bool
) -> bool:
    """Whether a workbook that Carrel made is replaced as a whole, so that its columns fit the new rows."""
    names = [name for name in wanted if isinstance(name, str)]
    keeps_all_sheets = {sheet.name for sheet in book.sheets} <= set(names)
    if keeps_all_sheets and len(names) > len(book.sheets):
        return True
    if not read:
        return wanted == [None] or not all(map(book.sheet_named, names))
    return not loses_more and (keeps_all_sheets or (wanted == [None] and len(book.sheets) == 1))


def _made_anew(book: Workbook, given: list[Any], read: dict[str, bool], loses_more: bool) -> Authored:
    usual = next(iter(read), "Sheet1")
    data, remarks = new_workbook.make([NewSheet(name or usual, rows, {}) for name, rows in given])
    if lost := [name_of((sheet, position)) for sheet in book.sheets for position in sheet.formulas]:
        remarks.append(f"The workbook was made anew, without its earlier formulas in {tables.some(lost)}.")
    elif loses_more:
        remarks.append(
            "The workbook was made anew of these rows alone, without earlier titles, currencies or %."
        )
    if len(book.sheets) > 1:
        earlier = tables.some(quoted(sheet.name) for sheet in book.sheets)
        remarks.append(f"These rows replace all of its earlier sheets: {earlier}.")
    return Authored(data, {"warnings": remarks, "is_new": True})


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
