"""Cutting a text into passages: whole lines, within one page, and where possible whole paragraphs."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from carrel.text.encodings import with_line_feeds

PASSAGE_CHARS = 1000
LONGEST_WHOLE_LINE = 1100
"""A longer line is given in pieces."""

_LEAST_SECTION_CHARS = 200
"""A heading starts a new passage only after this many characters."""
# Places to cut at. Each expression finds the last of its kind, and the best kind comes first.
_BETWEEN_LINES = [
    re.compile(r".*\n[ \t\r]*\n", re.DOTALL),  # a blank line
    re.compile(r".*[.!?。！？][ \t\r]*\n", re.DOTALL),  # a line that ends a sentence
    re.compile(r".*\n", re.DOTALL),
]
_WITHIN_LINE = [
    re.compile(r".*(?:[.!?] |[。！？।])", re.DOTALL),  # the end of a sentence
    re.compile(r".*\s", re.DOTALL),
    re.compile(r".*\W", re.DOTALL),
    re.compile(r".*", re.DOTALL),
]
_BLANK_LINES = re.compile(r"(?:[ \t\r]*+\n)*+")

Span = tuple[int, int]


def split_into_passages(text: str, pages: Iterable[int], headings: Iterable[int]) -> Iterator[Span]:
    """The start and end of each passage. Blank lines between passages are left out.

    `pages` and `headings` are the offsets of the lines on which those start.
    """
    starts = [0]
    page_starts = set(pages)
    for start in sorted({*page_starts, *headings}):
        if start in page_starts or start - starts[-1] >= _LEAST_SECTION_CHARS:
            starts.append(start)
    for start, end in pairwise([*starts, len(text)]):
        yield from _split_section(text, start, end)


def passage_digest(passage: str) -> int:
    """A 64-bit hash that is the same for equal passages, whatever their line ends."""
    plain = with_line_feeds(passage.strip(), cr=True)
    return int.from_bytes(hashlib.blake2b(plain.encode(errors="replace"), digest_size=8).digest())


def _split_section(text: str, start: int, end: int) -> Iterator[Span]:
    while (start := _past_blank_lines(text, start, end)) < end:
        line_end = _end_of_line(text, start, end)
        if line_end - start > LONGEST_WHOLE_LINE:
            while start < line_end:
                stop = _best_end(text, start, line_end, _WITHIN_LINE)
                yield start, stop
                start = stop
            continue
        stop = max(_best_end(text, start, end, _BETWEEN_LINES), line_end)
        length = len(text[start:stop].rstrip())
        if length:
            yield start, _end_of_line(text, start + length, stop)
        start = stop


def _end_of_line(text: str, start: int, end: int) -> int:
    """The offset behind the next line feed, or `end` if there is none before it."""
    line_feed = text.find("\n", start, end)
    return end if line_feed < 0 else line_feed + 1


def _past_blank_lines(text: str, start: int, end: int) -> int:
    blank = _BLANK_LINES.match(text, start, end)
    return blank.end() if blank else start


def _best_end(text: str, start: int, end: int, places: list[re.Pattern[str]]) -> int:
    """The best end for a passage that is neither tiny nor leaves a tiny one behind it, or else any."""
    if end - start <= PASSAGE_CHARS:
        return end
    latest = min(start + PASSAGE_CHARS, end - PASSAGE_CHARS // 4)
    for place in places:
        if found := place.match(text, start + PASSAGE_CHARS // 3, latest):
            return found.end()
    return text.rfind("\n", start, start + PASSAGE_CHARS) + 1
