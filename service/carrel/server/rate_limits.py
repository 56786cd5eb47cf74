"""One worker's side of the rate limit: the shares that it holds of each token's allowance."""

import math
import time
from dataclasses import dataclass, field

import anyio
from starlette.requests import HTTPConnection

from carrel.accounts.allowances import WINDOW_SECONDS, take_share
from carrel.errors import CarrelError
from carrel.http.state import bearer_token, lanes_of, store_of


@dataclass(slots=True)
class _Held:
    requests: int = 0
    used_up: bool = False
    until: float = 0
    asking: anyio.Lock = field(default_factory=anyio.Lock)

    def is_spent(self) -> bool:
        return time.monotonic() >= self.until or not (self.requests or self.used_up)


class RateLimits:
    """One of these serves one event loop."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}
        self._swept = time.monotonic()

    async def refusal(self, request: HTTPConnection) -> CarrelError | None:
        """Count a request. One with no valid token, or with no database, is left for its route to refuse."""
        try:
            held = await self._share_for(request, bearer_token(request))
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

    async def _share_for(self, request: HTTPConnection, token: str) -> _Held:
        held = self._held.get(token)
        if held is not None and not held.is_spent():
            return held
        if held is None:
            self._sweep()
            held = self._held[token] = _Held()
        async with held.asking:  # requests that arrive together take one share between them
            if held.is_spent():
                try:
                    share = await lanes_of(request).run("read", lambda: take_share(store_of(request), token))
                except CarrelError:
                    self._held.pop(token, None)
                    raise
                held.requests, held.used_up = share.requests, not share.requests
                held.until = time.monotonic() + share.seconds
        return held

    def _sweep(self) -> None:
        if (now := time.monotonic()) > self._swept + WINDOW_SECONDS:
            self._held = {token: held for token, held in self._held.items() if held.until > now}
            self._swept = now
