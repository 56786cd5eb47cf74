"""Decides what becomes of a picture within a document: OCR reads one that may hold text, and a logo is passed over."""

from carrel.documents.formats.shared import picture_sizes, text_marks
from carrel.documents.text_writer import TextWriter

_BANNER_PIXELS = 150_000  # a banner of 700 by 200 is below this
# A pasted sentence or row of a table is wider than a logo, and higher than a rule.
_LOGO_WIDTH = 400
_RULE_HEIGHT = 20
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


def read(data: bytes, out: TextWriter, *, prominent: bool = False, share: float = 1) -> None:
    """Hand a picture to OCR, if it is large enough to hold text.

    `prominent` says that it fills its page, or is all that is there. `share` is how much of its page it takes,
    where that is known.
    """
    from carrel.documents.formats.picture import open_picture

    if not prominent and share < picture_sizes.SNIPPET:
        return
    size = size_of(data)
    if size is None:
        if prominent or len(data) > _SYMBOL_BYTES:
            out.gap("a drawing or picture was not read")
        return
    width, height = size
    is_banner = width * height < _BANNER_PIXELS
    if prominent:
        out.picture(lambda: open_picture(data))
    elif not is_banner or (width > _LOGO_WIDTH and height > _RULE_HEIGHT):
        out.picture(lambda: open_picture(data), figure=True, small=is_banner or share < picture_sizes.FIGURE)
