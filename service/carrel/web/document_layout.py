"""Arranging a document's lines for the page: as pages, sheets or slides, with tables, mail headers and attachments.

The lines are those that `read_file` gives. Tables and headers are told by their form, as in `| a | b |`. Whatever
must not be forged, such as a tracked change, is told by the structure that the document's reader has recorded.
"""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from carrel.documents import DocumentText
from carrel.documents.structure import Structure
from carrel.results.files import ReadResult

BlockKind = Literal["text", "table", "fields", "part", "bullets", "notes"]

_BLOCK_KINDS: dict[str, BlockKind] = {"part": "part", "bullet": "bullets", "notes": "notes"}
_SHOWN_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
_MAIL_FIELD = re.compile(r"(?:Resent-)?(?:From|Sender|Reply-To|To|Cc|Bcc|Date|Subject): ")
_TABLE_ROW = re.compile(r"(?:\[[^\]|]*\] )*\| .* \|")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_EMPTY_ROWS = re.compile(r"(?:\[\d+ empty rows\])?")
_SHEET_NAME = re.compile(r"\[Sheet \d+(?:: .*)?\]")
_PICTURE = re.compile(r"\[Picture(?:: [^\]]*)?\]")
_SECTION_NAME = re.compile(r"\[(?:Sheet|Message) \d+(?:: .*)?\]")


class NumberedLine(NamedTuple):
    number: int
    text: str
    structure: Structure | None = None

    @property
    def remark(self) -> str:
        """What stands before a table's row, such as that it is hidden."""
        return self.text.partition("|")[0].strip()

    @property
    def is_only_a_picture(self) -> bool:
        return _PICTURE.fullmatch(self.text) is not None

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


class Layout:
    """What a document's reader has recorded of its lines, by their numbers."""

    def __init__(self, document: DocumentText) -> None:
        self.is_slides = document.unit == "slide"
        self.structures: dict[int, Structure] = {}
        self.comments: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
        """The comments on each line."""
        self.comment_numbers: dict[tuple[int, str], int] = {}
        """Each comment's number for the reader, by its line and its id."""
        self.pictures: defaultdict[int, list[str]] = defaultdict(list)
        for structure in document.structures:
            self._add(structure)
        for picture in document.pictures:
            if picture.path.lower().endswith(_SHOWN_PICTURES):
                self.pictures[picture.line].append(picture.path)

    @property
    def has_changes(self) -> bool:
        return any(structure.kind == "change" for structure in self.structures.values())

    def shown_at(self, line: int) -> int:
        """The line with which a line is shown: a comment or a listed change is shown with its paragraph."""
        structure = self.structures.get(line)
        if structure and structure.kind == "redline":
            return structure.first_line
        return (structure and structure.facts.get("anchor")) or line

    def _add(self, structure: Structure) -> None:
        anchor = structure.facts.get("anchor")
        if anchor and anchor not in self.structures:  # there were too many to record
            return
        if structure.kind != "grid":
            for line in range(structure.first_line, structure.last_line + 1):
                self.structures.setdefault(line, structure)
        if structure.kind == "comment" and anchor:
            self.comments[anchor].append(structure.facts)
            self.comment_numbers[anchor, structure.facts["id"]] = len(self.comment_numbers) + 1


def sections_of(read: ReadResult, texts: list[str], layout: Layout) -> list[Section]:
    """Arrange `texts`, which are the lines of the result `read`."""
    first_number = read["start_line"]
    lines = [NumberedLine(number, text) for number, text in enumerate(texts, first_number)]
    page_starts = read.get("pages", [])
    in_sheet = read.get("page_unit") == "sheet"
    if not page_starts:
        return [Section(None, "", blocks_of(lines, layout, in_sheet))]

    later_starts = [max(start["line"] - first_number, 0) for start in page_starts[1:]]
    bounds = pairwise([0, *later_starts, len(lines)])
    sections = []
    for page_start, (begin, end) in zip(page_starts, bounds, strict=True):
        page_lines = lines[begin:end]
        heading_line = None
        if page_lines and _SECTION_NAME.fullmatch(page_lines[0].text):
            heading_line = page_lines.pop(0).number
        label = page_start.get("label", "")
        blocks = blocks_of(page_lines, layout, in_sheet)
        sections.append(Section(page_start["page"], label, blocks, heading_line))
    return sections


def blocks_of(lines: list[NumberedLine], layout: Layout, in_sheet: bool = False) -> list[Block]:
    """Group lines by their kind. Those that are shown with another line are left out."""
    blocks: list[Block] = []
    previous: BlockKind | None = None
    for line in lines:
        if layout.shown_at(line.number) != line.number:
            continue
        line = NumberedLine(line.number, line.text, layout.structures.get(line.number))
        kind = _kind_of_line(line, previous, layout)
        if kind == "part":
            in_sheet = False
        elif _SHEET_NAME.fullmatch(line.text):  # of a workbook that is attached
            in_sheet = True
        elif in_sheet and previous == "table" and _EMPTY_ROWS.fullmatch(line.text):
            kind = "table"  # a sheet's columns go on below empty rows
        if kind != previous:
            blocks.append(Block(kind, []))
        blocks[-1].lines.append(line)
        previous = kind
    return blocks


def _kind_of_line(line: NumberedLine, previous: BlockKind | None, layout: Layout) -> BlockKind:
    if line.structure:
        if line.structure.facts.get("is_row"):
            return "table"
        return _BLOCK_KINDS.get(line.structure.kind, "text")
    if layout.is_slides and line.text.startswith("- "):  # the older formats have their bullets in the text
        return "bullets"
    if previous in (None, "fields", "part") and _MAIL_FIELD.match(line.text):
        return "fields"
    return "table" if _TABLE_ROW.fullmatch(line.text) else "text"
