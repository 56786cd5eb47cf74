"""The routes that make, list and revoke a session's tokens, which are what agents are given."""

from pydantic import Field

from carrel.accounts import tokens
from carrel.db.paged_lists import Page
from carrel.http import routing
from carrel.http.routing import Body, InSession, Paged
from carrel.results.accounts import NewToken, TokenInfo

router = routing.router("Sessions")

LONGEST_TOKEN_SECONDS = 10 * 366 * 86_400


class TokenRequest(Body):
    read_only: bool | None = False
    expires_in: float | None = Field(
        None, gt=0, le=LONGEST_TOKEN_SECONDS, description="Seconds. Default: never."
    )
    name: str | None = Field(None, description="Your own label, which listings show.")
    read: list[str] | None = Field(
        None, description="Files, and folders with all below them. The rest is hidden. Default: everything."
    )
    write: list[str] | None = Field(None, description="These may be read too. Default: what may be read.")
    messages: bool | None = Field(
        None, description="Whether it may read and add messages. Default: only without `read` and `write`."
    )


@router.post("/sessions/{session_id}/tokens", status_code=201)
def create_token(workspace: InSession, body: TokenRequest) -> NewToken:
    """A token for an agent: it reaches this session's tools, messages and workspace, and nothing else."""
    user = workspace.caller.require_user()
    scope = workspace.narrowed_to(body.read, body.write, read_only=bool(body.read_only))
    return tokens.issue_token(
        workspace.store,
        user,
        "session",
        session_id=workspace.session_id,
        read_only=bool(body.read_only),
        expires_in=body.expires_in,
        name=body.name,
        scope=scope,
        messages=body.messages,
    )


@router.get("/sessions/{session_id}/tokens")
def list_tokens(workspace: InSession, session_id: str, paging: Paged) -> Page[TokenInfo]:
    workspace.caller.require_user()
    return tokens.list_session_tokens(workspace.store, session_id, paging)


@router.delete("/sessions/{session_id}/tokens/{token_id}", status_code=204)
def revoke_token(workspace: InSession, token_id: str) -> None:
    """The token fails on its next call, on every worker."""
    workspace.caller.require_user()
    tokens.revoke_token(workspace.store, token_id, session_id=workspace.session_id)
