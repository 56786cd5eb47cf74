"""The matching lines of one text. It is searched a block at a time, and lines are counted only at hits."""

import zlib
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from carrel.documents import Text
from carrel.files.content import Content
from carrel.files.regex import Finder
from carrel.results.search import Match
from carrel.search.events import Event, Position, Query
from carrel.search.patterns import Pattern
from carrel.search.phrases import Phrase
from carrel.text.encodings import Encoding, is_valid_utf8

BLOCK = 256 << 10
LONGEST_LINE = 8 << 20
"""A longer line is searched in pieces that overlap by a 64th of this."""

_CONTEXT_REACH, _OVERHANG, _PIECE = 1 << 20, 16 << 10, 256
_MOST_FURTHER_SHOWN = 5
_CUT = b"\xff"  # stands where a line was cut into pieces, so that `^` and `$` do not match there


class _Hit(NamedTuple):
    line: int
    low: int
    at: int
    high: int
    """The line's start in the block, the match's place, and the line's end."""
    further: int = 0
    """The number of further lines that the match reaches."""


def searchable(data: bytes, encoding: Encoding) -> bytes:
    """As valid UTF-8 whose lines end in a bare line feed."""
    if encoding.codec != "utf-8" or not is_valid_utf8(data):
        data = encoding.show(data).encode()
    if 13 in data:
        data = data.replace(b"\r\n", b"\n")
    return data.replace(b"\r", b"\n") if encoding.cr else data


def search_content(
    content: Content, sought: Pattern | Phrase, query: Query, start: Position
) -> Iterator[Event]:
    """The matches behind `start`, and the position at the start of each further block."""
    path, done, at, line, checksum = start
    if not content.start < at < content.end or at % content.encoding.unit or _sum(content, at) != checksum:
        at, line, checksum = content.start, 1, 0
    while True:
        text, end = _block(content, at)
        if isinstance(sought, Phrase):
            overhang = searchable(content.read(end, _OVERHANG), content.encoding)
            hits = _phrase_hits(text, b"" if text.endswith(_CUT) else overhang, sought, line, done)
        else:
            hits = _hits(text, sought.find, line, done)
        if not query.counts_only:
            for hit in hits:
                done = hit.line
                yield (
                    Position(path, done, at, line, checksum),
                    _match(content, path, (at, end), text, hit, query),
                )
        elif numbers := [hit.line for hit in hits]:
            done = numbers[-1]
            yield Position(path, done, at, line, checksum), len(numbers)
        if end >= content.end:
            return
        at, line, checksum = end, line + text.count(b"\n"), _sum(content, end)
        yield Position(path, max(done, line - 1), at, line, checksum), None


def _match(
    content: Content, path: str, block: tuple[int, int], text: bytes, hit: _Hit, query: Query
) -> Match:
    shown = _window(text, hit.low, hit.at, hit.high, query.width)
    match = Match(path=path, line=hit.line, text=shown, before=[], after=[])
    if query.context:
        match["before"] = _before(content, block[0], text, hit.low, query)
    if following := query.context + min(hit.further, _MOST_FURTHER_SHOWN):
        match["after"] = _after(content, block[1], text, hit.high, query._replace(context=following))
    if content.document:
        _add_place(match, content.document, content.page_of(hit.line))
    return match


def _add_place(match: Match, document: Text, page: int) -> None:
    if page:
        match["page"] = page
        if document.unit != "page":
            match["page_unit"] = document.unit
        if label := document.label_of(page):
            match["label"] = label
    if part := document.part_at(match["line"]):
        match["part"] = part


def _sum(content: Content, at: int) -> int:
    return zlib.crc32(content.read(max(at - 256, 0), min(at, 256)))


def _block(content: Content, at: int) -> tuple[bytes, int]:
    """Whole lines from `at`, or a piece of one, and where the next block starts."""
    encoding, size, tail = content.encoding, BLOCK, b""
    line_feed = "\n".encode(encoding.codec)
    while True:
        data = content.read(at, size)
        if len(data) < size or at + size == content.end:
            end = content.end
            break
        if length := _whole_lines(data, line_feed):
            data, end = data[:length], at + length
            break
        if size >= LONGEST_LINE:
            end, tail = at + size - size // 64, _CUT
            break
        size = min(size * 4, LONGEST_LINE)
    within_line = at > content.start and content.read(at - encoding.unit, encoding.unit) != line_feed
    return _CUT * within_line + searchable(data, encoding) + tail, end


def _whole_lines(data: bytes, line_feed: bytes) -> int:
    """The length up to the last line feed that is not the halves of two other characters."""
    found = data.rfind(line_feed)
    while found > 0 and found % len(line_feed):
        found = data.rfind(line_feed, 0, found + len(line_feed) - 1)
    return found + len(line_feed) if found >= 0 else 0


def _hits(text: bytes, find: Finder, line: int, done: int) -> Iterator[_Hit]:
    """One for each matching line after line `done`. The text starts with line `line`."""
    at = 0
    if done >= line:
        *passed, rest = text.split(b"\n", min(done - line + 1, len(text)))
        if len(passed) <= done - line:
            return
        at, line = len(text) - len(rest), done + 1
    while at < len(text) and (hit := find(text, at)) >= 0:
        low = max(text.rfind(b"\n", at, hit) + 1, at)
        if low == len(text):  # an empty match behind the last line feed, where there is no line
            return
        line += text.count(b"\n", at, low)
        high = _line_end(text, hit)
        yield _Hit(line, low, hit, high)
        at, line = high + 1, line + 1


def _phrase_hits(text: bytes, overhang: bytes, phrase: Phrase, line: int, done: int) -> Iterator[_Hit]:
    """Of the matches that start in `text`. They may end in `overhang`, which follows it."""
    folded, span = phrase.fold(text), (0, 0)
    reach = folded + phrase.fold(overhang)

    def find(_: bytes, at: int) -> int:
        nonlocal span
        span = phrase.find(reach, at) or (len(folded), 0)
        return span[0] if span[0] < len(folded) else -1

    starts: list[int] = []
    for hit in _hits(folded, find, line, done):
        starts = starts or list(accumulate((len(each) + 1 for each in text.split(b"\n")), initial=0))
        low, high = starts[hit.line - line], starts[hit.line - line + 1] - 1
        at = low + _unfolded(text[low:high], hit.at - hit.low, phrase)
        yield _Hit(hit.line, low, at, high, reach.count(b"\n", *span))


def _unfolded(line: bytes, place: int, phrase: Phrase) -> int:
    """About where a place in the folded line lies in the line itself. It decides which part is shown."""
    at = 0
    while at < len(line):
        piece = line[at : at + _PIECE].decode(errors="ignore").encode() or line[at : at + _PIECE]
        if place < (size := len(phrase.fold(piece))):
            return at + place * len(piece) // size
        at, place = at + len(piece), place - size
    return len(line)


def _line_end(text: bytes, at: int) -> int:
    end = text.find(b"\n", at)
    return len(text) if end < 0 else end


def _window(text: bytes, low: int, hit: int, high: int, width: int) -> str:
    """A line or, if it is too long, the part of it around `hit`, with `…` where it was cut."""
    if high - low <= width:
        return text[low:high].decode(errors="ignore")
    while low < hit < high and text[hit] & 0xC0 == 0x80:
        hit -= 1
    reach = 4 * width + 8
    left = text[max(low, hit - reach) : hit].decode(errors="ignore")
    line = left + text[hit : min(high, hit + reach)].decode(errors="ignore")
    first = max(min(len(left) - width // 4, len(line) - width), 0)
    return "…" * (first > 0) + line[first : first + width] + "…" * (first + width < len(line))


def _before(content: Content, at: int, text: bytes, low: int, query: Query) -> list[str]:
    lines = _last_lines(text, low, query)
    if len(lines) < query.context and at > content.start and not text.startswith(_CUT):
        start = max(at - _CONTEXT_REACH, content.start)
        earlier = searchable(content.read(start, at - start), content.encoding)
        earlier = "…".encode() * (start > content.start) + earlier
        lines = _last_lines(earlier, len(earlier), query) + lines
    return lines[-query.context :]


def _after(content: Content, end: int, text: bytes, high: int, query: Query) -> list[str]:
    lines = _first_lines(text, high + 1, query)
    if len(lines) < query.context and end < content.end and not text.endswith(_CUT):
        lines += _first_lines(searchable(content.read(end, _CONTEXT_REACH), content.encoding), 0, query)
    return lines[: query.context]


def _last_lines(text: bytes, end: int, query: Query) -> list[str]:
    lines: list[str] = []
    while end > 0 and len(lines) < query.context:
        low = text.rfind(b"\n", 0, end - 1) + 1
        lines.append(_window(text, low, low, end - 1, query.width))
        end = low
    return lines[::-1]


def _first_lines(text: bytes, at: int, query: Query) -> list[str]:
    lines: list[str] = []
    while at < len(text) and len(lines) < query.context:
        high = _line_end(text, at)
        lines.append(_window(text, at, at, high, query.width))
        at = high + 1
    return lines
