"""The web page as part of the application."""

from fastapi import FastAPI

from carrel.web import assets
from carrel.web.screen import ROUTES
from carrel.web.screens import (  # noqa: F401 (each adds its routes)
    account,
    api_docs,
    cases,
    checkpoints,
    cursor,
    editor,
    files,
    history,
    search,
    sessions,
    transfers,
    users,
)


def install(app: FastAPI) -> None:
    """Add the routes. They are Starlette's own, so the OpenAPI schema leaves them out."""
    app.router.routes.extend([assets.ROUTE, *ROUTES])
