"""Describes one request to the server, and builds its route safely from ids and paths. `requester.py` sends it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from carrel.client import errors
from carrel.client.local_files import UploadBody
from carrel.errors import quoted


@dataclass(frozen=True)
class ApiRequest:
    """What to send, and whether it is safe to send it twice."""

    method: str
    route: str
    body: Mapping[str, Any] | str | UploadBody | None = None
    """A string is JSON already."""
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    idempotent: bool = False
    """Though not a GET, it may arrive twice, even with another caller's change in between."""
    takes_key: bool = False
    """It is a change that takes an `Idempotency-Key`."""
    takes_long: bool = False
    """The larger the workspace is, the longer the server may work on it before it answers."""

    @property
    def repeatable(self) -> bool:
        """Whether it does no harm to send it twice, even without an `Idempotency-Key`."""
        return self.idempotent or self.method == "GET"


def route(*names: str) -> str:
    """Join ids and fixed words into a path under `/v1`. No id can turn it into another route."""
    for name in names:
        if not name or "/" in name:
            raise errors.NotFoundError("not_found", f"Nothing has the id {quoted(name)}.", "Check the id.")
    return "/v1/" + escaped("/".join(names))


def escaped(path: str) -> str:
    """Percent-encode text for a URL. `.` and `..` are encoded too, or httpx would resolve them before the server."""
    try:
        names = quote(path, errors="surrogateescape").split("/")
    except UnicodeEncodeError:
        raise errors.InvalidRequestError(
            "invalid_argument", f"{quoted(path)} holds a lone surrogate.", "Remove it."
        ) from None
    return "/".join(name.replace(".", "%2E") if name in (".", "..") else name for name in names)
