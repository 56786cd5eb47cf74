"""Which web pages may call MCP over HTTP, by their `Origin` header."""

from typing import NamedTuple
from urllib.parse import urlsplit

from carrel.errors import CarrelError, quoted
from carrel.settings import Settings

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int | None


def check_origin(origin: str, own_url: str, settings: Settings) -> None:
    """Refuse a page's origin unless it is the public URL's, one of `allowed_origins`, or the server's own.

    The server's own address counts only on loopback: under DNS rebinding, `Host` is the page's too.
    """
    allowed_urls = [settings.public_url or "", *settings.allowed_origins.split(",")]
    allowed = [_origin_of(url) for url in allowed_urls]
    own = _origin_of(own_url)
    if own and own.host in _LOOPBACK:
        allowed.append(own)
    page = _origin_of(origin)
    if page is None or page not in allowed:
        raise CarrelError(
            "forbidden",
            f"Pages from {quoted(origin)} may not call MCP.",
            "The operator can add that origin to CARREL_ALLOWED_ORIGINS.",
        )


def _origin_of(url: str) -> _Origin | None:
    """None if the URL has no host, or does not parse."""
    try:
        parts = urlsplit(url.strip())
        if not parts.hostname:
            return None
        return _Origin(parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme))
    except ValueError:
        return None
