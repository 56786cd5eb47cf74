"""Pictures within a document. Only those that may be a page of text are worth recognising, or reporting."""

from carrel.documents.formats.shared import marks
from carrel.documents.transcript import Transcript

LOGO_PIXELS = 150_000
"""A banner of 700 by 200 is below this."""
_PAGE_PIXELS = 400_000
_SYMBOL_BYTES = 2000


def pixels(data: bytes) -> int | None:
    """None if it is not a picture that Carrel opens."""
    from carrel.documents.formats.picture import open_picture  # here, since most documents need no Pillow

    try:
        picture = open_picture(data)
    except Exception:  # each of Pillow's formats has its own ways to say it
        return None
    return picture.width * picture.height


def show(data: bytes, out: Transcript, description: str = "", *, prominent: bool = False) -> None:
    """`prominent` says that it fills its page, or is all that is there."""
    from carrel.documents.formats.picture import open_picture

    if description.strip():
        out.line(marks.picture(description))
    size = pixels(data)
    if size is None:
        if prominent or len(data) > _SYMBOL_BYTES:
            out.gap("a drawing or picture was not read")
    elif prominent or size >= _PAGE_PIXELS:
        out.picture(lambda: open_picture(data), figure=not prominent)
    elif not description.strip():
        out.line(marks.picture(""))
