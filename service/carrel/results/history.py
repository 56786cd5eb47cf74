"""History, undo, checkpoints and usage."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel.results.files import Kind, Skipped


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


class HistoryResult(TypedDict):
    changes: list[ChangeInfo]
    truncated: bool
    next_cursor: str | None


class Difference(TypedDict):
    path: str
    change: Literal["added", "changed", "deleted"]


class Undone(TypedDict):
    changes: list[Difference]
    skipped: list[Skipped]
    """Paths that stay as they are: their earlier content is not kept, or later work is in the way."""
    detail: NotRequired[str]


class RestoreResult(Undone):
    path: str
    version: str | None
    exists: bool
    moved_to: NotRequired[str]
    truncated: bool
    """`changes` and `skipped` are cut at 100."""


class Checkpoint(TypedDict):
    id: str
    name: str | None
    files: int
    size: int
    user: str | None
    session_id: str | None
    created_at: str


class RestoredCheckpoint(TypedDict):
    id: str
    changes: int
    differences: list[Difference]
    skipped: list[Skipped]
    undo_checkpoint_id: str | None
    """None after a dry run."""
    detail: NotRequired[str]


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
