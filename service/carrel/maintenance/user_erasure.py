"""Erasing a user with all that is theirs, for `carrel users remove --erase` and the same request over HTTP."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, union

from carrel import disk_reserve
from carrel.accounts.removal import delete_stored_answers, shut_out
from carrel.accounts.users import User, get_user
from carrel.db.own_limits import on_hold, refuse_if_on_hold
from carrel.db.schema import deleted_sessions, sessions, uploads, users, workspaces
from carrel.db.sqlite_scrub import note_erasure
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.maintenance.data_folders import is_live
from carrel.maintenance.exports import hidden_rows
from carrel.store import Store
from carrel.workspaces import trash
from carrel.workspaces.access import owners_workspace
from carrel.workspaces.erasure import scrub, thin_out_messages


class ErasedUser(NamedTuple):
    user: User
    is_scrubbed: bool
    """Whether the database's files are known to hold no copy of the erased rows."""


def erase_user(store: Store, name: str, *, by: User | None, seconds: float | None = None) -> ErasedUser:
    """Purge their cases, their sessions in any case and their staged uploads, and remove them.

    `by` is as for `remove_user`. The user goes last, so a call that was cut off can be made again.
    It waits at most `seconds` for the scrubbing of the database's files. A hold on anything that would
    go refuses it, and one that is set meanwhile stops it.
    """
    user = get_user(store, name)
    with store.db.read() as connection:
        _require_no_hold(connection, user)
    disk_reserve.release_if_full(store.data)
    shut_out(store, user, by=by)
    while owned := _workspaces_of(store, user):
        for workspace_id in owned:
            _purge(store, workspace_id, user)
    _delete_upload_files(store, user)
    thin_out_messages(store, sessions.c.owner_id == user.id)
    with store.db.write() as connection:
        connection.execute(select(users.c.id).where(users.c.id == user.id).with_for_update())
        _require_no_hold(connection, user)
        connection.execute(delete(sessions).where(sessions.c.owner_id == user.id))
        delete_stored_answers(connection, user)
        connection.execute(delete(users).where(users.c.id == user.id))
        note_erasure(store.db, connection)
    disk_reserve.hold(store.data)
    return ErasedUser(user, scrub(store, seconds))


def _require_no_hold(connection: Connection, user: User) -> None:
    """Refuse if a workspace that they own, or have or had a session in, is on hold.

    In a transaction, none of those can be put on hold until it ends.
    """
    concerned = union(
        select(workspaces.c.id).where(workspaces.c.owner_id == user.id),
        select(sessions.c.workspace_id).where(sessions.c.owner_id == user.id),
        select(deleted_sessions.c.workspace_id).where(deleted_sessions.c.owner_id == user.id),
    )
    holds = select(workspaces.c.id, workspaces.c.hold).where(workspaces.c.id.in_(concerned))
    rows = connection.execute(holds.order_by(workspaces.c.id).with_for_update(key_share=True))
    if held := [workspace_id for workspace_id, is_held in rows if is_held]:
        named = held[0] if len(held) == 1 else f"{held[0]} and {len(held) - 1} more"
        detail = f"{quoted(user.name)} cannot be erased, since they own or have sessions in what is on hold: {named}."
        raise on_hold(detail, held)


def _workspaces_of(store: Store, user: User) -> Sequence[str]:
    with store.db.read() as connection:
        return connection.scalars(select(workspaces.c.id).where(workspaces.c.owner_id == user.id)).all()


def _purge(store: Store, workspace_id: str, user: User) -> None:
    if hidden_rows.erase_if_hidden(store, workspace_id):  # an import that is under way then fails
        return
    in_use = is_live(store, workspace_id)
    try:
        refuse_if_on_hold(store.db, workspace_id, "its owner cannot be erased")
        if in_use:
            trash.move_to_trash(owners_workspace(store, workspace_id))
        trash.purge_unscrubbed(store, workspace_id, user)
    except CarrelError:
        if workspace_id in _workspaces_of(store, user):  # or else another call got there first
            raise


def _delete_upload_files(store: Store, user: User) -> None:
    with store.db.read() as connection:
        staged = connection.scalars(select(uploads.c.id).where(uploads.c.owner_id == user.id)).all()
    try:
        for upload_id in staged:
            (store.data.uploads / upload_id).unlink(missing_ok=True)
    except OSError as error:
        raise from_os_error(error) from error
