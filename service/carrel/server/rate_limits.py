"""Refuses a token's requests beyond `CARREL_RATE_LIMIT` a minute, with 429.

A token's allowance is counted in the database, by `accounts/request_allowances.py`. So that a request needs no
query, each worker takes a *share* of the allowance at a time, and counts that down in memory.
"""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import anyio
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from carrel.accounts.oauth.addresses import MCP_PATH
from carrel.accounts.oauth.grants import identify_bearer
from carrel.accounts.request_allowances import WINDOW_SECONDS, AllowanceShare, take_share
from carrel.accounts.tokens import authenticate
from carrel.errors import CarrelError
from carrel.http.problems import problem_response
from carrel.http.request_state import LINK_PATH, bearer_token, dispatcher_of, public_url_of, store_of
from carrel.workspaces.links import find_link

PROBES = ("/healthz", "/readyz", "/metrics")


@dataclass(slots=True)
class _HeldShare:
    """What this worker has left of one token's allowance."""

    requests: int = 0
    used_up: bool = False
    """The database had nothing more to give, so there is no use in asking before `until`."""
    until: float = 0
    asking: anyio.Lock = field(default_factory=anyio.Lock)

    def needs_renewing(self) -> bool:
        if time.monotonic() >= self.until:
            return True
        return self.requests == 0 and not self.used_up


class RateLimits:
    """The ASGI layer that counts requests. One of these serves one event loop."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held: dict[Hashable, _HeldShare] = {}
        self._swept_at = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in PROBES:
            refusal = await self._count_request(HTTPConnection(scope))
            if refusal:
                await problem_response(refusal)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _count_request(self, request: HTTPConnection) -> CarrelError | None:
        """Count a request, and return the refusal if it is one too many.

        One with no valid token, or with no database, is left for its route to refuse.
        """
        try:
            held = await self._share_of_caller(request)
        except CarrelError:
            return None
        if held.requests:
            held.requests -= 1
            return None
        seconds = max(1, math.ceil(held.until - time.monotonic()))
        return CarrelError(
            "rate_limited",
            f"This token has made its {store_of(request).settings.rate_limit} requests for this minute.",
            f"Wait {seconds} seconds, then go on.",
            retry_after=seconds,
        )

    async def _share_of_caller(self, request: HTTPConnection) -> _HeldShare:
        """The share that a request draws on. All of one token's links draw on one share of its allowance."""
        store = store_of(request)
        if request.scope["path"] == LINK_PATH:
            key = request.query_params.get("key", "")
            link = await dispatcher_of(request).run("read", lambda: find_link(store, key))
            return await self._share(
                request, ("links", link.token_id), lambda: take_share(store, link.token_id)
            )
        token = bearer_token(request)
        if request.scope["path"] == MCP_PATH:
            resource = public_url_of(request) + MCP_PATH
            return await self._share(
                request, token, lambda: take_share(store, identify_bearer(store, token, resource).token_id)
            )
        return await self._share(
            request, token, lambda: take_share(store, authenticate(store, token).token_id)
        )

    async def _share(
        self, request: HTTPConnection, holder: Hashable, take: Callable[[], AllowanceShare]
    ) -> _HeldShare:
        """The share that is held for `holder`, renewed with `take` if it has run out."""
        held = self._held.get(holder)
        if held is not None and not held.needs_renewing():
            return held
        if held is None:
            self._forget_expired()
            held = _HeldShare()
            self._held[holder] = held
        async with held.asking:  # requests that arrive together take one share between them
            if held.needs_renewing():
                try:
                    share = await dispatcher_of(request).run("read", take)
                except CarrelError:
                    self._held.pop(holder, None)
                    raise
                held.requests = share.requests
                held.used_up = share.requests == 0
                held.until = time.monotonic() + share.seconds
        return held

    def _forget_expired(self) -> None:
        now = time.monotonic()
        if now > self._swept_at + WINDOW_SECONDS:
            self._held = {holder: held for holder, held in self._held.items() if held.until > now}
            self._swept_at = now
