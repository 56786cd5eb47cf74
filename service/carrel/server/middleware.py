"""The layers that every request passes through: its id, the metrics and the log, then CORS and the rate limit.

They are on the way of the fastest calls, so they are plain ASGI layers, and one that is not configured is left out.
"""

import logging
import random
import re
import time

from fastapi import FastAPI
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from carrel import audit
from carrel.http.problems import CODE_HEADER
from carrel.http.routing import mount
from carrel.server import metrics
from carrel.server.cors import Cors
from carrel.server.logs import Log, request_id
from carrel.server.rate_limits import PROBES, RateLimits
from carrel.store import Store
from carrel.tools.registry import TOOLS

_USABLE_ID = re.compile(rb"[\w.:-]{1,128}")
_CODE_HEADER = CODE_HEADER.encode()
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_LOGGED_PATH_CHARS = 300
_CLIENT_LEFT = 499  # the status under which nginx counts a caller that left before the answer


def install(app: FastAPI, log: Log | None) -> None:
    """Add `/metrics` and the layers. The recorder goes outside every other, where it also sees a crash's answer."""
    store: Store = app.state.store
    app.state.metrics = metrics.Metrics(store)
    mount(app, metrics.router)
    build_stack = app.build_middleware_stack

    def build_with_layers() -> ASGIApp:
        inner = build_stack()
        if store.settings.rate_limit:
            inner = RateLimits(inner)
        if store.settings.allowed_origins:  # outside the limit, so that a page can read a 429
            inner = Cors(inner, store.settings.allowed_origins.split(","))
        return _RequestRecorder(inner, app.state.metrics, log, with_reads=store.settings.log_reads)

    app.build_middleware_stack = build_with_layers  # type: ignore[method-assign]


class _RequestRecorder:
    """Gives each request an id, and counts and logs it when it ends."""

    def __init__(self, app: ASGIApp, counts: metrics.Metrics, log: Log | None, *, with_reads: bool) -> None:
        self._with_reads = with_reads
        self._app = app
        self._metrics = counts
        self._log = log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        own_id = _id_of(scope)
        status = _CLIENT_LEFT
        code = None

        async def send_with_id(message: Message) -> None:
            nonlocal status, code
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", own_id)]
                if status >= 400:
                    code = dict(message["headers"]).get(_CODE_HEADER, b"").decode() or None
            await send(message)

        request_id.set(own_id.decode())  # not reset: the server logs a crash after this returns
        trail = audit.start_trail(with_reads=self._with_reads)
        try:
            await self._app(scope, receive, send_with_id)
        finally:
            self._record(scope, trail, status, code, time.perf_counter() - started)

    def _record(
        self, scope: Scope, trail: audit.Trail, status: int, code: str | None, seconds: float
    ) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.record(method, _route_of(scope), status, seconds)
        if self._log is None:
            return
        path = scope["path"]
        client_host, _ = scope.get("client") or (None, None)
        whose = {
            "request_id": request_id.get(),
            "user": trail.user_name,
            "token_id": trail.token_id,
            "workspace": trail.workspace_id,
        }
        if trail.paths is not None:
            for source, paths in trail.reads():
                self._log.put_reads(whose | source, paths)
        fields = {
            **whose,
            "method": method,
            "path": path[:_LOGGED_PATH_CHARS],
            "status": status,
            "code": code,
            "ms": round(seconds * 1000, 2),
            "client": client_host,
        }
        self._log.put(_log_level(status, path), "request", fields)


def _log_level(status: int, path: str) -> int:
    if status >= 500:
        return logging.ERROR
    if status < 400 and path in PROBES:
        return logging.DEBUG
    return logging.INFO


def _id_of(scope: Scope) -> bytes:
    """The id that a proxy or the caller gave the request, or a new one."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return bytes(value)
    return b"%032x" % random.getrandbits(128)


def _route_of(scope: Scope) -> str:
    """The metrics' label for a request: its route's pattern, with a known tool's name filled in.

    No caller can make up a new label.
    """
    route: str = getattr(scope.get("route"), "path_format", "none")
    if route.endswith("/tools/{name}") and (name := scope["path_params"]["name"]) in TOOLS:
        return route.removesuffix("{name}") + str(name)
    return route
