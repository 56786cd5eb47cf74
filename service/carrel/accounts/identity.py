"""Tells a caller who they are: their user, their token, and what it may do."""

from typing import NamedTuple

from sqlalchemy import select

from carrel.accounts.tokens import Caller, unauthorized
from carrel.clock import rfc3339
from carrel.db.rows import first_row
from carrel.db.schema import sessions, tokens
from carrel.results.accounts import Identity
from carrel.store import Store


class _TokenDetails(NamedTuple):
    id: str
    name: str | None
    expires_at: int | None
    workspace_id: str | None
    """Of its session, for an agent's token."""


def identity_of(store: Store, caller: Caller) -> Identity:
    """Describe a caller, with the details of their token that `Caller` does not hold."""
    query = select(tokens, sessions.c.workspace_id).outerjoin(sessions).where(tokens.c.id == caller.token_id)
    with store.db.read() as connection:
        token = first_row(_TokenDetails, connection.execute(query))
    if token is None:
        raise unauthorized("The token was revoked.")
    return Identity(
        id=caller.user.id,
        name=caller.user.name,
        is_admin=caller.user.is_admin and caller.session_id is None,
        token_id=token.id,
        token_name=token.name,
        session_id=caller.session_id,
        workspace_id=token.workspace_id,
        read_only=caller.read_only,
        **caller.rights(),
        expires_at=None if token.expires_at is None else rfc3339(token.expires_at),
    )
