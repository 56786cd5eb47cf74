"""The types of the answers about users, tokens and what a token may do."""

from typing import NotRequired

from typing_extensions import TypedDict


# The paths that a token may read and write, and whether it may use the session's messages.
class Rights(TypedDict):
    read: list[str] | None
    """None: everything. What may be written may be read too."""
    write: list[str] | None
    """None: what may be read."""
    messages: bool


# Who is calling, and with what token.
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


# A token in a list, without its secret.
class TokenInfo(Rights):
    id: str
    name: str | None
    read_only: bool
    created_at: str
    expires_at: str | None


# A token that has just been made. This is the only time that its secret is shown.
class NewToken(TokenInfo):
    token: str


class UserInfo(TypedDict):
    id: str
    name: str
    is_admin: bool
    has_password: bool
    created_at: str


# A user, and a new token of theirs.
class UserToken(TypedDict):
    id: str
    name: str
    token: str


# A user whose access was ended, and the number of tokens that were `revoked`.
class RevokedUser(TypedDict):
    id: str
    name: str
    revoked: int


# A user who was removed. Their work was either `passed_to` another user or `erased`.
class RemovedUser(TypedDict):
    id: str
    name: str
    passed_to: str | None
    erased: NotRequired[bool]
    detail: NotRequired[str]
