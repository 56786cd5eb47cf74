"""Adding the web page's routes to the application, and the page for an address that does not exist."""

from urllib.parse import quote

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response
from starlette.types import Receive, Scope, Send

from carrel.errors import CarrelError
from carrel.web import assets
from carrel.web.page_visit import PageVisit, url
from carrel.web.screen import ROUTES, Screen
from carrel.web.screens import (  # noqa: F401 (each adds its routes)
    account,
    api_docs,
    cases,
    checkpoints,
    compare,
    connect_agent,
    connections,
    cursor,
    editor,
    exports,
    files,
    history,
    limits,
    references,
    search,
    selections,
    sessions,
    take_back,
    transfers,
    trash,
    users,
)


def install(app: FastAPI) -> None:
    """Add the routes. They are Starlette's own, so the OpenAPI schema leaves them out."""
    app.router.routes.extend([assets.ROUTE, *ROUTES])
    for_programs = app.router.default
    for_people = request_response(Screen("", _unknown_address, "anyone", "read").respond)

    async def no_route(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope.get("method") == "GET" and not scope["path"].startswith("/v1/")
        wants_page = is_page and "text/html" in Request(scope).headers.get("accept", "")
        answer = for_people if wants_page else for_programs
        await answer(scope, receive, send)

    app.router.default = no_route


def _unknown_address(visit: PageVisit) -> Response:
    """Lead on if only a last slash is in the way, and otherwise say that there is no such page."""
    path = visit.request.scope["path"].rstrip("/")
    if any(route.path_regex.match(path) for route in ROUTES):
        return visit.redirect(url(quote(path, errors="replace"), **visit.query))
    raise CarrelError("not_found", "There is no page at this address.", "Check its spelling.")
