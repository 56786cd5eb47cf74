"""What a workspace's files and history take up, and their limits."""

from sqlalchemy import func, select

from carrel.change.quota import count_shown
from carrel.db.own_limits import limits_of
from carrel.db.schema import contents
from carrel.history.pruner import STORED_SIZE
from carrel.results.history import Limits, WorkspaceUsage
from carrel.workspaces.access import Workspace


def usage_of(workspace: Workspace) -> WorkspaceUsage:
    """The workspace's usage and limits, as the caller's scope shows them.

    The files are counted on disk. The quota's own counts lag behind other programs, and include hidden files.
    """
    settings = limits_of(workspace.store.db, workspace.id).applied_to(workspace.store.settings)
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
