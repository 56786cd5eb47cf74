"""Adding, listing and removing a case's members.

A member can do all that the owner can, except delete the case or change its members.
"""

from typing import NamedTuple

from sqlalchemy import delete, or_, select

from carrel.accounts.users import get_user
from carrel.cases.cases import require_owner
from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.reference_tables import loans, reference_names
from carrel.db.rows import one_row
from carrel.db.schema import file_links, members, sessions, tokens, users
from carrel.errors import CarrelError, quoted
from carrel.results.cases import Member
from carrel.workspaces.access import Workspace, hold_workspace


class _MemberRow(NamedTuple):
    id: str
    name: str
    created_at: int


_MEMBERS = select(users.c.id, users.c.name, members.c.created_at).join(members)


def list_members(workspace: Workspace, paging: Paging) -> Page[Member]:
    query = _MEMBERS.where(members.c.workspace_id == workspace.id).order_by(
        members.c.created_at.desc(), users.c.name
    )
    with workspace.store.db.read() as connection:
        return paging.fetch_rows(connection, query, _MemberRow, _describe)


def add_member(workspace: Workspace, name: str) -> Member:
    """Make the user of this name a member. Adding a member again changes nothing."""
    user_id = _id_of_named_member(workspace, name)
    db = workspace.store.db
    row = {"workspace_id": workspace.id, "user_id": user_id, "created_at": now_ms()}
    with db.write() as connection:
        connection.execute(db.insert(members).values(row).on_conflict_do_nothing())
        added = _MEMBERS.where(members.c.workspace_id == workspace.id, users.c.id == user_id)
        return _describe(one_row(_MemberRow, connection.execute(added)))


def remove_member(workspace: Workspace, name: str) -> None:
    """End the membership of the user of this name. Only the owner may."""
    _end_membership(workspace, _id_of_named_member(workspace, name), name)


def leave_case(workspace: Workspace) -> None:
    """End the caller's own membership."""
    user = workspace.caller.require_user()
    if user.id == workspace.owner_id:
        raise CarrelError("forbidden", "The owner cannot leave a case.", "Delete it, if it is finished.")
    _end_membership(workspace, user.id, user.name)


def _end_membership(workspace: Workspace, user_id: str, name: str) -> None:
    """Remove a member, whose sessions stay with the case.

    The tokens of those sessions end for good, and so do all tokens and links that the member made for the case,
    and the references that they set in it or to it.
    """
    case_sessions = select(sessions.c.id).where(sessions.c.workspace_id == workspace.id)
    theirs = or_(
        tokens.c.user_id == user_id,
        tokens.c.session_id.in_(case_sessions.where(sessions.c.owner_id == user_id)),
    )
    with workspace.store.db.write() as connection:
        hold_workspace(connection, workspace.id)
        deletion = delete(members).where(members.c.workspace_id == workspace.id, members.c.user_id == user_id)
        if not connection.execute(deletion).rowcount:
            raise CarrelError(
                "not_found", f"{quoted(name)} is not a member.", "List the case's members.", for_programs=True
            )
        connection.execute(delete(tokens).where(tokens.c.session_id.in_(case_sessions), theirs))
        their_tokens = select(tokens.c.id).where(tokens.c.user_id == user_id)
        connection.execute(
            delete(file_links).where(
                file_links.c.workspace_id == workspace.id, file_links.c.token_id.in_(their_tokens)
            )
        )
        its_references = select(reference_names.c.id).where(reference_names.c.workspace_id == workspace.id)
        from_or_to_it = or_(loans.c.workspace_id == workspace.id, loans.c.reference_id.in_(its_references))
        connection.execute(delete(loans).where(loans.c.user_id == user_id, from_or_to_it))


def _id_of_named_member(workspace: Workspace, name: str) -> str:
    """The id of the user whose membership the owner wants to change. Any other caller is refused."""
    require_owner(workspace, "change its members")
    user = get_user(workspace.store, name)
    if user.id == workspace.owner_id:
        raise CarrelError("invalid_argument", f"{quoted(name)} owns the case.", "Name another user.")
    return user.id


def _describe(row: _MemberRow) -> Member:
    return Member(id=row.id, name=row.name, added_at=rfc3339(row.created_at))
