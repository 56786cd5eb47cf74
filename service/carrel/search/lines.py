"""Finding the matching lines of one text. Start at `search_content`.

The text is searched a block at a time, and lines are counted only at the hits.
`line_display.py` then cuts out what a match shows.
"""

import zlib
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from carrel.documents import DocumentText
from carrel.files import regex
from carrel.files.content import TextContent
from carrel.files.regex import LineRegex, line_end
from carrel.results.search import Match, Place
from carrel.search.events import Event, Position, SearchQuery
from carrel.search.line_display import first_lines, last_lines, shown_line
from carrel.search.patterns import Pattern
from carrel.search.phrases import Phrase
from carrel.text.encodings import Encoding, is_valid_utf8

BLOCK = 256 << 10
LONGEST_LINE = 8 << 20
"""A longer line is searched in pieces that overlap by a 64th of this."""

CLEAN_UTF8 = Encoding("utf-8", "utf-8")
"""The encoding of a text that is known to be `searchable` as it is, so that it is not checked a second time."""

_CONTEXT_BYTES = 1 << 20
"""How far beyond its block a match's context is looked for."""
_OVERHANG_BYTES = 16 << 10
"""How far a phrase may reach into the next block."""
_CHECKSUM_BYTES = 256
_UNFOLD_BYTES = 256
_MOST_WRAPPED_LINES_SHOWN = 5
_CUT = b"\xff"  # stands where a line was cut into pieces, so that `^` and `$` do not match there
_CARRIAGE_RETURN = ord("\r")  # `bytes` finds a number faster than a string of one byte


class _Block(NamedTuple):
    """Whole lines of a content, or a piece of one very long line."""

    text: bytes
    """As `searchable` gives it."""
    start: int
    end: int
    """Its start and the next block's, as offsets in the content."""


class _Hit(NamedTuple):
    """A matching line. The offsets are in its block's text."""

    line: int
    line_start: int
    line_end: int
    focus: int
    """About where the match starts, if the line is too long to be shown whole."""
    wrapped_lines: int = 0
    """The number of further lines that the match reaches."""


def searchable(data: bytes, encoding: Encoding) -> bytes:
    """The data as valid UTF-8 whose lines end in a bare line feed."""
    if encoding.codec != "utf-8" or not is_valid_utf8(data):
        data = encoding.show(data).encode()
    if _CARRIAGE_RETURN in data:
        data = data.replace(b"\r\n", b"\n")
    return data.replace(b"\r", b"\n") if encoding.cr else data


def search_content(
    content: TextContent, matcher: Pattern | Phrase, query: SearchQuery, start: Position
) -> Iterator[Event]:
    """The matches behind `start`, and an empty event at the start of each further block."""
    path, done_line, offset, first_line, checksum = start
    if not _can_resume(content, start):
        offset = content.start
        first_line = 1
        checksum = 0
    while True:
        block = _read_block(content, offset)
        text = block.text.replace(_CUT, regex.CUT)  # the regex takes only valid UTF-8
        width = LONGEST_LINE if query.counts_only else query.width
        if isinstance(matcher, Phrase):
            hits = _phrase_hits(text, _overhang(content, block), matcher, first_line, done_line, width)
        else:
            hits = _hits(text, matcher.regex, first_line, done_line, width)
        if query.counts_only:
            numbers = [hit.line for hit in hits]
            if numbers:
                done_line = numbers[-1]
                yield Position(path, done_line, offset, first_line, checksum), len(numbers)
        else:
            for hit in hits:
                done_line = hit.line
                match = _make_match(content, path, block, hit, query)
                yield Position(path, done_line, offset, first_line, checksum), match
        if block.end >= content.end:
            return
        offset = block.end
        first_line += block.text.count(b"\n")
        checksum = _checksum_before(content, offset)
        yield Position(path, max(done_line, first_line - 1), offset, first_line, checksum), None


def _can_resume(content: TextContent, position: Position) -> bool:
    """Whether the position's block is still there. The file may have changed, or the page token be made up."""
    return (
        content.start < position.offset < content.end
        and position.offset % content.encoding.unit == 0
        and _checksum_before(content, position.offset) == position.checksum
    )


def _checksum_before(content: TextContent, offset: int) -> int:
    size = min(offset, _CHECKSUM_BYTES)
    return zlib.crc32(content.read(offset - size, size))


def _read_block(content: TextContent, start: int) -> _Block:
    encoding = content.encoding
    line_feed = "\n".encode(encoding.codec)
    size = BLOCK
    ends_within_line = False
    while True:
        data = content.read(start, size)
        if len(data) < size or start + size == content.end:
            end = content.end
            break
        if length := _length_of_whole_lines(data, line_feed):
            data = data[:length]
            end = start + length
            break
        if size >= LONGEST_LINE:
            end = start + size - size // 64
            ends_within_line = True
            break
        size = min(size * 4, LONGEST_LINE)
    text = data if content.encoding is CLEAN_UTF8 else searchable(data, encoding)
    if start > content.start and content.read(start - encoding.unit, encoding.unit) != line_feed:
        text = _CUT + text
    if ends_within_line:
        text += _CUT
    return _Block(text, start, end)


def _length_of_whole_lines(data: bytes, line_feed: bytes) -> int:
    """The length up to the last line feed that is not the halves of two other characters."""
    found = data.rfind(line_feed)
    while found > 0 and found % len(line_feed):
        found = data.rfind(line_feed, 0, found + len(line_feed) - 1)
    return found + len(line_feed) if found >= 0 else 0


def _overhang(content: TextContent, block: _Block) -> bytes:
    """The text that follows the block. The pieces of a long line overlap, and need none."""
    if block.text.endswith(_CUT):
        return b""
    return searchable(content.read(block.end, _OVERHANG_BYTES), content.encoding)


def _hits(text: bytes, wanted: LineRegex, first_line: int, done_line: int, width: int) -> Iterator[_Hit]:
    """A hit for each matching line behind `done_line`. The text starts with `first_line`."""
    offset = 0
    line = first_line
    lines_done = done_line - first_line + 1
    if lines_done > 0:
        *passed, rest = text.split(b"\n", min(lines_done, len(text)))
        if len(passed) < lines_done:
            return
        offset = len(text) - len(rest)
        line = done_line + 1
    for start, last_line_end in wanted.find_lines(text, offset):
        if start == len(text):  # an empty match behind the last line feed, where there is no line
            return
        line += text.count(b"\n", offset, start)
        end = line_end(text, start)
        focus = start
        if end - start > width:
            focus = min(start + wanted.find_within(text[start:last_line_end]), end)
        wrapped_lines = text.count(b"\n", end, last_line_end) if end < last_line_end else 0
        yield _Hit(line, start, end, focus, wrapped_lines)
        offset = end + 1
        line += 1


def _phrase_hits(
    text: bytes, overhang: bytes, phrase: Phrase, first_line: int, done_line: int, width: int
) -> Iterator[_Hit]:
    """The hits of the matches that start in `text`. They may end in `overhang`, which follows it."""
    folded = phrase.fold(text)
    with_overhang = folded + phrase.fold(overhang)
    # Folding keeps the lines but not their lengths, so each hit is carried back to the text by its line's number.
    line_starts: list[int] = []
    for hit in _hits(with_overhang, phrase.regex, first_line, done_line, width):
        if hit.line_start >= len(folded):
            return
        if not line_starts:
            line_starts = list(accumulate((len(line) + 1 for line in text.split(b"\n")), initial=0))
        index = hit.line - first_line
        start = line_starts[index]
        end = line_starts[index + 1] - 1
        column = _unfolded_offset(text[start:end], hit.focus - hit.line_start, phrase)
        yield _Hit(hit.line, start, end, start + column, hit.wrapped_lines)


def _unfolded_offset(line: bytes, folded_offset: int, phrase: Phrase) -> int:
    """About where an offset in the folded line lies in the line itself. It decides which part is shown."""
    offset = 0
    while offset < len(line):
        raw = line[offset : offset + _UNFOLD_BYTES]
        piece = raw.decode(errors="ignore").encode() or raw  # whole characters, if it has any
        folded_size = len(phrase.fold(piece))
        if folded_offset < folded_size:
            return offset + folded_offset * len(piece) // folded_size
        offset += len(piece)
        folded_offset -= folded_size
    return len(line)


def _make_match(content: TextContent, path: str, block: _Block, hit: _Hit, query: SearchQuery) -> Match:
    text = shown_line(block.text, hit.line_start, hit.focus, hit.line_end, query.width)
    match = Match(path=path, line=hit.line, text=text, before=[], after=[])
    if query.before:
        match["before"] = _lines_before(content, block, hit, query.before, query.width)
    count_after = query.after + min(hit.wrapped_lines, _MOST_WRAPPED_LINES_SHOWN)
    if count_after:
        match["after"] = _lines_after(content, block, hit, count_after, query.width)
    if content.document:
        _add_places(match, content, content.document)
    guess = _guessed_encoding(content, hit.line)
    if guess and not "".join([text, *match["before"], *match["after"]]).isascii():
        match["guessed_encoding"] = guess
    return match


def _guessed_encoding(content: TextContent, line: int) -> str | None:
    """The encoding in which a line was read, if that is a guess."""
    if document := content.document:
        return document.guessed_encodings.get(document.part_path_at(line))
    return content.encoding.name if content.encoding.guessed else None


def _add_places(match: Match, content: TextContent, document: DocumentText) -> None:
    """Add the match's page and part, and those of the lines around it that lie elsewhere."""

    def place_of(line: int) -> Place:
        place = Place(line=line)
        if page := content.page_of(line):
            place["page"] = page
            if document.unit != "page":
                place["page_unit"] = document.unit
            if label := document.label_of(page):
                place["label"] = label
        if part := document.part_at(line):
            place["part"] = part
            place["part_path"] = f"{match['path']}/{document.part_path_at(line)}"
        return place

    line = match["line"]
    own = place_of(line)
    match.update(own)  # type: ignore[typeddict-item]
    around = range(line - len(match["before"]), line + len(match["after"]) + 1)
    elsewhere = [place for place in map(place_of, around) if {**place, "line": line} != own]
    if elsewhere:
        match["context_places"] = elsewhere


def _lines_before(content: TextContent, block: _Block, hit: _Hit, count: int, width: int) -> list[str]:
    lines = last_lines(block.text, hit.line_start, count, width)
    if len(lines) < count and block.start > content.start and not block.text.startswith(_CUT):
        start = max(block.start - _CONTEXT_BYTES, content.start)
        earlier = searchable(content.read(start, block.start - start), content.encoding)
        if start > content.start:
            earlier = "…".encode() + earlier
        lines = last_lines(earlier, len(earlier), count - len(lines), width) + lines
    return lines


def _lines_after(content: TextContent, block: _Block, hit: _Hit, count: int, width: int) -> list[str]:
    lines = first_lines(block.text, hit.line_end + 1, count, width)
    if len(lines) < count and block.end < content.end and not block.text.endswith(_CUT):
        later = searchable(content.read(block.end, _CONTEXT_BYTES), content.encoding)
        lines += first_lines(later, 0, count - len(lines), width)
    return lines
