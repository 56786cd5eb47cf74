"""The text that a model reads of a workbook's lines. It tells the rows' own numbers, which `set_cells` takes."""

import re

from carrel.results.files import ReadResult
from carrel.tools.model_text import page_mark

_SHEET_NAME = re.compile(r"\[Sheet \d+(?:: .*)?\]")
_EMPTY_ROWS = re.compile(r"\[(\d+) empty rows?\]")
_LETTERS = re.compile(r"\|  (?:\| [A-Z]{1,3} )+\|")
_ROW_STARTS = ("| ", "[Hidden row] | ")
_UNKNOWN_ROWS = '[These are line numbers. view="formulas" gives the rows\' own.]'


def sheet_lines(result: ReadResult, texts: list[str], numbered: list[str]) -> list[str]:
    """Mark where each sheet starts, and where its rows' numbers part from the lines'. `numbered` shows `texts`."""
    first = result["start_line"]
    marks = {max(start["line"], first): page_mark(result, start) for start in result.get("pages", ())}
    lines = []
    row = None  # the last one's number, where that is known
    lead = None
    for number, (text, line) in enumerate(zip(texts, numbered, strict=True), first):
        if number in marks:
            lines.append(marks.pop(number))
            row = 0 if _SHEET_NAME.fullmatch(text) else None
            lead = None
            if row == 0:
                continue  # the mark has named it
            if text.startswith(_ROW_STARTS):
                lines.append(_UNKNOWN_ROWS)
        if row == 0 and _LETTERS.fullmatch(text):  # the view `formulas` numbers its rows itself
            row = None
        if row is not None:
            row += _rows_in(text)
            if text.startswith(_ROW_STARTS) and number - row != lead:
                lead = number - row
                lines.append(f"[Line {number} is row {row}]")
        lines.append(line)
    return [*lines, *marks.values()]


def _rows_in(text: str) -> int:
    if found := _EMPTY_ROWS.fullmatch(text):
        return int(found[1])
    return 1 if not text or text.startswith(_ROW_STARTS) else 0
