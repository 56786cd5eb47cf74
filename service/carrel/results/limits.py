"""The types of the answers about a workspace's own limits."""

from typing_extensions import TypedDict


# The limits of a workspace that has none of its own.
class DefaultLimits(TypedDict):
    bytes: int
    files: int
    history_days: float
    history_bytes: int


class WorkspaceLimits(TypedDict):
    """Where a limit is null, the one in `defaults` holds."""

    id: str
    bytes: int | None
    files: int | None
    history_days: float | None
    history_bytes: int | None
    hold: bool
    defaults: DefaultLimits
