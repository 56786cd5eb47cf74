"""Pictures within a document. Only those that may hold text are worth recognising, or reporting."""

from carrel.documents.formats.shared import picture_sizes, text_marks
from carrel.documents.text_writer import TextWriter

_BANNER_PIXELS = 150_000  # a banner of 700 by 200 is below this
_LOGO_WIDTH, _RULE_HEIGHT = 400, 20  # a pasted sentence or row of a table is wider and higher
_SYMBOL_BYTES = 2000


def size_of(data: bytes) -> tuple[int, int] | None:
    """None if it is not a picture that Carrel opens."""
    from carrel.documents.formats.picture import open_picture  # here, since most documents need no Pillow

    try:
        return open_picture(data).size
    except Exception:  # each of Pillow's formats has its own ways to say it
        return None


def is_small(data: bytes) -> bool:
    size = size_of(data)
    return size is not None and size[0] * size[1] < _BANNER_PIXELS


def show(
    data: bytes, out: TextWriter, description: str = "", *, prominent: bool = False, share: float = 1
) -> None:
    """Name it and read it. `prominent` says that it fills its page, or is all that is there."""
    if description.strip() or not prominent:
        out.line(text_marks.picture(description))
    read(data, out, prominent=prominent, share=share)


def read(data: bytes, out: TextWriter, *, prominent: bool = False, share: float = 1) -> None:
    """`share` is how much of its page it takes, where that is known."""
    from carrel.documents.formats.picture import open_picture

    if not prominent and share < picture_sizes.SNIPPET:
        return
    size = size_of(data)
    if size is None:
        if prominent or len(data) > _SYMBOL_BYTES:
            out.gap("a drawing or picture was not read")
    elif prominent:
        out.picture(lambda: open_picture(data))
    elif not is_small(data) or (size[0] > _LOGO_WIDTH and size[1] > _RULE_HEIGHT):
        out.picture(
            lambda: open_picture(data), figure=True, small=is_small(data) or share < picture_sizes.FIGURE
        )
