"""Finds the session that a command names, when the command runs on the data directory itself and has no token."""

from sqlalchemy import select

from carrel.accounts.users import ADMIN, User, ensure_user, first_user, get_user
from carrel.cases.sessions import create_session, find_session
from carrel.db.schema import sessions, users
from carrel.db.stored_values import check_label
from carrel.errors import CarrelError, quoted
from carrel.store import Store


def local_session(
    store: Store, name: str, user_name: str | None = None, *, create: bool = True
) -> tuple[User, str]:
    """Return the user to act as, and the id of the session whose id or `external_id` is `name`.

    With `create`, a session that does not exist is made. With no user named, a session's id acts as its owner, and
    any other name as `admin`.
    """
    check_label("session", name, required=True)
    if user_name is None:
        user = _owner_of(store, name) or ensure_user(store, ADMIN)
    elif user_name == ADMIN:
        user = ensure_user(store, ADMIN)
    else:
        user = get_user(store, user_name)
    if session := find_session(store, user, name):
        return user, session["id"]
    if _owner_of(store, name):  # an empty workspace in its place would look like lost work
        raise CarrelError(
            "not_found",
            f"The session {quoted(name)} is in the trash, or is not open to {quoted(user.name)}.",
            "`carrel trash` restores a deleted session. `--user` names another user to act as.",
        )
    if not create:
        hint = "Give a session's id or its external_id, and --user if it is not admin's."
        raise CarrelError("not_found", f"There is no session {quoted(name)}.", hint)
    session, _ = create_session(store, user, external_id=name, name=name)
    return user, session["id"]


def _owner_of(store: Store, session_id: str) -> User | None:
    query = select(users).join(sessions, sessions.c.owner_id == users.c.id).where(sessions.c.id == session_id)
    with store.db.read() as connection:
        return first_user(connection, query)
