"""The session that a command names, when it runs on the data directory itself and so holds no token."""

from sqlalchemy import select

from carrel.accounts.users import ADMIN, User, ensure_user, get_user
from carrel.cases.sessions import create_session, find_session
from carrel.db.schema import sessions, users
from carrel.db.stored_values import check_label
from carrel.errors import CarrelError, quoted
from carrel.store import Store


def local_session(
    store: Store, name: str, user_name: str | None = None, *, create: bool = True
) -> tuple[User, str]:
    """The user to act as, and the id of the session with this id or `external_id`, made if need be.

    With no user named, a session's id acts as its owner, and any other name as `admin`.
    """
    check_label("session", name, required=True)
    if user_name is None:
        user = _owner_of(store, name) or ensure_user(store, ADMIN)
    else:
        user = ensure_user(store, ADMIN) if user_name == ADMIN else get_user(store, user_name)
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
    return user, create_session(store, user, external_id=name, name=name)[0]["id"]


def _owner_of(store: Store, session_id: str) -> User | None:
    query = select(users).join(sessions, sessions.c.owner_id == users.c.id).where(sessions.c.id == session_id)
    with store.db.read() as connection:
        row = connection.execute(query).first()
    return User(row.id, row.name, row.is_admin) if row else None
