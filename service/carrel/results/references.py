"""The type of the answers about references."""

from typing_extensions import TypedDict


# A folder of another workspace, which is read here under paths that start with its name and a colon.
class Reference(TypedDict):
    name: str
    available: bool
    """False if whoever made it has lost access, or what it lent was moved or deleted."""
    workspace_id: str | None
    """This and the next two are null if it is not available, and for a session's token."""
    path: str | None
    lender_id: str | None
    created_at: str
