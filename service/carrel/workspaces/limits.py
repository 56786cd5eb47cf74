"""Showing and changing a workspace's own limits and its hold, for admins. `db/own_limits.py` applies them.

This gives no `Workspace`, so it opens nothing. It works in the trash too, where a hold stops the purge.
"""

import logging
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select, update

from carrel import audit, disk_reserve
from carrel.accounts.users import User
from carrel.db.own_limits import OwnLimits, held_workspaces, limits_in
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import columns_for, first_row
from carrel.db.schema import workspaces
from carrel.results.limits import DefaultLimits, WorkspaceLimits
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces.access import no_such

log = logging.getLogger("carrel.limits")

_COLUMN_OF = {
    "bytes": "max_bytes",
    "files": "max_files",
    "history_days": "history_days",
    "history_bytes": "history_bytes",
    "hold": "hold",
}


def get_limits(store: Store, admin: User, workspace_id: str) -> WorkspaceLimits:
    if not workspace_id.isprintable():  # no id is, and the database might refuse it
        raise no_such("workspace")
    query = select(*columns_for(OwnLimits, workspaces)).where(workspaces.c.id == workspace_id)
    with store.db.read() as connection:
        own = first_row(OwnLimits, connection.execute(query))
    if own is None:
        raise no_such("workspace")
    audit.note_workspace(admin.id, workspace_id)
    return _describe(store.settings, workspace_id, own)


def list_holds(store: Store, paging: Paging) -> Page[WorkspaceLimits]:
    """The workspaces that are on hold, by id."""
    held = paging.cut(held_workspaces(store.db))
    with store.db.read() as connection:
        items = [_describe(store.settings, each, limits_in(connection, each)) for each in held["items"]]
    return paging.of(items, held["total"])


def _describe(settings: Settings, workspace_id: str, own: OwnLimits) -> WorkspaceLimits:
    return WorkspaceLimits(
        id=workspace_id,
        bytes=own.max_bytes,
        files=own.max_files,
        history_days=own.history_days,
        history_bytes=own.history_bytes,
        hold=own.hold,
        defaults=DefaultLimits(
            bytes=int(settings.max_workspace_bytes),
            files=settings.max_workspace_files,
            history_days=settings.history_days,
            history_bytes=int(settings.history_bytes),
        ),
    )


def set_limits(store: Store, admin: User, workspace_id: str, fields: Mapping[str, Any]) -> WorkspaceLimits:
    """Change the limits that `fields` names. None brings back the default.

    It waits for the workspace's lock. So once it returns, no job deletes anything by the earlier limits.
    """
    unchanged = get_limits(store, admin, workspace_id)  # first, since the id becomes a lock file's name
    if not fields:
        return unchanged
    columns = {_COLUMN_OF[name]: value for name, value in fields.items()}
    columns["clean_at"] = 0  # so that the clean-up's next round goes by the new limits
    disk_reserve.release_if_full(store.data)
    with store.lock(workspace_id), store.db.write() as connection:
        connection.execute(update(workspaces).where(workspaces.c.id == workspace_id).values(columns))
    changed = get_limits(store, admin, workspace_id)
    log.info("limits changed", extra={"fields": {"user": admin.name, "workspace": workspace_id, **fields}})
    return changed


def inherit_limits(connection: Connection, source_id: str, copy_id: str) -> None:
    """Give a new copy of a workspace its source's limits, so that it fits. A hold stays with the source."""
    inherited = limits_in(connection, source_id)._replace(hold=False)
    connection.execute(update(workspaces).where(workspaces.c.id == copy_id).values(inherited._asdict()))
