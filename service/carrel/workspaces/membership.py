"""The rule for whom a workspace is open to, as SQL. `access.py` applies it to callers, and `loans.py` to lenders."""

from typing import Any

from sqlalchemy import ColumnElement, FromClause, and_, exists, or_

from carrel.db.schema import members


def is_open_to(workspace: FromClause, user_id: Any) -> ColumnElement[bool]:
    """The condition that a row of `workspaces`, or of an alias, is in use and has this user as owner or member."""
    is_member = exists().where(members.c.workspace_id == workspace.c.id, members.c.user_id == user_id)
    return and_(workspace.c.deleted_at.is_(None), or_(workspace.c.owner_id == user_id, is_member))
