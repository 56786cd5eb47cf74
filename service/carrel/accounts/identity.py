"""Who a token is, and what it may do."""

from sqlalchemy import select

from carrel.accounts.tokens import Caller, unauthorized
from carrel.clock import rfc3339
from carrel.db.schema import sessions, tokens
from carrel.results.accounts import Identity
from carrel.store import Store


def identity_of(store: Store, caller: Caller) -> Identity:
    query = select(tokens, sessions.c.workspace_id).outerjoin(sessions).where(tokens.c.id == caller.token_id)
    with store.db.read() as connection:
        token = connection.execute(query).first()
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
        expires_at=token.expires_at and rfc3339(token.expires_at),
    )
