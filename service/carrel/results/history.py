"""The types of the answers about history, undo, checkpoints and a workspace's usage."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel.results.files import Kind, Skipped


# One entry of a workspace's history.
class ChangeInfo(TypedDict):
    id: int
    path: str
    action: str
    type: Kind
    version: str | None
    previous_version: str | None
    session_id: str | None
    user: str | None
    at: str
    source: NotRequired[str]
    destination: NotRequired[str]
    paths: NotRequired[list[str]]
    """For a batch as one entry, whose `path` is the root: the first of the `total_paths` that it changed."""
    total_paths: NotRequired[int]
    session_name: NotRequired[str]
    """Only from `file_history`, for a session that has a name which the caller may see."""


class HistoryResult(TypedDict):
    changes: list[ChangeInfo]
    truncated: bool
    next_cursor: str | None


# How the text of `other` differs from that of `path`, or a file's from that of its earlier version.
class CompareResult(TypedDict):
    path: str
    other: str
    diff: str
    differences: int
    """How many there are on all pages together."""
    identical: bool
    """The bytes are the same."""
    detail: NotRequired[str]
    """If there are no differences: how far the files are the same."""
    unread: NotRequired[list[Skipped]]
    """What of either file was not read, or may have been misread."""
    truncated: bool
    next_cursor: str | None


# How one path differs between two states of a workspace.
class Difference(TypedDict):
    path: str
    change: Literal["added", "changed", "deleted"]


# What an undo changed, and what it had to leave.
class Undone(TypedDict):
    changes: list[Difference]
    skipped: list[Skipped]
    """Paths that stay as they are: their earlier content is not kept, or later work is in the way."""
    detail: NotRequired[str]


# The answer to restoring one file or folder.
class RestoreResult(Undone):
    path: str
    version: str | None
    exists: bool
    moved_to: NotRequired[str]
    truncated: bool
    """`changes` and `skipped` are cut at 100."""


# A saved state of a whole workspace.
class Checkpoint(TypedDict):
    id: str
    name: str | None
    files: int
    size: int
    user: str | None
    session_id: str | None
    created_at: str


# The answer to rolling a workspace back to a checkpoint.
class RestoredCheckpoint(TypedDict):
    id: str
    changes: int
    differences: list[Difference]
    skipped: list[Skipped]
    undo_checkpoint_id: str | None
    """None after a dry run."""
    detail: NotRequired[str]


# The most that a workspace may hold.
class Limits(TypedDict):
    bytes: int
    files: int
    history_bytes: int
    history_days: float
    upload_bytes: int


class WorkspaceUsage(TypedDict):
    """A token that may read only some files is told of those alone, and its `history_bytes` is null."""

    id: str
    bytes: int
    files: int
    history_bytes: int | None
    limits: Limits
