"""How a file is shown. Its first bytes decide, so a page named `photo.png` is never served as one."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from markupsafe import Markup

from carrel import documents
from carrel.errors import CarrelError
from carrel.files import notes
from carrel.files.page_tokens import unpack_page_token
from carrel.files.read_lines import Request, read_open_file
from carrel.images import image_type
from carrel.jail import Jail, OpenFile
from carrel.results.files import OutlineEntry, ReadResult, View
from carrel.text import encodings
from carrel.web import markdown
from carrel.web.document_layout import Section, sections_of
from carrel.web.human_text import folder_of
from carrel.web.page_request import Fields
from carrel.web.workspace_page import ShownWorkspace

PDF, SVG = "application/pdf", "image/svg+xml"
_LINES, _LINES_BEFORE, _ALL_LINES, _MOST_HEADINGS = 1000, 100, 1_000_000, 1000
_ENCODINGS = {
    "utf-8": "Unicode",
    "utf-16-le": "Unicode",
    "utf-16-be": "Unicode",
    "windows-1252": "Western",
    "iso-8859-15": "Western",
    "mac-roman": "Western, Mac",
    "cp850": "Western, DOS",
    "windows-1250": "Central European",
    "iso-8859-2": "Central European",
    "windows-1257": "Baltic",
    "windows-1251": "Cyrillic",
    "koi8-r": "Cyrillic",
    "cp866": "Cyrillic, DOS",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese, Shift JIS",
    "euc-jp": "Japanese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp949": "Korean",
}


@dataclass
class Preview:
    kind: Literal["image", "pdf", "markdown", "document", "text", "none"]
    has_source: bool = False
    """It can be shown both as it looks and as text."""
    is_source: bool = False
    has_encoding: bool = False
    """It is read as text, or might be under another encoding."""
    is_text: bool = False
    is_pdf: bool = False
    read: ReadResult | None = None
    html: Markup | None = None
    description: str | None = None
    lines: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    titles: dict[int, str] = field(default_factory=dict)
    """A document's headings, by line."""
    sheets: list[OutlineEntry] = field(default_factory=list)
    page: int | None = None
    """The page that was asked for, or that holds the line that was."""
    lacks: Literal["line", "page"] | None = None
    """What was asked for, and lies past the file's end."""
    earlier: int | None = None
    """The line at which the part before this one starts."""
    refusal: CarrelError | None = None
    encodings: ClassVar[dict[str, str]] = _ENCODINGS


def media_type_of(file: OpenFile, name: str) -> str | None:
    """The type of an image or a PDF."""
    head = _head(file)
    if media_type := image_type(head):
        return media_type
    if head.startswith(b"%PDF-"):
        return PDF
    return SVG if name.lower().endswith(".svg") and b"<svg" in head else None


def preview(
    place: ShownWorkspace, jail: Jail, path: str, file: OpenFile, query: Fields, version: str | None = None
) -> Preview:
    """`version` is for a copy of an earlier one."""

    def read(request: Request) -> ReadResult:
        later = None if version else lambda: documents.prepare(jail, [path])
        request = request._replace(encoding=query.get("encoding") or None)
        return read_open_file(jail, path, file, request, version=version, recognise_later=later)

    head, media_type = _head(file), media_type_of(file, path)
    is_text = bool(query.get("encoding") or encodings.detect(head, jail.settings.encodings, complete=False))
    view: View = "text" if query.get("view") == "text" else "auto"
    is_document = bool(
        documents.kind_of_text(head, path, markup=view == "text")
        if is_text
        else documents.kind_of(head, path)
    )
    is_markdown = is_text and path.lower().endswith((".md", ".markdown"))
    shown = Preview("text", is_text=is_text, is_pdf=media_type == PDF, page=query.id("page") or None)
    shown.has_source = is_markdown or media_type in (PDF, SVG) or (is_text and is_document)
    if is_text and is_document and "source" in query:  # its line numbers are those of the document's text
        view, is_document, shown.is_source = "source", False, True
    elif is_markdown or media_type:
        shown.is_source = "source" in query or "line" in query
    shown.has_encoding = not is_document and (not media_type or shown.is_source)
    if media_type and not shown.is_source:
        shown.kind = "pdf" if shown.is_pdf else "image"
    elif not is_text and not is_document:
        shown.kind = "none"
    else:
        shown.kind = (
            "document" if is_document else "markdown" if is_markdown and not shown.is_source else "text"
        )
        try:
            _fill(shown, place, read, query, view)
        except CarrelError as error:
            shown.kind, shown.refusal = "none", error
    return shown


def render_in(place: ShownWorkspace, source: str, folder: str = ".") -> Markup:
    """Markdown whose relative links and images lead into the workspace."""
    return markdown.render(source, lambda path, raw: place.url("/view" if raw else "", path), folder, below=2)


def _fill(
    shown: Preview, place: ShownWorkspace, read: Callable[[Request], ReadResult], query: Fields, view: View
) -> None:
    part = shown.read = _part(
        read, Request(limit=_ALL_LINES if shown.kind == "markdown" else _LINES, view=view), query
    )
    body = part["content"]
    if shown.kind == "markdown":
        if notes.is_note(part["path"]) and part["start_line"] == 1:
            shown.description, body = notes.split_header(body)
        shown.html = render_in(place, body, folder_of(part["path"]))
    elif body:
        shown.lines = encodings.with_line_feeds(body, "line_end" in part).removesuffix("\n").split("\n")
    if shown.kind == "document" and body:
        shown.sections = sections_of(part, shown.lines)
        outline = read(Request(limit=_MOST_HEADINGS, view="outline"))["outline"]
        shown.titles = {entry["line"]: entry["title"] for entry in outline}
        if part.get("page_unit") == "sheet" and part["total_pages"] > 1:
            shown.sheets = outline
    _place(shown, part, query.id("line"))


def _place(shown: Preview, part: ReadResult, line: int) -> None:
    """Where the part lies in the file, and in what was asked for."""
    if line > part.get("total_lines", line):
        shown.lacks = "line"
    elif shown.page and shown.page > part.get("total_pages", shown.page):
        shown.lacks = "page"
    if starts := part.get("pages"):
        shown.page = max(
            (start["page"] for start in starts if start["line"] <= line), default=starts[0]["page"]
        )
    # A part ends at a count of lines or of characters, so the one before is taken to be as long as this.
    step = max(part["end_line"] - part["start_line"] + 1, 1) if part["truncated"] else _LINES
    if part["start_line"] > 1:
        shown.earlier = max(part["start_line"] - step, 1)


def _part(read: Callable[[Request], ReadResult], request: Request, query: Fields) -> ReadResult:
    """The part that the query asks for. One that asks for a line holds that line, however long those before."""
    if page_token := query.get("cursor"):
        try:
            return read(request._replace(cursor=page_token))
        except CarrelError as error:
            if error.code != "version_conflict":
                raise
            # The file has changed while it is being read. The reader stays at their line.
            return read(
                request._replace(offset=max(unpack_page_token("read", page_token, str, int, int)[2], 1))
            )
    if "start" in query:
        return read(request._replace(offset=query.number("start")))
    line = query.number("line")
    part = read(request._replace(offset=max(line - _LINES_BEFORE, 1)))
    if "line" not in query and 1 < query.number("page") <= part.get("total_pages", 0):
        return read(request._replace(pages=f"{query.number('page')}-"))
    return read(request._replace(offset=line)) if part["truncated"] and part["end_line"] < line else part


def _head(file: OpenFile) -> bytes:
    return os.pread(file.fd, encodings.HEAD, 0)
