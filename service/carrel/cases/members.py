"""A case's members, who can do all that its owner can except delete it or change its members."""

from typing import Any

from sqlalchemy import delete, or_, select

from carrel.accounts.users import get_user
from carrel.cases.cases import require_owner
from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import file_links, members, sessions, tokens, users
from carrel.errors import CarrelError, quoted
from carrel.results.cases import Member
from carrel.workspaces.access import Workspace, hold_workspace

_MEMBERS = select(users.c.id, users.c.name, members.c.created_at).join(members)


def list_members(workspace: Workspace, paging: Paging) -> Page[Member]:
    query = _MEMBERS.where(members.c.workspace_id == workspace.id).order_by(
        members.c.created_at.desc(), users.c.name
    )
    with workspace.store.db.read() as connection:
        return paging.fetch(connection, query, _member)


def add_member(workspace: Workspace, name: str) -> Member:
    """Adding a member again changes nothing."""
    user_id, db = _other_user(workspace, name), workspace.store.db
    row = {"workspace_id": workspace.id, "user_id": user_id, "created_at": now_ms()}
    with db.write() as connection:
        connection.execute(db.insert(members).values(row).on_conflict_do_nothing())
        added = _MEMBERS.where(members.c.workspace_id == workspace.id, users.c.id == user_id)
        return _member(connection.execute(added).one())


def remove_member(workspace: Workspace, name: str) -> None:
    _end_membership(workspace, _other_user(workspace, name), name)


def leave_case(workspace: Workspace) -> None:
    user = workspace.caller.require_user()
    if user.id == workspace.owner_id:
        raise CarrelError("forbidden", "The owner cannot leave a case.", "Delete it, if it is finished.")
    _end_membership(workspace, user.id, user.name)


def _end_membership(workspace: Workspace, user_id: str, name: str) -> None:
    """Their sessions stay with the case. The tokens of those, and any tokens and links that they made, end for good."""
    in_case = select(sessions.c.id).where(sessions.c.workspace_id == workspace.id)
    theirs = or_(
        tokens.c.user_id == user_id, tokens.c.session_id.in_(in_case.where(sessions.c.owner_id == user_id))
    )
    with workspace.store.db.write() as connection:
        hold_workspace(connection, workspace.id)
        gone = delete(members).where(members.c.workspace_id == workspace.id, members.c.user_id == user_id)
        if not connection.execute(gone).rowcount:
            raise CarrelError(
                "not_found", f"{quoted(name)} is not a member.", "List the case's members.", for_programs=True
            )
        connection.execute(delete(tokens).where(tokens.c.session_id.in_(in_case), theirs))
        makers = select(tokens.c.id).where(tokens.c.user_id == user_id)
        connection.execute(
            delete(file_links).where(
                file_links.c.workspace_id == workspace.id, file_links.c.token_id.in_(makers)
            )
        )


def _other_user(workspace: Workspace, name: str) -> str:
    require_owner(workspace, "change its members")
    user = get_user(workspace.store, name)
    if user.id == workspace.owner_id:
        raise CarrelError("invalid_argument", f"{quoted(name)} owns the case.", "Name another user.")
    return user.id


def _member(row: Any) -> Member:
    return Member(id=row.id, name=row.name, added_at=rfc3339(row.created_at))
