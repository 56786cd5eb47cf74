"""Checks `If-Match`, `If-None-Match` and `If-Unmodified-Since`, in the order of RFC 9110, section 13.2.2.

A file's ETag is its version. Uploads and deletes use `precondition_of`, and downloads `check_unchanged`.
"""

import re
from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial

from starlette.datastructures import Headers

from carrel.errors import CarrelError
from carrel.files.states import ExaminedEntry
from carrel.operations.raw_write import Precondition

CONDITIONS = ("If-Match", "If-None-Match", "If-Unmodified-Since")
CONDITION_PARAMETERS = [{"name": name, "in": "header", "schema": {"type": "string"}} for name in CONDITIONS]
"""For the `openapi_extra` of a changing route that honours them. Any other refuses them."""

_ENTITY_TAG = re.compile(r'(W/)?"?([^",\s]+)"?')
_LATEST_SECOND = 2**33


def precondition_of(headers: Headers) -> Precondition | None:
    """The conditions of a PUT or DELETE, if it has any, to be checked under the workspace's lock."""
    if not any(name in headers for name in CONDITIONS):
        return None
    return partial(_check_for_change, headers)


def check_unchanged(headers: Headers, version: str, modified: Callable[[], float | None]) -> None:
    """Refuse with 412 if something that exists fails `If-Match` or, without that, `If-Unmodified-Since`."""
    if "if-match" in headers:
        if not names_version(headers, "if-match", version, weak=False):
            raise _conflict("The file is not at the version in If-Match.")
        return
    since = _parse_date(headers.get("if-unmodified-since", ""))
    if since is None:
        return
    modified_at = modified()
    if modified_at is not None and as_http_second(modified_at) > since:
        raise _conflict("It was modified after the time in If-Unmodified-Since.")


def names_version(headers: Headers, name: str, version: str, *, weak: bool) -> bool:
    """Whether the header `name` lists this version, or is `*`. With `weak`, a tag marked `W/` counts too."""
    listed = ",".join(headers.getlist(name))  # the list may come in several lines
    tags = [tag for weak_marker, tag in _ENTITY_TAG.findall(listed) if weak or not weak_marker]
    return version in tags or "*" in tags


def as_http_second(modified: float) -> int:
    """A file's time as `Last-Modified` can tell it."""
    return int(min(max(modified, 0), _LATEST_SECOND))


def _check_for_change(headers: Headers, found: ExaminedEntry | None) -> None:
    if found is None:
        if "if-match" in headers:
            raise CarrelError(
                "version_conflict",
                "No file has exactly this path, so none is at the version in If-Match.",
                "List its folder to see whether it is gone or spelled otherwise.",
                status=412,
            )
        return
    check_unchanged(headers, found.version, found.last_modified)
    if names_version(headers, "if-none-match", found.version, weak=True):
        raise CarrelError(
            "already_exists",
            "The file exists, and If-None-Match refuses that.",
            "Choose another name.",
            status=412,
        )


def _parse_date(text: str) -> float | None:
    """An HTTP date in seconds since the epoch. None if it is no date, which the RFC says to ignore."""
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def _conflict(detail: str) -> CarrelError:
    return CarrelError("version_conflict", detail, "GET it again for its content and ETag.", status=412)
