"""Finding a line in a text of any size, and cutting one result's worth of lines from it."""

import re
import sys

from carrel.errors import bad_argument, quoted
from carrel.files.content import Content

_CHUNK, _STEP = 256 << 10, 64 << 10
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:([-\u2013])\s*(\d{1,9})?\s*)?")


def seek(content: Content, wanted: int) -> tuple[int, int]:
    """Where line `wanted` starts, and its number. Past the end: the end, and the number after the last."""
    at, line, whole = content.start, 1, True
    wide = content.encoding.unit > 1
    while line < wanted and (chunk := content.read(at, _CHUNK)):
        # In UTF-16 and UTF-32 the byte 10 is also a part of other characters.
        piece = content.encoding.show(chunk).encode() if wide else chunk
        if (count := piece.count(b"\n")) >= wanted - line:
            passed = piece[: len(piece) - len(piece.split(b"\n", wanted - line)[-1])]
            return at + (size_of(content, passed.decode()) if wide else len(passed)), wanted
        at, line, whole = at + len(chunk), line + count, piece.endswith(b"\n")
    return at, line + (not whole)


def count_lines(content: Content) -> int:
    return seek(content, sys.maxsize)[1] - 1


def cut(content: Content, at: int, limit: int, room: int) -> tuple[str, bool]:
    """Up to `limit` lines and `room` characters, with stray bytes escaped, and whether more follows."""
    decoder, text, step = content.encoding.decoder(), "", min(room + 1, _STEP)
    while len(text) <= room and at < content.end and (not text or text.count("\n") < limit):
        chunk = content.read(at, step)
        at = at + len(chunk) if chunk else content.end  # it was cut short meanwhile
        text += decoder.decode(chunk, final=at >= content.end)
    length = len(text)
    if length > room:
        text = text[: text.rfind("\n", 0, room) + 1 or room]
    if len(text) > limit - 1 and text.count("\n") >= limit:
        text = text[: len(text) - len(text.split("\n", limit)[-1])]
    return text, len(text) < length or at < content.end


def size_of(content: Content, piece: str) -> int:
    return len(piece.encode(content.encoding.codec, content.encoding.errors))


def page_range(content: Content, path: str, asked: str) -> range:
    """The pages that `7`, `3-5`, `3-`, a sheet's name or a printed label such as `iv` stands for."""
    document, total = content.document, len(content.pages)
    if document is None or not total:
        hint = 'Leave `pages` out. `offset` and `limit` pick lines, and view="outline" lists the headings.'
        raise bad_argument("pages", f"does not apply: {quoted(path)} has no pages.", hint, for_programs=True)
    if found := _RANGE.fullmatch(asked):
        first = int(found[1])
        last = int(found[3] or (total if found[2] else first))
        if 1 <= first <= min(last, total):
            return range(first, min(last, total) + 1)
    for page in range(1, total + 1):
        if (label := document.label_of(page)) and label.casefold() == asked.strip().casefold():
            return range(page, page + 1)
    raise bad_argument(
        "pages",
        f"is {quoted(asked, 40)}, and {quoted(path)} has {total} {document.unit}{'s' * (total > 1)}.",
        'Give one number or one range, counted from 1, as "7" or "3-5".',
    )
