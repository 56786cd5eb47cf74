"""HTML as a browser shows it: a line for each paragraph or table row, with no scripts or styles."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress

from carrel.documents.formats.shared import pictures
from carrel.documents.formats.shared.html_layout import Layout
from carrel.documents.formats.shared.stylesheet import Stylesheet
from carrel.documents.text_writer import TextWriter

_CHARSET = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?\s*([-\w:]+)""", re.IGNORECASE)
_INVISIBLE = re.compile("[\0\xad\u200b\ufeff]")


def read(data: bytes, out: TextWriter) -> None:
    text = source(data, out)
    if re.search("<frame[ s]", text, re.IGNORECASE):  # as Excel saves several sheets
        out.gap("its frames are other files, which were not read with it")
    if not write(text, out).strip() and re.search(r"<(script|iframe|img(?![^>]*data:))", text, re.IGNORECASE):
        out.line("[It has no text of its own]")
        out.gap("what scripts and other files would show in it was not read")


def source(data: bytes, out: TextWriter, declared: str | None = None) -> str:
    found = _CHARSET.search(data, 0, 1 << 16)
    # A declaration that can be found in the bytes is not in UTF-16, whatever it says.
    own = found[1].decode().lower().replace("utf-16", "utf-8") if found else None
    return out.decode(data, declared or own)


def write(text: str, out: TextWriter, fetch: Callable[[str], bytes | None] = lambda _: None) -> str:
    """Returns the text that was written. `fetch` gives a picture that is packed with the page."""
    layout = Layout(Stylesheet(text))
    layout.feed(_INVISIBLE.sub("", text))
    layout.finish()
    is_bare = all(line.picture for line in layout.lines)
    for line in layout.lines:
        if line.level:
            out.heading(line.text, line.level)
        if line.text:
            out.line(line.text)
        data = line.picture and (_inline_picture(line.picture) or fetch(line.picture))
        if data and pictures.size_of(data):
            pictures.read(data, out, prominent=is_bare and not pictures.is_small(data))
    for link in filter(None, layout.links):
        out.line(link)
    return "\n".join(line.text for line in layout.lines)


def _inline_picture(address: str) -> bytes | None:
    if address.startswith("data:"):
        with suppress(ValueError):
            return base64.b64decode(address.partition("base64,")[2])
    return None
