"""The client's exceptions, which are kinds of `CarrelError`, and the functions that make one from a failed request."""

import re
from collections.abc import Mapping
from typing import Any

import httpx

from carrel.errors import CarrelError


class InvalidRequestError(CarrelError):
    """The request is malformed or past a limit, and would fail again."""


class UnauthorizedError(CarrelError):
    """The token is missing, unknown, revoked or expired."""


class ForbiddenError(CarrelError):
    """The token may not do this, or the path leads out of the workspace."""


class NotFoundError(CarrelError):
    """It does not exist, or it belongs to someone else."""


class ConflictError(CarrelError):
    """The files are not as the call expects: a name is taken, a version is old, a text does not match."""


class UnavailableError(CarrelError):
    """The server is busy, out of space or at fault."""


class UnreachableError(UnavailableError):
    """No answer came from Carrel."""


_BY_STATUS: dict[int, type[CarrelError]] = {
    401: UnauthorizedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    412: ConflictError,
    429: UnavailableError,
}
_UNCHANGED_HEADER = "Carrel-Unchanged"
_STANDARD_MEMBERS = ("type", "title", "status", "code", "detail", "hint")
_ERROR_AS_TEXT = re.compile(r"Error (\w+): (.*?)\nHint: (.*)", re.DOTALL)
_MAYBE_DONE = "The change may have been made. Check before you repeat it."
_MAYBE_DONE_BEFORE = "The change may have been made by an earlier attempt. Check before you repeat it."
_LONGER_WAIT = "The Python client's `timeout` sets how long it waits."


def error_from_response(
    response: httpx.Response, *, repeatable: bool, maybe_done_before: bool = False
) -> CarrelError:
    """The error that a failed response states. Its body must have been read.

    `maybe_done_before` says that an earlier attempt may have made the change. Some answers leave that open.
    """
    error = _parse_error(response, repeatable=repeatable)
    leaves_it_open = isinstance(error, UnavailableError | UnauthorizedError | NotFoundError)
    if maybe_done_before and leaves_it_open:
        return type(error)(error.code, error.detail, _MAYBE_DONE_BEFORE, status=error.status, **error.extra)
    return error


def changed_nothing(response: httpx.Response) -> bool:
    """Whether a failed response rules out that its own attempt made the change."""
    if response.status_code == 429 or _UNCHANGED_HEADER in response.headers:
        return True
    return bool(_parse_error(response, repeatable=True).extra.get("unchanged"))


def source_changed() -> ConflictError:
    """The error for an upload that cannot be repeated, because its file no longer holds what was sent."""
    return ConflictError(
        "version_conflict",
        "The local file changed before its upload was repeated. An earlier attempt may have stored what it held then.",
        "Send it again once it is complete.",
    )


def _parse_error(response: httpx.Response, *, repeatable: bool) -> CarrelError:
    """Read a response as the text that a model is sent, or as a JSON problem, or else as not Carrel's."""
    status = response.status_code
    if found := _ERROR_AS_TEXT.fullmatch(response.text):
        return _class_for(status)(*found.groups(), status=status)
    try:
        return error_from_problem(response.json(), status)
    except (ValueError, KeyError, AttributeError):
        return not_from_carrel(response, repeatable=repeatable)


def error_from_problem(problem: Mapping[str, Any], status: int) -> CarrelError:
    """The exception for a parsed RFC 9457 problem. Its further fields go into `extra`."""
    extra = {name: value for name, value in problem.items() if name not in _STANDARD_MEMBERS}
    return _class_for(status)(problem["code"], problem["detail"], problem["hint"], status=status, **extra)


def not_from_carrel(response: httpx.Response, *, repeatable: bool = True) -> CarrelError:
    """The error for an answer that is a proxy's own page, or that of another service at the address."""
    status = response.status_code
    detail = f"{_origin(response.url)} answered with status {status}, and the answer is not Carrel's."
    if status == 413:
        return InvalidRequestError("too_large", detail, "Raise the proxy's limit on the size of a request.")
    hint = "Check the URL, and any proxy before the server."
    if response.has_redirect_location:
        hint = f"It redirects to {response.headers['location']}. Use the server's final address as the URL."
    elif status >= 500 and not repeatable:
        hint = _MAYBE_DONE
    return UnreachableError("unavailable", detail, hint)


def no_answer(url: httpx.URL, cause: Exception, *, maybe_done: bool = False) -> UnreachableError:
    """The error for a request that timed out, or whose connection failed."""
    if isinstance(cause, httpx.ReadTimeout | httpx.WriteTimeout):
        advice = _MAYBE_DONE if maybe_done else "The server may be busy. Try again."
        detail = f"The wait for {_origin(url)} timed out."
        return UnreachableError("unavailable", detail, f"{advice} {_LONGER_WAIT}")
    return UnreachableError(
        "unavailable",
        f"The connection to {_origin(url)} failed: {str(cause).rstrip('.') or type(cause).__name__}.",
        _MAYBE_DONE if maybe_done else "Check the URL and that the server is running, then try again.",
    )


def _class_for(status: int) -> type[CarrelError]:
    return _BY_STATUS.get(status, UnavailableError if status >= 500 else InvalidRequestError)


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
