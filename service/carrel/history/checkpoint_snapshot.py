"""Taking a checkpoint: reading and keeping all of a workspace, with its lock held as briefly as possible.

1. `read_ahead` reads the files and keeps their content without the lock. It locks the workspace only to commit
   each batch of that content.
2. `add_checkpoint` runs under the lock. It reads just what has changed since step 1, and adds the checkpoint's row.

A file's *mark* (`files/manifests.py`) is its status on disk. A file whose mark is as in the last checkpoint is not
read again.
"""

import os
from contextlib import closing, suppress
from typing import NamedTuple

from sqlalchemy import insert

from carrel import disk_reserve
from carrel.change.content_reader import ContentReader, DamagedContentError
from carrel.change.content_writer import ContentWriter
from carrel.change.paths import with_ancestors
from carrel.change.plan import Plan
from carrel.change.recorder import Recorder
from carrel.change.totals import totals_of
from carrel.clock import now_ms
from carrel.db.schema import checkpoints
from carrel.db.stored_values import new_id
from carrel.files import manifests
from carrel.files.manifests import Manifest, Mark
from carrel.files.states import ExaminedEntry, State, usage
from carrel.history.checkpoint_rows import UNREAD, CheckpointRow, describe_checkpoint, newest_checkpoint
from carrel.jail import Jail
from carrel.results.history import Checkpoint
from carrel.settings import MIB
from carrel.workspaces.access import Workspace

_INSERT = insert(checkpoints)

_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 256 * MIB
_MOST_CHANGES_FOLLOWED = 1000
_ROWS_LEFT_TO_THE_LOCK = 100


class Snapshot(NamedTuple):
    """What a workspace held when `read_ahead` read it, with no lock held."""

    last_change: int
    marks: dict[str, Mark]
    manifest: Manifest | None
    """None if nothing had changed since the last checkpoint."""


def read_ahead(workspace: Workspace) -> Snapshot:
    """Read the workspace, and keep the content that its last checkpoint lacks."""
    last = newest_checkpoint(workspace)
    workspace = workspace.whole()
    last_change = totals_of(workspace.store, workspace.id).last_change
    with workspace.open() as jail, closing(_ContentAhead(workspace)) as ahead:
        marks = manifests.survey(jail)
        if last and manifests.signature(marks) == last.signature:
            return Snapshot(last_change, marks, None)
        known = _still_kept(ahead.contents, _manifest_or_empty(ahead.contents, last))
        manifest = manifests.manifest_from_survey(jail, marks, known, ahead.keep)
        ahead.finish()
    return Snapshot(last_change, marks, manifest)


def add_checkpoint(
    workspace: Workspace, plan: Plan, name: str | None, ahead: Snapshot, *, automatic: bool = False
) -> Checkpoint:
    """Add a checkpoint of the files on disk to a call's commit. `automatic` is for the one before a restore."""
    recorder = plan.recorder
    jail = plan.jail.whole()  # whoever takes it, someone with a wider scope may restore it
    last = newest_checkpoint(workspace)
    # All that a restore is about to replace must be in its checkpoint, also what other programs have just done.
    marks = manifests.survey(jail) if automatic else _marks_now(jail, recorder, ahead)
    signature: str | None = manifests.signature(marks)
    created_at = max(now_ms(), last.created_at + 1 if last else 0)  # so that their order is never in doubt
    manifest = None
    if last and signature == last.signature:  # nothing has changed, so the two share a manifest
        manifest_digest = last.manifest
        size = last.size
        files = last.files
    else:
        manifest = _read_changed_files(jail, recorder, marks, ahead, last)
        size, files = usage(item.state for item in manifest.values())
        manifest |= _unreadable_paths(jail, marks, manifest)
        packed = manifests.pack(manifest)
        manifest_digest = recorder.content_writer.add([packed], len(packed))
        if not manifests.is_settled(manifest):
            signature = None
    row = CheckpointRow(
        id=new_id("checkpoint", created_at),
        workspace_id=workspace.id,
        name=name,
        manifest=manifest_digest,
        signature=signature,
        files=files,
        size=size,
        user_name=workspace.caller.user.name,
        session_id=workspace.session_id,
        created_at=created_at,
        change_id=recorder.last_change,
        automatic=automatic,
    )
    recorder.also_commit((_INSERT, [row._asdict()]))
    return describe_checkpoint(workspace, row, manifest)


def _marks_now(jail: Jail, recorder: Recorder, ahead: Snapshot) -> dict[str, Mark]:
    """The marks that were read ahead, updated for Carrel's own changes since. Many changes take a new survey."""
    if recorder.last_change - ahead.last_change > _MOST_CHANGES_FOLLOWED:
        return manifests.survey(jail)
    rows = list(recorder.log.after(ahead.last_change))
    if any(row.old_kind == "directory" for row in rows):  # all that the folder held has changed too
        return manifests.survey(jail)
    marks = dict(ahead.marks)
    touched = {ancestor for row in rows for ancestor in with_ancestors(os.fsdecode(row.path))}
    for path in touched:
        if item := manifests.item_at(jail, path, (ahead.manifest or {}).get(path)):
            marks[path] = item.mark
        else:
            marks.pop(path, None)
    if marks.keys() <= ahead.marks.keys():
        return marks
    return dict(sorted(marks.items()))  # new paths were added at the end


def _read_changed_files(
    jail: Jail, recorder: Recorder, marks: dict[str, Mark], ahead: Snapshot, last: CheckpointRow | None
) -> Manifest:
    """The manifest for these marks. Only what has changed since it was read ahead is read and kept now."""
    earlier = _manifest_or_empty(recorder.contents, last) if ahead.manifest is None else ahead.manifest
    return manifests.manifest_from_survey(jail, marks, _still_kept(recorder.contents, earlier), recorder.keep)


def _unreadable_paths(jail: Jail, marks: dict[str, Mark], manifest: Manifest) -> Manifest:
    """Entries for what is there but may not be read. With these, a roll-back does not take it for new."""
    paths = marks.keys() - manifest.keys()
    for path, item in manifest.items():
        if item.state.kind == "directory":
            with suppress(FileNotFoundError), jail.parent_of(path) as parent:
                if not os.access(parent.name, os.R_OK | os.X_OK, dir_fd=parent.folder):
                    paths.add(path)
    return {path: manifests.ManifestItem(UNREAD, marks[path]) for path in paths}


class _ContentAhead:
    """Keeps files' content without the workspace's lock, and commits it in batches."""

    def __init__(self, workspace: Workspace) -> None:
        self.contents = ContentReader(workspace.store, workspace.id)
        self._workspace = workspace
        self._writer = self._new_writer()
        self._bytes = 0

    def keep(self, found: ExaminedEntry) -> State:
        state = found.state
        if state.digest is None or self._writer.has(state.digest):
            return state
        digest = self._writer.add(found.pieces(), state.size)
        self._bytes += state.size
        if len(self._writer.rows) >= _ROWS_AT_ONCE or self._bytes >= _BYTES_AT_ONCE:
            self._commit()
        return state._replace(digest=digest)

    def finish(self) -> None:
        """Commit the last batch, unless it is a few small files. Those are quicker to read again than to lock for."""
        if len(self._writer.rows) > _ROWS_LEFT_TO_THE_LOCK or self._writer.made_packs:
            self._commit()

    def close(self) -> None:
        self._writer.close()

    def _commit(self) -> None:
        def adopt(plan: Plan) -> None:
            plan.recorder.content_writer.adopt(self._writer)

        self._writer.end_pack()
        self._workspace.record("checkpoint", adopt)
        self._writer.close()
        self._writer = self._new_writer()
        self._bytes = 0

    def _new_writer(self) -> ContentWriter:
        return ContentWriter(self.contents, self._require_room, is_ahead=True)

    def _require_room(self, size: int) -> None:
        disk_reserve.require_room(os.fspath(self._workspace.store.data.history), size)


def _manifest_or_empty(contents: ContentReader, checkpoint: CheckpointRow | None) -> Manifest:
    """A checkpoint's whole manifest, or an empty one if there is no checkpoint or it is damaged."""
    with suppress(DamagedContentError):
        if checkpoint:
            return manifests.unpack(b"".join(contents.read(checkpoint.manifest)))
    return {}


def _still_kept(contents: ContentReader, manifest: Manifest) -> Manifest:
    """The part of a manifest whose content is kept in full. Those files need no reading unless they have changed."""
    digests = {item.state.digest for item in manifest.values() if item.state.digest}
    missing = contents.missing(digests, counting_spares=False)
    return {
        path: item
        for path, item in manifest.items()
        if item.state.digest not in missing and item.state != UNREAD
    }
