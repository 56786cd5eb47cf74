"""The REST routes as an application."""

import threading
from functools import cache
from typing import Any

from fastapi import FastAPI

from carrel import __version__
from carrel.api import cases, cursor, files, health, history, migrations, sessions, tools
from carrel.http import events
from carrel.http.problems import declare_problems, handle_failures
from carrel.http.routing import mount
from carrel.store import Store
from carrel.tools.lanes import Lanes


def create_api(store: Store) -> FastAPI:
    app = FastAPI(
        title="Carrel",
        summary="A persistent, jailed directory for every agent session or case.",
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
    app.state.store, app.state.lanes = store, Lanes()
    app.state.stopping = threading.Event()  # set it to end the open event streams
    app.state.events = events.Hub(store, app.state.stopping)
    handle_failures(app)
    app.add_middleware(tools.Shortcut)
    for module in (files, sessions, cases, history, tools, migrations, cursor, health):
        mount(app, module.router)
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]
    return app


def _completed(openapi: dict[str, Any]) -> dict[str, Any]:
    declare_problems(openapi)
    openapi["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in openapi["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in ("/healthz", "/readyz") else [{"token": []}]
    return openapi
