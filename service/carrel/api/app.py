"""The REST routes as an application."""

import threading
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute

from carrel import __version__
from carrel.api import (
    cases,
    cursor,
    files,
    health,
    history,
    links,
    migrations,
    sessions,
    tokens,
    tools,
    trash,
    users,
)
from carrel.http import events
from carrel.http.problems import declare_problems, handle_failures
from carrel.http.routing import mount, needs_admin
from carrel.http.state import LINK_PATH
from carrel.store import Store
from carrel.tools.lanes import Lanes

_DESCRIPTION = """\
Press **Authorize** and paste a token, which is sent as `Authorization: Bearer TOKEN`.

- The first admin's token is in the file `admin.token` in the data directory.
- `carrel users token NAME` makes a user's token, and so does an admin under [Users](/users).
- `POST /v1/sessions/{session_id}/tokens` makes an agent's token, which reaches only that session.

Routes marked **(admin)** need an admin's token. `GET /v1/tools` gives each tool's arguments.
"""
_ROUTES = (files, links, sessions, tokens, cases, history, tools, users, trash, migrations, cursor, health)


def create_api(store: Store) -> FastAPI:
    app = FastAPI(
        title="Carrel",
        summary="A persistent, jailed directory for every agent session or case.",
        description=_DESCRIPTION,
        version=__version__,
        docs_url=None,  # FastAPI's own pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
        },  # Carrel has its own, which hold no content
    )
    app.state.store, app.state.lanes = store, Lanes(store)
    app.state.stopping = threading.Event()  # set it to end the open event streams
    app.state.events = events.Hub(store, app.state.stopping)
    handle_failures(app)
    build = app.build_middleware_stack
    app.build_middleware_stack = lambda: tools.Shortcut(build())  # type: ignore[method-assign]
    for module in _ROUTES:
        mount(app, module.router)
    mount(app, links.keyed_router)
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate(), app))  # type: ignore[method-assign]
    return app


def _completed(openapi: dict[str, Any], app: FastAPI) -> dict[str, Any]:
    declare_problems(openapi)
    tools.declare_tools(openapi)
    openapi["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    routes = (route for route in app.routes if isinstance(route, APIRoute))
    for_admins = {route.unique_id for route in routes if needs_admin(route.dependant)}
    for path, operations in openapi["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in ("/healthz", "/readyz", LINK_PATH) else [{"token": []}]
            if operation["operationId"] in for_admins:
                operation["summary"] += " (admin)"
    return openapi
