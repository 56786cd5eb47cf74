"""Reads a picture by handing it to OCR. A TIFF, as scanners and faxes make it, may have several pages."""

import io
from functools import partial

from PIL import Image, ImageOps

from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")  # for some others Pillow runs outside programs


def open_picture(data: bytes) -> Image.Image:
    """Open a picture with Pillow, if it is in one of the formats that Carrel reads."""
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def read(data: bytes, out: TextWriter) -> None:
    try:
        picture = open_picture(data)
    except Image.DecompressionBombError:
        raise UnreadableError("large") from None
    page_count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    for index in range(page_count):
        if page_count > 1:
            out.page()
        out.picture(partial(_upright_page, picture, index))


def _upright_page(picture: Image.Image, index: int) -> Image.Image:
    picture.seek(index)
    return ImageOps.exif_transpose(picture)
