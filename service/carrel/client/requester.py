"""Sends the client's requests, and repeats those that fail where that is safe. Start at `Requester.send`.

It also follows a list through its pages, and resumes a download that breaks off.
"""

import json
import math
import os
import random
import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from itertools import count
from typing import Any, Literal

import httpx

from carrel import __version__
from carrel.client import errors
from carrel.client.api_request import ApiRequest, escaped, route
from carrel.client.local_files import UploadBody
from carrel.client.transports import AwaitedIO, BlockingIO
from carrel.errors import CarrelError

PAGE_SIZE = 500
_KEYS_HEADER = "Carrel-Idempotency-Hours"
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30
_CONNECT_SECONDS = 10
_USUAL_SECONDS = 120
_LONG_SECONDS = 1800  # as long as deploy/nginx.conf waits
_TRANSIENT_STATUSES = (502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# We drop an idle connection before a server or proxy does: not every change sent just then can be repeated.
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=100, keepalive_expiry=30)

Timeout = float | Literal["auto"] | None


class Requester:
    """A client's connection to its server, which its sessions and workspaces share."""

    def __init__(
        self,
        io_class: type[BlockingIO | AwaitedIO],
        url: str | None,
        token: str | None,
        timeout: Timeout,
        retries: int,
        transport: Any,
    ) -> None:
        self._url = _checked_url(url)
        self._retries = retries
        self._server_honours_keys: bool | None = None
        headers = {"Authorization": f"Bearer {_checked_token(token)}", "User-Agent": f"carrel/{__version__}"}
        self._usual_timeouts = _timeouts(_USUAL_SECONDS if timeout == "auto" else timeout)
        self._long_timeouts = _timeouts(_LONG_SECONDS if timeout == "auto" else timeout)
        self.io = io_class(headers=headers, limits=_LIMITS, transport=transport)

    async def send(self, request: ApiRequest, *, stream: bool = False) -> httpx.Response:
        """Send a request, again if need be, and return its successful response. A failure is a `CarrelError`.

        With `stream` the body is left unread, and the caller releases the response.
        """
        can_repeat = request.repeatable
        if request.takes_key and self._retries and await self._ask_if_keys_are_honoured():
            request = replace(request, headers={**request.headers, "Idempotency-Key": str(uuid.uuid4())})
            can_repeat = True
        maybe_done = False  # whether an attempt so far may have made the change
        for attempt in count():
            http_request = self._build(request)
            try:
                response = await self.io.send(http_request)
                if not (stream and response.is_success):
                    await self._read(response)
            except errors.ConflictError as file_shrank:  # only an `UploadBody` raises this here
                if maybe_done:
                    raise errors.source_changed() from file_shrank
                raise
            except httpx.RequestError as cause:
                was_sent = not isinstance(cause, _NEVER_SENT)
                if was_sent and not request.repeatable:
                    maybe_done = True
                may_retry = can_repeat or not was_sent
                pause = self.pause_before_retry(request, attempt) if may_retry else None
                if pause is None:
                    raise errors.no_answer(http_request.url, cause, maybe_done=maybe_done) from cause
                await self.io.sleep(pause)
                continue
            if response.is_success:
                break
            # A 429 is given before any work is done. After a 503, a change may have been made.
            status = response.status_code
            may_retry = status == 429 or (can_repeat and status in _TRANSIENT_STATUSES)
            retry_after = response.headers.get("retry-after", "")
            pause = self.pause_before_retry(request, attempt, retry_after) if may_retry else None
            if pause is None:
                raise _last_error(request, response, maybe_done)
            await self.io.sleep(pause)
            if not request.repeatable and not errors.changed_nothing(response):
                maybe_done = True
        return response

    async def _ask_if_keys_are_honoured(self) -> bool:
        """Whether the server honours `Idempotency-Key`. One that ignores it would make a repeated append twice.

        It is asked once, before the first change. After a lost answer, an upgraded server might be the one to say yes.
        """
        if self._server_honours_keys is None:
            response = await self.send(ApiRequest("GET", route("me")))
            self._server_honours_keys = _KEYS_HEADER in response.headers
        return self._server_honours_keys

    async def json(self, request: ApiRequest) -> Any:
        """Send a request, and return its parsed answer."""
        response = await self.send(request)
        try:
            return response.json()
        except ValueError:
            raise errors.not_from_carrel(response) from None

    async def items(self, route: str, key: str = "id", **query: Any) -> AsyncGenerator[Any, None]:
        """Each item of a paged list once, even if the caller adds or deletes items while it loops.

        `key` is the field that tells the items apart.
        """
        seen = set()
        page_number = 1
        total = 0
        while True:
            page_query = {**query, "page": page_number, "page_size": PAGE_SIZE}
            page = await self.json(ApiRequest("GET", route, query=page_query))
            deleted = total - page["total"]
            total = page["total"]
            if deleted > 0 and page_number > 1:  # items that we have not seen have moved to earlier pages
                page_number = max(1, page_number - math.ceil(deleted / PAGE_SIZE))
                continue
            for item in page["items"]:
                if item[key] not in seen:
                    seen.add(item[key])
                    yield item
            if not page["has_more"]:
                return
            page_number += 1

    async def chunks(self, request: ApiRequest, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        """The body of a streamed response. If it breaks off, the rest of that same version is asked for."""
        version = response.headers.get("etag", "")
        can_resume = version.startswith('"')  # a weak ETag does not promise the same bytes
        received = 0
        for attempt in count():
            try:
                async with aclosing(self.io.chunks(response)) as chunks:
                    async for chunk in chunks:
                        received += len(chunk)
                        yield chunk
                return
            except httpx.RequestError as cause:
                pause = self.pause_before_retry(request, attempt) if can_resume else None
                if pause is None:
                    raise errors.no_answer(response.url, cause) from cause
                await self.io.sleep(pause)
            finally:
                await self.io.release(response)
            rest = {**request.headers, "Range": f"bytes={received}-", "If-Match": version}
            response = await self.send(replace(request, headers=rest), stream=True)
            if not response.headers.get("content-range", "").startswith(f"bytes {received}-"):
                await self.io.release(response)
                raise errors.not_from_carrel(response)

    def _build(self, request: ApiRequest) -> httpx.Request:
        headers = dict(request.headers)
        body = request.body
        content: Any = None
        if isinstance(body, UploadBody):
            content = self.io.body(body.chunks())
            if body.size is not None:
                headers["Content-Length"] = str(body.size)
        elif body is not None:
            text = body if isinstance(body, str) else _as_json(body)
            content = text.encode(errors="backslashreplace")
            headers["Content-Type"] = "application/json"
        query = "&".join(
            f"{name}={escaped(str(value))}" for name, value in request.query.items() if value is not None
        )
        url = self._url + request.route
        if query:
            url += f"?{query}"
        timeouts = self._long_timeouts if request.takes_long else self._usual_timeouts
        try:
            return self.io.http.build_request(
                request.method, url, content=content, headers=headers, timeout=timeouts
            )
        except httpx.InvalidURL:
            raise errors.InvalidRequestError(
                "too_large", "A path, id or filter is too long for a URL.", "Use a shorter one."
            ) from None

    async def _read(self, response: httpx.Response) -> None:
        try:
            await self.io.read(response)
        finally:
            await self.io.release(response)

    def pause_before_retry(self, request: ApiRequest, attempt: int, retry_after: str = "") -> float | None:
        """The seconds to wait after a failed attempt, counted from 0, or None if there is to be no other."""
        if attempt >= self._retries:
            return None
        if isinstance(request.body, UploadBody) and request.body.spent:
            return None
        if retry_after.isdecimal():
            seconds = float(retry_after)
            return seconds if seconds <= _LONGEST_PAUSE else None
        backoff: float = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)
        return backoff * random.uniform(0.5, 1)


def _timeouts(seconds: float | None) -> httpx.Timeout:
    return httpx.Timeout(seconds, connect=min(seconds or _CONNECT_SECONDS, _CONNECT_SECONDS))


def _last_error(request: ApiRequest, response: httpx.Response, maybe_done: bool) -> CarrelError:
    """The error of the last attempt. Our keys are new, so one that is refused has come with another body."""
    error = errors.error_from_response(response, repeatable=request.repeatable, maybe_done_before=maybe_done)
    key_is_used = maybe_done and error.extra.get("argument") == "Idempotency-Key"
    if key_is_used and isinstance(request.body, UploadBody):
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
    """The server's address, as given or from CARREL_URL, without a closing slash or `/v1`."""
    url = (os.environ.get("CARREL_URL", "") if given is None else given).strip().rstrip("/")
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        parts = httpx.URL()
    has_extras = parts.query or parts.fragment or parts.userinfo
    if parts.scheme in ("http", "https") and parts.host and not has_extras:
        return url.removesuffix("/v1")
    raise errors.InvalidRequestError(
        "invalid_argument",
        "The server's URL is not of the form http://host:port." if url else "The server's URL is not set.",
        "Set CARREL_URL to the address that `carrel serve` prints.",
    )


def _checked_token(given: str | None) -> str:
    """The token, as given or from CARREL_TOKEN. One that was read from a file may come with a BOM and a line end."""
    token = (os.environ.get("CARREL_TOKEN", "") if given is None else given).strip("\ufeff \t\r\n")
    if token and token.isascii() and token.isprintable():
        return token
    raise errors.UnauthorizedError(
        "unauthorized",
        "The token holds characters that no token has." if token else "The token is not set.",
        "Set CARREL_TOKEN. `carrel users token NAME` makes one.",
    )
