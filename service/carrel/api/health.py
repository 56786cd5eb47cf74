"""The routes `/healthz` and `/readyz`, which say whether the service is up. They need no token."""

import anyio
import anyio.to_thread
from fastapi import Request
from sqlalchemy import select

from carrel.db.schema import users
from carrel.errors import CarrelError
from carrel.http.request_state import store_of
from carrel.http.routing import open_router
from carrel.maintenance.volume import check_writable
from carrel.queues import Call
from carrel.store import Store

router = open_router("Health")

_PATIENCE_SECONDS = 4


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """The database takes writes, the volume can be written, and the service is not stopping. Otherwise 503."""
    if request.app.state.stopping.is_set():
        raise CarrelError("unavailable", "The service is stopping.", "Use another replica, or wait.")
    with anyio.move_on_after(_PATIENCE_SECONDS):  # a lost NFS server gives no error, only silence
        await anyio.to_thread.run_sync(
            _check_database_and_volume,
            store_of(request),
            abandon_on_cancel=True,
            limiter=anyio.CapacityLimiter(1),
        )
        return {"status": "ok"}
    raise CarrelError(
        "unavailable",
        f"The database or the volume did not answer within {_PATIENCE_SECONDS} seconds.",
        "Wait a moment. If it goes on, tell the operator.",
    )


def _check_database_and_volume(store: Store) -> None:
    # As a write, since SQLite goes on reading while another process holds its lock. It stores nothing.
    with Call(0, database_seconds=_PATIENCE_SECONDS), store.db.write() as connection:
        connection.execute(select(users.c.id).limit(1))
    check_writable(store)
