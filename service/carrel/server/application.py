"""Puts REST, MCP and the web page together as one application, and starts a worker's background tasks with it."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio.to_thread
from fastapi import FastAPI

from carrel import disk_reserve
from carrel.api.app import create_api
from carrel.maintenance.cleanup import clean_up_hourly
from carrel.maintenance.periodic_tasks import run_periodic_tasks
from carrel.maintenance.settings_upgrade import choose_harmless_defaults, unchosen_warnings
from carrel.maintenance.webhook.positions import start_once
from carrel.mcp import http as mcp
from carrel.server import middleware
from carrel.server.logs import Log
from carrel.store import Store
from carrel.web import app as web

_ROUTE_THREADS = 96  # for FastAPI's own routes: well above one user's share of them


def assemble(store: Store, log: Log | None = None) -> FastAPI:
    """The whole ASGI application on one store. Without `log`, requests are not logged."""
    app = create_api(store)
    mcp.install(app)
    web.install(app)
    middleware.install(app, log)
    inner_lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[Any]:
        disk_reserve.hold(store.data)
        choose_harmless_defaults(store)
        for warning in unchosen_warnings(store):
            logging.getLogger("carrel.settings").warning(warning)
        anyio.to_thread.current_default_thread_limiter().total_tokens = _ROUTE_THREADS
        ended = threading.Event()
        threading.Thread(target=clean_up_hourly, args=(store, ended), name="clean-up", daemon=True).start()
        threading.Thread(target=run_periodic_tasks, args=(store, ended), name="upkeep", daemon=True).start()
        if store.settings.webhook_url:
            _start_webhook(store, ended)
        try:
            async with inner_lifespan(app) as state:
                yield state
        finally:
            ended.set()
            if log:  # now, since a worker ends by its signal, which runs no exit handlers
                log.close()

    app.router.lifespan_context = lifespan
    return app


def _start_webhook(store: Store, ended: threading.Event) -> None:
    from carrel.maintenance.webhook.sender import send_webhooks  # late, since it imports an HTTP client

    start_once(store.db)  # before the first request, whose change must not count as an earlier one
    threading.Thread(target=send_webhooks, args=(store, ended), name="webhook", daemon=True).start()
