"""The answer of a route that erases: 204 when nothing is left, and 202 while the erasing goes on."""

from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse
from typing_extensions import TypedDict

from carrel.workspaces.erasure import STILL_ERASING


class StillErasing(TypedDict):
    erased: bool
    detail: str


ERASING_RESPONSES: dict[int | str, dict[str, Any]] = {
    202: {"model": StillErasing, "description": "It is deleted, and the erasing finishes by itself"}
}


def erasing_response(is_scrubbed: bool) -> Response:
    """204 if no trace is left in the database's files, and else 202."""
    if is_scrubbed:
        return Response(status_code=204)
    return JSONResponse(StillErasing(erased=False, detail=STILL_ERASING), status_code=202)
