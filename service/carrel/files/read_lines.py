"""The tool `read_file`: one page of a file's lines or of its outline, with a token for the next.

`content.py` finds the text, and `line_pages.py` cuts the lines out of it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from carrel import documents
from carrel.documents.pool import FOR_CALLER, RECOGNISING, ParserRole
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files import line_pages
from carrel.files.arguments import check_at_least
from carrel.files.content import TextContent, open_content
from carrel.files.document_source import has_source, source_of
from carrel.files.outlines import outline_of
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.read_picture import is_picture, pictures_in_lines, read_picture
from carrel.files.versions import content_digest, digest_of_file, large_version, version_of
from carrel.jail import Jail, OpenFile, PartFile
from carrel.results.files import OutlineEntry, PageStart, ReadResult, View
from carrel.text import encodings

_OUTLINE_ENTRY_CHARS = 70


class ReadRequest(NamedTuple):
    """Which part of a file is wanted, and as what."""

    offset: int = 1
    limit: int = 2000
    pages: str | None = None
    view: View = "auto"
    encoding: str | None = None
    cursor: str | None = None
    takes_pictures: bool = False
    """The caller is a model that can look at a picture file, which it then gets in place of its words."""


def read_file(jail: Jail, path: str, **wanted: Any) -> ReadResult:
    """Up to `limit` lines from line `offset`, or from where `cursor` left off. See `ReadRequest`.

    A result ends with a whole line, unless one line alone is too long for it. `total_lines` comes
    with the last one; past the end, that is empty.
    """
    jail = jail.route(path)
    with documents.open_file_or_part(jail, path) as (real_path, file):
        return read_open_file(
            jail,
            real_path,
            file,
            ReadRequest(**wanted),
            recognise_later=lambda: documents.parse_in_background(jail, [real_path]),
        )


def read_open_file(
    jail: Jail,
    path: str,
    file: OpenFile,
    request: ReadRequest,
    *,
    version: str | None = None,
    recognise_later: Callable[[], None] | None = None,
    waits_for_scan: bool = True,
) -> ReadResult:
    """`read_file` of an open file. Pass `version` if the file is only a copy of the one that had it.

    The caller waits for a scan's first pages if nothing else in it can be read, and for its next ones
    if there is no `recognise_later`. Without `waits_for_scan`, the first is refused with the cause `recognising`.
    """
    check_at_least("limit", request.limit, 1)
    limits = documents.Limits.of(jail)
    room = jail.settings.max_result_chars
    if _wants_picture(file, request):
        return read_picture(file, path, version or version_of(file), request.pages, limits)
    is_made = has_source(jail, file, path)
    if is_made and request.view == "source":
        source = TextContent.of(source_of(jail, file, path), encodings.UTF8)
        return _lines(path, source, version or version_of(file), request, room)

    def attempt(role: ParserRole) -> ReadResult:
        with open_content(
            file, path, limits, view=request.view, encoding=request.encoding, role=role
        ) as content:
            if content is None:
                raise _not_text(path, request.view)
            if content.document and content.document.awaits_recognition and recognise_later:
                recognise_later()
            read = _outline if request.view == "outline" else _lines
            result = read(path, content, version or _version(file, content), request, room)
            if is_made:
                result["has_source"] = True
            return _with_caveat(_with_file_facts(result, content), file)

    try:
        try:
            return attempt(FOR_CALLER if recognise_later else RECOGNISING)
        except documents.UnreadableError as error:
            if error.refusal != "recognising" or not recognise_later:
                raise
            recognise_later()
            if not waits_for_scan:
                raise
            return attempt(RECOGNISING)
    except documents.UnreadableError as error:
        raise error.about(path) from None


def read_plain_text(path: str, data: bytes, request: ReadRequest, room: int, candidates: str) -> ReadResult:
    """`read_file` of a whole file that has been read already, and is text. `candidates` is the setting `encodings`."""
    encoding = encodings.detect(data, candidates, complete=False)
    assert encoding is not None
    content = TextContent.of(data, encoding)
    return _with_file_facts(_lines(path, content, content_digest([data]), request, room), content)


def line_in_page_token(page_token: str) -> int:
    """The line at which a page token goes on, also if its file has changed since."""
    _, _, line = unpack_page_token("read", page_token, str, int, int)
    return max(int(line), 1)


def _wants_picture(file: OpenFile, request: ReadRequest) -> bool:
    if request.takes_pictures and request.view in ("auto", "source") and not request.cursor:
        return is_picture(file)
    return request.view == "image"


def _version(file: OpenFile, content: TextContent) -> str:
    if isinstance(file, PartFile):
        return version_of(file)
    if version := large_version(file.stat):
        return version
    is_read_already = content.document is None and len(content.head) == file.stat.st_size
    return content_digest([content.head]) if is_read_already else digest_of_file(file)


def _not_text(path: str, view: View) -> CarrelError:
    if view == "source" and documents.has_suffix(path):
        return bad_argument(
            "view", f"is `source`, and {quoted(path)} is not stored as text.", "Leave it out."
        )
    return encodings.binary_file(path)


def _lines(path: str, content: TextContent, version: str, request: ReadRequest, room: int) -> ReadResult:
    whole_end = content.end
    first_allowed = _narrow_to_pages(content, path, request.pages) if request.pages else 1
    if request.cursor:
        offset, wanted_line = _resume(path, _text_id(content, version, whole_end), request.cursor)
        offset = min(max(offset, content.start), content.end)
        first_line = wanted_line
    else:
        wanted_line = request.offset
        if wanted_line < 0:  # it counts from the end
            wanted_line += line_pages.count_lines(content) + 1
        wanted_line = max(wanted_line, first_allowed)
        offset, first_line = line_pages.seek(content, wanted_line)

    text, has_more = line_pages.cut(content, offset, request.limit, room)
    next_line = first_line + text.count("\n")
    ends_within_a_line = text != "" and not text.endswith("\n")
    last_line = next_line if ends_within_a_line else next_line - 1
    start_line = first_line if text else wanted_line
    result = _result(path, content, version, encodings.replace_surrogates(text), start_line, last_line)

    if content.encoding.cr:  # the caller gets the file's own line ends
        stored = content.read_exactly(offset, line_pages.size_of(content, text))
        result["content"] = content.encoding.show(stored)
        result["line_end"] = "\r"
    if has_more:
        text_id = _text_id(content, version, whole_end)
        next_offset = offset + line_pages.size_of(content, text)
        result["truncated"] = True
        result["next_cursor"] = pack_page_token("read", text_id, next_offset, next_line)
    elif content.end == whole_end:
        result["total_lines"] = last_line
    if content.document and content.pages:
        numbers = range(content.page_of(first_line), content.page_of(last_line) + 1) if text else ()
        result["pages"] = [_page_start(content.document, number) for number in numbers]
    if content.document and (pictures := pictures_in_lines(content.document, path, first_line, last_line)):
        result["pictures"] = pictures
    return result


def _narrow_to_pages(content: TextContent, path: str, asked: str) -> int:
    """Let the content end with the last of these pages, and return the line on which the first one starts."""
    pages = line_pages.page_range(content, path, asked)
    if pages[-1] < len(content.pages):
        line_after = content.pages[pages[-1]]
        content.end = line_pages.seek(content, line_after).offset
    return content.pages[pages[0] - 1]


def _outline(path: str, content: TextContent, version: str, request: ReadRequest, room: int) -> ReadResult:
    text_id = _text_id(content, version, content.end)
    entries = outline_of(content, path)
    if request.pages:
        pages = line_pages.page_range(content, path, request.pages)
        entries = [entry for entry in entries if entry["page"] in pages]
    start = 0
    if request.cursor:
        start, _ = _resume(path, text_id, request.cursor)
    shown: list[OutlineEntry] = []
    for entry in entries[start : start + request.limit]:
        room -= _OUTLINE_ENTRY_CHARS + 2 * len(entry["title"])  # a title is in `outline` and in `content`
        if room < 0 and shown:
            break
        shown.append(entry)
    end = start + len(shown)
    result = _result(path, content, version, "".join(map(_outline_line, shown)), start + 1, end)
    result["outline"] = shown
    result["total_lines"] = line_pages.count_lines(content)
    if end < len(entries):
        result["truncated"] = True
        result["next_cursor"] = pack_page_token("read", text_id, end, 1)
    return result


def _outline_line(entry: OutlineEntry) -> str:
    marks = "#" * min(entry["level"], 9)
    page = f", page {entry['page']}" if "page" in entry else ""
    return f"{marks} {entry['title']} (line {entry['line']}{page})\n"


def _result(path: str, content: TextContent, version: str, text: str, first: int, last: int) -> ReadResult:
    return ReadResult(
        path=path,
        content=text,
        start_line=first,
        end_line=last,
        encoding=content.encoding.name,
        version=version,
        truncated=False,
        next_cursor=None,
    )


def _with_file_facts(result: ReadResult, content: TextContent) -> ReadResult:
    """The result, with what holds for the whole file, whichever part was asked for."""
    if content.encoding.guessed:
        result["encoding_guessed"] = True
    if document := content.document:
        if document.pages:
            result["total_pages"] = len(document.pages)
            if document.unit != "page":
                result["page_unit"] = document.unit
        if unread := document.unread_pages:
            result["unread_pages"] = unread
        if shortfall := document.shortfall():
            result["unread"] = shortfall
    return result


def _with_caveat(result: ReadResult, file: OpenFile) -> ReadResult:
    if isinstance(file, PartFile) and file.caveat:
        result["unread"] = f"{result.get('unread', '')} {file.caveat}".lstrip()
    return result


def _page_start(document: documents.DocumentText, number: int) -> PageStart:
    start = PageStart(page=number, line=document.pages[number - 1])
    if label := document.label_of(number):
        start["label"] = label
    return start


def _text_id(content: TextContent, version: str, whole_end: int) -> str:
    """Tells apart the texts that a cursor could lead into: a file's versions, views and stages of recognition."""
    return content_digest([f"{version} {content.encoding.codec} {whole_end}".encode()])[:10]


def _resume(path: str, text_id: str, page_token: str) -> tuple[int, int]:
    """The offset and the line in a page token, which must be one for this very text."""
    earlier_id, offset, line = unpack_page_token("read", page_token, str, int, int)
    if earlier_id != text_id:
        raise CarrelError(
            "version_conflict",
            f"The text of {quoted(path)} has changed since the cursor was given, or the cursor is another's.",
            f"Read it again without `cursor`. `offset={max(line, 1)}` is the line that was next.",
            for_programs=True,
        )
    return offset, max(line, 1)
