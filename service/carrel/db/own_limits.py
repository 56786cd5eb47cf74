"""Reading a workspace's own limits, which take the place of the settings, and its hold.

Under a *hold* nothing of the workspace is pruned, purged or erased. `workspaces/limits.py` sets one while it has
both the workspace's lock and its row. So whoever deletes something asks here while holding either of those.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, select

from carrel.db.database import Database
from carrel.db.rows import columns_for, first_row
from carrel.db.schema import workspaces
from carrel.errors import CarrelError
from carrel.settings import Settings


class OwnLimits(NamedTuple):
    """Those columns of `workspaces`. None stands for the setting's value."""

    max_bytes: int | None = None
    max_files: int | None = None
    history_days: float | None = None
    history_bytes: int | None = None
    hold: bool = False

    def applied_to(self, settings: Settings) -> Settings:
        """The settings as they hold for this workspace."""
        by_setting = {
            "max_workspace_bytes": self.max_bytes,
            "max_workspace_files": self.max_files,
            "history_days": self.history_days,
            "history_bytes": self.history_bytes,
        }
        own = {name: value for name, value in by_setting.items() if value is not None}
        return settings.model_copy(update=own) if own else settings


def limits_in(connection: Connection, workspace_id: str) -> OwnLimits:
    """A workspace's own limits. One that has no row has none."""
    query = select(*columns_for(OwnLimits, workspaces)).where(workspaces.c.id == workspace_id)
    return first_row(OwnLimits, connection.execute(query)) or OwnLimits()


def limits_of(db: Database, workspace_id: str) -> OwnLimits:
    with db.read() as connection:
        return limits_in(connection, workspace_id)


def held_workspaces(db: Database) -> list[str]:
    """The ids of all workspaces that are on hold."""
    with db.read() as connection:
        return list(
            connection.scalars(select(workspaces.c.id).where(workspaces.c.hold).order_by(workspaces.c.id))
        )


def is_on_hold(workspace_id: ColumnElement[Any]) -> ColumnElement[bool]:
    """The SQL condition that the workspace which a column names is on hold."""
    held = workspaces.alias()
    return exists().where(held.c.id == workspace_id, held.c.hold)


def refuse_if_on_hold(db: Database, workspace_id: str, consequence: str) -> None:
    """Refuse if the workspace is on hold. `consequence` says what therefore cannot be done."""
    if limits_of(db, workspace_id).hold:
        raise on_hold(f"This workspace is on hold, so {consequence}.", [workspace_id])


def on_hold(detail: str, workspace_ids: Sequence[str]) -> CarrelError:
    return CarrelError("on_hold", detail, "An admin must lift the hold first.", workspace_ids=workspace_ids)
