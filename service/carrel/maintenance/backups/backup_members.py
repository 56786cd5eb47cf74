"""Making a backup's members while the service runs, for `create_backup.py`.

The database is read as of one moment. Then each workspace is sent with no lock held. Under its lock, the backup
only notes what has changed since, and begins to read its history. So its files and history agree, and its writers
wait for a walk of it, however slowly the backup is read.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from carrel import __version__
from carrel.change.recovery import recover
from carrel.clock import now_ms, rfc3339
from carrel.container import Member, file_member, json_member
from carrel.db.upgrade import known_revisions
from carrel.errors import CarrelError
from carrel.maintenance.backups import rows
from carrel.maintenance.backups.layout import (
    BACKUP,
    MANIFEST,
    PURGED,
    ROWS,
    BackupManifest,
    Fault,
    Progress,
)
from carrel.maintenance.backups.tree_members import Place, TreeCopy
from carrel.maintenance.data_folders import (
    WorkspaceFolder,
    all_workspaces,
    find_workspace,
    folder_of,
    is_database,
    unowned_among,
    visible_in,
)
from carrel.queues import BusyError
from carrel.store import Store

_TRIES = 3  # at a workspace that is locked, that changes a great deal, or in which another program is writing a file
_ROWS_IN_MEMORY_BYTES = 4 << 20  # more wait in a temporary file, so that no transaction waits for the reader


class BackupRun:
    """One backup. Its `manifest` is complete once its `members` have all been taken."""

    def __init__(self, store: Store, scratch: Path) -> None:
        self._store = store
        self._scratch = scratch
        self.manifest = BackupManifest(
            format=BACKUP.format,
            release=__version__,
            revision=known_revisions()[-1],
            created_at=rfc3339(now_ms()),
            workspaces=0,
            files=0,
            bytes=0,
            adopted={},
            skipped=[],
            failed=[],
        )

    def members(self, progress: Progress) -> Generator[Member, None, None]:
        store = self._store
        folders_on_disk = visible_in(store.data.workspaces, store.data.trash)
        with self._file_for_rows() as file:
            with rows.snapshot(store.db) as source:
                workspace_rows = all_workspaces(source)
                names = _names_for_adopted(workspace_rows, {path.name for path in folders_on_disk})
                rows.dump_installation(source, file, names)
            yield file_member(f"{ROWS}installation.rows", file)
        for done, row in enumerate(workspace_rows, 1):
            if row.id in names:
                self.manifest["adopted"][row.folder] = names[row.id]
            yield from self._workspace(row, names.get(row.id, row.folder))
            progress(done, len(workspace_rows))
        yield from self._others(
            [*unowned_among(store, folders_on_disk, workspace_rows), *_other_parts(store)]
        )
        yield json_member(MANIFEST, self.manifest)

    def _workspace(self, row: WorkspaceFolder, name: str) -> Iterator[Member]:
        """A workspace's files and history.

        It goes where its row had it when the backup began, even if it was deleted or restored since.
        """
        path = f"trash/{name}" if row.deleted_at else f"workspaces/{name}"
        copy = TreeCopy(self._scratch)
        current: WorkspaceFolder | None = row
        for tries_left in reversed(range(_TRIES)):
            yield from copy.stream(self._places(current, path))
            with ExitStack() as held, self._file_for_rows() as history:
                with ExitStack() as lock:
                    faults = _lock_and_recover(self._store, row.id, path, lock)
                    if faults and tries_left:
                        continue
                    with rows.snapshot(self._store.db) as source:
                        current = find_workspace(source, row.id)  # this fixes the snapshot's moment
                        changed = copy.freeze(self._places(current, path), held, may_give_up=tries_left > 0)
                        faults += _check_folder(self._store, current, path)
                        lock.close()
                        if changed is None:
                            continue
                        rows.dump_workspace(source, history, row.id)
                yield from changed
                if copy.is_torn and tries_left:
                    continue
                yield from copy.links
                yield file_member(f"{ROWS}{row.id}.rows", history) if current else Member(PURGED + row.id)
                break
        self._count(copy)
        self.manifest["failed"] += faults
        if current:
            self.manifest["workspaces"] += 1

    def _places(self, row: WorkspaceFolder | None, path: str) -> list[Place]:
        if row is None:  # it was purged meanwhile
            return []
        packs = Place(self._store.data.history / row.id, f"history/{row.id}")
        return [Place(folder_of(self._store, row), path), packs]

    def _others(self, paths: list[Path]) -> Iterator[Member]:
        """What belongs to no workspace, and so has no lock."""
        data = self._store.data
        may_be_links = (data.uploads, data.archives, data.cursor)  # to another disk
        places = [Place(path, str(path.relative_to(data.root)), path in may_be_links) for path in paths]
        copy = TreeCopy(self._scratch)
        for tries_left in reversed(range(_TRIES)):
            yield from copy.stream(places)
            with ExitStack() as held:
                changed = copy.freeze(places, held, may_give_up=tries_left > 0)
                yield from changed or ()
            if changed is not None and not copy.is_torn:
                break
        yield from copy.links
        self._count(copy)

    def _count(self, copy: TreeCopy) -> None:
        sizes = copy.file_sizes()
        self.manifest["files"] += len(sizes)
        self.manifest["bytes"] += sum(sizes)
        self.manifest["skipped"] += copy.skipped
        self.manifest["failed"] += copy.failed

    def _file_for_rows(self) -> IO[bytes]:
        return SpooledTemporaryFile(_ROWS_IN_MEMORY_BYTES, dir=str(self._scratch))


def _lock_and_recover(store: Store, workspace_id: str, path: str, stack: ExitStack) -> list[Fault]:
    """Lock a workspace until `stack` is closed, and settle a change that was cut off. Returns what went wrong."""
    try:
        stack.enter_context(store.lock(workspace_id))
        with store.db.read() as connection:
            row = find_workspace(connection, workspace_id)
        if row:
            recover(store, row.id, str(folder_of(store, row)))
    except BusyError:
        cause = f"Workspace {workspace_id} stayed locked."
    except (CarrelError, OSError) as error:
        detail = error.detail if isinstance(error, CarrelError) else f"{error.strerror}."
        cause = f"Workspace {workspace_id} could not be settled: {detail}"
    else:
        return []
    reason = f"{cause} It was copied as it was, perhaps in the middle of a change."
    return [Fault(path=path, reason=reason, lacks_data=False)]


def _check_folder(store: Store, row: WorkspaceFolder | None, path: str) -> list[Fault]:
    """A deleted workspace rightly has no folder while it is purged, and after a purge that was cut off."""
    if row is None or os.path.isdir(folder_of(store, row)):
        return []
    return [Fault(path=path, reason="The workspace's folder is missing.", lacks_data=row.deleted_at is None)]


def _names_for_adopted(workspace_rows: list[WorkspaceFolder], taken: set[str]) -> dict[str, str]:
    """Give each folder that lies outside the data directory a name inside it, by its workspace's id.

    A restore writes nowhere but in its data directory.
    """
    taken = taken | {row.folder for row in workspace_rows}
    names = {}
    for row in workspace_rows:
        if not os.path.isabs(row.folder):
            continue
        name = os.path.basename(row.folder)
        if not name or name in taken:
            name = row.id
        names[row.id] = name
        taken.add(name)
    return names


def _other_parts(store: Store) -> list[Path]:
    """Uploads, archives, Cursor's journals, the admin's token, and whatever else lies beside them."""
    data = store.data
    left_out = {data.workspaces, data.trash, data.history, data.cache, data.locks, data.root / "lost+found"}
    return [
        path
        for path in visible_in(data.root)
        if path not in left_out and not is_database(store.settings, path)
    ]
