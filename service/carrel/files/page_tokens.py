"""Page tokens, which callers know as `cursor`: a few values, packed so that a model passes them on whole."""

import base64
from typing import Any

from carrel.errors import CarrelError


def pack_page_token(tool: str, *values: str | int) -> str:
    """A token for values that hold no NUL. A model has to write it out, so the tool gets only one letter."""
    data = (tool[0] + "\0".join(map(str, values))).encode(errors="surrogatepass")
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unpack_page_token(tool: str, page_token: str, *types: type) -> list[Any]:
    """The values that `pack_page_token` was given. Numbers are never negative and fit 63 bits."""
    try:
        text = base64.urlsafe_b64decode(page_token + "==").decode(errors="surrogatepass")
        values = [kind(value) for kind, value in zip(types, text[1:].split("\0"), strict=True)]
    except ValueError:
        text = ""
        values = []
    numbers = [value for value in values if isinstance(value, int)]
    if not text.startswith(tool[0]) or not all(0 <= number < 1 << 62 for number in numbers):
        raise CarrelError(
            "invalid_argument",
            "The cursor is not one that this tool gave.",
            "Pass `next_cursor` exactly as it came, with the same other arguments, or leave `cursor` out.",
            for_programs=True,
        )
    return values
