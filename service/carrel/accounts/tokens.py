"""Tokens, and the `Caller` that each stands for: issuing, checking, listing and revoking them.

Only a token's digest is stored, and every call looks its token up afresh. `authenticate` does that by itself.
`workspaces/access.py` extends `CALLER_QUERY` instead, to check the token and the workspace in one query.
"""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, and_, bindparam, delete, insert, select, update

from carrel import audit
from carrel.accounts.scopes import pack_rights, rights_of, unpack_rights
from carrel.accounts.users import User
from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.reference_tables import loans
from carrel.db.rows import one_row
from carrel.db.schema import tokens, users
from carrel.db.stored_values import check_label, new_id
from carrel.errors import CarrelError
from carrel.jail import WHOLE, Scope
from carrel.results.accounts import NewToken, Rights, TokenInfo
from carrel.store import Store

TokenKind = Literal["user", "session", "browser", "link"]
"""A `browser` token is the web page's cookie. A `link` only signs in, once, and is no bearer token."""


@dataclass(frozen=True, slots=True)
class Caller:
    """Who is calling. With a `session_id` it is an agent, which reaches that session alone."""

    user: User
    token_id: str | None = None
    session_id: str | None = None
    read_only: bool = False
    scope: Scope = WHOLE
    """The paths that the caller may read and write. The jail enforces it."""
    messages: bool = True
    """Whether the caller may read and add the session's messages."""

    def rights(self) -> Rights:
        return rights_of(self.scope, self.messages)

    def require_messages(self) -> None:
        """Refuse a token that may not use messages."""
        if not self.messages:
            raise CarrelError(
                "forbidden",
                "This token may neither read nor add messages.",
                "Ask for a token that is made with `messages: true`.",
                for_programs=True,
            )

    def require_user(self) -> User:
        """Refuse an agent's token, and else return the user."""
        if self.session_id is not None:
            raise CarrelError(
                "forbidden",
                "A session token reaches only its session's tools, messages and workspace.",
                "Use a user's token for this.",
            )
        return self.user

    def require_admin(self) -> User:
        """Refuse all but an admin's own token, and return that user."""
        if not self.require_user().is_admin:
            raise CarrelError(
                "forbidden", "Only an admin may do this.", "Use an admin's token.", for_programs=True
            )
        return self.user

    def require_writable(self) -> None:
        """Refuse a read-only caller."""
        if self.read_only:
            raise CarrelError(
                "read_only",
                "This access is read-only, so nothing was changed.",
                "You can list, read and search. To change something, ask for a token that may write.",
            )


@dataclass(frozen=True, slots=True)
class StoredToken:
    """A token by its digest, for a caller who has proved their right to it in another way, as by OAuth."""

    digest: str


class TokenRow(NamedTuple):
    """What is stored about a token, as far as its maker may see it."""

    id: str
    name: str | None
    scope: str | None
    read_only: bool
    created_at: int
    expires_at: int | None


class _CallerRow(NamedTuple):
    """`CALLER_COLUMNS`, in their order, as the driver gives them. SQLite gives 0 or 1 for a boolean."""

    user_id: str
    user_name: str
    is_admin: int
    token_id: str
    session_id: str | None
    read_only: int
    expires_at: int | None
    scope: str | None


CALLER_COLUMNS = (
    users.c.id,
    users.c.name,
    users.c.is_admin,
    tokens.c.id,
    tokens.c.session_id,
    tokens.c.read_only,
    tokens.c.expires_at,
    tokens.c.scope,
)
CALLER_QUERY = (
    select(*CALLER_COLUMNS)
    .select_from(tokens.join(users))
    .where(tokens.c.digest == bindparam("digest"), tokens.c.kind != "link")
)


def new_secret() -> str:
    """A secret of 256 random bits, in the form that the log knows to hide."""
    return "carrel_" + secrets.token_urlsafe(32)


def hash_token(token: str) -> str:
    """The digest under which a token is stored. A fast hash is enough, since a token has 256 random bits."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def authenticate(store: Store, token: str) -> Caller:
    """The caller that a bearer token stands for. One that is unknown, revoked or expired is refused."""
    return caller_from(store.db.direct((CALLER_QUERY, {"digest": hash_token(token)})))


def caller_from(columns: Sequence[Any] | None) -> Caller:
    """The caller in a row that starts with `CALLER_COLUMNS`. A missing row or an expired token is refused."""
    if columns is None:
        raise unauthorized("The token is unknown or was revoked.")
    row = _CallerRow._make(columns[: len(CALLER_COLUMNS)])
    audit.note_caller(row.user_id, row.user_name, row.token_id)
    if row.expires_at is not None and row.expires_at <= now_ms():
        raise unauthorized("The token has expired.")
    user = User(row.user_id, row.user_name, bool(row.is_admin))
    scope, messages = unpack_rights(row.scope)
    return Caller(user, row.token_id, row.session_id, bool(row.read_only), scope, messages)


def unauthorized(detail: str) -> CarrelError:
    """The refusal of a token, with a hint on how to get one."""
    return CarrelError(
        "unauthorized",
        detail,
        "Send `Authorization: Bearer TOKEN`. A session's user, or `carrel users token NAME`, makes a new one.",
        for_programs=True,
    )


def issue_token(
    store: Store,
    user: User,
    kind: TokenKind = "user",
    *,
    session_id: str | None = None,
    read_only: bool = False,
    expires_in: float | None = None,
    name: str | None = None,
    scope: Scope = WHOLE,
    messages: bool | None = None,
) -> NewToken:
    """Make a token for a user or, with `session_id`, for an agent. Only the answer holds its secret.

    A narrow token may not use messages unless `messages` says so. They quote files, and whoever adds one speaks as
    the user.
    """
    check_label("name", name)
    if messages is None:
        messages = scope is WHOLE
    token = new_secret()
    now = now_ms()
    new = insert(tokens).values(
        id=new_id("token"),
        digest=hash_token(token),
        kind=kind,
        user_id=user.id,
        session_id=session_id,
        read_only=read_only,
        name=name,
        scope=pack_rights(scope, messages),
        created_at=now,
        expires_at=None if expires_in is None else now + int(expires_in * 1000),
    )
    with store.db.write() as connection:
        row = one_row(TokenRow, connection.execute(new.returning(tokens)))
    return NewToken(**_token_info(row), token=token)


def list_session_tokens(store: Store, session_id: str, paging: Paging) -> Page[TokenInfo]:
    query = select(tokens).where(tokens.c.session_id == session_id).order_by(tokens.c.id.desc())
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query, TokenRow, _token_info)


def list_own_tokens(store: Store, user: User, paging: Paging) -> Page[TokenInfo]:
    """The tokens that act as this user, whoever made them."""
    query = select(tokens).where(tokens.c.user_id == user.id, tokens.c.kind == "user")
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query.order_by(tokens.c.id.desc()), TokenRow, _token_info)


def revoke_own_token(store: Store, user: User, token_id: str) -> None:
    """End one of those that `list_own_tokens` gives."""
    _revoke(store, token_id, and_(tokens.c.user_id == user.id, tokens.c.kind == "user"))


def token_makers(store: Store, session_id: str) -> dict[str, str]:
    """The name of the user who made each of a session's tokens, by the token's id."""
    query = select(tokens.c.id, users.c.name).join(users).where(tokens.c.session_id == session_id)
    with store.db.read() as connection:
        return dict(connection.execute(query).all())


def revoke_token(store: Store, token_id: str, *, session_id: str | None = None) -> None:
    """End one token of that session or, with no session, one token that has none."""
    _revoke(store, token_id, tokens.c.session_id == session_id)


def _revoke(store: Store, token_id: str, is_callers: ColumnElement[bool]) -> None:
    check_label("token_id", token_id)
    deletion = delete(tokens).where(tokens.c.id == token_id, is_callers)
    with store.db.write() as connection:
        if not connection.execute(deletion).rowcount:
            raise CarrelError(
                "not_found",
                "There is no such token.",
                "List the session's tokens for their ids.",
                for_programs=True,
            )


def revoke_user(store: Store, user: User) -> int:
    """End all of a user's access: every token, those of agents too, the password, and what they have lent.

    Returns the number of tokens.
    """
    with store.db.write() as connection:
        connection.execute(update(users).where(users.c.id == user.id).values(password_hash=None))
        connection.execute(delete(loans).where(loans.c.user_id == user.id))
        return connection.execute(delete(tokens).where(tokens.c.user_id == user.id)).rowcount


def _token_info(row: TokenRow) -> TokenInfo:
    scope, messages = unpack_rights(row.scope)
    return TokenInfo(
        id=row.id,
        name=row.name,
        **rights_of(scope, messages),
        read_only=row.read_only,
        created_at=rfc3339(row.created_at),
        expires_at=None if row.expires_at is None else rfc3339(row.expires_at),
    )
