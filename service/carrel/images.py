"""Tells whether a file is a picture, and of which type, by its first bytes."""

import re

_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)"
    rb"|(?P<avif>.{4}ftypavi[fs])|(?P<bmp>BM.{4}\0{4})",
    re.DOTALL,
)
SIGNATURE_BYTES = 12
"""How many first bytes `image_type` needs."""
MODELS_TAKE = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""The types that a model can be sent. Browsers show the others too."""


def image_type(head: bytes) -> str | None:
    """Return a picture's media type, such as `image/png`, or None if the bytes start no picture."""
    found = _SIGNATURE.match(head)
    return f"image/{found.lastgroup}" if found else None
