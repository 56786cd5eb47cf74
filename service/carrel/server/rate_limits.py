"""One worker's side of the rate limit: the shares that it holds of each token's allowance."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import anyio
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from carrel.accounts.request_allowances import WINDOW_SECONDS, Share, take_share
from carrel.accounts.tokens import authenticate
from carrel.errors import CarrelError
from carrel.http.problems import problem_response
from carrel.http.request_state import LINK_PATH, bearer_token, dispatcher_of, store_of
from carrel.workspaces.links import find_link

PROBES = ("/healthz", "/readyz", "/metrics")


@dataclass(slots=True)
class _Held:
    requests: int = 0
    used_up: bool = False
    until: float = 0
    asking: anyio.Lock = field(default_factory=anyio.Lock)

    def is_spent(self) -> bool:
        return time.monotonic() >= self.until or not (self.requests or self.used_up)


class RateLimits:
    """An ASGI layer, for one event loop."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held: dict[Hashable, _Held] = {}
        self._swept = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        counted = scope["type"] == "http" and scope["path"] not in PROBES
        refusal = await self._refusal(HTTPConnection(scope)) if counted else None
        await (problem_response(refusal) if refusal else self._app)(scope, receive, send)

    async def _refusal(self, request: HTTPConnection) -> CarrelError | None:
        """Count a request. One with no valid token, or with no database, is left for its route to refuse."""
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

    async def _share_of_caller(self, request: HTTPConnection) -> _Held:
        """A link draws on its maker's allowance, and all the maker's links on one share of it."""
        store = store_of(request)
        if request.scope["path"] == LINK_PATH:
            key = request.query_params.get("key", "")
            link = await dispatcher_of(request).run("read", lambda: find_link(store, key))
            return await self._share(
                request, ("links", link.token_id), lambda: take_share(store, link.token_id)
            )
        token = bearer_token(request)
        return await self._share(
            request, token, lambda: take_share(store, authenticate(store, token).token_id)
        )

    async def _share(self, request: HTTPConnection, holder: Hashable, take: Callable[[], Share]) -> _Held:
        held = self._held.get(holder)
        if held is not None and not held.is_spent():
            return held
        if held is None:
            self._sweep()
            held = self._held[holder] = _Held()
        async with held.asking:  # requests that arrive together take one share between them
            if held.is_spent():
                try:
                    share = await dispatcher_of(request).run("read", take)
                except CarrelError:
                    self._held.pop(holder, None)
                    raise
                held.requests, held.used_up = share.requests, not share.requests
                held.until = time.monotonic() + share.seconds
        return held

    def _sweep(self) -> None:
        if (now := time.monotonic()) > self._swept + WINDOW_SECONDS:
            self._held = {holder: held for holder, held in self._held.items() if held.until > now}
            self._swept = now
