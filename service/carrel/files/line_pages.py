"""Finding a line in a text of any size, and cutting one result's worth of lines from it."""

import re
import sys
from typing import AnyStr, NamedTuple

from carrel.documents import DocumentText
from carrel.errors import bad_argument, quoted
from carrel.files.content import TextContent

_SEEK_CHUNK_BYTES = 256 << 10
_CUT_CHUNK_BYTES = 64 << 10
_PAGE_RANGE = re.compile(r"\s*(?P<first>\d{1,9})\s*(?:(?P<dash>[-\u2013])\s*(?P<last>\d{1,9})?\s*)?")


class LineStart(NamedTuple):
    offset: int
    """In bytes, from the start of the file."""
    number: int


def seek(content: TextContent, wanted: int) -> LineStart:
    """Find the line of this number. Past the end, that gives the end and the number after the last line's."""
    offset = content.start
    number = 1
    ends_in_line_feed = True
    is_wide = content.encoding.unit > 1
    while number < wanted and (chunk := content.read(offset, _SEEK_CHUNK_BYTES)):
        # In UTF-16 and UTF-32 a line feed's byte is also a part of other characters.
        piece = content.encoding.show(chunk).encode() if is_wide else chunk
        line_feeds = piece.count(b"\n")
        if line_feeds >= wanted - number:
            passed = _first_lines(piece, b"\n", wanted - number)
            offset += size_of(content, passed.decode()) if is_wide else len(passed)
            return LineStart(offset, wanted)
        offset += len(chunk)
        number += line_feeds
        ends_in_line_feed = piece.endswith(b"\n")
    return LineStart(offset, number if ends_in_line_feed else number + 1)


def count_lines(content: TextContent) -> int:
    return seek(content, sys.maxsize).number - 1


def cut(content: TextContent, offset: int, limit: int, room: int) -> tuple[str, bool]:
    """Up to `limit` lines and `room` characters from `offset` on, and whether more follows.

    The text ends with a whole line, unless one alone is too long. Stray bytes in it are escaped as surrogates.
    """
    decoder = content.encoding.decoder()
    chunk_size = min(room + 1, _CUT_CHUNK_BYTES)
    text = ""
    while len(text) <= room and offset < content.end and text.count("\n") < limit:
        chunk = content.read(offset, chunk_size)
        if chunk:
            offset += len(chunk)
        else:  # the file was cut short meanwhile
            offset = content.end
        text += decoder.decode(chunk, final=offset >= content.end)
    length_read = len(text)
    if length_read > room:
        end_of_whole_lines = text.rfind("\n", 0, room) + 1
        text = text[: end_of_whole_lines or room]
    if len(text) >= limit and text.count("\n") >= limit:
        text = _first_lines(text, "\n", limit)
    return text, len(text) < length_read or offset < content.end


def size_of(content: TextContent, piece: str) -> int:
    """How many bytes a piece of the text takes in the file."""
    return len(piece.encode(content.encoding.codec, content.encoding.errors))


def page_range(content: TextContent, path: str, asked: str) -> range:
    """The pages that `7`, `3-5`, `3-`, a sheet's name or a printed label such as `iv` stands for."""
    document = content.document
    if document is None or not document.pages:
        hint = 'Leave `pages` out. `offset` and `limit` pick lines, and view="outline" lists the headings.'
        raise bad_argument("pages", f"does not apply: {quoted(path)} has no pages.", hint, for_programs=True)
    return page_numbers(document, path, asked)


def page_numbers(document: DocumentText, path: str, asked: str) -> range:
    """As `page_range`, for a document that has pages."""
    total = len(document.pages)
    if numbers := _PAGE_RANGE.fullmatch(asked):
        first = int(numbers["first"])
        if numbers["last"]:
            last = min(int(numbers["last"]), total)
        elif numbers["dash"]:
            last = total
        else:
            last = min(first, total)
        if 1 <= first <= last:
            return range(first, last + 1)
    for page in range(1, total + 1):
        label = document.label_of(page)
        if label and label.casefold() == asked.strip().casefold():
            return range(page, page + 1)
    units = document.unit if total == 1 else f"{document.unit}s"
    extent = f"{total} {units}."
    if shortfall := document.shortfall():  # the page may be among what was not read
        extent = f"{total} {units} as far as it was read. {shortfall}"
    raise bad_argument(
        "pages",
        f"is {quoted(asked, 40)}, and {quoted(path)} has {extent}",
        'Give one number or one range, counted from 1, as "7" or "3-5".',
    )


def _first_lines(text: AnyStr, line_feed: AnyStr, count: int) -> AnyStr:
    rest = text.split(line_feed, count)[-1]
    return text[: len(text) - len(rest)]
