"""Decides what becomes of a picture within a document: it is a part, and OCR reads it if it may hold text."""

import hashlib

from carrel.documents.formats.shared import picture_sizes, text_marks
from carrel.documents.text_writer import TextWriter

_BANNER_PIXELS = 150_000  # a banner of 700 by 200 is below this
_LETTER_PIXELS = 8  # a rule or a spacer is thinner
_SYMBOL_BYTES = 2000  # a drawing of no more bytes than this is not worth reporting


def size_of(data: bytes) -> tuple[int, int] | None:
    """Return a picture's width and height. None if it is not a picture that Carrel opens."""
    from carrel.documents.formats.picture import open_picture  # here, since most documents need no Pillow

    try:
        return open_picture(data).size
    except Exception:  # each of Pillow's formats has its own ways to say it
        return None


def is_small(data: bytes) -> bool:
    """Whether it is a picture no larger than a banner."""
    size = size_of(data)
    return size is not None and size[0] * size[1] < _BANNER_PIXELS


def announce_and_read(
    data: bytes, out: TextWriter, description: str = "", *, prominent: bool = False, share: float = 1
) -> None:
    """Write a `[Picture]` line, and then `read` it. A scan without a description gets no such line."""
    if description.strip() or not prominent:
        out.line(text_marks.picture(description))
    read(data, out, prominent=prominent, share=share)


def read(data: bytes, out: TextWriter, *, prominent: bool = False, share: float = 1, name: str = "") -> None:
    """Make a picture a part, and hand it to OCR if it has room for a letter.

    `prominent` says that it fills its page, or is all that is there. `share` is how much of its page it takes,
    where that is known. `name` is its file's name, where people see that.
    """
    from carrel.documents.formats.picture import open_picture

    size = size_of(data)
    if size is None:
        if prominent or len(data) > _SYMBOL_BYTES:
            out.gap("a drawing or picture was not read")
        return
    width, height = size
    may_hold_text = prominent or min(width, height) >= _LETTER_PIXELS
    key = hashlib.sha256(data).hexdigest()
    if may_hold_text or name:
        picture_format = str(open_picture(data).format)
        suffix = "jpg" if picture_format in ("JPEG", "MPO") else picture_format.lower()
        out.embed_picture(data, key, f".{suffix}", name)
    if may_hold_text:
        is_small = width * height < _BANNER_PIXELS or share < picture_sizes.FIGURE
        out.picture(
            lambda: open_picture(data), figure=not prominent, small=is_small and not prominent, key=key
        )
