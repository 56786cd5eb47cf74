"""Users."""

import unicodedata
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, select, update

from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import tokens, users
from carrel.db.stored_values import check_label, new_id
from carrel.errors import CarrelError, quoted
from carrel.results.accounts import UserInfo
from carrel.store import Store

ADMIN = "admin"
MIN_PASSWORD_CHARS = 8


@dataclass(frozen=True, slots=True)
class User:
    id: str
    name: str
    is_admin: bool


def add_user(store: Store, name: str, *, admin: bool = False) -> User:
    with users_locked(store):
        if find_user(store, name):
            hint = "Choose another name, or make a new token for that user."
            raise CarrelError(
                "already_exists", f"There is a user {quoted(name)} already.", hint, existing=name
            )
        return _insert(store, name, admin)


def ensure_user(store: Store, name: str) -> User:
    """The user of that name, made without credentials if need be. Only `admin` is made an admin."""
    if user := find_user(store, name):
        return user
    with users_locked(store):
        return find_user(store, name) or _insert(store, name, name == ADMIN)


def users_locked(store: Store) -> AbstractContextManager[None]:
    """Nobody else adds or removes a user meanwhile."""
    return store.lock("users")


def name_key(name: str) -> str:
    """The same for names that differ only in case or Unicode form: Unicode's "compatibility caseless match"."""
    if name.isascii():
        return name.lower()
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFD", name).casefold())
    return unicodedata.normalize("NFKD", folded.casefold())


def names_in_use(store: Store) -> list[str]:
    """`admin` always is, since Carrel makes that user whenever it needs one."""
    with store.db.read() as connection:
        return [*connection.scalars(select(users.c.name)).all(), ADMIN]


def find_user(store: Store, name: str) -> User | None:
    check_label("name", name)
    with store.db.read() as connection:
        row = connection.execute(select(users).where(users.c.name == name)).first()
    return User(row.id, row.name, row.is_admin) if row else None


def get_user(store: Store, name: str) -> User:
    if user := find_user(store, name):
        return user
    raise CarrelError(
        "not_found", f"There is no user {quoted(name)}.", "Check the spelling, or have an admin add the user."
    )


def list_users(store: Store) -> list[UserInfo]:
    with store.db.read() as connection:
        return [_info(row) for row in connection.execute(select(users).order_by(users.c.name))]


def page_of_users(store: Store, paging: Paging) -> Page[UserInfo]:
    with store.db.read() as connection:
        return paging.fetch(connection, select(users).order_by(users.c.name), _info)


def name_of_user(store: Store, user_id: str) -> str:
    with store.db.read() as connection:
        return str(connection.scalar(select(users.c.name).where(users.c.id == user_id)) or "")


def check_password(password: str) -> None:
    check_label("password", password)
    if len(password) < MIN_PASSWORD_CHARS:
        raise CarrelError(
            "invalid_argument", "The password is too short.", f"Use at least {MIN_PASSWORD_CHARS} characters."
        )


def set_password(store: Store, user: User, password: str) -> None:
    """It ends the user's sign-ins, and their links for signing in."""
    from argon2 import PasswordHasher

    check_password(password)
    digest, ways_in = PasswordHasher().hash(password), tokens.c.kind.in_(("browser", "link"))
    with store.db.write() as connection:
        connection.execute(update(users).where(users.c.id == user.id).values(password_hash=digest))
        connection.execute(delete(tokens).where(tokens.c.user_id == user.id, ways_in))


def _insert(store: Store, name: str, admin: bool) -> User:
    check_label("name", name, required=True)
    if name != name.strip() or not name.isprintable():
        raise CarrelError(
            "invalid_argument",
            f"The name {quoted(name)} has a control character, or a space at one end.",
            "Use letters, digits and punctuation.",
        )
    if name != ADMIN:
        _refuse_twin(store, name)
    user = User(new_id("user"), name, admin)
    with store.db.write() as connection:
        connection.execute(insert(users).values(id=user.id, name=name, is_admin=admin, created_at=now_ms()))
    return user


def _refuse_twin(store: Store, name: str) -> None:
    """No index can do this, because a database of an earlier release may hold twins."""
    key = name_key(name)
    for taken in names_in_use(store):
        if name_key(taken) == key:
            raise CarrelError(
                "already_exists",
                f"{quoted(name)} differs from the user {quoted(taken)} only in case or Unicode form.",
                "Choose another name, or use that user.",
                existing=taken,
            )


def _info(row: Any) -> UserInfo:
    return UserInfo(
        id=row.id,
        name=row.name,
        is_admin=row.is_admin,
        has_password=row.password_hash is not None,
        created_at=rfc3339(row.created_at),
    )
