"""The REST routes as an application."""

import threading
from functools import cache

from fastapi import FastAPI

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
from carrel.api.openapi import describe
from carrel.http import events
from carrel.http.problems import handle_failures
from carrel.http.routing import mount
from carrel.store import Store
from carrel.tools.dispatcher import Dispatcher

_ROUTES = (files, links, sessions, tokens, cases, history, tools, users, trash, migrations, cursor, health)


def create_api(store: Store) -> FastAPI:
    app = FastAPI(
        docs_url=None,  # FastAPI's own pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
        },  # Carrel has its own, which hold no content
    )
    app.state.store, app.state.dispatcher = store, Dispatcher(store)
    app.state.stopping = threading.Event()  # set it to end the open event streams
    app.state.events = events.Hub(store, app.state.stopping)
    handle_failures(app)
    build = app.build_middleware_stack
    app.build_middleware_stack = lambda: tools.Shortcut(build())  # type: ignore[method-assign]
    for module in _ROUTES:
        mount(app, module.router)
    mount(app, links.keyed_router)
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    return app
