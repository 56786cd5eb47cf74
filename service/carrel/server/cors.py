"""CORS: lets the web pages of `CARREL_ALLOWED_ORIGINS` call `/v1` and `/mcp`. They never send a cookie."""

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from carrel.accounts.oauth.addresses import MCP_PATH
from carrel.http.idempotency_header import REPLAYED_HEADER
from carrel.http.problems import CODE_HEADER, UNCHANGED_HEADER
from carrel.http.request_state import header

_EXPOSED_HEADERS = (
    "Accept-Ranges",
    "Content-Disposition",
    "Content-Range",
    "ETag",
    "Retry-After",
    "WWW-Authenticate",
    "X-Request-Id",
    CODE_HEADER.title(),
    UNCHANGED_HEADER.title(),
    REPLAYED_HEADER,
)


class Cors:
    """An ASGI layer that applies Starlette's CORS middleware to `/v1` and `/mcp` alone."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app = app
        self._with_cors = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=_EXPOSED_HEADERS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._with_cors if self._applies_to(scope) else self._app
        await app(scope, receive, send)

    def _applies_to(self, scope: Scope) -> bool:
        """Whether a request is to one of those, and is not the preflight of an origin that is not allowed.

        Such a preflight is answered as if no origin were allowed. MCP has its own rule for those.
        """
        path = scope.get("path", "")
        if not path.startswith("/v1/") and path != MCP_PATH:
            return False
        if scope.get("method") == "OPTIONS":
            return self._with_cors.is_allowed_origin(header(HTTPConnection(scope), b"origin"))
        return True
