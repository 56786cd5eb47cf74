"""The rows of the table `checkpoints`: finding one, reading its manifest, and describing it to a caller.

A checkpoint's *manifest* (`files/manifests.py`) lists every path with its state. It is stored as kept content, and
the row holds its digest.
"""

from typing import Any, NamedTuple

from sqlalchemy import Select, select

from carrel.change.content_reader import ContentReader
from carrel.clock import rfc3339
from carrel.db.rows import columns_for, first_row
from carrel.db.schema import checkpoints
from carrel.files import manifests
from carrel.files.manifests import Manifest
from carrel.files.states import State, usage
from carrel.jail import Scope
from carrel.results.history import Checkpoint
from carrel.workspaces.access import Workspace, no_such

UNREAD = State("other")
"""In a manifest, the state of a path that was there but that Carrel was not allowed to read."""


class CheckpointRow(NamedTuple):
    """One row of `checkpoints`."""

    id: str
    workspace_id: str
    name: str | None
    manifest: str
    """The digest of its manifest."""
    signature: str | None
    """A digest of every file's status. None if the same status would not prove the same content."""
    files: int
    size: int
    user_name: str | None
    session_id: str | None
    created_at: int
    change_id: int
    """The last change before it."""
    automatic: bool
    """It was taken before a restore."""


def checkpoints_newest_first(workspace: Workspace) -> Select[*tuple[Any, ...]]:
    """A query for the workspace's checkpoints. Its columns are those of `CheckpointRow`."""
    return (
        select(*columns_for(CheckpointRow, checkpoints))
        .where(checkpoints.c.workspace_id == workspace.id)
        .order_by(checkpoints.c.created_at.desc())
    )


def newest_checkpoint(workspace: Workspace) -> CheckpointRow | None:
    with workspace.store.db.read() as connection:
        return first_row(CheckpointRow, connection.execute(checkpoints_newest_first(workspace).limit(1)))


def find_checkpoint(workspace: Workspace, checkpoint_id: str) -> CheckpointRow:
    """The workspace's checkpoint with this id. Refuses with `not_found` if it has none."""
    if checkpoint_id.isprintable():
        query = checkpoints_newest_first(workspace).where(checkpoints.c.id == checkpoint_id)
        with workspace.store.db.read() as connection:
            if row := first_row(CheckpointRow, connection.execute(query)):
                return row
    raise no_such("checkpoint")


def read_manifest(workspace: Workspace, checkpoint: CheckpointRow) -> Manifest:
    """A checkpoint's manifest, as far as the caller's scope shows it."""
    packed = b"".join(ContentReader(workspace.store, workspace.id).read(checkpoint.manifest))
    return _within_scope(manifests.unpack(packed), workspace.caller.scope)


def describe_checkpoint(
    workspace: Workspace, row: CheckpointRow, manifest: Manifest | None = None
) -> Checkpoint:
    """A checkpoint as callers see it, counting only the files that their scope shows.

    Pass its `manifest` if that has not been committed yet.
    """
    size = row.size
    files = row.files
    scope = workspace.caller.scope
    if scope.hides:
        visible = _within_scope(manifest, scope) if manifest else read_manifest(workspace, row)
        states = manifests.states(visible).values()
        size, files = usage(state for state in states if state != UNREAD)
    return Checkpoint(
        id=row.id,
        name=row.name,
        files=files,
        size=size,
        user=row.user_name,
        session_id=row.session_id,
        created_at=rfc3339(row.created_at),
    )


def _within_scope(manifest: Manifest, scope: Scope) -> Manifest:
    if not scope.hides:
        return manifest
    return {path: item for path, item in manifest.items() if scope.shows(path, item.state.kind)}
