"""Signing in to the web page. Each way in gives a `browser` token, which the page keeps in a cookie."""

import secrets
import threading
from functools import cache

from sqlalchemy import delete, select

from carrel.accounts.tokens import CALLER_QUERY, Caller, caller_from, hash_token, issue_token
from carrel.accounts.users import User, find_user, set_password
from carrel.clock import now_ms
from carrel.db import counters
from carrel.db.schema import tokens, users
from carrel.errors import CarrelError
from carrel.store import Store

LINK_PATH = "/sign-in/link"
LINK_HOURS = 24
_WINDOW_SECONDS = 15 * 60
_NAMES_AT_AN_ADDRESS = 10  # an office shares one, and must not be locked out by one forgetful user
_BY_TOKEN = "by token"
_BY_KIND = {kind: CALLER_QUERY.where(tokens.c.kind == kind) for kind in ("browser", "user")}
_hashing = threading.Semaphore(2)  # each check takes 64 MiB, and anyone may ask for one


def sign_in_link_path(store: Store, user: User) -> str:
    """The path and query of a link that signs the user in once, within `LINK_HOURS`."""
    return f"{LINK_PATH}?code={issue_token(store, user, 'link', expires_in=LINK_HOURS * 3600)['token']}"


def sign_in_with_link(store: Store, code: str) -> str:
    spend = delete(tokens).where(
        tokens.c.digest == hash_token(code), tokens.c.kind == "link", tokens.c.expires_at > now_ms()
    )
    with store.db.write() as connection:
        user_id = connection.scalar(spend.returning(tokens.c.user_id))
        row = connection.execute(select(users).where(users.c.id == user_id)).first()
    if row is None:
        raise CarrelError(
            "unauthorized", "This link has been used, or has expired.", "Sign in with a password or a token."
        )
    return _start(store, User(row.id, row.name, row.is_admin))


def sign_in_with_password(store: Store, name: str, password: str, address: str) -> str:
    if user := _check_password(store, name, password, address):
        return _start(store, user)
    raise CarrelError(
        "unauthorized",
        "The name or the password is wrong.",
        "Try again, sign in with a token, or ask an admin for a new password.",
    )


def sign_in_with_token(store: Store, token: str, address: str) -> str:
    """A token cannot be guessed, so a right one gets in even while passwords are held off."""
    try:
        caller = caller_from(store.db.direct((_BY_KIND["user"], {"digest": hash_token(token)})))
    except CarrelError as error:
        if error.code != "unauthorized":
            raise
        _count_at(store, address)
        raise CarrelError(
            "unauthorized",
            "That is not a user's token, or it was revoked.",
            "An agent's token does not sign in. An admin can give you a new one of your own.",
        ) from None
    return _start(store, caller.user, _BY_TOKEN)


def signed_in(store: Store, token: str) -> Caller:
    """Whose sign-in this is. No other kind of token counts as one."""
    return caller_from(store.db.direct((_BY_KIND["browser"], {"digest": hash_token(token)})))


def sign_out(store: Store, token: str) -> None:
    with store.db.write() as connection:
        connection.execute(
            delete(tokens).where(tokens.c.digest == hash_token(token), tokens.c.kind == "browser")
        )


def has_password(store: Store, user: User) -> bool:
    return _password_hash(store, user) is not None


def needs_current_password(store: Store, caller: Caller) -> bool:
    """Not if there is none, or if a token has just shown who they are: that is how a forgotten one is replaced."""
    just_now = tokens.c.created_at > now_ms() - _WINDOW_SECONDS * 1000
    proof = select(tokens.c.id).where(tokens.c.id == caller.token_id, tokens.c.name == _BY_TOKEN, just_now)
    with store.db.read() as connection:
        is_proven = connection.scalar(proof)
    return not is_proven and has_password(store, caller.user)


def change_password(store: Store, caller: Caller, current: str, new: str, address: str) -> str:
    """A user's own change. It ends all their sign-ins, and returns one to go on with."""
    user = caller.user
    if needs_current_password(store, caller) and not _check_password(store, user.name, current, address):
        raise CarrelError(
            "forbidden", "The current password is wrong.", "Try again, sign in with a token, or ask an admin."
        )
    set_password(store, user, new)
    return _start(store, user)


def _start(store: Store, user: User, how: str | None = None) -> str:
    seconds = store.settings.sign_in_hours * 3600
    return issue_token(store, user, "browser", expires_in=seconds, name=how)["token"]


def _check_password(store: Store, name: str, password: str, address: str) -> User | None:
    """An attempt counts before it is checked, so guesses sent at once cannot outrun the limit."""
    from argon2 import PasswordHasher
    from argon2.exceptions import InvalidHashError, VerificationError

    _count_at(store, address)
    user = find_user(store, name)
    digest = user and _password_hash(store, user)
    by_name = _counter("name", f"{name} {digest}")  # a new password starts a new count
    try:
        _count_attempt(store, by_name, store.settings.sign_in_attempts)
    except CarrelError:
        _excuse(store, address)  # one user who keeps trying must not lock their neighbours out
        raise
    try:
        with _hashing:
            PasswordHasher().verify(digest or _decoy(), password.encode(errors="replace"))
    except (VerificationError, InvalidHashError):
        return None
    counters.reset(store.db, by_name)
    _excuse(store, address)
    return user


def _count_at(store: Store, address: str) -> None:
    most = store.settings.sign_in_attempts * _NAMES_AT_AN_ADDRESS
    _count_attempt(store, _counter("address", address), most)


def _excuse(store: Store, address: str) -> None:
    counters.count(store.db, _counter("address", address), seconds=_WINDOW_SECONDS, by=-1)


def _count_attempt(store: Store, counter: str, most: int) -> None:
    if counters.count(store.db, counter, seconds=_WINDOW_SECONDS) > most:
        raise CarrelError(
            "rate_limited",
            "There have been too many failed sign-ins.",
            f"Wait {_WINDOW_SECONDS // 60} minutes, or sign in with a token.",
            retry_after=_WINDOW_SECONDS,
        )


def _counter(kind: str, value: str) -> str:
    """Hashed, because people type their password into the name's field."""
    return f"sign-in {kind} {hash_token(value)}"


def _password_hash(store: Store, user: User) -> str | None:
    with store.db.read() as connection:
        digest: str | None = connection.scalar(select(users.c.password_hash).where(users.c.id == user.id))
    return digest


@cache
def _decoy() -> str:
    """Checked in place of a missing password, so that the time taken does not tell which names exist."""
    from argon2 import PasswordHasher

    return PasswordHasher().hash(secrets.token_bytes(32))
