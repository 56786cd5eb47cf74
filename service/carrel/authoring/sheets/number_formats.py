"""Gives cells the number formats that a caller names, such as `{"C": "0.0%"}`."""

import re

from lxml import etree

from carrel.authoring.sheets.sheet_xml import Sheet
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets.references import area_of
from carrel.documents.formats.sheets.xlsx_elements import whole_number
from carrel.errors import bad_argument, quoted

_PLACE = re.compile(r"[A-Z]{1,3}(?::[A-Z]{1,3})?|[A-Z]{1,3}[1-9]\d{0,6}(?::[A-Z]{1,3}[1-9]\d{0,6})?")
_CODE = re.compile(r'General|(?:"[^"]*"|\[[^\]]*\]|[\\_*].|E[-+]|AM/PM|[-0-9#?.,%/:;@()+ $€£¥dmyhsDMYHS])+')
_LONGEST_CODE = 255
_FIRST_OWN_ID = 164
_HINT = (
    'Give Excel\'s codes by column, cell or range: {"C": "0.0%", "D2:D9": "#,##0.00"}. Put words in quotes.'
)


def set_formats(book: Workbook, sheet: Sheet, formats: dict[str, str]) -> None:
    """Format the cells that the sheet has in each place."""
    for place, code in formats.items():
        if not _PLACE.fullmatch(place):
            raise bad_argument("formats", f"names {quoted(place, 60)}, which is no column or cell.", _HINT)
        if len(code) > _LONGEST_CODE or not code.isprintable() or not _CODE.fullmatch(code):
            raise bad_argument("formats", f"has {quoted(code, 60)}, which is no number format.", _HINT)
        area = area_of(place)
        positions = [position for position in sheet.positions() if area.holds(*position)]
        if not positions:
            raise bad_argument("formats", f"names {place}, where {quoted(sheet.name)} has no cells.", _HINT)
        format_id = _id_of(book, code)
        for position in positions:
            cell = sheet.cell(*position)
            cell.set("s", str(book.with_number_format(whole_number(cell.get("s")), format_id)))


def _id_of(book: Workbook, code: str) -> int:
    """The number under which the workbook has a format. It is added if need be."""
    styles = book.edit(book.main.related("styles")[0])
    namespace = styles.tag.removesuffix("styleSheet")
    if styles.find("{*}numFmts") is None:
        styles.insert(0, etree.Element(namespace + "numFmts"))
    known = styles.find("{*}numFmts")
    ids = {each.get("formatCode"): whole_number(each.get("numFmtId")) for each in known}
    if code not in ids:
        taken = [whole_number(each.get("numFmtId")) for each in styles.iter("{*}numFmt")]
        ids[code] = max([_FIRST_OWN_ID - 1, *taken]) + 1
        etree.SubElement(known, namespace + "numFmt", numFmtId=str(ids[code]), formatCode=code)
        known.set("count", str(len(known)))
    return ids[code]
