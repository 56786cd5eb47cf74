"""Page tokens, which callers know as `cursor`: a few values, packed so that a model passes them on whole."""

import base64
import json
from typing import Any

from carrel.errors import CarrelError


def pack_page_token(tool: str, *values: str | int) -> str:
    return (
        base64.urlsafe_b64encode(json.dumps([tool, *values], separators=(",", ":")).encode())
        .decode()
        .rstrip("=")
    )


def unpack_page_token(tool: str, page_token: str, *types: type) -> list[Any]:
    """The values that `pack_page_token` was given. Numbers are never negative and fit 63 bits."""
    try:
        found, *values = json.loads(base64.urlsafe_b64decode(page_token + "=="))
    except (ValueError, TypeError, RecursionError):
        found, values = None, []
    in_range = all(0 <= value < 1 << 62 for value in values if isinstance(value, int))
    if found != tool or tuple(map(type, values)) != types or not in_range:
        raise CarrelError(
            "invalid_argument",
            "The cursor is not one that this tool gave.",
            "Pass `next_cursor` exactly as it came, with the same other arguments, or leave `cursor` out.",
            for_programs=True,
        )
    return list(values)
