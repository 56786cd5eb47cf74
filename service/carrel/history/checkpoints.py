"""Checkpoints: the whole of a workspace at one moment. A file that has not changed is stored once."""

from contextlib import suppress
from typing import Any, Literal

from sqlalchemy import insert, select
from typing_extensions import TypedDict

from carrel.clock import now_ms, rfc3339
from carrel.db.paging import Page, Paging
from carrel.db.schema import checkpoints
from carrel.db.values import check_label, new_id
from carrel.errors import CarrelError
from carrel.files import manifests
from carrel.files.changing.journal import State, usage
from carrel.files.manifests import Manifest
from carrel.files.versions import version_of_bytes
from carrel.history.undo import apply
from carrel.jail import Jail
from carrel.workspaces.access import Workspace, no_such
from carrel.workspaces.contents import Contents
from carrel.workspaces.recorder import Recorder


class Checkpoint(TypedDict):
    id: str
    name: str | None
    files: int
    size: int
    user: str | None
    session_id: str | None
    created_at: str


class Difference(TypedDict):
    path: str
    change: Literal["added", "changed", "deleted"]


class RestoredCheckpoint(TypedDict):
    id: str
    changes: int
    undo_checkpoint_id: str


def create_checkpoint(workspace: Workspace, name: str | None = None) -> Checkpoint:
    check_label("name", name)
    with workspace.change("checkpoint") as (jail, journal):
        return _checkpoint(_take(workspace, jail, journal, name))


def get_checkpoint(workspace: Workspace, checkpoint_id: str) -> Checkpoint:
    return _checkpoint(_find(workspace, checkpoint_id))


def list_checkpoints(workspace: Workspace, paging: Paging) -> Page[Checkpoint]:
    with workspace.store.db.read() as connection:
        return paging.fetch(connection, _newest_first(workspace), _checkpoint)


def diff_checkpoint(workspace: Workspace, checkpoint_id: str, paging: Paging) -> Page[Difference]:
    """What has changed since, by path. A folder is named only when nothing in it is."""
    then = read_manifest(workspace, _find(workspace, checkpoint_id).manifest)
    with workspace.open() as jail:
        now = manifests.take_stock(jail, manifests.survey(jail), then)
    paths = manifests.differing(manifests.states(then), manifests.states(now))
    parents = {path.rpartition("/")[0] for path in paths}
    named = [path for path in paths if path not in parents or (path in then and path in now)]
    items = [
        Difference(path=path, change="added" if path not in then else "changed" if path in now else "deleted")
        for path in named[paging.offset : paging.offset + paging.page_size]
    ]
    return paging.of(items, len(named))


def restore_checkpoint(workspace: Workspace, checkpoint_id: str) -> RestoredCheckpoint:
    """Roll the workspace back. A checkpoint is taken first, and restoring that one takes this back."""
    with workspace.change("restore") as (jail, journal):
        target = _find(workspace, checkpoint_id)
        then = manifests.states(read_manifest(workspace, target.manifest))
        undo = _take(workspace, jail, journal, f"Before restoring {target.name or target.id}"[:200])
        paths = manifests.differing(then, manifests.states(read_manifest(workspace, undo.manifest)))
        apply(workspace, jail, journal, {path: then.get(path) for path in paths})
        return RestoredCheckpoint(id=target.id, changes=len(paths), undo_checkpoint_id=undo.id)


def read_manifest(workspace: Workspace, version: str) -> Manifest:
    with Contents(workspace.store, workspace.id).open(version) as chunks:
        if chunks is None:
            raise CarrelError("not_found", "The checkpoint's content is gone.", "Use another checkpoint.")
        return manifests.unpack(b"".join(chunks))


def _take(workspace: Workspace, jail: Jail, journal: Recorder, name: str | None) -> Any:
    with workspace.store.db.read() as connection:
        last = connection.execute(_newest_first(workspace).limit(1)).first()
    marks = manifests.survey(jail)
    signature = manifests.signature(marks)
    if last and signature is not None and signature == last.signature:
        version, size, files = last.manifest, last.size, last.files
    else:
        # All that the last checkpoint lists is kept already, so only what changed since is read.
        manifest = manifests.take_stock(jail, marks, _manifest_if_kept(workspace, last), journal.keep)
        packed = manifests.pack(manifest)
        version, (size, files) = version_of_bytes(packed), usage(item.state for item in manifest.values())
        journal.keep(State("file", version), packed)
        journal.secure()
    now = max(now_ms(), last.created_at + 1 if last else 0)  # their order is never in doubt
    row = {"id": new_id("checkpoint", now), "workspace_id": workspace.id, "name": name, "created_at": now}
    row |= {"manifest": version, "signature": signature, "files": files, "size": size}
    row |= {"user_name": workspace.caller.user.name, "session_id": workspace.session_id}
    with workspace.store.db.write() as connection:
        return connection.execute(insert(checkpoints).returning(checkpoints), row).one()


def _manifest_if_kept(workspace: Workspace, checkpoint: Any) -> Manifest:
    with suppress(CarrelError):
        if checkpoint:
            return read_manifest(workspace, checkpoint.manifest)
    return {}


def _newest_first(workspace: Workspace) -> Any:
    return (
        select(checkpoints)
        .where(checkpoints.c.workspace_id == workspace.id)
        .order_by(checkpoints.c.created_at.desc())
    )


def _find(workspace: Workspace, checkpoint_id: str) -> Any:
    if checkpoint_id.isprintable():
        with workspace.store.db.read() as connection:
            if row := connection.execute(
                _newest_first(workspace).where(checkpoints.c.id == checkpoint_id)
            ).first():
                return row
    raise no_such("checkpoint")


def _checkpoint(row: Any) -> Checkpoint:
    return Checkpoint(
        id=row.id,
        name=row.name,
        files=row.files,
        size=row.size,
        user=row.user_name,
        session_id=row.session_id,
        created_at=rfc3339(row.created_at),
    )
