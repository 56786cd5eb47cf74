"""Turns text into sheets: a CSV into one, and Markdown into one for each table, named by the heading above it."""

import re
from dataclasses import dataclass, field

from carrel.authoring.sheets import columns, csv_files, tables
from carrel.authoring.sheets.new_workbook import NewSheet
from carrel.authoring.sheets.values import Rows
from carrel.errors import quoted

_RULE = re.compile(r"(?=.*\|)\|?(?:\s*:?-+:?\s*\|)*(?:\s*:?-+:?)?")
"""The line under a table's header."""
_HEADING = re.compile(r"#{1,6}\s+(.*)")
_FENCE = re.compile(r"```\w*")
_BORDER = re.compile(r"(?<!\\)\|")
_MARKED = re.compile(r"(\*\*|__|`)((?:(?!\1).)+)\1")
_LINE_BREAK = re.compile(r"<br\s*/?>")


@dataclass
class _Section:
    name: str = ""
    above: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    below: list[str] = field(default_factory=list)


def sheets_of(text: str) -> tuple[list[NewSheet], list[str]]:
    """Return the sheets that a text describes, and remarks on how it was read."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))]
    if not any(map(_RULE.fullmatch, lines)):
        rows, is_continental, _ = csv_files.split(text)
        start = tables.header_index(rows)
        typed = _typed(rows[start:], is_continental)
        return [NewSheet("Sheet1", rows[:start] + typed.rows, typed.units)], typed.remarks
    sheets = []
    remarks = []
    for number, section in enumerate(_sections(lines), 1):
        name = section.name or f"Sheet{number}"
        typed = _typed(section.table, is_continental=False)
        above: Rows = [[line] for line in section.above]
        below: Rows = [[line] for line in section.below]
        blocks = [block for block in (above, typed.rows, below) if block]
        sheets.append(NewSheet(name, [row for block in blocks for row in [[], *block]][1:], typed.units))
        remarks += [f"{quoted(name)}: {remark}" for remark in typed.remarks]
    return sheets, remarks


def _typed(texts: list[list[str]], is_continental: bool) -> columns.Typed:
    remarks = csv_files.make_even(texts)
    if like_formulas := [quoted(text, 30) for row in texts for text in row if text.startswith("=")]:
        remarks.append(f"Stored as text: {tables.some(like_formulas)}. A script's formula() makes a formula.")
    typed = columns.typed(texts, is_continental=is_continental, keeps_units=True)
    return typed._replace(remarks=remarks + typed.remarks)


def _sections(lines: list[str]) -> list[_Section]:
    """Split Markdown at its tables. Other text is kept, above or below the table that it belongs to."""
    sections = [_Section()]
    in_table = False
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        section = sections[-1]
        in_table = in_table and "|" in line
        if in_table:
            if len(section.table) > 1 or not _RULE.fullmatch(line):
                section.table.append(_cells(line))
        elif heading := _HEADING.fullmatch(line):
            if section.table:
                sections.append(_Section())
            elif section.name:  # a title over the first sheet's name
                section.above.insert(0, section.name)
            sections[-1].name = _plain(heading[1])
        elif "|" in line and _RULE.fullmatch(next_line):
            if section.table:
                sections.append(_Section(section.name))
            sections[-1].table.append(_cells(line))
            in_table = True
        elif line and not _FENCE.fullmatch(line):
            (section.below if section.table else section.above).append(_plain(line))
    return sections


def _cells(line: str) -> list[str]:
    cells = _BORDER.split(line.removeprefix("|"))
    if not cells[-1]:
        cells.pop()
    return [_plain(cell.strip().replace("\\|", "|")) for cell in cells]


def _plain(text: str) -> str:
    """Take off the marks that are around a whole text. Those within it may be meant, as in `2*3*4`."""
    marked = _MARKED.fullmatch(text)
    return _LINE_BREAK.sub("\n", marked[2] if marked else text)
