"""What keeps other sites out: the origin check, the form token, the cookies' flags and the headers."""

import hmac
import re
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.http.request_state import store_of

SIGN_IN_COOKIE = "carrel_sign_in"
NOTICE_COOKIE = "carrel_notice"

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, our own forms would send `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_LOCAL_URL = re.compile(r"/(?![/\\])[!-~]*")


def content_security_policy(images: str = "'self'", *, forms_lead_away: bool = False) -> str:
    """The policy under which a page runs and loads only what Carrel itself serves.

    Browsers hold each redirect after a form to `form-action`, also those that another site goes on to make. So a
    page whose forms lead away cannot have that rule.
    """
    form_action = "" if forms_lead_away else "form-action 'self'; "
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self'; img-src {images}; connect-src 'self'; "
        f"frame-src 'self'; {form_action}base-uri 'none'; frame-ancestors 'none'"
    )


def add_security_headers(response: Response) -> None:
    """Give a response each protective header that its screen has not set itself."""
    response.headers.setdefault("Content-Security-Policy", content_security_policy())
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def require_same_origin(request: Request) -> None:
    """Refuse a form that another site has sent.

    The cookie's SameSite is not enough: to a browser, every port of one host is the same site.
    """
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site in ("same-origin", "none")
    elif origin := request.headers.get("origin"):  # browsers send only this to a plain http:// address
        public_address = urlsplit(store_of(request).settings.public_url or "").netloc
        origin_host = origin.partition("://")[2] or origin
        is_ours = origin_host in (request.headers.get("host"), public_address)
    else:
        is_ours = True  # not a browser, so it has nobody else's cookie
    if not is_ours:
        raise CarrelError(
            "forbidden",
            "This form was sent from another site. Nothing was changed.",
            "Open Carrel itself, and do it there.",
        )


def form_token(sign_in: str) -> str:
    """The secret that a sign-in's forms carry. It is derived from the cookie, so every worker agrees on it."""
    return hmac.new(sign_in.encode(errors="replace"), b"form", "sha256").hexdigest()


def is_form_token(given: str, sign_in: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), form_token(sign_in).encode())


def require_own_script(request: Request, sign_in: str) -> None:
    """Refuse an upload that no page of this sign-in has sent. Its form token comes in a header."""
    require_same_origin(request)
    if not is_form_token(request.headers.get("carrel-form-token", ""), sign_in):
        raise CarrelError(
            "unauthorized", "This page's sign-in has ended.", "Sign in in another tab, and retry."
        )


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: float) -> None:
    """Set a cookie that scripts cannot read. An empty value removes it."""
    public_address = store_of(request).settings.public_url or ""
    secure = request.url.scheme == "https" or public_address.lower().startswith("https:")
    response.set_cookie(
        name, value, int(seconds) if value else 0, secure=secure, httponly=True, samesite="lax"
    )


def local_url(url: str) -> str:
    """`url` if it is sure to lead to this server, and otherwise the home page."""
    return url if _LOCAL_URL.fullmatch(url) else "/"
