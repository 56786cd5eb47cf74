"""Signing in to the web page, with a one-time link, a password or a user's token.

Each `sign_in_with_…` returns a new `browser` token, which the page keeps in a cookie and gives to `signed_in`.
Failed attempts are limited for each name, and for each network address.
"""

import secrets
import threading
from functools import cache

from sqlalchemy import delete, select

from carrel.accounts.tokens import CALLER_QUERY, Caller, caller_from, hash_token, issue_token
from carrel.accounts.users import User, find_user, first_user, name_key, set_password, stored_name
from carrel.clock import now_ms
from carrel.db import counters
from carrel.db.schema import tokens, users
from carrel.errors import CarrelError
from carrel.store import Store

LINK_PATH = "/sign-in/link"
LINK_HOURS = 24
_WINDOW_SECONDS = 15 * 60
_NAMES_AT_AN_ADDRESS = 10  # an office shares one, and must not be locked out by one forgetful user
_BY_TOKEN = "by token"  # the name of a browser token that was given for a user's token
_BROWSER_CALLER = CALLER_QUERY.where(tokens.c.kind == "browser")
_USER_CALLER = CALLER_QUERY.where(tokens.c.kind == "user")
_hashing = threading.Semaphore(2)  # each check takes 64 MiB, and anyone may ask for one


def sign_in_link_path(store: Store, user: User) -> str:
    """The path and query of a link that signs the user in once, within `LINK_HOURS`."""
    code = issue_token(store, user, "link", expires_in=LINK_HOURS * 3600)["token"]
    return f"{LINK_PATH}?code={code}"


def sign_in_with_link(store: Store, code: str) -> str:
    """Sign in with the code of a link, which is used up by that."""
    spend = delete(tokens).where(
        tokens.c.digest == hash_token(code), tokens.c.kind == "link", tokens.c.expires_at > now_ms()
    )
    with store.db.write() as connection:
        user_id = connection.scalar(spend.returning(tokens.c.user_id))
        user = first_user(connection, select(users).where(users.c.id == user_id))
    if user is None:
        raise CarrelError(
            "unauthorized", "This link has been used, or has expired.", "Sign in with a password or a token."
        )
    return _issue_browser_token(store, user)


def sign_in_with_password(store: Store, name: str, password: str, address: str) -> str:
    """Sign in with a name and password. `address` is where the request came from."""
    if user := _verify_password(store, name, password, address):
        return _issue_browser_token(store, user)
    raise CarrelError(
        "unauthorized",
        "The name or the password is wrong.",
        "Try again, sign in with a token, or ask an admin for a new password.",
    )


def sign_in_with_token(store: Store, token: str, address: str) -> str:
    """Sign in with a user's token.

    A token cannot be guessed, so a right one gets in even while passwords are held off.
    """
    try:
        caller = caller_from(store.db.direct((_USER_CALLER, {"digest": hash_token(token)})))
    except CarrelError as error:
        if error.code != "unauthorized":
            raise
        _count_attempt_from(store, address)
        raise CarrelError(
            "unauthorized",
            "That is not a user's token, or it was revoked.",
            "An agent's token does not sign in. An admin can give you a new one of your own.",
        ) from None
    return _issue_browser_token(store, caller.user, _BY_TOKEN)


def signed_in(store: Store, token: str) -> Caller:
    """The caller whose cookie holds this `browser` token. No other kind of token is accepted."""
    return caller_from(store.db.direct((_BROWSER_CALLER, {"digest": hash_token(token)})))


def sign_out(store: Store, token: str) -> None:
    with store.db.write() as connection:
        connection.execute(
            delete(tokens).where(tokens.c.digest == hash_token(token), tokens.c.kind == "browser")
        )


def has_password(store: Store, user: User) -> bool:
    return _password_hash(store, user) is not None


def needs_current_password(store: Store, caller: Caller) -> bool:
    """Whether the caller must give their password in order to change it.

    They need not if they have none, or have just signed in with a token. That is how a forgotten one is replaced.
    """
    just_now = tokens.c.created_at > now_ms() - _WINDOW_SECONDS * 1000
    proof = select(tokens.c.id).where(tokens.c.id == caller.token_id, tokens.c.name == _BY_TOKEN, just_now)
    with store.db.read() as connection:
        is_proven = connection.scalar(proof)
    return not is_proven and has_password(store, caller.user)


def change_password(store: Store, caller: Caller, current: str, new: str, address: str) -> str:
    """Change the caller's own password. That ends all their sign-ins, so it returns a new token to go on with."""
    _require_current_password(store, caller, current, address)
    set_password(store, caller.user, new)
    return _issue_browser_token(store, caller.user)


def issue_own_token(
    store: Store, caller: Caller, current: str, address: str, *, name: str | None, expires_in: float | None
) -> str:
    """Make a user's token for the caller. A token can replace the password, so it takes the same proof."""
    _require_current_password(store, caller, current, address)
    return issue_token(store, caller.user, name=name, expires_in=expires_in)["token"]


def admin_without_password(store: Store) -> str | None:
    """The name of the oldest admin, for as long as no admin has a password."""
    query = select(users.c.name, users.c.password_hash).where(users.c.is_admin).order_by(users.c.created_at)
    with store.db.read() as connection:
        digests: dict[str, str | None] = dict(connection.execute(query).all())
    return None if any(digests.values()) else next(iter(digests), None)


def _require_current_password(store: Store, caller: Caller, current: str, address: str) -> None:
    if not needs_current_password(store, caller):
        return
    if _verify_password(store, caller.user.name, current, address) is None:
        raise CarrelError(
            "forbidden", "The current password is wrong.", "Try again, sign in with a token, or ask an admin."
        )


def _issue_browser_token(store: Store, user: User, token_name: str | None = None) -> str:
    seconds = store.settings.sign_in_hours * 3600
    return issue_token(store, user, "browser", expires_in=seconds, name=token_name)["token"]


def _verify_password(store: Store, name: str, password: str, address: str) -> User | None:
    """Count an attempt, and return the user if the password is theirs.

    The attempt counts before it is checked, so guesses that are sent at once cannot outrun the limit.
    """
    from argon2 import PasswordHasher
    from argon2.exceptions import InvalidHashError, VerificationError

    _count_attempt_from(store, address)
    user = find_user(store, stored_name(store, name))
    digest = _password_hash(store, user) if user else None
    # All spellings of a name share one count, and a new password starts a new one.
    by_name = _counter_name("name", f"{name_key(name)} {digest}")
    try:
        _count_attempt(store, by_name, store.settings.sign_in_attempts)
    except CarrelError:
        _uncount_attempt_from(store, address)  # one user who keeps trying must not lock their neighbours out
        raise
    try:
        with _hashing:
            PasswordHasher().verify(digest or _decoy_hash(), password.encode(errors="replace"))
    except (VerificationError, InvalidHashError):
        return None
    counters.reset(store.db, by_name)
    _uncount_attempt_from(store, address)
    return user


def _count_attempt_from(store: Store, address: str) -> None:
    limit = store.settings.sign_in_attempts * _NAMES_AT_AN_ADDRESS
    _count_attempt(store, _counter_name("address", address), limit)


def _uncount_attempt_from(store: Store, address: str) -> None:
    counters.count(store.db, _counter_name("address", address), seconds=_WINDOW_SECONDS, by=-1)


def _count_attempt(store: Store, counter: str, limit: int) -> None:
    if counters.count(store.db, counter, seconds=_WINDOW_SECONDS) > limit:
        raise CarrelError(
            "rate_limited",
            "There have been too many failed sign-ins.",
            f"Wait {_WINDOW_SECONDS // 60} minutes, or sign in with a token.",
            retry_after=_WINDOW_SECONDS,
        )


def _counter_name(kind: str, value: str) -> str:
    """The name of the counter for a user's name or an address.

    The value is hashed, because people type their password into the name's field.
    """
    return f"sign-in {kind} {hash_token(value)}"


def _password_hash(store: Store, user: User) -> str | None:
    with store.db.read() as connection:
        digest: str | None = connection.scalar(select(users.c.password_hash).where(users.c.id == user.id))
    return digest


@cache
def _decoy_hash() -> str:
    """A hash to check in place of a missing one, so that the time taken does not tell which names exist."""
    from argon2 import PasswordHasher

    return PasswordHasher().hash(secrets.token_bytes(32))
