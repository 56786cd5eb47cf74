"""Users: adding, finding and listing them, and setting their passwords."""

import unicodedata
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, delete, insert, select, update

from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import each_row, first_row
from carrel.db.schema import tokens, users
from carrel.db.stored_values import check_label, new_id
from carrel.errors import CarrelError, quoted
from carrel.results.accounts import UserInfo
from carrel.store import Store

ADMIN = "admin"
MIN_PASSWORD_CHARS = 8


@dataclass(frozen=True, slots=True)
class User:
    """A person or application that owns cases and sessions."""

    id: str
    name: str
    is_admin: bool


class _UserRow(NamedTuple):
    id: str
    name: str
    is_admin: bool
    password_hash: str | None
    created_at: int


def add_user(store: Store, name: str, *, admin: bool = False) -> User:
    """Add a user who has no password or token yet. A name that is taken is refused."""
    with users_locked(store):
        if find_user(store, name):
            hint = "Choose another name, or make a new token for that user."
            raise CarrelError(
                "already_exists", f"There is a user {quoted(name)} already.", hint, existing=name
            )
        return _insert_user(store, name, admin)


def ensure_user(store: Store, name: str) -> User:
    """The user of that name, made without credentials if need be. Only `admin` is made an admin."""
    if user := find_user(store, name):
        return user
    with users_locked(store):
        return find_user(store, name) or _insert_user(store, name, name == ADMIN)


def users_locked(store: Store) -> AbstractContextManager[None]:
    """The lock during which nobody else adds or removes a user."""
    return store.lock("users")


def name_key(name: str) -> str:
    """A key that is the same for names which differ only in case or Unicode form.

    This is Unicode's "compatibility caseless match".
    """
    if name.isascii():
        return name.lower()
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFD", name).casefold())
    return unicodedata.normalize("NFKD", folded.casefold())


def names_in_use(store: Store) -> list[str]:
    """Every user's name. `admin` is always among them, since Carrel makes that user whenever it needs one."""
    with store.db.read() as connection:
        return [*connection.scalars(select(users.c.name)).all(), ADMIN]


def first_user(connection: Connection, query: Select[*tuple[Any, ...]]) -> User | None:
    """The first user that a `select(users)` finds."""
    row = first_row(_UserRow, connection.execute(query))
    if row is None:
        return None
    return User(row.id, row.name, row.is_admin)


def find_user(store: Store, name: str) -> User | None:
    """The user with exactly this name, or None."""
    check_label("name", name)
    with store.db.read() as connection:
        return first_user(connection, select(users).where(users.c.name == name))


def get_user(store: Store, name: str) -> User:
    """The user with exactly this name. An unknown name is refused."""
    if user := find_user(store, name):
        return user
    raise CarrelError(
        "not_found", f"There is no user {quoted(name)}.", "Check the spelling, or have an admin add the user."
    )


def stored_name(store: Store, typed: str) -> str:
    """The name that a person means: `bob` for `Bob`, if only one user has such a name. Otherwise what they typed."""
    if find_user(store, typed):
        return typed
    key = name_key(typed)
    alike = {name for name in names_in_use(store) if name_key(name) == key}
    return alike.pop() if len(alike) == 1 else typed


def list_users(store: Store) -> list[UserInfo]:
    with store.db.read() as connection:
        rows = each_row(_UserRow, connection.execute(select(users).order_by(users.c.name)))
        return [_user_info(row) for row in rows]


def page_of_users(store: Store, paging: Paging) -> Page[UserInfo]:
    with store.db.read() as connection:
        return paging.fetch_rows(connection, select(users).order_by(users.c.name), _UserRow, _user_info)


def name_of_user(store: Store, user_id: str) -> str:
    """The name of the user with this id. It is empty if there is none."""
    with store.db.read() as connection:
        return str(connection.scalar(select(users.c.name).where(users.c.id == user_id)) or "")


def check_new_password(password: str) -> None:
    """Refuse a new password that is too short or too long, or that holds a character which cannot be stored."""
    check_label("password", password)
    if len(password) < MIN_PASSWORD_CHARS:
        raise CarrelError(
            "invalid_argument", "The password is too short.", f"Use at least {MIN_PASSWORD_CHARS} characters."
        )


def set_password(store: Store, user: User, password: str) -> None:
    """Set a user's password. That ends their sign-ins, and their links for signing in."""
    from argon2 import PasswordHasher

    check_new_password(password)
    digest = PasswordHasher().hash(password)
    is_sign_in = tokens.c.kind.in_(("browser", "link"))
    with store.db.write() as connection:
        connection.execute(update(users).where(users.c.id == user.id).values(password_hash=digest))
        connection.execute(delete(tokens).where(tokens.c.user_id == user.id, is_sign_in))


def _insert_user(store: Store, name: str, admin: bool) -> User:
    check_label("name", name, required=True)
    if name != name.strip() or not name.isprintable():
        raise CarrelError(
            "invalid_argument",
            f"The name {quoted(name)} has a control character, or a space at one end.",
            "Use letters, digits and punctuation.",
        )
    if name != ADMIN:
        _refuse_look_alike(store, name)
    user = User(new_id("user"), name, admin)
    with store.db.write() as connection:
        connection.execute(insert(users).values(id=user.id, name=name, is_admin=admin, created_at=now_ms()))
    return user


def _refuse_look_alike(store: Store, name: str) -> None:
    """Refuse a name that differs from another user's only in case or Unicode form.

    No index can do this, because a database of an earlier release may hold such pairs.
    """
    key = name_key(name)
    for taken in names_in_use(store):
        if name_key(taken) == key:
            raise CarrelError(
                "already_exists",
                f"{quoted(name)} differs from the user {quoted(taken)} only in case or Unicode form.",
                "Choose another name, or use that user.",
                existing=taken,
            )


def _user_info(row: _UserRow) -> UserInfo:
    return UserInfo(
        id=row.id,
        name=row.name,
        is_admin=row.is_admin,
        has_password=row.password_hash is not None,
        created_at=rfc3339(row.created_at),
    )
