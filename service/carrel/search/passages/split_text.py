"""Cutting a text into passages: whole lines, within one page, and where possible whole paragraphs."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

PASSAGE_CHARS = 1000
LONGEST_WHOLE_LINE = 1100
"""A longer line is given in pieces."""

_LEAST_SECTION = 200
# Each finds the last place of its kind. The best kind comes first.
_BETWEEN_LINES = [
    re.compile(pattern, re.DOTALL) for pattern in (r".*\n[ \t\r]*\n", r".*[.!?。！？][ \t\r]*\n", r".*\n")
]
_WITHIN_LINE = [
    re.compile(pattern, re.DOTALL) for pattern in (r".*(?:[.!?] |[。！？।])", r".*\s", r".*\W", r".*")
]
_BLANK_LINES = re.compile(r"(?:[ \t\r]*+\n)*+")

Span = tuple[int, int]


def cut(text: str, pages: Iterable[int], headings: Iterable[int]) -> Iterator[Span]:
    """`pages` and `headings` are the offsets of their lines. Blank lines between passages are left out."""
    starts, hard = [0], set(pages)
    for start in sorted({*hard, *headings}):
        if start in hard or start - starts[-1] >= _LEAST_SECTION:
            starts.append(start)
    for start, end in pairwise([*starts, len(text)]):
        yield from _section(text, start, end)


def passage_digest(passage: str) -> int:
    """The same for equal passages, whatever their line ends."""
    plain = passage.strip().replace("\r\n", "\n").replace("\r", "\n")
    return int.from_bytes(hashlib.blake2b(plain.encode(errors="replace"), digest_size=8).digest())


def _section(text: str, start: int, end: int) -> Iterator[Span]:
    while (start := _past_blank_lines(text, start, end)) < end:
        line_end = text.find("\n", start, end) + 1 or end
        if line_end - start > LONGEST_WHOLE_LINE:
            while start < line_end:
                stop = _stop(text, start, line_end, _WITHIN_LINE)
                yield start, stop
                start = stop
            continue
        stop = max(_stop(text, start, end, _BETWEEN_LINES), line_end)
        if words := len(text[start:stop].rstrip()):
            yield start, text.find("\n", start + words, stop) + 1 or stop
        start = stop


def _past_blank_lines(text: str, start: int, end: int) -> int:
    blank = _BLANK_LINES.match(text, start, end)
    return blank.end() if blank else start


def _stop(text: str, start: int, end: int, places: list[re.Pattern[str]]) -> int:
    """The best end for a passage that is neither tiny nor leaves a tiny one behind it, or else any."""
    if end - start <= PASSAGE_CHARS:
        return end
    latest = min(start + PASSAGE_CHARS, end - PASSAGE_CHARS // 4)
    for place in places:
        if found := place.match(text, start + PASSAGE_CHARS // 3, latest):
            return found.end()
    return text.rfind("\n", start, start + PASSAGE_CHARS) + 1
