"""The process that scales one picture down. It takes the file's descriptor, answers and ends."""

import base64
import io
import math
import resource
import signal
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import Image, ImageOps

from carrel.processes import become_child, receive, send

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP")
_LONGEST_SIDE = 2000  # models see no more than about this
_MOST_PIXELS = 120_000_000
_MEMORY = 2 << 30  # of address space


def main() -> None:
    parent = become_child(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS does not take this limit
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    with suppress(ConnectionError):
        job, (source,) = receive(parent)
        signal.alarm(min(math.ceil(job["seconds"]) + 5, 1 << 30))  # for when the parent itself has gone
        with open(source, "rb") as file:
            send(parent, _answer(file, job["most_bytes"]))


def _answer(file: BinaryIO, most_bytes: int) -> dict[str, Any]:
    Image.MAX_IMAGE_PIXELS = None  # it would count those that a JPEG's draft never decodes
    try:
        original = Image.open(file, formats=_FORMATS)
        width, height = original.size
        original.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
        if original.width * original.height > _MOST_PIXELS:
            return {"refusal": "too_large"}
        picture = _as_seen(original)
    except MemoryError:
        return {"refusal": "too_large"}
    except Exception:  # a decoder may raise any kind for a damaged file
        return {"refusal": "binary_file"}
    if (picture.width > picture.height) != (width > height):  # it was turned upright
        width, height = height, width
    kind, data = _within(picture, most_bytes, lossless=original.format in ("PNG", "GIF", "BMP"))
    facts = {
        "mime_type": f"image/{kind}",
        "scaled_from": f"{width}x{height}",
        "scaled_to": f"{picture.width}x{picture.height}",
    }
    return {"facts": facts, "data": base64.b64encode(data).decode()}


def _as_seen(original: Image.Image) -> Image.Image:
    """Upright and on white, since the copy has neither the camera's notes nor transparency."""
    picture = original
    if picture.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    ImageOps.exif_transpose(picture, in_place=True)
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return page


def _within(picture: Image.Image, most_bytes: int, *, lossless: bool) -> tuple[str, bytes]:
    """A screenshot stays sharp if it can. The picture is shrunk in place as far as need be."""
    kind = "png" if lossless else "jpeg"
    while True:
        picture.save(saved := io.BytesIO(), kind, quality=85)
        if saved.tell() <= most_bytes:
            return kind, saved.getvalue()
        if kind == "jpeg":
            side = int(max(picture.size) * 0.95 * math.sqrt(most_bytes / saved.tell()))
            picture.thumbnail((side, side))
        kind = "jpeg"


if __name__ == "__main__":
    main()
