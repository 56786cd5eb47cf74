"""Reading a JSON body within its limit, whether or not it declares a length."""

from starlette.requests import Request

from carrel.errors import CarrelError
from carrel.http.state import store_of


def declared_length(request: Request) -> int | None:
    length = request.headers.get("content-length", "")
    return int(length) if length.isdecimal() and len(length) < 20 else None


async def read_json_body(request: Request) -> bytes:
    limit = store_of(request).settings.max_json_bytes
    pieces, size = [], 0
    if (declared_length(request) or 0) <= limit:
        async for piece in request.stream():
            pieces.append(piece)
            if (size := size + len(piece)) > limit:
                break
        else:
            return b"".join(pieces)
    raise CarrelError(
        "too_large",
        f"The JSON body is larger than the limit of {limit:d} bytes.",
        'Write a large file in parts with mode="append", or PUT it to the workspace\'s `files` route.',
    )
