"""What a workspace's files and history take up, and their limits."""

from sqlalchemy import func, select
from typing_extensions import TypedDict

from carrel.change.quota import count_shown
from carrel.db.schema import contents
from carrel.history.pruner import STORED_SIZE
from carrel.workspaces.access import Workspace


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


def usage_of(workspace: Workspace) -> WorkspaceUsage:
    """Counted on disk: the quota's own counts lag behind other programs, and take in files that are hidden."""
    settings = workspace.store.settings
    with workspace.open() as jail:
        usage = count_shown(jail)
    return WorkspaceUsage(
        id=workspace.id,
        bytes=usage.size,
        files=usage.files,
        history_bytes=None if workspace.caller.scope.hides else _history_bytes(workspace),
        limits=Limits(
            bytes=int(settings.max_workspace_bytes),
            files=settings.max_workspace_files,
            history_bytes=int(settings.history_bytes),
            history_days=settings.history_days,
            upload_bytes=int(settings.max_upload_bytes),
        ),
    )


def _history_bytes(workspace: Workspace) -> int:
    query = select(func.sum(STORED_SIZE)).where(contents.c.workspace_id == workspace.id)
    with workspace.store.db.read() as connection:
        return int(connection.scalar(query) or 0)
