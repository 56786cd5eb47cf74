"""What the webhook stores besides its columns of `workspaces`. See `maintenance/webhook/positions.py`."""

from sqlalchemy import BigInteger, Column, Connection, Table, Text, insert, select

from carrel.clock import now_ms
from carrel.db.schema import metadata, stored_settings, workspaces

STARTED = "webhook_started_at"
"""The name in `stored_settings` of the time at which the webhook was first switched on."""

# Workspaces that were purged with changes still to send. A row goes once the receiver has been told of that.
untold_purges = Table(
    "untold_purges",
    metadata,
    Column("id", Text, primary_key=True),  # the workspace's
    Column("last_change", BigInteger, nullable=False),
    Column("purged_at", BigInteger, nullable=False),
    Column("send_at", BigInteger, nullable=False),
    Column("failed_sends", BigInteger, nullable=False),
)


def has_had_receiver(connection: Connection) -> bool:
    return (
        connection.scalar(select(stored_settings.c.name).where(stored_settings.c.name == STARTED)) is not None
    )


def note_purge(connection: Connection, workspace_id: str) -> None:
    """Have the receiver told, if it will miss changes. Call it in the transaction that deletes the workspace's row."""
    waiting = select(workspaces.c.last_change).where(
        workspaces.c.id == workspace_id, workspaces.c.send_at.is_not(None)
    )
    last_change = connection.scalar(waiting)
    if last_change is not None and has_had_receiver(connection):
        now = now_ms()
        row = {
            "id": workspace_id,
            "last_change": last_change,
            "purged_at": now,
            "send_at": now,
            "failed_sends": 0,
        }
        connection.execute(insert(untold_purges), row)
