"""Users, tokens and what a token may do."""

from typing import NotRequired

from typing_extensions import TypedDict


class Rights(TypedDict):
    read: list[str] | None
    """None: everything. What may be written may be read too."""
    write: list[str] | None
    """None: what may be read."""
    messages: bool


class Identity(Rights):
    """`id` and `name` are the user's. For an agent's token, that is whoever made it."""

    id: str
    name: str
    is_admin: bool
    """Whether this token may act as an admin, which an agent's never may."""
    token_id: str
    token_name: str | None
    session_id: str | None
    workspace_id: str | None
    read_only: bool
    expires_at: str | None


class TokenInfo(Rights):
    id: str
    name: str | None
    read_only: bool
    created_at: str
    expires_at: str | None


class NewToken(TokenInfo):
    token: str


class UserInfo(TypedDict):
    id: str
    name: str
    is_admin: bool
    has_password: bool
    created_at: str


class UserToken(TypedDict):
    id: str
    name: str
    token: str


class RevokedUser(TypedDict):
    id: str
    name: str
    revoked: int


class RemovedUser(TypedDict):
    id: str
    name: str
    passed_to: str | None
    erased: NotRequired[bool]
    detail: NotRequired[str]
