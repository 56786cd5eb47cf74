"""Connecting an application to a case or a new lone session, and listing and ending a user's connections.

A connection is a new session with an ordinary token, so the rules of access need know nothing of OAuth.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import delete, select
from typing_extensions import TypedDict

from carrel.accounts.oauth.addresses import destination_of
from carrel.accounts.oauth.authorization import AuthorizationRequest
from carrel.accounts.oauth.grants import CODE_SECONDS, issue_code
from carrel.accounts.scopes import unpack_rights
from carrel.accounts.tokens import Caller, issue_token
from carrel.accounts.users import User
from carrel.cases.sessions import create_session
from carrel.clock import now_ms, rfc3339
from carrel.db.oauth_tables import oauth_connections
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import cases, sessions, tokens
from carrel.db.stored_values import check_label
from carrel.jail import WHOLE
from carrel.store import Store
from carrel.workspaces.access import reach_case


class Consent(NamedTuple):
    """What a person allows. Without a case it is a new lone session, and without folders all of them."""

    case_id: str | None = None
    read_only: bool = False
    read: Sequence[str] = ()
    write: Sequence[str] = ()


class ConnectionInfo(TypedDict):
    id: str
    name: str
    destination: str
    session_id: str
    case_title: str | None
    read_only: bool
    read: list[str] | None
    write: list[str] | None
    created_at: str
    refreshed_at: str | None


class _ConnectionRow(NamedTuple):
    id: str
    name: str
    redirect_uri: str
    session_id: str
    title: str | None
    read_only: bool
    scope: str | None
    created_at: int
    refreshed_at: int | None


_CONNECTIONS = select(
    tokens, *oauth_connections.c["redirect_uri", "refreshed_at"], cases.c.title
).select_from(
    oauth_connections.join(tokens).join(sessions).outerjoin(cases, cases.c.id == sessions.c.case_id)
)


def connect(store: Store, user: User, request: AuthorizationRequest, consent: Consent) -> str:
    """Give the request's client what the user has allowed. Returns the code to send to it."""
    request.check()
    scope = WHOLE
    if consent.case_id is not None:
        case = reach_case(store, Caller(user), consent.case_id)
        scope = case.narrowed_to(
            list(consent.read) or None, list(consent.write) or None, read_only=consent.read_only
        )
    session, _ = create_session(store, user, case_id=consent.case_id, name=request.client.name)
    token = issue_token(
        store,
        user,
        "session",
        session_id=session["id"],
        read_only=consent.read_only,
        expires_in=CODE_SECONDS,
        name=request.client.name,
        scope=scope,
    )
    return issue_code(store, request, token["id"])


def list_connections(store: Store, user: User, paging: Paging) -> Page[ConnectionInfo]:
    """The connections that the user has made and that still work, the newest first."""
    query = _CONNECTIONS.where(tokens.c.user_id == user.id, tokens.c.expires_at > now_ms())
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query.order_by(tokens.c.id.desc()), _ConnectionRow, _describe)


def end_connection(store: Store, user: User, connection_id: str) -> bool:
    """End one of the user's connections, whose session and files stay. Returns False if they have no such one."""
    check_label("connection", connection_id)
    its_token = select(oauth_connections.c.token_id).where(oauth_connections.c.token_id == connection_id)
    deletion = delete(tokens).where(tokens.c.id.in_(its_token), tokens.c.user_id == user.id)
    with store.db.write() as connection:
        return bool(connection.execute(deletion).rowcount)


def _describe(row: _ConnectionRow) -> ConnectionInfo:
    scope, _ = unpack_rights(row.scope)
    return ConnectionInfo(
        id=row.id,
        name=row.name,
        destination=destination_of(row.redirect_uri),
        session_id=row.session_id,
        case_title=row.title,
        read_only=row.read_only,
        read=[*scope.readable.paths, *scope.references] if scope.hides else None,
        write=scope.write,
        created_at=rfc3339(row.created_at),
        refreshed_at=None if row.refreshed_at is None else rfc3339(row.refreshed_at),
    )
