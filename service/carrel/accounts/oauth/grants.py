"""Codes, refresh tokens and access tokens: issuing, checking and revoking them. Only their digests are stored.

All of them belong to a *connection*, which hangs on one session token. That token expires with the code, and from then
on with the newest refresh token. A connection's refresh tokens all start alike, so that a used one is known for what
it is without being kept. A code or refresh token that comes a second time is refused. It has been copied, and so ends
the connection, unless it was replaced a moment ago: clients do send two refreshes at once.
"""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from carrel.accounts.oauth.addresses import require_resource
from carrel.accounts.oauth.authorization import AuthorizationRequest
from carrel.accounts.oauth.refusals import OAuthError
from carrel.accounts.tokens import StoredToken, authenticate, hash_token, new_secret
from carrel.clock import now_ms
from carrel.db.oauth_tables import oauth_access_tokens as access_tokens
from carrel.db.oauth_tables import oauth_connections as connections
from carrel.db.rows import first_row
from carrel.db.schema import tokens
from carrel.errors import CarrelError
from carrel.store import Store

CODE_SECONDS = 600
ACCESS_SECONDS = 3600
IDLE_DAYS = 90
OVERLAP_SECONDS = 60

_FAMILY_CHARS = len(new_secret())
_ACCESS_TOKENS_KEPT = 2  # calls that set out just before a refresh still have the one before


class Bearer(NamedTuple):
    """What a token that was sent to `/mcp` stands for."""

    credential: str | StoredToken
    token_id: str | None
    session_id: str | None


class _ConnectionRow(NamedTuple):
    token_id: str
    client_id: str
    redirect_uri: str
    resource: str
    code_challenge: str


class _AccessRow(NamedTuple):
    token_digest: str
    token_id: str
    session_id: str
    resource: str
    expires_at: int


_ACCESS_QUERY = (
    select(
        tokens.c.digest, tokens.c.id, tokens.c.session_id, connections.c.resource, access_tokens.c.expires_at
    )
    .select_from(access_tokens.join(connections).join(tokens))
    .where(access_tokens.c.digest == bindparam("digest"))
)


def issue_code(store: Store, request: AuthorizationRequest, token_id: str) -> str:
    """Connect the request's client to a session token, and return the code with which it takes that up."""
    code = new_secret()
    new = insert(connections).values(
        token_id=token_id,
        client_id=request.client.id,
        redirect_uri=request.redirect_uri,
        resource=request.resource,
        code_digest=hash_token(code),
        code_challenge=request.code_challenge,
    )
    with store.db.write() as connection:
        connection.execute(new)
    return code


def grant_tokens(store: Store, client_id: str, form: Mapping[str, str]) -> dict[str, Any]:
    """Answer a request to the token endpoint, from a client that has been authenticated."""
    match _required(form, "grant_type"):
        case "authorization_code":
            return _redeem_code(store, client_id, form)
        case "refresh_token":
            return _refresh(store, client_id, form)
    raise OAuthError(
        "unsupported_grant_type", "Carrel has no such grant_type.", "Use authorization_code or refresh_token."
    )


def revoke(store: Store, client_id: str, form: Mapping[str, str]) -> None:
    """End a client's access token, or with a refresh token its whole connection. An unknown token is no error."""
    token = _required(form, "token")
    if found := _find(store, client_id, _has_family_of(token)):
        with store.db.write() as connection:
            connection.execute(delete(tokens).where(tokens.c.id == found.token_id))
        return
    is_this_token = access_tokens.c.digest == hash_token(token)
    if _find(
        store, client_id, connections.c.token_id.in_(select(access_tokens.c.token_id).where(is_this_token))
    ):
        with store.db.write() as connection:
            connection.execute(delete(access_tokens).where(is_this_token))


def identify_bearer(store: Store, token: str, resource: str) -> Bearer:
    """Look up an access token that was sent to `resource`, or else one of Carrel's ordinary tokens."""
    columns = store.db.direct((_ACCESS_QUERY, {"digest": hash_token(token)}))
    if columns is None:
        caller = authenticate(store, token)
        return Bearer(token, caller.token_id, caller.session_id)
    row = _AccessRow._make(columns)
    if row.expires_at <= now_ms():
        raise CarrelError("unauthorized", "The access token has expired.", "Refresh it.")
    if row.resource != resource:
        raise CarrelError("unauthorized", "The access token is for another address.", "Connect again.")
    return Bearer(StoredToken(row.token_digest), row.token_id, row.session_id)


def _redeem_code(store: Store, client_id: str, form: Mapping[str, str]) -> dict[str, Any]:
    challenge = _challenge_for(_required(form, "code_verifier"))
    found = _find(store, client_id, connections.c.code_digest == hash_token(_required(form, "code")))
    if found is None:
        raise _invalid_grant("The code is unknown, has expired, or is another client's.")
    if not secrets.compare_digest(challenge, found.code_challenge):
        raise _invalid_grant("The code_verifier is wrong.")
    if form.get("redirect_uri", found.redirect_uri) != found.redirect_uri:
        raise _invalid_grant("The redirect_uri is not the one that the code was sent to.")
    require_resource(form.get("resource"), found.resource)
    return _rotate(store, found.token_id, family=new_secret(), spent_digest=None)


def _refresh(store: Store, client_id: str, form: Mapping[str, str]) -> dict[str, Any]:
    token = _required(form, "refresh_token")
    found = _find(store, client_id, _has_family_of(token))
    if found is None:
        raise _invalid_grant(
            "The refresh token is unknown, has expired, was revoked, or is another client's."
        )
    require_resource(form.get("resource"), found.resource)
    return _rotate(store, found.token_id, family=token[:_FAMILY_CHARS], spent_digest=hash_token(token))


def _rotate(store: Store, token_id: str, *, family: str, spent_digest: str | None) -> dict[str, Any]:
    """Issue new tokens in place of the refresh token with `spent_digest` or, with None, in place of the code."""
    refresh_token = family + secrets.token_urlsafe(32)
    now = now_ms()
    is_its_token = tokens.c.id == token_id
    replacement = (
        update(connections)
        .where(connections.c.token_id == token_id, connections.c.refresh_digest == spent_digest)
        .values(
            family_digest=hash_token(family),
            refresh_digest=hash_token(refresh_token),
            spent_digest=spent_digest,
            refreshed_at=now,
        )
    )
    with store.db.write() as connection:
        # The token's row comes first, since that is the order in which a revocation locks the two.
        connection.execute(update(tokens).where(is_its_token).values(expires_at=now + IDLE_DAYS * 86_400_000))
        if connection.execute(replacement).rowcount:
            return {
                "access_token": _add_access_token(connection, token_id),
                "token_type": "Bearer",
                "expires_in": ACCESS_SECONDS,
                "refresh_token": refresh_token,
            }
        if spent_digest and _was_just_replaced(connection, token_id, spent_digest):
            raise OAuthError(
                "invalid_grant",
                "That refresh token was replaced a moment ago.",
                "Use the tokens that were given for it. If they were lost, have the user connect again.",
            )
        connection.execute(delete(tokens).where(is_its_token))
    raise _invalid_grant("That code or refresh token has been used before, so the connection has been ended.")


def _was_just_replaced(connection: Connection, token_id: str, digest: str) -> bool:
    query = select(connections.c.token_id).where(
        connections.c.token_id == token_id,
        connections.c.spent_digest == digest,
        connections.c.refreshed_at > now_ms() - OVERLAP_SECONDS * 1000,
    )
    return connection.scalar(query) is not None


def _add_access_token(connection: Connection, token_id: str) -> str:
    is_its = access_tokens.c.token_id == token_id
    newest_first = select(access_tokens.c.digest).where(is_its).order_by(access_tokens.c.expires_at.desc())
    kept = newest_first.limit(_ACCESS_TOKENS_KEPT - 1).correlate(None)
    connection.execute(delete(access_tokens).where(is_its, access_tokens.c.digest.not_in(kept)))
    token = new_secret()
    expires_at = now_ms() + ACCESS_SECONDS * 1000
    connection.execute(
        insert(access_tokens).values(digest=hash_token(token), token_id=token_id, expires_at=expires_at)
    )
    return token


def _find(store: Store, client_id: str, condition: ColumnElement[bool]) -> _ConnectionRow | None:
    """The connection that meets the condition, if it is this client's and has not expired."""
    query = select(connections).join(tokens).where(condition, tokens.c.expires_at > now_ms())
    with store.db.read() as connection:
        found = first_row(_ConnectionRow, connection.execute(query))
    return found if found and found.client_id == client_id else None


def _has_family_of(refresh_token: str) -> ColumnElement[bool]:
    return connections.c.family_digest == hash_token(refresh_token[:_FAMILY_CHARS])


def _challenge_for(verifier: str) -> str:
    digest = hashlib.sha256(verifier.encode()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _required(form: Mapping[str, str], name: str) -> str:
    if name not in form:
        raise OAuthError("invalid_request", f"The request has no {name}.", "Send it in a URL-encoded form.")
    return form[name]


def _invalid_grant(detail: str) -> CarrelError:
    return OAuthError("invalid_grant", detail, "Have the user connect again.")
