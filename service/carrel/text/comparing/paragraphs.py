"""Cuts a text into the paragraphs that are compared.

Mostly a paragraph is a line. But a printed page's lines end wherever the page was full, so there the lines are
joined and cut into sentences, and the header that each page repeats is taken out of their way.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from carrel.text.comparing.clause_numbers import ClauseCounter, ClauseNumber

_COUNTED_MARK = re.compile(r"\[(Footnote|Endnote|Comment|Change) (?:\d+|[ivxlc]+)\]")
_SENTENCE = re.compile(r"\S.*?(?:(?<=\w\w[.!?;])(?= )|[。！？]|$)")
_NOTE = re.compile(r"^\[(?:Footnote|Endnote) (\w+)\] ")
_NOTE_MARK = re.compile(r"\[(?:Footnote|Endnote) (\w+)\]")
_BULLET = re.compile(r"(?<!\S)[•◦▪‣●○■–](?= )")
_RAISING = re.compile(r"(?<!\d)\^(?=\d)")
_LINES_AT_AN_EDGE = 2


class Text(NamedTuple):
    """One of the two texts."""

    lines: Sequence[str]
    is_document: bool = False
    """If so, its empty lines say nothing, and marks such as `[Footnote 3]` were counted by its reader."""
    is_printed: bool = False
    pages: Sequence[int] = ()
    """The line on which each page starts."""
    page_unit: str = "page"
    tracked_lines: Container[int] = ()
    """The lines that have tracked changes."""


class Paragraph(NamedTuple):
    """A line or a sentence, and the lines that it lies on."""

    text: str
    line: int
    last_line: int
    number: ClauseNumber | None
    key: str
    """What stays the same if it is renumbered."""

    @property
    def label(self) -> str:
        """Its number as it is written. Empty if it has none."""
        return self.number.label if self.number else ""


def paragraphs_of(text: Text, *, as_sentences: bool, with_empty: bool) -> list[Paragraph]:
    """Cut a text into its lines, or else into sentences."""
    if as_sentences:
        return _sentences(text)
    counter = ClauseCounter()
    return [
        _paragraph(text, line, place, place, counter.number_of(line))
        for place, line in enumerate(text.lines, 1)
        if with_empty or line.strip()
    ]


def without_typography(words: str) -> str:
    """Level what depends on who printed a text: the shape of a bullet, and whether a note's mark reads as raised."""
    return _RAISING.sub("", _BULLET.sub("-", words))


def _paragraph(text: Text, words: str, line: int, last_line: int, number: ClauseNumber | None) -> Paragraph:
    key = words[len(number.label) :] if number else words
    if text.is_document and "[" in key:
        key = _COUNTED_MARK.sub(r"[\1]", key)
    return Paragraph(words, line, last_line, number, key)


def _sentences(text: Text) -> list[Paragraph]:
    running = _running_lines(text)
    repeated = _repeated_table_headers(text, running)
    counter = ClauseCounter()
    sentences: list[Paragraph] = []
    block: list[tuple[int, str]] = []
    number = None
    for place, spaced in enumerate(text.lines, 1):
        line = " ".join(spaced.split())
        if not line or place in running or place in repeated:
            continue
        if text.is_document and not text.is_printed:  # as its notes would be printed
            line = _NOTE_MARK.sub(r"^\1", _NOTE.sub(r"\1 ", line))
        previous = block[-1][1] if block else ""
        next_number = counter.number_of(line, previous)
        if next_number or line.startswith("| ") or previous.startswith("| "):
            sentences += _cut_block(text, block, number)
            block = []
            number = next_number
        block.append((place, line))
    sentences += _cut_block(text, block, number)
    first_places: dict[str, int] = {}
    for place, wording in running.items():
        if wording != "#":  # a page's number alone
            first_places.setdefault(wording, place)
    return sentences + [Paragraph(wording, at, at, None, wording) for wording, at in first_places.items()]


def _cut_block(text: Text, block: list[tuple[int, str]], number: ClauseNumber | None) -> Iterator[Paragraph]:
    """Yield the sentences of some lines, each of which comes with its place. The first has the `number`."""
    joined = " ".join(line for _, line in block)
    if number:
        number = number._replace(label=number.label.rstrip() + " ")
    starts = list(accumulate((len(line) + 1 for _, line in block), initial=0))
    for found in _SENTENCE.finditer(joined, len(number.label) if number else 0):
        start = 0 if number else found.start()
        first, _ = block[bisect_right(starts, start) - 1]
        last, _ = block[bisect_right(starts, found.end() - 1) - 1]
        yield _paragraph(text, joined[start : found.end()], first, last, number)
        number = None
    if number:  # no words came after it
        yield _paragraph(text, joined, block[0][0], block[0][0], number)


def _repeated_table_headers(text: Text, running: Container[int]) -> set[int]:
    """Find the rows with which a table that goes on over a page's end starts again."""
    if not text.is_printed:
        return set()
    repeated = set()
    header = None
    previous_page = 0
    for place, line in enumerate(text.lines, 1):
        if not line.strip() or place in running:
            continue
        page = bisect_right(text.pages, place)
        if not line.startswith("| "):
            header = None
        elif header is None:
            header = line
        elif line == header and page > previous_page:
            repeated.add(place)
        previous_page = page
    return repeated


def _running_lines(text: Text) -> dict[int, str]:
    """Find the lines that all pages, but for one at most, have at an edge. A page's own number reads as `#`."""
    if not text.is_printed or not text.pages:
        return {}
    ends = [*text.pages[1:], len(text.lines) + 1]
    wordings_by_place: dict[int, list[str]] = {}
    pages_with: Counter[str] = Counter()
    for page, (start, end) in enumerate(zip(text.pages, ends, strict=True), 1):
        filled = [place for place in range(start, end) if text.lines[place - 1].strip()]
        on_this_page = set()
        for place in filled[:_LINES_AT_AN_EDGE] + filled[-_LINES_AT_AN_EDGE:]:
            line = " ".join(text.lines[place - 1].split())
            page_number = rf"(?<![\w.,]){page}(?: ?(?:of|/) ?{len(text.pages)})?(?![\w.,])"
            wordings_by_place[place] = [line, re.sub(page_number, "#", line, count=1)]
            on_this_page.update(wordings_by_place[place])
        pages_with.update(on_this_page)
    least = max(len(text.pages) - 1, 2)
    return {
        place: wording
        for place, wordings in wordings_by_place.items()
        for wording in wordings
        if pages_with[wording] >= least
    }
