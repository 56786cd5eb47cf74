"""Removing a user without losing their work."""

from sqlalchemy import Connection, delete, func, select, update

from carrel.accounts.users import User
from carrel.db.schema import members, sessions, users, workspaces
from carrel.errors import CarrelError, quoted
from carrel.store import Store


def require_someone_else(user: User, by: User | None) -> None:
    """An admin may not lock themselves out."""
    if by is not None and by.id == user.id:
        raise CarrelError("forbidden", "That is your own account.", "Another admin can do this.")


def remove_user(store: Store, user: User, heir: User | None = None, *, by: User | None) -> str | None:
    """Their cases and lone sessions pass to `heir`, by default the oldest other admin.

    `by` is the admin who asks, or None for the operator at the command line, who acts as no user.
    Returns the heir's name, or None if there was nothing to pass on.
    """
    require_someone_else(user, by)
    with store.db.write() as connection:
        owned = connection.scalar(select(func.count()).where(workspaces.c.owner_id == user.id))
        heir = (heir or _oldest_other_admin(connection, user)) if owned else None
        if owned and (heir is None or heir.id == user.id):
            raise CarrelError(
                "invalid_argument",
                f"{quoted(user.name)} owns {owned} workspaces, and nobody is named to take them over.",
                "Name another user with --to.",
                for_programs=True,
            )
        if heir:
            theirs = select(workspaces.c.id).where(workspaces.c.owner_id == user.id)
            connection.execute(
                delete(members).where(members.c.user_id == heir.id, members.c.workspace_id.in_(theirs))
            )
            connection.execute(
                update(workspaces).where(workspaces.c.owner_id == user.id).values(owner_id=heir.id)
            )
        # Each session passes to its workspace's owner. The prefix keeps its external_id apart from theirs.
        new_owner = (
            select(workspaces.c.owner_id).where(workspaces.c.id == sessions.c.workspace_id).scalar_subquery()
        )
        connection.execute(
            update(sessions)
            .where(sessions.c.owner_id == user.id)
            .values(owner_id=new_owner, external_id=f"{user.id}/" + sessions.c.external_id)
        )
        connection.execute(delete(users).where(users.c.id == user.id))
    return heir.name if heir else None


def _oldest_other_admin(connection: Connection, user: User) -> User | None:
    query = select(users).where(users.c.is_admin, users.c.id != user.id).order_by(users.c.created_at)
    row = connection.execute(query).first()
    return User(row.id, row.name, row.is_admin) if row else None
