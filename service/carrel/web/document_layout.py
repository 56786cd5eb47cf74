"""Arranging a document's lines for the page: as pages, sheets or slides, with tables, mail headers and attachments.

The lines are those that `read_file` gives. Their form tells what they are: `| a | b |` is a table's row, and
`[Attachment: name]` opens a file within the file.
"""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from carrel.results.files import ReadResult

BlockKind = Literal["text", "table", "fields", "part"]

_MAIL_FIELD = re.compile(r"(?:Resent-)?(?:From|Sender|Reply-To|To|Cc|Bcc|Date|Subject): ")
_PART_START = re.compile(r"\[(?:Attachment|File): .*\]")
_TABLE_ROW = re.compile(r"(?:\[[^\]|]*\] )*\| .* \|")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_SHEET_NAME = re.compile(r"\[Sheet \d+(?:: .*)?\]")
_SECTION_NAME = re.compile(r"\[(?:Sheet|Message) \d+(?:: .*)?\]")


class NumberedLine(NamedTuple):
    number: int
    text: str

    @property
    def remark(self) -> str:
        """What stands before a table's row, such as that it is hidden."""
        return self.text.partition("|")[0].strip()

    @property
    def cells(self) -> list[str]:
        """The cells of a table's row."""
        between_borders = _CELL_BORDER.split(self.text)[1:-1] or [""]
        return [cell.strip().replace("\\|", "|") for cell in between_borders]


class Block(NamedTuple):
    """Neighbouring lines of one kind."""

    kind: BlockKind
    lines: list[NumberedLine]


class Section(NamedTuple):
    """A page, sheet, slide or message. A document without pages is one section."""

    page: int | None
    label: str
    blocks: list[Block]
    heading_line: int | None = None
    """The number of the line that only names the section, and is left to its heading."""


def sections_of(read: ReadResult, texts: list[str]) -> list[Section]:
    """Arrange `texts`, which are the lines of the result `read`."""
    first_number = read["start_line"]
    lines = [NumberedLine(number, text) for number, text in enumerate(texts, first_number)]
    page_starts = read.get("pages", [])
    in_sheet = read.get("page_unit") == "sheet"
    if not page_starts:
        return [Section(None, "", _blocks(lines, in_sheet))]

    later_starts = [max(start["line"] - first_number, 0) for start in page_starts[1:]]
    bounds = pairwise([0, *later_starts, len(lines)])
    sections = []
    for page_start, (begin, end) in zip(page_starts, bounds, strict=True):
        page_lines = lines[begin:end]
        heading_line = None
        if page_lines and _SECTION_NAME.fullmatch(page_lines[0].text):
            heading_line = page_lines.pop(0).number
        label = page_start.get("label", "")
        sections.append(Section(page_start["page"], label, _blocks(page_lines, in_sheet), heading_line))
    return sections


def _blocks(lines: list[NumberedLine], in_sheet: bool) -> list[Block]:
    blocks: list[Block] = []
    previous: BlockKind | None = None
    for line in lines:
        kind = _kind_of_line(line.text, previous)
        if kind == "part":
            in_sheet = False
        elif _SHEET_NAME.fullmatch(line.text):  # of a workbook that is attached
            in_sheet = True
        elif in_sheet and previous == "table" and not line.text:
            kind = "table"  # a sheet's columns go on below an empty row
        if kind != previous:
            blocks.append(Block(kind, []))
        blocks[-1].lines.append(line)
        previous = kind
    return blocks


def _kind_of_line(text: str, previous: BlockKind | None) -> BlockKind:
    if previous in (None, "fields", "part") and _MAIL_FIELD.match(text):
        return "fields"
    if _TABLE_ROW.fullmatch(text):
        return "table"
    if _PART_START.fullmatch(text):
        return "part"
    return "text"
