"""Scanning a workspace for what other programs did, and recording that in its history.

The *inventory* is a stored manifest. With the changes since, it says what Carrel believes to be in a workspace. A
scan compares that with the disk, and each difference is recorded as a change with the action `outside`.

Scanning needs no change notifications, so it works on NFS too, where none arrive.
"""

import os

from sqlalchemy import select, text

from carrel.change.change_log import stored_inventory
from carrel.change.change_rows import ChangeRow
from carrel.change.paths import is_within, renamed
from carrel.change.quota import Usage
from carrel.change.recorder import OUTSIDE, Recorder
from carrel.db.schema import inventories
from carrel.files import manifests
from carrel.files.manifests import Manifest
from carrel.files.states import Change, State, same
from carrel.jail import Jail
from carrel.workspaces.access import Workspace

_SAVE = text(
    "INSERT INTO inventories (workspace_id, change_id, manifest) VALUES (:workspace_id, :change_id, :manifest) "
    "ON CONFLICT (workspace_id) DO UPDATE SET change_id = excluded.change_id, manifest = excluded.manifest"
)


class Inventory:
    """Scans one workspace. Keep it for repeated scans: while nothing has changed, each costs only a `stat` walk."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace.whole()
        self._signature: str | None = None
        """Of the files' status at the last scan, if the same status would prove that nothing has changed."""
        self._on_disk: Manifest = {}
        """What the last scan found."""
        self._believed: dict[str, State] = {}
        """What history says is there, as of the change `_position`."""
        self._last_seen_at: dict[str, str] = {}
        """The earlier path of what has moved with its folder since it was last compared."""
        self._position = -1

    def unrecorded(self) -> list[Change]:
        """What differs from history now, without recording it. No lock is held, so a write under way may be
        listed.
        """
        with self._workspace.open() as jail:
            self._scan(jail)
        on_disk = manifests.states(self._on_disk)
        return [Change(path, self._believed.get(path), on_disk.get(path)) for path in self._differing_paths()]

    def reconcile(self, *, save: bool = False) -> list[Change]:
        """Record what differs and correct the quota's counts. `save` stores the inventory in any case."""
        with self._workspace.open() as jail:
            changed = self._scan(jail)
        if not (save or (changed and self._differing_paths())):
            return []
        signature = self._signature
        self._signature = None  # so that a failure is tried again
        found = self._workspace.record(OUTSIDE, lambda plan: self._record(plan.jail, plan.recorder, save))
        self._signature = signature
        return found

    def _scan(self, jail: Jail) -> bool:
        """Read what has changed on disk since the last scan. Returns whether anything may have."""
        marks = manifests.survey(jail)
        signature = manifests.signature(marks)
        if signature == self._signature:
            return False
        self._catch_up()
        self._on_disk = manifests.manifest_from_survey(jail, marks, self._on_disk)
        self._signature = signature if manifests.is_settled(self._on_disk) else None
        return True

    def _differing_paths(self) -> list[str]:
        return manifests.differing(self._believed, manifests.states(self._on_disk))

    def _record(self, jail: Jail, recorder: Recorder, save: bool) -> list[Change]:
        """Record the differences, under the lock. Each is checked again, since it may have been Carrel's own
        write.
        """
        self._catch_up()
        found = []
        for path in self._differing_paths():
            item = manifests.item_at(jail, path, self._on_disk.pop(path, None))
            if item:
                self._on_disk[path] = item
            now = item.state if item else None
            if not same(now, self._believed.get(path)):
                old_path = self._last_seen_at.get(path)
                found.append(Change(path, self._believed.get(path), now, old_path=old_path))
        # A folder goes after what it held, and comes before what it holds.
        deletes = [change for change in reversed(found) if not change.after]
        writes = [change for change in found if change.after]
        found = deletes + writes
        for change in found:
            recorder.record(change)
            if change.before and change.after:
                recorder.keep_edited_outside(change.path, change.after)
        if found or save:
            recorder.set_usage(Usage.of([item.state for item in self._on_disk.values()]))
            row = {
                "change_id": recorder.last_change + len(found),
                "manifest": manifests.pack_inventory(self._on_disk),
            }
            recorder.also_commit((_SAVE, [{"workspace_id": self._workspace.id, **row}]))
        return found

    def _catch_up(self) -> None:
        """Bring `_believed` up to the last recorded change."""
        db = self._workspace.store.db
        query = select(inventories.c.change_id).where(inventories.c.workspace_id == self._workspace.id)
        with db.read() as connection:
            stored_position = connection.scalar(query) or 0
        if stored_position > self._position:  # the changes up to it may have been pruned
            stored = stored_inventory(db, self._workspace.id)
            self._position = stored.change_id
            self._believed = manifests.states(stored.manifest)
            self._on_disk = self._on_disk or stored.manifest
            self._last_seen_at = {}
        for row in self._workspace.log().after(self._position):
            self._apply(row)
            self._position = row.id

    def _apply(self, row: ChangeRow) -> None:
        """Update `_believed` for one row of history."""
        path = os.fsdecode(row.path)
        after = row.after
        self._last_seen_at.pop(path, None)
        if row.destination and row.old_kind == "directory":  # a folder moves with all that it holds
            moving = [old_path for old_path in self._believed if is_within(old_path, path)]
            for old_path in moving:
                new_path = renamed(old_path, path, row.destination)
                self._believed[new_path] = self._believed.pop(old_path)
                self._last_seen_at[new_path] = self._last_seen_at.pop(old_path, old_path)
        elif after and after.kind != "other":
            self._believed[path] = after
        else:
            self._believed.pop(path, None)


def reconcile(workspace: Workspace, *, save: bool = True) -> list[Change]:
    """Make history and the quota's counts agree with the files. Returns what had gone unrecorded."""
    return Inventory(workspace).reconcile(save=save)


def unrecorded(workspace: Workspace) -> list[Change]:
    """The changes on disk that history does not have yet."""
    return Inventory(workspace).unrecorded()
