"""Turns every failure into an error response in the form of RFC 9457, which calls it a *problem*.

`as_error` makes a `CarrelError` of any exception, and `problem_response` sends it.
"""

from typing import NotRequired

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from typing_extensions import TypedDict

from carrel.errors import CarrelError, from_os_error
from carrel.history.conflicts import Conflict
from carrel.http.json import Json
from carrel.results.files import Skipped
from carrel.tools.tool import describe_faults

MEDIA_TYPE = "application/problem+json"
CODE_HEADER = "carrel-error-code"
"""A refusal's code, for those who do not parse its body."""
UNCHANGED_HEADER = "carrel-unchanged"
"""Repeats the field `unchanged`, which an error in plain text cannot carry."""


class Problem(TypedDict):
    """An RFC 9457 problem. A program goes by `code` and the optional fields, not by `detail` or `hint`."""

    __pydantic_config__ = ConfigDict(use_attribute_docstrings=True)  # type: ignore[misc]

    type: str
    title: str
    status: int
    code: str
    detail: str
    hint: str
    argument: NotRequired[str]
    """The argument that is at fault."""
    index: NotRequired[int]
    """Which change of a `change_files` call failed, from 0."""
    cause: NotRequired[str]
    """Why a document gives no text, such as `encrypted`."""
    path: NotRequired[str]
    """For a path that is missing: where it leads, past links and other spellings."""
    similar_paths: NotRequired[list[str]]
    """For a path that is missing or ambiguous: paths with a near name."""
    conflicts: NotRequired[list[Conflict]]
    """For `later_changes`: whose work is in the way, on the first 200 paths."""
    total_paths: NotRequired[int]
    """For `later_changes`: how many paths are in conflict."""
    skipped: NotRequired[list[Skipped]]
    """For an undo that could restore nothing: each path, and why."""
    paths: NotRequired[list[str]]
    """For a refused fork: the paths that could not be copied as they were."""
    writable: NotRequired[list[str]]
    """For `forbidden` to a narrow token: the paths that it may write."""
    existing: NotRequired[str]
    """For a new user's name that is taken: the name as it is stored."""
    characters: NotRequired[list[str]]
    """For a refused PDF: the first few characters that no font has."""
    line: NotRequired[int | None]
    """For `script_failed`: the line of the script, from 1."""
    output: NotRequired[str]
    """For `script_failed`: what the script had printed."""
    workspace_ids: NotRequired[list[str]]
    """For `on_hold`: the workspaces whose hold is in the way."""
    last_change: NotRequired[int]
    """For `changes_missed`: the `after` to go on with, once the files have been listed again."""
    reference: NotRequired[str]
    """The name of the reference that is read-only, has ended, or has lost its folder."""
    limit: NotRequired[int]
    """For most `quota_exceeded` and some `too_large`: the limit that was met."""
    limit_of: NotRequired[str]
    """What `limit` counts, such as `bytes`, `files` or `upload_bytes`."""
    retry_after: NotRequired[int]
    """For `rate_limited`: the seconds to wait."""
    unchanged: NotRequired[bool]
    """For `unavailable`, where it is certain that the call changed nothing."""


def problem_response(error: CarrelError) -> Response:
    """The HTTP response for an error."""
    return Json(error.problem(), error.status, headers_for(error), MEDIA_TYPE)


def headers_for(error: CarrelError) -> dict[str, str]:
    """The headers that go with an error, whatever form its body has."""
    headers = {CODE_HEADER: error.code}
    if error.extra.get("unchanged"):
        headers[UNCHANGED_HEADER] = "true"
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if error.status in (429, 503):
        headers["Retry-After"] = str(error.extra.get("retry_after", 1))
    return headers


def as_error(failure: Exception) -> CarrelError:
    """Any exception as the error that a caller is told. An unexpected one becomes `internal_error`, with no details."""
    match failure:
        case CarrelError():
            return failure
        case OSError():
            return from_os_error(failure)
        case MemoryError():
            return CarrelError(
                "unavailable", "The server is short of memory.", "Wait a moment, and try again."
            )
        case RequestValidationError():
            # A location starts with "body" or "query", which is no part of the argument's name.
            faults = [{**fault, "loc": fault["loc"][1:]} for fault in failure.errors()]
            return CarrelError(
                "invalid_argument", describe_faults(faults), "/docs lists what each route takes."
            )
        case HTTPException(status_code=404):
            return CarrelError("not_found", "There is no such route.", "/docs lists the routes.")
        case HTTPException(status_code=405):
            return CarrelError("method_not_allowed", "The route does not take this method.", "See /docs.")
        case HTTPException():
            code = "too_large" if failure.status_code == 413 else "invalid_argument"
            return CarrelError(code, str(failure.detail), "/docs lists what each route takes.")
        case ClientDisconnect():
            return CarrelError(
                "invalid_argument", "The body ended early. Nothing was changed.", "Send it again."
            )
    return CarrelError("internal_error", "Carrel failed.", "Tell the operator. The log has the details.")


def handle_failures(app: FastAPI) -> None:
    """Have the application answer every exception with a problem."""

    async def respond(request: Request, failure: Exception) -> Response:
        response = problem_response(as_error(failure))
        if isinstance(failure, HTTPException):
            response.headers.update(failure.headers or {})
        return response

    # Starlette raises `Exception` again after answering, so that the server logs its traceback.
    for kind in (
        CarrelError,
        OSError,
        MemoryError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, respond)
