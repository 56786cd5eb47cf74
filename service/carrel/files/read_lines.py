"""read_file."""

from collections.abc import Callable
from typing import Any, NamedTuple

from carrel import documents
from carrel.documents.pool import FOR_CALLER, RECOGNISING, Role
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files import line_pages
from carrel.files.arguments import check_at_least
from carrel.files.content import Content, open_content
from carrel.files.outlines import outline_of
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.versions import content_digest, digest_of_file, large_version
from carrel.jail import Jail, OpenFile
from carrel.results.files import OutlineEntry, PageStart, ReadResult, View
from carrel.text import encodings

_OUTLINE_ENTRY_CHARS = 70


class Request(NamedTuple):
    """Which part of a file is wanted, and as what."""

    offset: int = 1
    limit: int = 2000
    pages: str | None = None
    view: View = "auto"
    encoding: str | None = None
    cursor: str | None = None


def read_file(jail: Jail, path: str, **wanted: Any) -> ReadResult:
    """Up to `limit` lines from line `offset`, or from where `cursor` left off. See `Request`.

    A result ends with a whole line, unless one line alone is too long for it. `total_lines` comes
    with the last one; past the end, that is empty.
    """
    with jail.locate(path) as location, location.open_file() as file:
        return read_open_file(
            jail,
            location.path,
            file,
            Request(**wanted),
            recognise_later=lambda: documents.prepare(jail, [location.path]),
        )


def read_open_file(
    jail: Jail,
    path: str,
    file: OpenFile,
    request: Request,
    *,
    version: str | None = None,
    recognise_later: Callable[[], None] | None = None,
) -> ReadResult:
    """`version` is for a file that is only a copy of what had it.

    The caller waits for a scan's first pages if nothing else in it can be read, and for its next ones
    if there is no `recognise_later`.
    """
    check_at_least("limit", request.limit, 1)
    limits, room = documents.Limits.of(jail), jail.settings.max_result_chars

    def attempt(role: Role) -> ReadResult:
        with open_content(
            file, path, limits, view=request.view, encoding=request.encoding, role=role
        ) as content:
            if content is None:
                raise _not_text(path, request.view)
            if content.document and content.document.awaits_recognition and recognise_later:
                recognise_later()
            read = _outline if request.view == "outline" else _lines
            return _described(read(path, content, version or _version(file, content), request, room), content)

    try:
        try:
            return attempt(FOR_CALLER if recognise_later else RECOGNISING)
        except documents.UnreadableError as error:
            if error.refusal != "recognising" or not recognise_later:
                raise
            recognise_later()
            return attempt(RECOGNISING)
    except documents.UnreadableError as error:
        raise error.about(path) from None


def read_plain_text(path: str, data: bytes, request: Request, room: int, candidates: str) -> ReadResult:
    """`read_file` of a whole file that has been read already, and is text. `candidates` is the setting `encodings`."""
    encoding = encodings.detect(data, candidates, complete=False)
    assert encoding is not None
    content = Content.of(data, encoding)
    return _described(_lines(path, content, content_digest([data]), request, room), content)


def _version(file: OpenFile, content: Content) -> str:
    is_at_hand = content.document is None and len(content.head) == file.stat.st_size
    return large_version(file.stat) or (
        content_digest([content.head]) if is_at_hand else digest_of_file(file)
    )


def _not_text(path: str, view: View) -> CarrelError:
    if view == "source" and documents.has_suffix(path):
        return bad_argument(
            "view", f"is `source`, and {quoted(path)} is not stored as text.", "Leave it out."
        )
    return encodings.binary_file(path)


def _lines(path: str, content: Content, version: str, request: Request, room: int) -> ReadResult:
    whole_end, first = content.end, 1
    if request.pages:
        pages = line_pages.page_range(content, path, request.pages)
        first = content.pages[pages[0] - 1]
        if pages[-1] < len(content.pages):
            content.end = line_pages.seek(content, content.pages[pages[-1]])[0]
    wanted = request.offset if request.offset >= 0 else line_pages.count_lines(content) + request.offset + 1
    wanted = max(wanted, first)
    if request.cursor:
        at, wanted = _resume(path, _edition(content, version, whole_end), request.cursor)
        at, line = min(max(at, content.start), content.end), wanted
    else:
        at, line = line_pages.seek(content, wanted)
    text, more = line_pages.cut(content, at, request.limit, room)
    line_feeds = text.count("\n")
    last = line + line_feeds - (not text or text[-1] == "\n")
    result = _result(
        path, content, version, encodings.replace_surrogates(text), line if text else wanted, last
    )
    if content.encoding.cr:
        result["content"] = content.encoding.show(content.read_exactly(at, line_pages.size_of(content, text)))
        result["line_end"] = "\r"
    if more:
        edition = _edition(content, version, whole_end)
        token = pack_page_token("read", edition, at + line_pages.size_of(content, text), line + line_feeds)
        result["truncated"], result["next_cursor"] = True, token
    elif content.end == whole_end:
        result["total_lines"] = last
    if content.document and content.pages:
        numbers = range(content.page_of(line), content.page_of(last) + 1) if text else ()
        result["pages"] = [_page_start(content.document, number) for number in numbers]
    return result


def _outline(path: str, content: Content, version: str, request: Request, room: int) -> ReadResult:
    edition, entries = _edition(content, version, content.end), outline_of(content, path)
    if request.pages:
        pages = line_pages.page_range(content, path, request.pages)
        entries = [entry for entry in entries if entry["page"] in pages]
    passed = _resume(path, edition, request.cursor)[0] if request.cursor else 0
    shown: list[OutlineEntry] = []
    for entry in entries[passed : passed + request.limit]:
        room -= _OUTLINE_ENTRY_CHARS + 2 * len(entry["title"])
        if room < 0 and shown:
            break
        shown.append(entry)
    lines = (
        f"{'#' * min(entry['level'], 9)} {entry['title']} (line {entry['line']}"
        + (f", page {entry['page']})\n" if "page" in entry else ")\n")
        for entry in shown
    )
    result = _result(path, content, version, "".join(lines), passed + 1, passed + len(shown))
    result["outline"], result["total_lines"] = shown, line_pages.count_lines(content)
    if passed + len(shown) < len(entries):
        result["truncated"] = True
        result["next_cursor"] = pack_page_token("read", edition, passed + len(shown), 1)
    return result


def _result(path: str, content: Content, version: str, text: str, first: int, last: int) -> ReadResult:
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


def _described(result: ReadResult, content: Content) -> ReadResult:
    """With what holds for the whole file, whichever part was asked for."""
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


def _page_start(document: documents.Text, number: int) -> PageStart:
    start = PageStart(page=number, line=document.pages[number - 1])
    if label := document.label_of(number):
        start["label"] = label
    return start


def _edition(content: Content, version: str, whole_end: int) -> str:
    """Tells apart the texts that a cursor could lead into: a file's versions, views and stages of recognition."""
    return content_digest([f"{version} {content.encoding.codec} {whole_end}".encode()])[:10]


def _resume(path: str, edition: str, page_token: str) -> tuple[int, int]:
    earlier, at, line = unpack_page_token("read", page_token, str, int, int)
    if earlier != edition:
        raise CarrelError(
            "version_conflict",
            f"The text of {quoted(path)} has changed since the cursor was given, or the cursor is another's.",
            f"Read it again without `cursor`. `offset={max(line, 1)}` is the line that was next.",
            for_programs=True,
        )
    return at, max(line, 1)
