"""Makes the picture that `view="image"` shows, in a parser process: a page of a PDF or a TIFF, or a picture file.

Each is as a viewer would show it, and of a size and a type that every model's API takes.
"""

import io
import math
from collections.abc import Callable
from contextlib import closing
from typing import Any, BinaryIO, NamedTuple

import pypdfium2  # type: ignore[import-untyped,unused-ignore]
from PIL import ExifTags, Image, ImageOps

from carrel import images
from carrel.documents.refusals import UnreadableError

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_LOSSLESS_FORMATS = ("PNG", "GIF", "BMP", "TIFF")
_PLAIN_MODES = ("1", "L", "P", "RGB", "RGBA")
_LONGEST_SIDE = 2000  # with a longer one, Anthropic's API refuses a conversation that has many pictures
_MOST_BYTES = 750_000  # in base64 that is a million characters
_MOST_PIXELS = 120_000_000
_PAGE_SCALE = 150 / 72  # 150 pixels an inch
_SMALLEST_PAGE_SIDE = 1000
_NEARLY_WHITE = 230


class Picture(NamedTuple):
    data: bytes
    facts: dict[str, Any]
    """Fields of `read_file`'s result."""


class NoSuchPageError(UnreadableError):
    def __init__(self, total_pages: int) -> None:
        super().__init__("no_page")
        self.total_pages = total_pages


def picture_of(file: BinaryIO, kind: str, page: str) -> Picture:
    """Show one page, given by its number or its printed label, of a file of the format `pdf` or `picture`."""
    return _pdf_page(file, page) if kind == "pdf" else _picture_file(file, page)


def _pdf_page(file: BinaryIO, asked: str) -> Picture:
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from None
    with document:
        document.init_forms()
        if document.formenv:  # a field is shown as it is printed
            pypdfium2.raw.FPDF_SetFormFieldHighlightAlpha(document.formenv, 0)
        total = len(document)
        number = _page_number(asked, total, document.get_page_label)
        with closing(document[number - 1]) as page:
            points = max(page.get_size())
            pixels = min(max(points * _PAGE_SCALE, _SMALLEST_PAGE_SIDE), _LONGEST_SIDE)
            scale = (pixels - 0.5) / points  # the library rounds up
            picture = page.render(scale=scale, rev_byteorder=True).to_pil()
    data, mime_type = _encode(picture, lossless=False)
    return Picture(data, {"mime_type": mime_type, "page": number, "total_pages": total})


def _page_number(asked: str, total: int, label_of: Callable[[int], str]) -> int:
    asked = asked.strip()
    if asked.isdecimal() and len(asked) < 10 and 1 <= int(asked) <= total:
        return int(asked)
    for index in range(total):
        if asked and label_of(index).casefold() == asked.casefold():
            return index + 1
    raise NoSuchPageError(total)


def _picture_file(file: BinaryIO, asked: str) -> Picture:
    original = _open_any_size(file)
    total = getattr(original, "n_frames", 1) if original.format == "TIFF" else 1
    number = _page_number(asked, total, lambda index: "")
    original.seek(number - 1)
    facts: dict[str, Any] = {"page": number, "total_pages": total} if total > 1 else {}
    width, height = original.size
    original.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
    if original.width * original.height > _MOST_PIXELS:
        raise UnreadableError("large")
    original.load()  # a damaged picture would make an API refuse the whole conversation
    if max(width, height) <= _LONGEST_SIDE and _needs_no_change(original):
        file.seek(0)
        data = file.read(_MOST_BYTES + 1)
        if len(data) <= _MOST_BYTES:
            return Picture(data, facts | {"mime_type": original.get_format_mimetype()})

    picture = _as_shown(original)
    if (picture.width > picture.height) != (width > height):  # it was turned upright
        width, height = height, width
    data, facts["mime_type"] = _encode(picture, lossless=original.format in _LOSSLESS_FORMATS)
    if picture.size != (width, height) or (total == 1 and getattr(original, "is_animated", False)):
        facts["scaled_from"] = f"{width}x{height}"
        facts["scaled_to"] = f"{picture.width}x{picture.height}"
    return Picture(data, facts)


def _open_any_size(file: BinaryIO) -> Any:
    """Open a picture without Pillow's limit, which would count the pixels that a JPEG's draft never decodes."""
    limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        return Image.open(file, formats=_FORMATS)
    finally:
        Image.MAX_IMAGE_PIXELS = limit  # this process goes on to parse documents


def _needs_no_change(original: Any) -> bool:
    """Whether a model that is sent the file itself sees what a viewer shows."""
    if original.get_format_mimetype() not in images.MODELS_TAKE or original.mode not in _PLAIN_MODES:
        return False
    if getattr(original, "is_animated", False) or original.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        return False
    if not original.has_transparency_data:
        return True
    least_alpha, _ = original.convert("RGBA").getchannel("A").getextrema()
    return bool(least_alpha == 255)


def _as_shown(original: Image.Image) -> Image.Image:
    """A small copy that is upright and opaque, since it keeps neither the EXIF orientation nor transparency."""
    picture = original
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.convert("I").point(lambda value: value / 256)
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
    else:
        picture = picture.convert("L" if picture.mode == "1" else "RGB")
    across, down = original.info.get("dpi", (1, 1))
    if original.format == "TIFF" and 1.5 * down < across < 3 * down:  # a fax's pixels are not square
        picture = picture.resize((picture.width, round(picture.height * across / down)))
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    ImageOps.exif_transpose(picture, in_place=True)
    picture.info.clear()
    return _on_paper(picture) if picture.mode == "RGBA" else picture


def _on_paper(picture: Image.Image) -> Image.Image:
    """Lay a picture on white, or on black if it is drawn in white."""
    on_white = Image.new("RGB", picture.size, "white")
    on_white.paste(picture, mask=picture)
    has_ink = any(on_white.convert("L").histogram()[:_NEARLY_WHITE])
    if has_ink or picture.getbbox() is None:
        return on_white
    on_black = Image.new("RGB", picture.size, "black")
    on_black.paste(picture, mask=picture)
    return on_black


def _encode(picture: Image.Image, *, lossless: bool) -> tuple[bytes, str]:
    """Encode the picture within the limit, shrinking it in place if need be. Returns the bytes and their type.

    With `lossless`, PNG is tried first, so that a screenshot stays sharp if it can.
    """
    kind = "png" if lossless else "jpeg"
    while True:
        saved = io.BytesIO()
        picture.save(saved, kind, quality=85)
        if saved.tell() <= _MOST_BYTES:
            return saved.getvalue(), f"image/{kind}"
        if kind == "jpeg":
            side = int(max(picture.size) * 0.95 * math.sqrt(_MOST_BYTES / saved.tell()))
            picture.thumbnail((side, side))
        kind = "jpeg"
