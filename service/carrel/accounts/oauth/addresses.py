"""The rules for the URLs in OAuth: where a person may be sent back to, and what names Carrel's `/mcp`."""

import re
from collections.abc import Iterable
from urllib.parse import SplitResult, urlsplit

from pydantic import AnyUrl

from carrel.accounts.oauth.refusals import OAuthError

MCP_PATH = "/mcp"
CONSENT_PATH = "/oauth/authorize"

_URL = re.compile(r"[\w.~:/?\[\]@!$&'()*+,;=%-]{1,1000}", re.ASCII)  # without a fragment
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?", re.ASCII)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_BROWSERS_OWN_SCHEMES = frozenset(
    (
        "about",
        "blob",
        "data",
        "file",
        "filesystem",
        "ftp",
        "javascript",
        "vbscript",
        "view-source",
        "ws",
        "wss",
    )
)


def split_plain_url(url: str) -> SplitResult | None:
    """A URL's parts. None if it has a fragment or a user's name, or a browser might see another host in it."""
    if not _URL.fullmatch(url):
        return None
    try:
        parts = urlsplit(url)
        AnyUrl(url)
    except ValueError:
        return None
    if parts.scheme in ("http", "https") and not _HOST_AND_PORT.fullmatch(parts.netloc):
        return None
    return parts


def is_safe_redirect(uri: str) -> bool:
    """Whether a code may be sent there: by HTTPS, to the person's own computer, or to an app's own scheme."""
    parts = split_plain_url(uri)
    if parts is None or parts.scheme in _BROWSERS_OWN_SCHEMES:
        return False
    return parts.scheme != "http" or parts.hostname in _LOOPBACK


def is_registered_redirect(uri: str, registered: Iterable[str]) -> bool:
    """Whether it is safe, and exactly one of these. A program on loopback takes whichever port is free."""
    safe = filter(is_safe_redirect, registered)
    return is_safe_redirect(uri) and _without_loopback_port(uri) in map(_without_loopback_port, safe)


def _without_loopback_port(uri: str) -> str:
    parts = urlsplit(uri)
    if parts.scheme != "http" or parts.port is None:
        return uri
    host, _, _ = parts.netloc.rpartition(":")
    return uri.replace(parts.netloc, host, 1)


def is_on_own_computer(redirect_uri: str) -> bool:
    """Whether a safe redirect leads to a program on the person's computer, which any program there could claim."""
    parts = urlsplit(redirect_uri)
    return parts.scheme != "https" or parts.hostname in _LOOPBACK


def destination_of(redirect_uri: str) -> str:
    """What a person is shown of a safe redirect: its host or, since an app may pass it on to the web, all of it."""
    parts = urlsplit(redirect_uri)
    return parts.netloc.lower() if parts.scheme in ("http", "https") else redirect_uri


def require_resource(asked_for: str | None, resource: str) -> None:
    """Refuse a request for a token to anything but `resource`. Clients of older revisions name none."""
    if not asked_for:
        return
    if split_plain_url(asked_for) is None or _canonical(asked_for) != _canonical(resource):
        raise OAuthError(
            "invalid_target",
            "The application asks for access to another address than this server's.",
            f"Give it the address {resource}. If that is not right, the operator must set CARREL_PUBLIC_URL.",
        )


def _canonical(url: str) -> str:
    """A URL in lower case up to its path, without a default port, a last slash or a query such as `text_only`."""
    return str(AnyUrl(url)).partition("?")[0].rstrip("/")
