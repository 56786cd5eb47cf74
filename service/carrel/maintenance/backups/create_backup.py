"""Taking a backup while the service runs.

The database is copied as of one moment. Then each workspace is copied twice over: first with no
lock, and then, under its lock, only the files and the history that changed meanwhile. So its files
and history agree, and its writers wait for a walk of it instead of a copy.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import Connection, select, update

from carrel import __version__, disk
from carrel.change.recorder import recover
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
    Manifest,
    Skipped,
    file_sha256,
)
from carrel.maintenance.backups.pack_files import Packer
from carrel.maintenance.data_folders import folder_of, is_database, unowned_among, visible_in
from carrel.queues import BusyError
from carrel.store import Store

Progress = Callable[[int, int | None], None]


def take_backup(store: Store, target: Path, progress: Progress = lambda done, total: None) -> Manifest:
    """`target` must be new or empty. If this fails, it is left as it was."""
    started, present = now_ms(), visible_in(store.data.workspaces, store.data.trash)
    with _new_folder(store, target):
        with (
            rows.sqlite_file(target / DATABASE, store.data.root) as copy,
            copy.write() as kept,
            _new_file(target / INDEX) as index,
            _new_file(target / CONTENTS) as contents,
        ):
            with rows.snapshot(store.db) as source:
                rows.copy_tables(source, kept)
            packer, listed = Packer(index, contents), kept.execute(select(workspaces)).all()
            adopted = _bring_in_adopted(kept, listed, {path.name for path in present})
            for done, row in enumerate(listed, 1):
                _add_workspace(store, packer, kept, row, adopted.get(row.folder, row.folder))
                progress(done, len(listed))
            for path in (*unowned_among(store, present, listed), *_other_parts(store)):
                _add_part(store, packer, path)
        manifest = Manifest(
            format=FORMAT,
            release=__version__,
            revision=known_revisions()[-1],
            created_at=rfc3339(started),
            workspaces=len(listed),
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


def _add_workspace(store: Store, packer: Packer, kept: Connection, row: Any, name: str) -> None:
    """It goes where its row had it when the backup began, even if it was deleted or restored since."""
    path, history = f"{'trash' if row.deleted_at else 'workspaces'}/{name}", store.data.history / row.id
    packer.read_ahead(folder_of(store, row), history)
    with ExitStack() as stack:
        try:
            stack.enter_context(store.lock(row.id))
        except BusyError:
            reason = f"Workspace {row.id} stayed locked. It was copied as it was, perhaps in the middle of a change."
            packer.failed.append(Skipped(path=path, reason=reason))
        else:
            recover(store, row.id, str(folder_of(store, row)))
        with rows.snapshot(store.db) as source:
            if not rows.catch_up(source, kept, row.id):
                return
            folder = folder_of(
                store, source.execute(select(workspaces).where(workspaces.c.id == row.id)).one()
            )
        if folder.is_dir():
            packer.add_tree(folder, path)
        else:
            packer.failed.append(Skipped(path=path, reason="The workspace's folder is missing."))
        packer.add_tree(history, f"history/{row.id}")


def _bring_in_adopted(kept: Connection, listed: Any, taken: set[str]) -> dict[str, str]:
    """A restore writes nowhere but in its data directory, so a folder that lay elsewhere gets a name there."""
    taken, names = taken | {row.folder for row in listed}, {}
    for row in listed:
        if os.path.isabs(row.folder):
            name = os.path.basename(row.folder)
            names[row.folder] = name = row.id if name in taken or not name else name
            taken.add(name)
            kept.execute(update(workspaces).where(workspaces.c.id == row.id).values(folder=name))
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
    own = path in (store.data.uploads, store.data.archives, store.data.cursor)  # may be links to other disks
    if path.is_dir() and (own or not path.is_symlink()):
        packer.add_tree(path, name)
    elif os.path.lexists(path):
        with disk.open_folder(path.parent) as folder:
            packer.add(Entry(folder, path.name, name, kind_of(path.lstat())), name)


@contextmanager
def _new_folder(store: Store, target: Path) -> Iterator[None]:
    with store.db.read() as connection:
        adopted = connection.scalars(
            select(workspaces.c.folder).where(workspaces.c.folder.startswith("/"))
        ).all()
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
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", disk.CHUNK) as file:
        yield file
        file.flush()
        disk.sync(file.fileno())
