"""The child process that scales one picture down, for `pictures.py`. It is handed the open file."""

import io
import math
from typing import BinaryIO

from PIL import Image, ImageOps

from carrel.processes import Channel, ProcessMessage, end_after, limit_memory, serve

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP")
_LOSSLESS_FORMATS = ("PNG", "GIF", "BMP")
_LONGEST_SIDE = 2000  # models see no more than about this
_MOST_PIXELS = 120_000_000
_MEMORY = 2 << 30  # of address space


def _handle(job: ProcessMessage, parent: Channel) -> ProcessMessage:
    limit_memory(_MEMORY, permanently=True)
    (source,) = job.files
    with end_after(job.body["seconds"]), open(source, "rb", closefd=False) as file:
        return _scale(file, job.body["most_bytes"])


def _scale(file: BinaryIO, most_bytes: int) -> ProcessMessage:
    """Answer with facts about the smaller copy and its bytes, or with a `refusal`."""
    Image.MAX_IMAGE_PIXELS = None  # it would count those that a JPEG's draft never decodes
    try:
        original = Image.open(file, formats=_FORMATS)
        width, height = original.size
        original.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
        if original.width * original.height > _MOST_PIXELS:
            return ProcessMessage({"refusal": "too_large"})
        picture = _upright_on_white(original)
    except MemoryError:
        return ProcessMessage({"refusal": "too_large"})
    except Exception:  # a decoder may raise any kind for a damaged file
        return ProcessMessage({"refusal": "binary_file"})
    if (picture.width > picture.height) != (width > height):  # it was turned upright
        width, height = height, width
    kind, data = _encode(picture, most_bytes, lossless=original.format in _LOSSLESS_FORMATS)
    facts = {
        "mime_type": f"image/{kind}",
        "scaled_from": f"{width}x{height}",
        "scaled_to": f"{picture.width}x{picture.height}",
    }
    return ProcessMessage(facts, payloads=[data])


def _upright_on_white(original: Image.Image) -> Image.Image:
    """A small copy as a viewer would show it, since the copy keeps neither the EXIF orientation nor transparency."""
    picture = original
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    ImageOps.exif_transpose(picture, in_place=True)
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return page


def _encode(picture: Image.Image, most_bytes: int, *, lossless: bool) -> tuple[str, bytes]:
    """Encode the picture in at most `most_bytes`, shrinking it in place if need be. Returns the format and the bytes.

    With `lossless`, PNG is tried first, so that a screenshot stays sharp if it can.
    """
    kind = "png" if lossless else "jpeg"
    while True:
        saved = io.BytesIO()
        picture.save(saved, kind, quality=85)
        if saved.tell() <= most_bytes:
            return kind, saved.getvalue()
        if kind == "jpeg":
            side = int(max(picture.size) * 0.95 * math.sqrt(most_bytes / saved.tell()))
            picture.thumbnail((side, side))
        kind = "jpeg"


if __name__ == "__main__":
    serve(_handle)
