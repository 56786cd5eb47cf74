"""Reads HTML as a browser shows it: a line for each paragraph or table row, with no scripts or styles.

Mail and EPUB use `decode` and `write` for the HTML in them. The lines are made in `shared/html_layout.py`.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress

from w3lib.encoding import html_body_declared_encoding

from carrel.documents.formats.shared import pictures
from carrel.documents.formats.shared.html_layout import HtmlLayout
from carrel.documents.formats.shared.stylesheet import Stylesheet
from carrel.documents.text_writer import TextWriter

_INVISIBLE = re.compile("[\0\xad\u200b\ufeff]")
_FRAME = re.compile("<frame[ s]", re.IGNORECASE)
_CONTENT_FROM_ELSEWHERE = re.compile(r"<(script|iframe|img(?![^>]*data:))", re.IGNORECASE)


def read(data: bytes, out: TextWriter) -> None:
    source = decode(data, out)
    if _FRAME.search(source):  # as Excel saves several sheets
        out.gap("its frames are other files, which were not read with it")
    written = write(source, out)
    if not written.strip() and _CONTENT_FROM_ELSEWHERE.search(source):
        out.line("[It has no text of its own]")
        out.gap("what scripts and other files would show in it was not read")


def decode(data: bytes, out: TextWriter, declared: str | None = None) -> str:
    """Decode HTML or XML by the charset that a mail has `declared` for it, or else by its own declaration."""
    return out.decode(data, declared or html_body_declared_encoding(data))


def write(
    source: str,
    out: TextWriter,
    fetch: Callable[[str], bytes | None] = lambda _: None,
    rewrite: Callable[[list[str]], list[str]] = list,
) -> str:
    """Write a page's text, pictures and links, and return the text.

    `fetch` gives the picture or the style sheet at an address, if it is packed with the page. `rewrite` is given the
    text of all the lines, and returns what to write for each.
    """
    stylesheet = Stylesheet(source, fetch)
    layout = HtmlLayout(stylesheet)
    layout.feed(_INVISIBLE.sub("", source))
    layout.finish()
    for gap in sorted(stylesheet.gaps):
        out.gap(gap)
    has_only_pictures = all(line.picture for line in layout.lines)
    for line, text in zip(layout.lines, rewrite([line.text for line in layout.lines]), strict=True):
        if line.level:
            out.heading(line.text, line.level)
        if text:
            out.line(text)
        if line.picture:
            data = _inline_picture(line.picture) or fetch(line.picture)
            if data and pictures.size_of(data):
                pictures.read(data, out, prominent=has_only_pictures and not pictures.is_small(data))
    for link in filter(None, layout.links):
        out.line(link)
    return "\n".join(line.text for line in layout.lines)


def _inline_picture(address: str) -> bytes | None:
    if address.startswith("data:"):
        with suppress(ValueError):
            return base64.b64decode(address.partition("base64,")[2])
    return None
