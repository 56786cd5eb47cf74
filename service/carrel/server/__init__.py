"""The running service: REST, MCP and the web page as one application, and the processes that serve it.

`carrel serve` calls `supervisor.py`, which starts each worker at `worker.py`, which builds `application.py`. Every
request then passes through `protocol.py` and `middleware.py`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from carrel.store import Store


def create_app(store: "Store | None" = None) -> "FastAPI":
    """The ASGI application. Without a store, it opens the one that the environment names."""
    # Imported late: the process that only watches over the workers needs none of it.
    from carrel.server.application import assemble
    from carrel.store import Store

    return assemble(store or Store())
