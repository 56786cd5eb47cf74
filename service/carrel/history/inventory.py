"""Noticing what other programs did.

The inventory is a stored manifest. With the changes since, it says what Carrel believes to be in a
workspace. Whatever the disk shows differently is recorded as a change with the action `outside`.
Nothing is added to the way of a write, and it works on NFS, where no change notifications arrive.
"""

import os
from collections.abc import Iterator
from typing import Any

from sqlalchemy import select

from carrel.db.schema import changes, inventories
from carrel.files import manifests
from carrel.files.changing.journal import Change, State, usage
from carrel.files.manifests import Manifest
from carrel.history.log import rows_of
from carrel.jail import NOTES, Jail
from carrel.workspaces.access import Workspace
from carrel.workspaces.recorder import Recorder, states_of

_ROWS_AT_ONCE = 5000


class Inventory:
    """Keep one to look again and again: while nothing has changed, that costs only a `stat` walk."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._signature: str | None = None
        self._seen: Manifest = {}
        self._believed: dict[str, State] = {}
        self._position = -1

    def unrecorded(self) -> list[Change]:
        """What differs now. With no lock held, a write that is under way may be among them."""
        with self._workspace.open() as jail:
            self._look(jail)
        seen = manifests.states(self._seen)
        return [Change(path, self._believed.get(path), seen.get(path)) for path in self._suspects()]

    def reconcile(self, *, save: bool = False) -> list[Change]:
        """Record what differs and correct the quota's counts. `save` stores the inventory in any case."""
        workspace = self._workspace
        with workspace.open() as jail:
            changed = self._look(jail)
            if not (save or (changed and self._suspects())):
                return []
            self._signature, signature = None, self._signature  # so that a failure is tried again
            with workspace.store.lock(workspace.id):
                found = self._record(jail, save)
            self._signature = signature
            return found

    def _look(self, jail: Jail) -> bool:
        """Read what changed on disk since the last look. Returns whether anything may have."""
        marks = manifests.survey(jail)
        signature = manifests.signature(marks)
        if signature is not None and signature == self._signature:
            return False
        self._catch_up()
        self._seen, self._signature = manifests.take_stock(jail, marks, self._seen), signature
        return True

    def _suspects(self) -> list[str]:
        return manifests.differing(self._believed, manifests.states(self._seen))

    def _record(self, jail: Jail, save: bool) -> list[Change]:
        """Under the lock: look at each suspect again, since it may have been a write of Carrel's own."""
        workspace = self._workspace
        journal = Recorder(workspace.store, workspace.id, workspace.root)
        self._catch_up()
        for path in self._suspects():
            item = manifests.look(jail, path, self._seen.pop(path, None))
            if item:
                self._seen[path] = item
            if (now := item.state if item else None) != self._believed.get(path):
                journal.changes.append(Change(path, self._believed.get(path), now))
        found = list(journal.changes)
        if found or save:
            journal.set_usage(*usage(item.state for item in self._seen.values()))
            journal.commit("outside", None, None)
            self._save(journal.last_change)
        return found

    def _catch_up(self) -> None:
        """Bring the belief up to the last recorded change."""
        stored = select(inventories).where(inventories.c.workspace_id == self._workspace.id)
        with self._workspace.store.db.read() as connection:
            # Changes up to a newer inventory may have been pruned.
            row = connection.execute(stored.where(inventories.c.change_id > self._position)).first()
        if row or self._position < 0:
            manifest = manifests.unpack(row.manifest) if row else manifests.of_folders([NOTES])
            self._believed, self._position = manifests.states(manifest), row.change_id if row else 0
            self._seen = self._seen or manifest
        for change in self._changes_since(self._position):
            path, after = os.fsdecode(change.path), states_of(change)[1]
            if after and after.kind != "other":
                self._believed[path] = after
            else:
                self._believed.pop(path, None)
            self._position = change.id

    def _changes_since(self, position: int) -> Iterator[Any]:
        while True:
            query = rows_of(self._workspace).where(changes.c.id > position).order_by(changes.c.id)
            with self._workspace.store.db.read() as connection:
                rows = connection.execute(query.limit(_ROWS_AT_ONCE)).all()
            yield from rows
            if len(rows) < _ROWS_AT_ONCE:
                return
            position = rows[-1].id

    def _save(self, position: int) -> None:
        db, values = self._workspace.store.db, {"change_id": position, "manifest": manifests.pack(self._seen)}
        upsert = db.insert(inventories).values(workspace_id=self._workspace.id, **values)
        with db.write() as connection:
            connection.execute(upsert.on_conflict_do_update(index_elements=["workspace_id"], set_=values))
        self._believed, self._position = manifests.states(self._seen), position


def reconcile(workspace: Workspace) -> list[Change]:
    """Make history and the quota's counts agree with the files. Returns what had gone unrecorded."""
    return Inventory(workspace).reconcile(save=True)


def unrecorded(workspace: Workspace) -> list[Change]:
    return Inventory(workspace).unrecorded()
