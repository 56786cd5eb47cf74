"""Noticing what other programs did.

The inventory is a stored manifest. With the changes since, it says what Carrel believes to be in a
workspace. Whatever the disk shows differently is recorded as a change with the action `outside`.
It works on NFS, where no change notifications arrive.
"""

import os

from sqlalchemy import select, text

from carrel.change.change_log import is_within, renamed, states_of, stored_inventory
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
    """Keep one to look again and again: while nothing has changed, that costs only a `stat` walk."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace.whole()
        self._signature: str | None = None
        self._seen: Manifest = {}
        self._believed: dict[str, State] = {}
        self._last_seen_at: dict[str, str] = {}
        """For what has moved with its folder since it was last compared."""
        self._position = -1

    def unrecorded(self) -> list[Change]:
        """What differs now. With no lock held, a write that is under way may be among them."""
        with self._workspace.open() as jail:
            self._look(jail)
        seen = manifests.states(self._seen)
        return [Change(path, self._believed.get(path), seen.get(path)) for path in self._suspects()]

    def reconcile(self, *, save: bool = False) -> list[Change]:
        """Record what differs and correct the quota's counts. `save` stores the inventory in any case."""
        with self._workspace.open() as jail:
            changed = self._look(jail)
        if not (save or (changed and self._suspects())):
            return []
        self._signature, signature = None, self._signature  # so that a failure is tried again
        found = self._workspace.record(OUTSIDE, lambda plan: self._record(plan.jail, plan.journal, save))
        self._signature = signature
        return found

    def _look(self, jail: Jail) -> bool:
        """Read what changed on disk since the last look. Returns whether anything may have."""
        marks = manifests.survey(jail)
        signature = manifests.signature(marks)
        if signature == self._signature:
            return False
        self._catch_up()
        self._seen = manifests.take_stock(jail, marks, self._seen)
        self._signature = signature if manifests.is_settled(self._seen) else None
        return True

    def _suspects(self) -> list[str]:
        return manifests.differing(self._believed, manifests.states(self._seen))

    def _record(self, jail: Jail, journal: Recorder, save: bool) -> list[Change]:
        """Under the lock: look at each suspect again, since it may have been a write of Carrel's own."""
        self._catch_up()
        found = []
        for path in self._suspects():
            item = manifests.look(jail, path, self._seen.pop(path, None))
            if item:
                self._seen[path] = item
            if not same(now := item.state if item else None, self._believed.get(path)):
                old_path = self._last_seen_at.get(path)
                found.append(Change(path, self._believed.get(path), now, old_path=old_path))
        # A folder goes after what it held, and comes before what it holds.
        found = [each for each in reversed(found) if not each.after] + [each for each in found if each.after]
        for change in found:
            journal.record(change)
            if change.before and change.after:
                journal.keep_edited_outside(change.path, change.after)
        if found or save:
            journal.set_usage(Usage.of([item.state for item in self._seen.values()]))
            row = {
                "change_id": journal.last_change + len(found),
                "manifest": manifests.pack_inventory(self._seen),
            }
            journal.also_commit((_SAVE, [{"workspace_id": self._workspace.id, **row}]))
        return found

    def _catch_up(self) -> None:
        """Bring the belief up to the last recorded change."""
        db, workspace_id = self._workspace.store.db, self._workspace.id
        with db.read() as connection:
            stored = connection.scalar(
                select(inventories.c.change_id).where(inventories.c.workspace_id == workspace_id)
            )
        if (stored or 0) > self._position:  # the changes up to it may have been pruned
            self._position, manifest = stored_inventory(db, workspace_id)
            self._believed, self._seen = manifests.states(manifest), self._seen or manifest
            self._last_seen_at = {}
        for row in self._workspace.log().after(self._position):
            path, after = os.fsdecode(row.path), states_of(row)[1]
            self._last_seen_at.pop(path, None)
            if row.destination and row.old_kind == "directory":
                for inner in [each for each in self._believed if is_within(each, path)]:
                    moved = renamed(inner, path, row.destination)
                    self._believed[moved] = self._believed.pop(inner)
                    self._last_seen_at[moved] = self._last_seen_at.pop(inner, inner)
            elif after and after.kind != "other":
                self._believed[path] = after
            else:
                self._believed.pop(path, None)
            self._position = row.id


def reconcile(workspace: Workspace, *, save: bool = True) -> list[Change]:
    """Make history and the quota's counts agree with the files. Returns what had gone unrecorded."""
    return Inventory(workspace).reconcile(save=save)


def unrecorded(workspace: Workspace) -> list[Change]:
    return Inventory(workspace).unrecorded()
