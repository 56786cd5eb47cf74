"""Removing a user, and passing their cases and sessions to another user, their *heir*.

`maintenance/user_erasure.py` is the other way out, which erases their work instead. It begins with `shut_out`.
"""

from typing import NamedTuple

from sqlalchemy import Connection, Select, delete, func, or_, select, update

from carrel.accounts.users import User, first_user, users_locked
from carrel.db.reference_tables import loans
from carrel.db.schema import (
    BEING_IMPORTED,
    cases,
    deleted_sessions,
    idempotency_keys,
    members,
    sessions,
    tokens,
    users,
    workspaces,
)
from carrel.errors import CarrelError, quoted
from carrel.store import Store


class Holdings(NamedTuple):
    """How much a user has, of each kind that their removal treats in its own way."""

    cases: int
    lone_sessions: int
    in_trash: int
    """These three pass to the heir."""
    sessions_by_case_owner: dict[str, int]
    """Their sessions in other people's cases, which pass to those people."""
    memberships: int
    references: int
    """These two end."""


def holdings_of(store: Store, user: User) -> Holdings:
    owned = select(func.count()).select_from(workspaces.outerjoin(cases))
    owned = owned.where(workspaces.c.owner_id == user.id)
    live = owned.where(workspaces.c.deleted_at.is_(None))
    elsewhere = (
        select(users.c.name, func.count())
        .select_from(sessions)
        .join(workspaces, workspaces.c.id == sessions.c.workspace_id)
        .join(users, users.c.id == workspaces.c.owner_id)
        .where(sessions.c.owner_id == user.id, users.c.id != user.id)
        .group_by(users.c.name)
        .order_by(users.c.name)
    )
    with store.db.read() as connection:

        def count(query: Select[int]) -> int:
            return connection.execute(query).scalar_one()

        return Holdings(
            cases=count(live.where(cases.c.id.is_not(None))),
            lone_sessions=count(live.where(cases.c.id.is_(None))),
            in_trash=count(owned.where(workspaces.c.deleted_at != BEING_IMPORTED)),
            sessions_by_case_owner=dict(connection.execute(elsewhere).all()),
            memberships=count(select(func.count()).where(members.c.user_id == user.id)),
            references=count(select(func.count()).where(loans.c.user_id == user.id)),
        )


def require_someone_else(user: User, by: User | None) -> None:
    """Refuse if the admin `by` is acting on their own account, which would lock them out."""
    if by is not None and by.id == user.id:
        raise CarrelError("forbidden", "That is your own account.", "Another admin can do this.")


def remove_user(store: Store, user: User, heir: User | None = None, *, by: User | None) -> str | None:
    """Remove a user. Their cases and lone sessions pass to `heir`, by default the oldest other admin.

    `by` is the admin who asks, or None for the operator at the command line, who acts as no user.
    Returns the heir's name, or None if there was nothing to pass on.
    """
    with users_locked(store), store.db.write() as connection:
        _require_removable(connection, user, by)
        _hold_rows(connection, user)
        heir = _choose_heir(connection, user, heir)
        if heir:
            _pass_on_workspaces(connection, user, heir)
        _pass_on_sessions(connection, user)
        delete_stored_answers(connection, user)
        connection.execute(delete(users).where(users.c.id == user.id))
    return heir.name if heir else None


def delete_stored_answers(connection: Connection, user: User) -> None:
    """Delete the answers kept for the idempotency keys of a user and their agents, in anyone's workspace."""
    theirs = idempotency_keys.c.caller.startswith(user.id, autoescape=True)
    connection.execute(delete(idempotency_keys).where(theirs))


def shut_out(store: Store, user: User, *, by: User | None) -> None:
    """End a user's password, tokens and admin rights, as the first step of a removal that takes long.

    From here on they start nothing, and do not count as an admin who remains.
    """
    with users_locked(store), store.db.write() as connection:
        _require_removable(connection, user, by)
        connection.execute(
            update(users).where(users.c.id == user.id).values(password_hash=None, is_admin=False)
        )
        connection.execute(delete(tokens).where(tokens.c.user_id == user.id))


def _hold_rows(connection: Connection, user: User) -> None:
    """Lock the user's row, and then those of the workspaces that they own or work in, as every transaction does."""
    connection.execute(select(users.c.id).where(users.c.id == user.id).with_for_update())
    with_sessions = select(sessions.c.workspace_id).where(sessions.c.owner_id == user.id)
    as_member = select(members.c.workspace_id).where(members.c.user_id == user.id)
    concerned = select(workspaces.c.id).where(
        or_(workspaces.c.owner_id == user.id, workspaces.c.id.in_(with_sessions.union(as_member)))
    )
    connection.execute(concerned.order_by(workspaces.c.id).with_for_update(key_share=True))


def _require_removable(connection: Connection, user: User, by: User | None) -> None:
    """Refuse to remove oneself, or the last admin.

    This goes by what is stored now, since another admin may have removed either user after they were looked up.
    """
    require_someone_else(user, by)
    admins = set(connection.scalars(select(users.c.id).where(users.c.is_admin)))
    if admins == {user.id}:
        raise CarrelError("forbidden", f"{quoted(user.name)} is the last admin.", "Add another admin first.")
    if by is not None and by.id not in admins:
        raise CarrelError(
            "forbidden", "Your own account has just been removed.", "Another admin can do this."
        )
    if connection.scalar(select(users.c.id).where(users.c.id == user.id)) is None:
        raise CarrelError("not_found", f"{quoted(user.name)} has just been removed.", "List the users.")


def _choose_heir(connection: Connection, user: User, named: User | None) -> User | None:
    """The user who takes over the workspaces, or None if there are none to take over."""
    owned = connection.scalar(select(func.count()).where(workspaces.c.owner_id == user.id))
    if not owned:
        return None
    other_admins = select(users).where(users.c.is_admin, users.c.id != user.id).order_by(users.c.created_at)
    heir = named or first_user(connection, other_admins)
    if heir is None or heir.id == user.id:
        raise CarrelError(
            "invalid_argument",
            f"{quoted(user.name)} owns {owned} workspaces, and nobody is named to take them over.",
            "Name another user with `to` (--to at the command line).",
            for_programs=True,
        )
    return heir


def _pass_on_workspaces(connection: Connection, user: User, heir: User) -> None:
    """Make the heir their owner. Where the heir was a member, that ends."""
    owned = select(workspaces.c.id).where(workspaces.c.owner_id == user.id)
    connection.execute(delete(members).where(members.c.user_id == heir.id, members.c.workspace_id.in_(owned)))
    connection.execute(
        update(workspaces)
        .where(workspaces.c.owner_id == user.id)
        .values(owner_id=heir.id, external_id=_external_id_prefix(user) + workspaces.c.external_id)
    )


def _pass_on_sessions(connection: Connection, user: User) -> None:
    """Give each of the user's sessions, deleted ones too, to the owner of its workspace."""
    new_owner = select(workspaces.c.owner_id).where(workspaces.c.id == sessions.c.workspace_id)
    connection.execute(
        update(sessions)
        .where(sessions.c.owner_id == user.id)
        .values(
            owner_id=new_owner.scalar_subquery(),
            external_id=_external_id_prefix(user) + sessions.c.external_id,
        )
    )
    new_owner = select(workspaces.c.owner_id).where(workspaces.c.id == deleted_sessions.c.workspace_id)
    connection.execute(
        update(deleted_sessions)
        .where(deleted_sessions.c.owner_id == user.id)
        .values(owner_id=new_owner.scalar_subquery())
    )


def _external_id_prefix(user: User) -> str:
    """It keeps the removed user's external ids apart from the new owner's."""
    return f"{user.id}/"
