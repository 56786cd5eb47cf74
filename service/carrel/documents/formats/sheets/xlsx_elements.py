"""What single elements of an XLSX file mean: rows, cells, styles and strings. Reading and editing both use it."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.sheets import numbers
from carrel.documents.formats.sheets.grid import column_of

TRUE = ("1", "true")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


class CellStyle(NamedTuple):
    code: str = "General"
    """Its number format."""
    is_struck: bool = False


def lacks_result(kind: str, value: str | None, is_uncalculated: bool) -> bool:
    """Whether what a formula's cell stores is no real result."""
    if value is None:
        return True
    if is_uncalculated and value == "0" and kind != "b":
        return True
    return not value and kind != "str"


def whole_number(text: str | None, default: int = 0) -> int:
    """Read an attribute that is an index. Some programs leave it empty, or write `1.0` or `null`."""
    if text is None:
        return default
    digits = text if text.isdecimal() else text.strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() else default


def row_of(row: Element, previous: int) -> int:
    """Return where a row is, from 0. One that does not say follows the `previous`."""
    return (whole_number(row.get("r")) or previous + 2) - 1


def column_of_cell(cell: Element, previous: int) -> int:
    """Return a cell's column, from 0. One that does not say follows the `previous`."""
    letters = cell.get("r", "").strip().rstrip("0123456789")
    return column_of(letters) if letters else previous + 1


def cell_styles(root: Element) -> list[CellStyle]:
    """List the styles that cells refer to by their index."""
    codes = dict(numbers.BUILT_IN)
    for number_format in root.iterfind("{*}numFmts/*"):
        codes[whole_number(number_format.get("numFmtId"), -1)] = number_format.get("formatCode", "")
    struck_fonts = {str(index) for index, font in enumerate(root.iterfind("{*}fonts/*")) if _is_struck(font)}
    styles = []
    for style in root.iterfind("{*}cellXfs/*"):
        code = codes.get(whole_number(style.get("numFmtId")), "General")
        styles.append(CellStyle(code, is_struck=style.get("fontId") in struck_fonts))
    return styles


def rich_text(item: Element) -> str:
    """Return a string's text with its marks, without the phonetic guides that Japanese cells keep beside it."""
    text = ""
    for child in item:
        if child.tag.endswith("}t"):
            text += child.text or ""
        elif child.tag.endswith("}r"):
            run = child.findtext("{*}t", "")
            if child.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None:
                run = text_marks.raised(run)
            if any(map(_is_struck, child.iterfind("{*}rPr"))):
                run = text_marks.struck(run)
            text += run
    return unescape(text)


def unescape(text: str) -> str:
    """Turn escapes such as `_x000D_` into their characters. A NUL becomes a space."""
    if "_x" not in text:
        return text
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16) or ord(" ")), text)


def _is_struck(font: Element) -> bool:
    return any(strike.get("val", "1") in TRUE for strike in font.iterfind("{*}strike"))
