"""Serving the page's styles, scripts and icon.

Their URLs hold a digest of them all, so browsers may keep them for good.
"""

import hashlib
from functools import cache
from importlib import resources
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_SWAGGER_UI = ("swagger-ui-bundle.js", "swagger-ui.css")


@cache
def _files() -> dict[str, bytes]:
    """The content of every asset, by its name."""
    found = sorted(Path(__file__).with_name("static").iterdir())
    own = {path.name: path.read_bytes() for path in found if path.suffix in _TYPES}
    packaged = resources.files("fastapi_offline") / "static"
    return own | {name: (packaged / name).read_bytes() for name in _SWAGGER_UI}


@cache
def _digest() -> str:
    return hashlib.sha256(b"".join(_files().values())).hexdigest()[:12]


def asset_url(name: str) -> str:
    """The URL of a file in `static/`, for templates."""
    return f"/static/{_digest()}/{name}"


async def _serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _files():
        raise HTTPException(404)
    # During an upgrade, another replica's page may ask. That answer must not be kept.
    is_current = request.path_params["digest"] == _digest()
    headers = {
        "Cache-Control": "public, max-age=31536000, immutable" if is_current else "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(_files()[name], headers=headers, media_type=_TYPES[Path(name).suffix])


ROUTE = Route("/static/{digest}/{name}", _serve)
