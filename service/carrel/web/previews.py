"""Deciding how a file is shown (as a picture, a PDF, Markdown, a document, a grid or text), and reading what to show.

Start at `preview`. A file's first bytes decide, so a page named `photo.png` is never served as one.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from markupsafe import Markup

from carrel import audit, documents
from carrel.documents.pool import RECOGNISING
from carrel.errors import CarrelError
from carrel.files import notes
from carrel.files.content import TextContent, open_content
from carrel.files.read_lines import ReadRequest, line_in_page_token, read_open_file
from carrel.images import image_type
from carrel.jail import Jail, OpenFile
from carrel.results.files import OutlineEntry, ReadResult, View
from carrel.text import encodings
from carrel.web import markdown
from carrel.web.case_or_session import CaseOrSession
from carrel.web.document_layout import Block, Layout, Section, blocks_of, sections_of
from carrel.web.encoding_choices import ENCODING_CHOICES
from carrel.web.grids import Grid, csv_grid, sheet_grid
from carrel.web.human_text import folder_of
from carrel.web.page_visit import Fields

PDF = "application/pdf"
SVG = "image/svg+xml"

_LINES_SHOWN = 1000
_LINES_BEFORE_THE_WANTED = 100
_LINES_OF_MARKDOWN = 1_000_000  # it is rendered whole
_MOST_HEADINGS = 1000

_Read = Callable[[ReadRequest], ReadResult]


@dataclass
class Preview:
    """All that the template `parts/preview.html` needs to show one file."""

    kind: Literal["image", "pdf", "markdown", "document", "csv", "text", "none"]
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
    layout: Layout | None = None
    grid: Grid | None = None
    beside_grid: list[Block] = field(default_factory=list)
    no_grid: CarrelError | None = None
    """Why a CSV is shown as text."""
    marked: range = range(0)
    """The lines that a search has led to."""
    version: str | None = None
    """Set if it is an earlier one."""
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
    awaits_recognition: bool = False
    """Some or all of its text is still to come, so the screen asks again."""
    encodings: ClassVar[dict[str, str]] = ENCODING_CHOICES


def preview(
    place: CaseOrSession, jail: Jail, path: str, file: OpenFile, query: Fields, version: str | None = None
) -> Preview:
    """Show an open file as the URL's query asks. Pass `version` if the file is a copy of an earlier one."""

    def read(request: ReadRequest) -> ReadResult:
        request = request._replace(encoding=query.get("encoding") or None)
        return read_open_file(
            jail, path, file, request, version=version, recognise_later=recognise_later, waits_for_scan=False
        )

    def recognise_later() -> None:
        shown.awaits_recognition = True

    audit.note_read(path)
    shown, view = _choose_form(jail, path, file, query)
    shown.version = version
    if line := query.id("line"):
        shown.marked = range(line, max(query.id("last"), line) + 1)
    if shown.kind in ("markdown", "document", "csv", "text"):
        try:
            if shown.kind in ("document", "csv"):
                shown.read = read(ReadRequest(limit=1, view=view))  # this words a refusal
                limits = documents.Limits.of(jail)
                with open_content(
                    file, path, limits, view=view, encoding=query.get("encoding") or None
                ) as content:
                    assert content is not None
                    _add_layout(shown, shown.read, jail, file, content, query)
            if shown.grid is None:
                _add_text(shown, place, read, query, view)
            if shown.kind == "document":
                _add_outline(shown, read)
        except CarrelError as error:
            shown.kind = "none"
            shown.refusal = error
    if shown.awaits_recognition:
        _start_recognising(jail, path, file, view)
        if not version:
            documents.parse_in_background(jail, [path])
    return shown


def media_type_of(head: bytes, name: str) -> str | None:
    """The media type of an image or a PDF that starts with `head`, and None for any other file."""
    if media_type := image_type(head):
        return media_type
    if head.startswith(b"%PDF-"):
        return PDF
    if name.lower().endswith(".svg") and b"<svg" in head:
        return SVG
    return None


def render_in(place: CaseOrSession, source: str, folder: str = ".") -> Markup:
    """Render Markdown whose relative links and images lead into the workspace."""

    def url_of(path: str, wants_bytes: bool) -> str:
        return place.url("/view" if wants_bytes else "", path)

    return markdown.render(source, url_of, folder, below=2)


def _start_recognising(jail: Jail, path: str, file: OpenFile, view: View) -> None:
    """Have the next pictures recognised, without waiting. The backlog may be long, and takes no earlier version."""
    with (
        suppress(TimeoutError, documents.UnreadableError),
        open_content(file, path, documents.Limits.of(jail), view=view, wait=0, role=RECOGNISING),
    ):
        pass


def _choose_form(jail: Jail, path: str, file: OpenFile, query: Fields) -> tuple[Preview, View]:
    """A preview that has no text yet, and the view in which to read that."""
    head = os.pread(file.fd, encodings.HEAD, 0)
    media_type = media_type_of(head, path)
    view: View = "text" if query.get("view") == "text" else "auto"
    is_text = bool(query.get("encoding") or encodings.detect(head, jail.settings.encodings, complete=False))
    if is_text:
        is_document = bool(documents.kind_of_text(head, path, markup=view == "text"))
    else:
        is_document = bool(documents.kind_of_binary(head, path))
    is_markdown = is_text and path.lower().endswith((".md", ".markdown"))
    is_csv = is_text and path.lower().endswith((".csv", ".tsv"))

    shown = Preview("text", is_text=is_text, is_pdf=media_type == PDF, page=query.id("page") or None)
    shown.has_source = is_markdown or is_csv or media_type in (PDF, SVG) or (is_text and is_document)
    if is_text and is_document and "source" in query:
        # A `line` alone does not ask for the source here: its number is one of the document's text.
        view = "source"
        is_document = False
        shown.is_source = True
    elif is_csv:
        shown.is_source = "source" in query
    elif is_markdown or media_type:
        shown.is_source = "source" in query or "line" in query
    shown.has_encoding = not is_document and (not media_type or shown.is_source)

    if media_type and not shown.is_source:
        shown.kind = "pdf" if shown.is_pdf else "image"
    elif is_document:
        shown.kind = "document"
    elif not is_text:
        shown.kind = "none"
    elif is_markdown and not shown.is_source:
        shown.kind = "markdown"
    elif is_csv and not shown.is_source:
        shown.kind = "csv"
    return shown, view


def _add_layout(
    shown: Preview, facts: ReadResult, jail: Jail, file: OpenFile, content: TextContent, query: Fields
) -> None:
    """Add a document's structure, and the grid of a sheet or a CSV."""
    line = query.id("line") or query.id("start")
    if content.document:
        shown.layout = Layout(content.document)
        if shown.marked and (elsewhere := shown.layout.shown_at(line)) < line:
            shown.marked = range(elsewhere, max(shown.marked.stop - line, 1) + elsewhere)
    if shown.kind == "csv":
        try:
            if content.end > jail.settings.max_document_bytes:
                raise CarrelError("too_large", "It is too large.", "Download it.")
            shown.grid = csv_grid(jail.settings, file, content, line) if content.end > content.start else None
        except CarrelError as error:
            shown.no_grid = error
    elif shown.layout and facts.get("page_unit") == "sheet" and content.pages:
        sheet = max(content.page_of(line), 1) if line else min(query.number("page"), len(content.pages))
        shown.grid = sheet_grid(content, sheet, line)
        if query.id("page") > len(content.pages):
            shown.lacks = "page"
        shown.page = sheet
        if shown.grid:
            shown.beside_grid = blocks_of(shown.grid.others, shown.layout)
    if shown.grid and query.id("line") > shown.grid.last_line:
        shown.lacks = "line"


def _add_outline(shown: Preview, read: _Read) -> None:
    outline = read(ReadRequest(limit=_MOST_HEADINGS, view="outline"))
    shown.titles = {entry["line"]: entry["title"] for entry in outline["outline"]}
    if outline.get("page_unit") == "sheet":
        first_of_each: dict[int, OutlineEntry] = {}
        for entry in outline["outline"]:
            first_of_each.setdefault(entry["page"], entry)
        shown.sheets = list(first_of_each.values())


def _add_text(shown: Preview, place: CaseOrSession, read: _Read, query: Fields, view: View) -> None:
    limit = _LINES_OF_MARKDOWN if shown.kind == "markdown" else _LINES_SHOWN
    part = _read_wanted_part(read, ReadRequest(limit=limit, view=view), query, shown.marked)
    shown.read = part
    body = part["content"]
    if shown.kind == "markdown":
        if notes.is_note(part["path"]) and part["start_line"] == 1:
            shown.description, body = notes.split_header(body)
        shown.html = render_in(place, body, folder_of(part["path"]))
    elif body:
        shown.lines = encodings.with_line_feeds(body, "line_end" in part).removesuffix("\n").split("\n")
    if shown.layout and body:
        shown.sections = sections_of(part, shown.lines, shown.layout)
    _add_position(shown, part, query.id("line"))


def _add_position(shown: Preview, part: ReadResult, wanted_line: int) -> None:
    """Note where the part lies in the file, and whether the file has what was asked for."""
    if wanted_line > part.get("total_lines", wanted_line):
        shown.lacks = "line"
    elif shown.page and shown.page > part.get("total_pages", shown.page):
        shown.lacks = "page"
    if page_starts := part.get("pages"):
        pages_begun = [start["page"] for start in page_starts if start["line"] <= wanted_line]
        shown.page = max(pages_begun, default=page_starts[0]["page"])
    if part["start_line"] > 1:
        # A part ends at a count of lines or of characters, so the one before is taken to be as long as this.
        length = max(part["end_line"] - part["start_line"] + 1, 1) if part["truncated"] else _LINES_SHOWN
        shown.earlier = max(part["start_line"] - length, 1)


def _read_wanted_part(read: _Read, request: ReadRequest, query: Fields, marked: range) -> ReadResult:
    """Read the part that the query asks for: by `cursor`, `start`, `line` or `page`."""
    if page_token := query.get("cursor"):
        try:
            return read(request._replace(cursor=page_token))
        except CarrelError as error:
            if error.code != "version_conflict":
                raise
            # The file has changed while it is being read. The reader stays at their line.
            return read(request._replace(offset=line_in_page_token(page_token)))
    if "start" in query:
        return read(request._replace(offset=query.number("start")))

    line = marked[0] if marked else 1
    page = query.number("page")
    part = read(request._replace(offset=max(line - _LINES_BEFORE_THE_WANTED, 1)))
    if "line" not in query and 1 < page <= part.get("total_pages", 0):
        return read(request._replace(pages=f"{page}-"))
    if part["truncated"] and part["end_line"] < marked.stop - 1:  # the lines before them take too much room
        return read(request._replace(offset=line))
    return part
