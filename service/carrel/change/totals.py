"""The totals in a workspace's own row, which every change updates: the quota's counts and its last change's id."""

from typing import NamedTuple

from sqlalchemy import bindparam, func, literal_column, select, update

from carrel.change.quota import Usage
from carrel.clock import now_ms
from carrel.db.database import Statement
from carrel.db.own_limits import OwnLimits
from carrel.db.rows import columns_for
from carrel.db.schema import workspaces
from carrel.errors import CarrelError
from carrel.store import Store


class Totals(NamedTuple):
    """Those columns of `workspaces`, whether the workspace is in the trash, and the limits that a change obeys."""

    bytes_used: int
    files_used: int
    folders_used: int
    last_change: int
    deleted_at: int | None = None
    max_bytes: int | None = None
    max_files: int | None = None
    hold: bool = False

    @property
    def limits(self) -> OwnLimits:
        return OwnLimits(self.max_bytes, self.max_files, hold=bool(self.hold))

    @property
    def usage(self) -> Usage:
        return Usage(self.bytes_used, self.files_used, self.folders_used)


_THIS_WORKSPACE = workspaces.c.id == bindparam("workspace_id")
_SELECT = select(*columns_for(Totals, workspaces)).where(_THIS_WORKSPACE)
_UPDATE = (
    update(workspaces)
    .where(_THIS_WORKSPACE)
    .values(
        bytes_used=bindparam("size"),
        files_used=bindparam("files"),
        folders_used=bindparam("folders"),
        last_change=bindparam("last"),
        send_at=func.coalesce(workspaces.c.send_at, bindparam("now")),  # so that the webhook finds it
        clean_at=literal_column("0"),  # and the clean-up's next round
    )
)


def find_totals(store: Store, workspace_id: str) -> Totals | None:
    """A workspace's totals, also if it is in the trash. None if it has no row."""
    row = store.db.direct((_SELECT, {"workspace_id": workspace_id}))
    return Totals._make(row) if row else None


def totals_of(store: Store, workspace_id: str) -> Totals:
    """A workspace's totals. Refuses a workspace that has been deleted."""
    totals = find_totals(store, workspace_id)
    if totals is None or totals.deleted_at is not None:
        raise CarrelError(
            "not_found", "The workspace was deleted.", "An admin can restore it from the trash."
        )
    return totals


def statement_to_set_totals(workspace_id: str, usage: Usage, last_change: int) -> Statement:
    return _UPDATE, [{"workspace_id": workspace_id, **usage._asdict(), "last": last_change, "now": now_ms()}]
