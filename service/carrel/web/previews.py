"""How a file is shown. Its first bytes decide, so a page named `photo.png` is never served as one."""

import os
from dataclasses import dataclass, field
from typing import Literal

from markupsafe import Markup

from carrel import documents
from carrel.errors import CarrelError
from carrel.files import notes
from carrel.files.reading import ReadResult, read_file
from carrel.images import image_type
from carrel.jail import Entry, Jail
from carrel.text import encodings
from carrel.web import markdown
from carrel.web.place import ShownWorkspace
from carrel.web.visit import Fields
from carrel.web.wording import folder_of

PDF, SVG = "application/pdf", "image/svg+xml"
_LINES, _LINES_BEFORE, _ALL_LINES = 1000, 100, 1_000_000


@dataclass
class Preview:
    kind: Literal["image", "pdf", "markdown", "text", "none"]
    has_source: bool = False
    """It can be shown both as it looks and as text."""
    is_text: bool = False
    read: ReadResult | None = None
    html: Markup | None = None
    description: str | None = None
    lines: list[str] = field(default_factory=list)
    refusal: CarrelError | None = None


def media_type_of(entry: Entry) -> str | None:
    """The type of an image or a PDF."""
    return _media_type(_head(entry), entry.name)


def preview(place: ShownWorkspace, jail: Jail, entry: Entry, query: Fields) -> Preview:
    head, name = _head(entry), entry.name.lower()
    media_type, as_source = _media_type(head, name), "source" in query or "line" in query
    is_text = encodings.detect(head, jail.settings.encodings, complete=False) is not None
    is_markdown = is_text and name.endswith((".md", ".markdown"))
    shown = Preview("text", has_source=is_markdown or media_type in (PDF, SVG), is_text=is_text)
    if media_type and not (as_source and shown.has_source):
        shown.kind = "pdf" if media_type == PDF else "image"
        return shown
    if not is_text and not documents.kind_of(head, name):
        return Preview("none")
    rendered, page_token = is_markdown and not as_source, query.get("cursor")
    try:
        read = shown.read = _read(jail, entry.path, query, _ALL_LINES if rendered else _LINES)
    except CarrelError as error:
        shown.kind, shown.refusal = "none", error
        return shown
    if rendered:
        shown.kind, body = "markdown", read["content"]
        if notes.is_note(entry.path) and not page_token:
            shown.description, body = notes.split_header(body)
        shown.html = render_in(place, body, folder_of(entry.path))
    elif read["content"]:
        shown.lines = (
            encodings.with_line_feeds(read["content"], "line_end" in read).removesuffix("\n").split("\n")
        )
    return shown


def render_in(place: ShownWorkspace, source: str, folder: str = ".") -> Markup:
    """Markdown whose relative links and images lead into the workspace."""
    return markdown.render(source, lambda path, raw: place.url("/view" if raw else "", path), folder, below=2)


def _read(jail: Jail, path: str, query: Fields, limit: int) -> ReadResult:
    """The part that the query asks for. One that asks for a line holds that line, however long those before."""
    line, page_token = query.number("line"), query.get("cursor")
    read = read_file(jail, path, offset=max(line - _LINES_BEFORE, 1), limit=limit, cursor=page_token)
    if read["truncated"] and read["end_line"] < line and not page_token:
        return read_file(jail, path, offset=line, limit=limit)
    return read


def _head(entry: Entry) -> bytes:
    with entry.open_file() as file:
        return os.pread(file.fd, encodings.HEAD, 0)


def _media_type(head: bytes, name: str) -> str | None:
    if media_type := image_type(head):
        return media_type
    if head.startswith(b"%PDF-"):
        return PDF
    return SVG if name.lower().endswith(".svg") and b"<svg" in head else None
