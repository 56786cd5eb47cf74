"""Builds the FastAPI application that holds the REST routes. `server/application.py` adds MCP and the web page."""

import threading
from functools import cache

from fastapi import FastAPI

from carrel.api import (
    cases,
    cursor,
    exports,
    files,
    health,
    history,
    limits,
    links,
    migrations,
    references,
    sessions,
    tokens,
    tools,
    trash,
    users,
)
from carrel.api.openapi import openapi_document
from carrel.http import events
from carrel.http.problems import handle_failures
from carrel.http.routing import mount
from carrel.store import Store
from carrel.tools.dispatcher import Dispatcher

_ROUTE_MODULES = (
    files,
    links,
    references,
    sessions,
    tokens,
    cases,
    history,
    exports,
    limits,
    tools,
    users,
    trash,
    migrations,
    cursor,
    health,
)


def create_api(store: Store) -> FastAPI:
    """The application, with the state that its routes share: the store, the dispatcher and the event streams."""
    app = FastAPI(
        docs_url=None,  # FastAPI's own pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        # Carrel has its own metrics and log, which hold no content.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.store = store
    app.state.dispatcher = Dispatcher(store)
    app.state.stopping = threading.Event()  # set it to end the open event streams
    app.state.events = events.EventHub(store, app.state.stopping)
    handle_failures(app)
    build_stack = app.build_middleware_stack
    app.build_middleware_stack = lambda: tools.Shortcut(build_stack())  # type: ignore[method-assign]
    for module in _ROUTE_MODULES:
        mount(app, module.router)
    mount(app, links.keyed_router)
    app.openapi = cache(lambda: openapi_document(app))  # type: ignore[method-assign]
    return app
