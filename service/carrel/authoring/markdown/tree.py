"""A parsed document, in the terms that Word and PDF have in common."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Alignment = Literal["start", "left", "center", "right"]
Mark = Literal["bold", "italic", "struck", "underlined", "raised", "lowered", "code"]

MARGIN = 72
"""Around the text of each page. All lengths are in points."""


@dataclass
class Text:
    """Words with one formatting. A line feed in them is a line break."""

    text: str
    marks: list[Mark] = field(default_factory=list)
    link: str = ""
    """An address, or `#` and a heading's `anchor`."""


@dataclass
class Picture:
    source: str
    """Its path, as the text gives it."""
    description: str


@dataclass
class Footnote:
    first: "Paragraph"
    """It carries the number."""
    rest: list["Block"]


Inline = Text | Picture | Footnote


@dataclass
class Paragraph:
    inlines: list[Inline]
    is_right_to_left: bool = False


@dataclass
class Heading:
    level: int
    anchor: str
    """A name for links to it, which holds nothing of the text."""
    paragraph: Paragraph


@dataclass
class Code:
    lines: list[str]


@dataclass
class Quote:
    blocks: list["Block"]
    is_right_to_left: bool


@dataclass
class Item:
    number: int | None
    """None for a bullet."""
    first: Paragraph
    rest: list["Block"]


@dataclass
class ItemList:
    items: list[Item]
    delimiter: str
    """What follows a number: `.` or `)`."""
    is_tight: bool
    is_right_to_left: bool


@dataclass
class Table:
    header: list[Paragraph]
    """Empty if it has none."""
    rows: list[list[Paragraph]]
    alignments: list[Alignment]
    is_right_to_left: bool
    shares: list[float] = field(default_factory=list)
    """Each column's part of the width. `table_widths.py` sets this and the font's size."""
    font_size: float = 0


@dataclass
class Rule:
    pass


@dataclass
class PageBreak:
    pass


Block = Paragraph | Heading | Code | Quote | ItemList | Table | Rule | PageBreak


class Page(NamedTuple):
    width: float
    height: float

    @property
    def text_width(self) -> float:
        return self.width - 2 * MARGIN

    @property
    def text_height(self) -> float:
        return self.height - 2 * MARGIN

    def turned(self) -> "Page":
        return Page(self.height, self.width)


@dataclass
class Document:
    blocks: list[Block]
    title: str
    author: str
    language: str
    """Such as `de-CH`, or empty if it is not known."""
    is_right_to_left: bool
    page: Page


def words_of(paragraph: Paragraph) -> str:
    """A paragraph's text, without its pictures and footnotes."""
    return "".join(inline.text for inline in paragraph.inlines if isinstance(inline, Text))
