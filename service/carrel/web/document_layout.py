"""A document's lines, arranged as pages, sheets or slides, with its tables, mail headers and attachments."""

import re
from itertools import groupby
from typing import Literal, NamedTuple

from carrel.results.files import ReadResult

Kind = Literal["text", "table", "fields", "part"]

_FIELD = re.compile(r"(?:Resent-)?(?:From|Sender|Reply-To|To|Cc|Bcc|Date|Subject): ")
_PART = re.compile(r"\[(?:Attachment|File): .*\]")
_ROW = re.compile(r"(?:\[[^\]|]*\] )*\| .* \|")
_BAR = re.compile(r"(?<!\\)\|")
_ANNOUNCEMENT = re.compile(r"\[(?:Sheet|Message) \d+(?:: .*)?\]")


class Line(NamedTuple):
    number: int
    text: str

    @property
    def remark(self) -> str:
        """What stands before a table's row, such as that it is hidden."""
        return self.text.partition("|")[0].strip()

    @property
    def cells(self) -> list[str]:
        """Of a table's row."""
        return [cell.strip().replace("\\|", "|") for cell in _BAR.split(self.text)[1:-1]]


class Block(NamedTuple):
    kind: Kind
    lines: list[Line]


class Section(NamedTuple):
    page: int | None
    label: str
    blocks: list[Block]
    heading_line: int | None = None
    """The number of the line that only names the section, and is left to its heading."""


def sections_of(read: ReadResult, texts: list[str]) -> list[Section]:
    first, starts = read["start_line"], read.get("pages", [])
    lines = [Line(number, text) for number, text in enumerate(texts, first)]
    if not starts:
        return [Section(None, "", _blocks(lines))]
    bounds = [0, *(max(start["line"] - first, 0) for start in starts[1:]), len(lines)]
    sections = []
    for start, begin, end in zip(starts, bounds, bounds[1:], strict=False):
        own = lines[begin:end]
        heading_line = own.pop(0).number if own and _ANNOUNCEMENT.fullmatch(own[0].text) else None
        sections.append(Section(start["page"], start.get("label", ""), _blocks(own), heading_line))
    return sections


def _blocks(lines: list[Line]) -> list[Block]:
    kinds: list[Kind] = []
    for line in lines:
        if _FIELD.match(line.text) and (not kinds or kinds[-1] in ("fields", "part")):
            kinds.append("fields")
        elif _ROW.fullmatch(line.text):
            kinds.append("table")
        else:
            kinds.append("part" if _PART.fullmatch(line.text) else "text")
    runs = groupby(zip(kinds, lines, strict=True), lambda pair: pair[0])
    return [Block(kind, [line for _, line in run]) for kind, run in runs]
