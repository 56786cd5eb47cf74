"""Sending a request: where to, how often, and how pages and streams are followed."""

import json
import math
import os
import random
import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx

from carrel import __version__
from carrel.client import errors
from carrel.client.local_files import Source
from carrel.client.transports import Awaiting, Blocking
from carrel.errors import CarrelError, quoted

PAGE_SIZE = 500
_KEYS_HEADER = "Carrel-Idempotency-Hours"
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30
_CONNECT_SECONDS = 10
_PASSING_FAULTS = (502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# We drop an idle connection before a server or proxy does: not every change sent just then can be repeated.
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=100, keepalive_expiry=30)


@dataclass(frozen=True)
class Request:
    method: str
    route: str
    body: Mapping[str, Any] | str | Source | None = None
    """A string is JSON already."""
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    idempotent: bool = False
    """Though not a GET, it may arrive twice, even with another caller's change in between."""
    keyed: bool = False
    """It is a change that takes an `Idempotency-Key`."""

    @property
    def repeatable(self) -> bool:
        return self.idempotent or self.method == "GET"


def route(*names: str) -> str:
    """A route of ids and fixed words. No id can turn it into another route."""
    for name in names:
        if not name or "/" in name:
            raise errors.NotFoundError("not_found", f"Nothing has the id {quoted(name)}.", "Check the id.")
    return "/v1/" + escaped("/".join(names))


def escaped(path: str) -> str:
    """Text for a URL. httpx would work out `.` and `..`, which is the server's job."""
    try:
        names = quote(path, errors="surrogateescape").split("/")
    except UnicodeEncodeError:
        raise errors.InvalidRequestError(
            "invalid_argument", f"{quoted(path)} holds a lone surrogate.", "Remove it."
        ) from None
    return "/".join(name.replace(".", "%2E") if name in (".", "..") else name for name in names)


class Wire:
    def __init__(
        self,
        waiting: type[Blocking | Awaiting],
        url: str | None,
        token: str | None,
        timeout: float | None,
        retries: int,
        transport: Any,
    ) -> None:
        self._url, self._retries = _checked_url(url), retries
        self._server_keeps_keys: bool | None = None
        headers = {"Authorization": f"Bearer {_checked_token(token)}", "User-Agent": f"carrel/{__version__}"}
        waits = httpx.Timeout(timeout, connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS))
        self.io = waiting(headers=headers, timeout=waits, limits=_LIMITS, transport=transport)

    async def send(self, request: Request, *, stream: bool = False) -> httpx.Response:
        """A successful response. With `stream` its body is left unread, and the caller releases it."""
        is_harmless = request.repeatable
        can_repeat = is_harmless
        if request.keyed and self._retries and await self._keys_are_kept():
            request = replace(request, headers={**request.headers, "Idempotency-Key": str(uuid.uuid4())})
            can_repeat = True
        maybe_done = False
        for attempt in count():
            built = self._build(request)
            try:
                response = await self.io.send(built)
                if not (stream and response.is_success):
                    await self._read(response)
            except errors.ConflictError as shrank:
                if maybe_done:
                    raise errors.source_changed() from shrank
                raise
            except httpx.RequestError as cause:
                was_sent = not isinstance(cause, _NEVER_SENT)
                if was_sent and not is_harmless:
                    maybe_done = True
                again = can_repeat or not was_sent
                if not (again and await self.pause(request, attempt)):
                    raise errors.no_answer(built.url, cause, maybe_done=maybe_done) from cause
                continue
            if response.is_success:
                break
            # A 429 is given before any work is done. After a 503, a change may have been made.
            status = response.status_code
            again = status == 429 or (can_repeat and status in _PASSING_FAULTS)
            if not (again and await self.pause(request, attempt, response.headers.get("retry-after", ""))):
                raise _last_error(request, response, maybe_done)
            if not (is_harmless or errors.changed_nothing(response)):
                maybe_done = True
        return response

    async def _keys_are_kept(self) -> bool:
        """Whether the server honours `Idempotency-Key`. An older one ignores it, and would append twice.

        This is asked before the first change. After a lost answer, it might be an upgraded server that says yes.
        """
        if self._server_keeps_keys is None:
            response = await self.send(Request("GET", route("me")))
            self._server_keeps_keys = _KEYS_HEADER in response.headers
        return self._server_keeps_keys

    async def json(self, request: Request) -> Any:
        response = await self.send(request)
        try:
            return response.json()
        except ValueError:
            raise errors.not_from_carrel(response) from None

    async def items(self, route: str, key: str = "id", **query: Any) -> AsyncGenerator[Any, None]:
        """Each item of a paged list once, even if the caller adds or deletes items while it loops."""
        seen, page, total = set(), 1, 0
        while True:
            found = await self.json(
                Request("GET", route, query={**query, "page": page, "page_size": PAGE_SIZE})
            )
            gone, total = total - found["total"], found["total"]
            if gone > 0 and page > 1:  # items that we have not seen have moved to earlier pages
                page = max(1, page - math.ceil(gone / PAGE_SIZE))
                continue
            for item in found["items"]:
                if item[key] not in seen:
                    seen.add(item[key])
                    yield item
            if not found["has_more"]:
                return
            page += 1

    async def chunks(self, request: Request, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        """The body of a streamed response. If it breaks off, the rest of that same version is asked for."""
        version, received = response.headers.get("etag", ""), 0
        for attempt in count():
            try:
                async with aclosing(self.io.chunks(response)) as chunks:
                    async for chunk in chunks:
                        received += len(chunk)
                        yield chunk
                return
            except httpx.RequestError as cause:
                if not (version.startswith('"') and await self.pause(request, attempt)):
                    raise errors.no_answer(response.url, cause) from cause
            finally:
                await self.io.release(response)
            rest = {**request.headers, "Range": f"bytes={received}-", "If-Match": version}
            response = await self.send(replace(request, headers=rest), stream=True)
            if not response.headers.get("content-range", "").startswith(f"bytes {received}-"):
                await self.io.release(response)
                raise errors.not_from_carrel(response)

    def _build(self, request: Request) -> httpx.Request:
        headers, body = dict(request.headers), request.body
        content: Any = None
        if isinstance(body, Source):
            content = self.io.body(body.chunks())
            headers |= {} if body.size is None else {"Content-Length": str(body.size)}
        elif body is not None:
            content = (body if isinstance(body, str) else _as_json(body)).encode(errors="backslashreplace")
            headers["Content-Type"] = "application/json"
        query = "&".join(
            f"{name}={escaped(str(value))}" for name, value in request.query.items() if value is not None
        )
        url = self._url + request.route + (query and f"?{query}")
        try:
            return self.io.http.build_request(request.method, url, content=content, headers=headers)
        except httpx.InvalidURL:
            raise errors.InvalidRequestError(
                "too_large", "A path, id or filter is too long for a URL.", "Use a shorter one."
            ) from None

    async def _read(self, response: httpx.Response) -> None:
        try:
            await self.io.read(response)
        finally:
            await self.io.release(response)

    async def pause(self, request: Request, attempt: int, asked: str = "") -> bool:
        """Wait before another attempt, if there is to be one."""
        backoff = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
        seconds = float(asked) if asked.isdecimal() else backoff
        spent = isinstance(request.body, Source) and request.body.spent
        if attempt >= self._retries or seconds > _LONGEST_PAUSE or spent:
            return False
        await self.io.sleep(seconds)
        return True


def _last_error(request: Request, response: httpx.Response, maybe_done: bool) -> CarrelError:
    """The error of the last attempt. Our keys are new, so one that is refused has come with another body."""
    error = errors.error_in(response, repeatable=request.repeatable, maybe_done_before=maybe_done)
    key_is_used = maybe_done and error.extra.get("argument") == "Idempotency-Key"
    if key_is_used and isinstance(request.body, Source):
        return errors.source_changed()
    return error


def _as_json(body: Mapping[str, Any]) -> str:
    try:
        return json.dumps(dict(body), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise errors.InvalidRequestError(
            "invalid_argument",
            f"The request cannot be written as JSON: {error}.",
            "Pass only strings, finite numbers, booleans, None, lists and dictionaries.",
        ) from None


def _checked_url(given: str | None) -> str:
    url = (os.environ.get("CARREL_URL", "") if given is None else given).strip().rstrip("/")
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        parts = httpx.URL()
    if (
        parts.scheme in ("http", "https")
        and parts.host
        and not (parts.query or parts.fragment or parts.userinfo)
    ):
        return url.removesuffix("/v1")
    raise errors.InvalidRequestError(
        "invalid_argument",
        "The server's URL is not of the form http://host:port." if url else "The server's URL is not set.",
        "Set CARREL_URL to the address that `carrel serve` prints.",
    )


def _checked_token(given: str | None) -> str:
    """A token that was read from a file may come with a BOM and a line end."""
    token = (os.environ.get("CARREL_TOKEN", "") if given is None else given).strip("\ufeff \t\r\n")
    if token and token.isascii() and token.isprintable():
        return token
    raise errors.UnauthorizedError(
        "unauthorized",
        "The token holds characters that no token has." if token else "The token is not set.",
        "Set CARREL_TOKEN. `carrel users token NAME` makes one.",
    )


def only_given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not None or False. An older server refuses an argument that it does not know."""
    return {name: value for name, value in arguments.items() if value is not None and value is not False}
