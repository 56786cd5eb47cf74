"""Telling a picture by its first bytes."""

import re

_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)"
    rb"|(?P<avif>.{4}ftypavi[fs])|(?P<bmp>BM.{4}\0{4})",
    re.DOTALL,
)
SIGNATURE_BYTES = 12
MODELS_TAKE = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""Browsers show the others too."""


def image_type(head: bytes) -> str | None:
    found = _SIGNATURE.match(head)
    return f"image/{found.lastgroup}" if found else None
