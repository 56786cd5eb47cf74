"""Checkpoints, which record the whole of a workspace at one moment: creating, listing and comparing them.

A checkpoint is a list of every path and its content's digest, so a file that has not changed is stored only once.
`checkpoint_snapshot.py` does the work of taking one, `checkpoint_restore.py` restores one, and
`checkpoint_files.py` reads its files.
"""

from carrel.change.plan import Plan
from carrel.db.paged_lists import Page, Paging
from carrel.db.stored_values import check_label
from carrel.history import checkpoint_snapshot
from carrel.history.checkpoint_diff import changed_paths, page_of_differences
from carrel.history.checkpoint_rows import (
    CheckpointRow,
    checkpoints_newest_first,
    describe_checkpoint,
    find_checkpoint,
    read_manifest,
)
from carrel.history.checkpoint_snapshot import Snapshot
from carrel.results.history import Checkpoint, Difference
from carrel.workspaces.access import Workspace


def read_ahead(workspace: Workspace) -> Snapshot:
    """Do the slow part of a checkpoint or a restore, for which the workspace need not be locked."""
    workspace.caller.require_writable()
    return checkpoint_snapshot.read_ahead(workspace)


def create_checkpoint(
    workspace: Workspace, name: str | None = None, ahead: Snapshot | None = None
) -> Checkpoint:
    """Take a checkpoint. `ahead` is the result of `read_ahead`, if the caller has run that already."""
    check_label("name", name)
    snapshot = ahead or read_ahead(workspace)

    def work(plan: Plan) -> Checkpoint:
        return checkpoint_snapshot.add_checkpoint(workspace, plan, name, snapshot)

    return workspace.change("checkpoint", work)


def get_checkpoint(workspace: Workspace, checkpoint_id: str) -> Checkpoint:
    return describe_checkpoint(workspace, find_checkpoint(workspace, checkpoint_id))


def list_checkpoints(workspace: Workspace, paging: Paging) -> Page[Checkpoint]:
    """One page of the workspace's checkpoints, the newest first."""
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, checkpoints_newest_first(workspace), CheckpointRow._make)
    return paging.of([describe_checkpoint(workspace, row) for row in page["items"]], page["total"])


def diff_checkpoint(workspace: Workspace, checkpoint_id: str, paging: Paging) -> Page[Difference]:
    """One page of what has changed since a checkpoint, by path."""
    then = read_manifest(workspace, find_checkpoint(workspace, checkpoint_id))
    with workspace.open() as jail:
        return page_of_differences(then, changed_paths(jail, then), paging)
