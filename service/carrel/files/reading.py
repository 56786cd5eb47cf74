"""read_file, and images for the doors that can show them."""

import os
import time
from dataclasses import dataclass
from typing import NotRequired

from typing_extensions import TypedDict

from carrel import documents, images
from carrel.errors import CarrelError, quoted
from carrel.files.arguments import check_at_least
from carrel.files.content import Content
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.versions import HASHED_UP_TO, version_of
from carrel.jail import Jail, OpenFile
from carrel.memo import Memo
from carrel.settings import Settings
from carrel.text import encodings

MAX_IMAGE_BYTES = 5_000_000

_SMALL = 64 << 10
_CHUNK = 256 << 10
_known = Memo[tuple[encodings.Encoding, str]](1 << 20)


class PageStart(TypedDict):
    page: int
    line: int


class ReadResult(TypedDict):
    path: str
    content: str
    start_line: int
    end_line: int
    encoding: str
    version: str
    total_lines: NotRequired[int]
    pages: NotRequired[list[PageStart]]
    total_pages: NotRequired[int]
    truncated: bool
    next_cursor: str | None


@dataclass(frozen=True)
class Image:
    path: str
    mime_type: str
    data: bytes
    version: str


def read_file(
    jail: Jail, path: str, *, offset: int = 1, limit: int = 2000, cursor: str | None = None
) -> ReadResult:
    """Up to `limit` lines from line `offset`, or from where `cursor` left off.

    A page ends with a whole line, unless one line alone is too long for a result. `total_lines`
    comes with the last page; past the end, that page is empty.
    """
    with jail.locate(path) as location, location.open_file() as file:
        return read_open_file(jail.settings, location.path, file, offset=offset, limit=limit, cursor=cursor)


def read_open_file(
    settings: Settings,
    path: str,
    file: OpenFile,
    version: str | None = None,
    *,
    offset: int,
    limit: int,
    cursor: str | None,
) -> ReadResult:
    """`version` is for a file that is only a copy of what had it."""
    check_at_least("offset", offset, 1)
    check_at_least("limit", limit, 1)
    room = settings.max_result_chars
    if plain := _plain_text(file, settings.encodings):
        return _read(path, plain[0], version or plain[1], offset, limit, cursor, room)
    kind = documents.kind_of(os.pread(file.fd, encodings.HEAD, 0), path)
    if kind is None:
        raise encodings.binary_file(path)
    try:
        with documents.open_text(file, kind, documents.Limits.of(settings)) as text:
            return _read(
                path, Content.of_document(text), version or version_of(file), offset, limit, cursor, room
            )
    except documents.UnreadableError as error:
        raise error.about(path) from None


def read_image(path: str, file: OpenFile) -> Image | None:
    """The file, if its content is PNG, JPEG, GIF or WebP."""
    media_type = images.image_type(os.pread(file.fd, images.SIGNATURE_BYTES, 0))
    if media_type not in images.MODELS_TAKE:
        return None
    if file.stat.st_size > MAX_IMAGE_BYTES:
        raise CarrelError(
            "too_large",
            f"The image {quoted(path)} has {file.stat.st_size} bytes; the limit is {MAX_IMAGE_BYTES}.",
            "Ask for a smaller copy, or download it from the workspace's `files` route.",
        )
    data = file.read()
    return Image(path, media_type, data, version_of(file, data))


def _plain_text(file: OpenFile, candidates: str) -> tuple[Content, str] | None:
    """The content and version of a text file."""
    size, head = file.stat.st_size, b""
    known = _known.get(file.stat) if size > _SMALL else None
    if known is None:
        if size > _SMALL and encodings.is_binary(os.pread(file.fd, encodings.HEAD, 0)):
            return None
        now = time.time_ns()
        head = file.read() if size <= HASHED_UP_TO else os.pread(file.fd, encodings.SAMPLE, 0)
        encoding = encodings.detect(head, candidates, complete=False)
        if encoding is None:
            return None
        known = encoding, version_of(file, head)
        if size > _SMALL:
            _known.put(file.stat, now, known, 200)
    return Content(file.fd, known[0], len(known[0].bom), size, head), known[1]


def _read(
    path: str, content: Content, version: str, offset: int, limit: int, page_token: str | None, room: int
) -> ReadResult:
    at, line = _resume(path, content, version, page_token) if page_token else _seek(content, offset)
    page, more = _page(content, at, limit, room)
    line_feeds = page.count("\n")
    last = line + line_feeds - (not page or page[-1] == "\n")
    result = ReadResult(
        path=path,
        content=encodings.shown(page),
        start_line=line if page or page_token else offset,
        end_line=last,
        encoding=content.encoding.name,
        version=version,
        truncated=more,
        next_cursor=None,
    )
    if more:
        result["next_cursor"] = pack_page_token("read", version, at + _size(content, page), line + line_feeds)
    else:
        result["total_lines"] = last
    if content.pages:
        numbers = range(content.page_of(line), content.page_of(last) + 1) if page else ()
        result["pages"] = [{"page": number, "line": content.pages[number - 1]} for number in numbers]
        result["total_pages"] = len(content.pages)
    return result


def _resume(path: str, content: Content, version: str, page_token: str) -> tuple[int, int]:
    earlier, at, line = unpack_page_token("read", page_token, str, int, int)
    if earlier != version:
        raise CarrelError(
            "version_conflict",
            f"{quoted(path)} has changed since the cursor was given, or the cursor is another file's.",
            f"Read it again without `cursor`. `offset={max(line, 1)}` is the line that was next.",
            for_programs=True,
        )
    return min(max(at, content.start), content.end), max(line, 1)


def _seek(content: Content, wanted: int) -> tuple[int, int]:
    """Where line `wanted` starts, and its number. Past the end: the end, and the number after the last."""
    at, line, whole = content.start, 1, True
    wide = content.encoding.unit > 1
    while line < wanted and (chunk := content.read(at, _CHUNK)):
        # In UTF-16 and UTF-32 the byte 10 is also a part of other characters.
        piece = content.encoding.show(chunk).encode() if wide else chunk
        if (count := piece.count(b"\n")) >= wanted - line:
            passed = piece[: len(piece) - len(piece.split(b"\n", wanted - line)[-1])]
            return at + (_size(content, passed.decode()) if wide else len(passed)), wanted
        at, line, whole = at + len(chunk), line + count, piece.endswith(b"\n")
    return at, line + (not whole)


def _page(content: Content, at: int, limit: int, room: int) -> tuple[str, bool]:
    """The text of one page with its stray bytes escaped, and whether more follows."""
    decoder, page, step = content.encoding.decoder(), "", min(room + 1, _SMALL)
    while len(page) <= room and at < content.end and (not page or page.count("\n") < limit):
        chunk = content.read(at, step)
        at = at + len(chunk) if chunk else content.end  # it was cut short meanwhile
        page += decoder.decode(chunk, final=at >= content.end)
    length = len(page)
    if length > room:
        page = page[: page.rfind("\n", 0, room) + 1 or room]
    if len(page) > limit - 1 and page.count("\n") >= limit:
        page = page[: len(page) - len(page.split("\n", limit)[-1])]
    return page, len(page) < length or at < content.end


def _size(content: Content, piece: str) -> int:
    return len(piece.encode(content.encoding.codec, content.encoding.errors))
