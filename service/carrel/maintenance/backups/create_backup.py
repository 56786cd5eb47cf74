"""Taking a backup while the service runs.

The database is copied as of one moment. Then each workspace is copied twice over: first with no
lock, and then, under its lock, only the files and the history that changed meanwhile. So its files
and history agree, and its writers wait for a walk of it instead of a copy.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, select, update

from carrel import __version__, disk
from carrel.change.recovery import recover
from carrel.clock import now_ms, rfc3339
from carrel.db.schema import workspaces
from carrel.db.upgrade import known_revisions
from carrel.errors import CarrelError
from carrel.jail import Entry, kind_of
from carrel.maintenance.backups import rows
from carrel.maintenance.backups.layout import (
    CONTENTS,
    DATABASE,
    FORMAT,
    INDEX,
    MANIFEST,
    BackupManifest,
    Progress,
    SkippedPath,
    file_sha256,
)
from carrel.maintenance.backups.pack_files import Packer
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


def take_backup(store: Store, target: Path, progress: Progress = lambda done, total: None) -> BackupManifest:
    """Write a backup into `target`, which must be new or empty. If this fails, it is left as it was."""
    started = now_ms()
    folders_on_disk = visible_in(store.data.workspaces, store.data.trash)
    with _new_folder(store, target):
        with (
            rows.sqlite_file(target / DATABASE, store.data.root) as database,
            database.write() as copy,
            _new_file(target / INDEX) as index,
            _new_file(target / CONTENTS) as contents,
        ):
            with rows.snapshot(store.db) as source:
                rows.copy_tables(source, copy)
            packer = Packer(index, contents)
            workspace_rows = all_workspaces(copy)
            adopted = _rename_adopted(copy, workspace_rows, {path.name for path in folders_on_disk})
            for done, row in enumerate(workspace_rows, 1):
                _add_workspace(store, packer, copy, row, adopted.get(row.folder, row.folder))
                progress(done, len(workspace_rows))
            for path in (*unowned_among(store, folders_on_disk, workspace_rows), *_other_parts(store)):
                _add_part(store, packer, path)
        manifest = BackupManifest(
            format=FORMAT,
            release=__version__,
            revision=known_revisions()[-1],
            created_at=rfc3339(started),
            workspaces=len(workspace_rows),
            files=packer.files,
            bytes=packer.size,
            sha256={name: file_sha256(target / name) for name in (DATABASE, INDEX)},
            adopted=adopted,
            skipped=packer.skipped,
            failed=packer.failed,
        )
        disk.sync_folder(target)
        disk.write_file(target / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n", 0o600)
        disk.sync_folder(target.parent)
    return manifest


def _add_workspace(store: Store, packer: Packer, copy: Connection, row: WorkspaceFolder, name: str) -> None:
    """Add a workspace's files and history, and bring its rows in the database's `copy` up to date.

    It goes where its row had it when the backup began, even if it was deleted or restored since.
    """
    path = f"trash/{name}" if row.deleted_at else f"workspaces/{name}"
    history = store.data.history / row.id
    packer.read_ahead(folder_of(store, row), history)
    with ExitStack() as stack:
        try:
            stack.enter_context(store.lock(row.id))
        except BusyError:
            reason = f"Workspace {row.id} stayed locked. It was copied as it was, perhaps in the middle of a change."
            packer.failed.append(SkippedPath(path=path, reason=reason))
        else:
            recover(store, row.id, str(folder_of(store, row)))
        with rows.snapshot(store.db) as source:
            rows.catch_up(source, copy, row.id)
            current = find_workspace(source, row.id)
        if current is None:  # it was purged meanwhile
            return
        folder = folder_of(store, current)
        if folder.is_dir():
            packer.add_tree(folder, path)
        else:
            packer.failed.append(SkippedPath(path=path, reason="The workspace's folder is missing."))
        packer.add_tree(history, f"history/{row.id}")


def _rename_adopted(
    copy: Connection, workspace_rows: list[WorkspaceFolder], taken: set[str]
) -> dict[str, str]:
    """Give each folder that lies outside the data directory a name inside it, and return the names by path.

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
        names[row.folder] = name
        taken.add(name)
        copy.execute(update(workspaces).where(workspaces.c.id == row.id).values(folder=name))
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


def _add_part(store: Store, packer: Packer, path: Path) -> None:
    name = str(path.relative_to(store.data.root))
    may_be_a_link = path in (store.data.uploads, store.data.archives, store.data.cursor)  # to another disk
    if path.is_dir() and (may_be_a_link or not path.is_symlink()):
        packer.add_tree(path, name)
    elif os.path.lexists(path):
        with disk.open_folder(path.parent) as folder:
            packer.add(Entry(folder, path.name, name, kind_of(path.lstat())), name)


@contextmanager
def _new_folder(store: Store, target: Path) -> Iterator[None]:
    """Claim the backup's folder for the block, and take the backup's files away if the block fails."""
    with store.db.read() as connection:
        absolute_folders = select(workspaces.c.folder).where(workspaces.c.folder.startswith("/"))
        adopted = connection.scalars(absolute_folders).all()
    for source in (store.data.root, store.data.workspaces, *map(Path, adopted)):
        if target.resolve().is_relative_to(source.resolve()):
            raise CarrelError(
                "invalid_argument",
                f"{target} lies in {source}, which is what is being backed up.",
                "Name a folder elsewhere, best on another disk.",
            )
    existed = os.path.lexists(target)
    if existed and (not target.is_dir() or set(os.listdir(target)) - {"lost+found"}):
        raise CarrelError(
            "already_exists",
            f"{target} exists and is not an empty folder.",
            "Name a new folder for each backup.",
        )
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    (target / DATABASE).touch(0o600, exist_ok=False)  # of two backups into one folder, the second fails here
    try:
        yield
    except BaseException:
        for name in (MANIFEST, INDEX, CONTENTS, DATABASE):
            (target / name).unlink(missing_ok=True)
        if not existed:
            with suppress(OSError):
                target.rmdir()
        raise


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """Create a private file, and sync it when the block ends."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(fd, "wb", disk.CHUNK) as file:
        yield file
        file.flush()
        disk.sync(file.fileno())
