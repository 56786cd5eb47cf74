"""Finds the workspace that a command names, when the command runs on the data directory itself and has no token."""

from sqlalchemy import select, union

from carrel.db.schema import cases, sessions, workspaces
from carrel.db.stored_values import check_label
from carrel.errors import CarrelError, quoted
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace


def named_workspace(store: Store, name: str) -> Workspace:
    """The workspace of the case or lone session with this id, or with this id itself, as its owner reaches it."""
    check_label("ID", name, required=True)
    query = union(
        select(workspaces.c.id).where(workspaces.c.id == name),
        select(cases.c.workspace_id).where(cases.c.id == name),
        select(sessions.c.workspace_id).where(sessions.c.id == name),
    )
    with store.db.read() as connection:
        workspace_id = connection.scalar(query)
        case_id = connection.scalar(select(sessions.c.case_id).where(sessions.c.id == name))
        deleted_at = connection.scalar(select(workspaces.c.deleted_at).where(workspaces.c.id == workspace_id))
    if workspace_id is None:
        raise CarrelError(
            "not_found", f"No case, session or workspace has the id {quoted(name)}.", "Check the id."
        )
    if deleted_at is not None:
        raise CarrelError(
            "not_found", f"{quoted(name)} is in the trash.", "`carrel trash restore` brings it back."
        )
    if case_id is not None:
        raise CarrelError(
            "invalid_argument",
            "That session is in a case, whose files and other sessions would be exported with it.",
            f"To export all of that, give the case's id, {case_id}.",
        )
    return owners_workspace(store, workspace_id)
