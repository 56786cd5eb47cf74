"""A typed client of a Carrel server, sync and async. docs/client.md names what is public.

Each method is written once, as a coroutine: in `async_client.py` and `accounts.py` for the client, and in
`workspace.py`, `tools.py` and `session.py` for a session. `sync_client.py` mirrors them, and `requester.py` sends.

The adapters are `carrel.client.deepagents` and `carrel.client.anthropic`; each needs its extra.
"""

from carrel.client import types
from carrel.client.async_client import AsyncClient
from carrel.client.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    UnauthorizedError,
    UnavailableError,
    UnreachableError,
)
from carrel.client.session import AsyncSession
from carrel.client.sync_client import Client, Session, Workspace
from carrel.client.workspace import AsyncWorkspace
from carrel.errors import CarrelError

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "AsyncWorkspace",
    "CarrelError",
    "Client",
    "ConflictError",
    "ForbiddenError",
    "InvalidRequestError",
    "NotFoundError",
    "Session",
    "UnauthorizedError",
    "UnavailableError",
    "UnreachableError",
    "Workspace",
    "types",
]
