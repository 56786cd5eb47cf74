"""The code of the script that made a change. It is kept in the change's first row, and so lasts as long as that."""

from collections.abc import Collection

from sqlalchemy import select

from carrel.db.schema import changes
from carrel.errors import CarrelError
from carrel.history.log import change_row
from carrel.workspaces.access import Workspace


def code_of_change(workspace: Workspace, change_id: int) -> str | None:
    """The script's code, or None if no script made the change.

    Code may name any file and quote from it, also in a reference, so a token with `read` is refused.
    """
    row = change_row(workspace.log(), change_id)
    if workspace.caller.scope.read is not None:
        raise CarrelError(
            "forbidden",
            "A script's code may quote any file, and this token may read only some.",
            "Use a token without `read`.",
        )
    query = select(changes.c.script).where(changes.c.workspace_id == workspace.id, changes.c.id == row.batch)
    with workspace.store.db.read() as connection:
        code: str | None = connection.scalar(query)
    return code


def made_by_scripts(workspace: Workspace, change_ids: Collection[int]) -> set[int]:
    """Those of some changes that a script made."""
    first = changes.alias()
    query = select(changes.c.id).where(
        changes.c.workspace_id == workspace.id,
        changes.c.id.in_(change_ids),
        first.c.workspace_id == workspace.id,
        first.c.id == changes.c.batch,
        first.c.script.is_not(None),
    )
    with workspace.store.db.read() as connection:
        return set(connection.scalars(query))
