"""Every failure as an RFC 9457 problem."""

from typing import Any, NotRequired

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from typing_extensions import TypedDict

from carrel.errors import CarrelError, from_os_error
from carrel.http.json import Json
from carrel.tools.tool import explain

MEDIA_TYPE = "application/problem+json"
CODE_HEADER = "carrel-error-code"
"""A refusal's code, for those who do not parse its body."""


class Problem(TypedDict):
    type: str
    title: str
    status: int
    code: str
    detail: str
    hint: str
    argument: NotRequired[str]
    similar_paths: NotRequired[list[str]]


def problem_response(error: CarrelError) -> Response:
    return Json(error.problem(), error.status, headers_for(error), MEDIA_TYPE)


def headers_for(error: CarrelError) -> dict[str, str]:
    headers = {CODE_HEADER: error.code}
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if error.status in (429, 503):
        headers["Retry-After"] = str(error.extra.get("retry_after", 1))
    return headers


def as_error(failure: Exception) -> CarrelError:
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
            faults = [{**fault, "loc": fault["loc"][1:]} for fault in failure.errors()]
            return CarrelError("invalid_argument", explain(faults), "/docs lists what each route takes.")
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


def declare_problems(openapi: dict[str, Any]) -> None:
    """Put problems into the schema, in place of the validation error that FastAPI assumes."""
    schemas = openapi.setdefault("components", {}).setdefault("schemas", {})
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    schemas["Problem"] = TypeAdapter(Problem).json_schema()
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operations in openapi["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            for statuses, meaning in (("4XX", "Refused"), ("5XX", "Unavailable, or out of space")):
                operation["responses"].setdefault(statuses, {"description": meaning, "content": content})
