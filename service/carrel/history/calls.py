"""How much one call changed. An undo takes back all of it."""

from collections.abc import Collection

from sqlalchemy import func

from carrel.db.schema import changes
from carrel.workspaces.access import Workspace


def call_sizes(workspace: Workspace, change_ids: Collection[int]) -> dict[int, int]:
    """For each change, how many its call made, as for a batch or a roll-back. A folder counts as one."""
    log = workspace.log()
    asked = log.where(changes.c.id.in_(change_ids)).with_only_columns(changes.c.id, changes.c.batch)
    with workspace.store.db.read() as connection:
        calls = {row.id: row.batch for row in connection.execute(asked)}
        rows = log.where(
            changes.c.id >= min(calls.values(), default=0),  # lets the database skip all that is older
            changes.c.batch.in_(calls.values()),
            ~changes.c.implied,
        )
        counted = rows.with_only_columns(changes.c.batch, func.count().label("size")).group_by(
            changes.c.batch
        )
        sizes = {row.batch: row.size for row in connection.execute(counted)}
    return {change_id: sizes.get(call, 1) for change_id, call in calls.items()}
