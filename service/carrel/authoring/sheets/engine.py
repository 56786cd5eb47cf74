"""Has the library formualizer compute some of a workbook's formulas.

The library refuses a whole file for any part that it does not support. So it is given a plain copy: only the
cells of the sheets in question, and only the formulas in question. All others have become their stored results.
"""

import io
import zipfile
from bisect import bisect_left
from functools import cache
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import formualizer

from carrel.authoring.sheets.dependencies import Place
from carrel.authoring.sheets.inputs import Inputs
from carrel.authoring.sheets.sheet_xml import Position, Sheet, Stored, parse, stored_in
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets.references import Area, area_of

SKIPS_ITS_KIND = {"SUBTOTAL", "AGGREGATE"}
"""These leave out the cells that hold one of them, so those must stay formulas in the copy."""
_NEEDS_THE_FILE = {"CELL", "INFO", "FORMULATEXT", "ISFORMULA", "GETPIVOTDATA", "PHONETIC"}
_CIRCULAR = "#CIRC!"
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_STRICT_MAIN = b"http://purl.oclc.org/ooxml/spreadsheetml/main"
_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"


class Result(NamedTuple):
    area: Area
    values: list[Stored | None]
    """One for each of the area's cells."""


class NotComputedError(Exception):
    """The library has refused the whole calculation. The message gives its reason."""

    @property
    def is_circular(self) -> bool:
        return _CIRCULAR in str(self)  # an error value that only the library has


class _Part(NamedTuple):
    name: str
    kind: str
    content: bytes


def obstacle(place: Place, inputs: Inputs) -> str:
    """Say why a formula cannot be computed, where that is known beforehand. Empty if it is not."""
    sheet, position = place
    if sheet.formulas[position].kind == "dataTable":
        return "is a data table"
    for function in sorted(inputs.functions):
        if function in _NEEDS_THE_FILE or not _is_known(function):
            return f"calls {function}, which is not computed here"
    if inputs.functions & SKIPS_ITS_KIND:
        for source, area in inputs.areas:
            if bisect_left(source.hidden_rows, area.top) < bisect_left(source.hidden_rows, area.bottom + 1):
                return "depends on which rows are hidden"
    return inputs.obstacle


def compute(book: Workbook, formulas: dict[Place, Inputs]) -> dict[Place, Result]:
    """Compute these formulas, none of which has an `obstacle`."""
    reads_any = any(inputs.are_unknown for inputs in formulas.values())
    read = book.sheets if reads_any else {sheet for inputs in formulas.values() for sheet, _ in inputs.areas}
    texts: dict[Sheet, dict[Position, str]] = {sheet: {} for sheet in read}
    for (sheet, position), inputs in formulas.items():
        texts.setdefault(sheet, {})[position] = inputs.plain_text
    try:
        answer = formualizer.recalculate_xlsx_bytes(_plain_copy(book, texts))
    except (OSError, RuntimeError) as error:
        raise NotComputedError(str(error).rpartition("failed: ")[2][:200]) from None
    archive = zipfile.ZipFile(io.BytesIO(answer["bytes"]))
    results: dict[Place, Result] = {}
    for number, sheet in enumerate(book.sheets, 1):
        if texts.get(sheet):
            computed = Sheet(sheet.name, sheet.part, is_hidden=False)
            computed.root = parse(archive.read(f"xl/worksheets/sheet{number}.xml"))
            results |= {(sheet, position): _result_at(computed, *position) for position in texts[sheet]}
    return results


def _result_at(sheet: Sheet, row: int, column: int) -> Result:
    extent = sheet.cell(row, column).find("{*}f").get("ref")
    area = area_of(extent) if extent else Area(row, column, row, column)
    return Result(area, [stored_in(sheet.find(*cell)) for cell in area.cells()])


@cache
def _is_known(function: str) -> bool:
    """Whether the library has a function. Its own report misses those whose error `IFERROR` swallows."""
    trial = formualizer.Workbook()
    trial.add_sheet("Trial")
    try:
        trial.set_formula("Trial", 1, 1, f"={function}()")
        result = trial.evaluate_cell("Trial", 1, 1)
    except Exception:  # it has no common class for its errors
        return False
    return not (isinstance(result, dict) and result.get("kind") == "Name")


def _plain_copy(book: Workbook, texts: dict[Sheet, dict[Position, str]]) -> bytes:
    """Make an XLSX file with the cells of the sheets in `texts`, and only the formulas that it gives."""
    parts = []
    entries = ""
    for number, sheet in enumerate(book.sheets, 1):
        cells = sheet.cells_with_only(texts[sheet]) if sheet in texts else b"<sheetData/>"
        content = b'<worksheet xmlns="%s">%s</worksheet>' % (_MAIN.encode(), cells)
        parts.append(_Part(f"worksheets/sheet{number}.xml", "worksheet", content))
        entries += f'<sheet name={quoteattr(sheet.name)} sheetId="{number}" r:id="rId{number}"/>'
    for kind in ("sharedStrings", "styles"):
        parts += [_Part(f"{kind}.xml", kind, part.data()) for part in book.main.related(kind)[:1]]
    workbook = (
        f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONSHIPS}">'
        f'<workbookPr date1904="{int(book.since_1904)}"/><sheets>{entries}</sheets></workbook>'
    )
    main = _Part("workbook.xml", "sheet.main", workbook.encode())
    target = io.BytesIO()
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr("[Content_Types].xml", _content_types([main, *parts]))
        archive.writestr("_rels/.rels", _relationships([_Part("xl/workbook.xml", "officeDocument", b"")]))
        archive.writestr("xl/_rels/workbook.xml.rels", _relationships(parts))
        for part in (main, *parts):
            archive.writestr(f"xl/{part.name}", part.content.replace(_STRICT_MAIN, _MAIN.encode()))
    return target.getvalue()


def _content_types(parts: list[_Part]) -> str:
    entries = (
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    )
    for part in parts:
        entries += f'<Override PartName="/xl/{part.name}" ContentType="{_MEDIA_TYPE.format(part.kind)}"/>'
    return f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{entries}</Types>'


def _relationships(parts: list[_Part]) -> str:
    entries = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONSHIPS}/{part.kind}" Target="{part.name}"/>'
        for number, part in enumerate(parts, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{entries}</Relationships>'
