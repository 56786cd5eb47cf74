"""Writing a backup into a folder, or to whoever reads it as a stream. `backup_members.py` makes what it holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import select

from carrel import disk
from carrel.container import container_bytes
from carrel.db.schema import workspaces
from carrel.errors import CarrelError
from carrel.maintenance.backups.backup_members import BackupRun
from carrel.maintenance.backups.layout import ARCHIVE, BACKUP, BackupManifest, Progress
from carrel.maintenance.volume import require_no_restore
from carrel.store import Store


def take_backup(store: Store, target: Path, progress: Progress = lambda done, total: None) -> BackupManifest:
    """Write a backup into the folder `target`, which must be new or empty. If this fails, it is left as it was."""
    with _new_folder(store, target), disk.Draft.within(target, 0o600) as draft:
        manifest = write_backup(store, draft.write, progress, scratch=target)  # the data's disk may be full
        disk.sync_folder(target.parent)
        draft.publish(ARCHIVE, replace=False)  # of two backups into one folder, the second fails here
    return manifest


def write_backup(
    store: Store,
    write: Callable[[bytes], object],
    progress: Progress = lambda done, total: None,
    scratch: Path | None = None,
) -> BackupManifest:
    """Give a backup to `write`, a chunk at a time. No lock or transaction is held while that runs.

    Rows wait for their turn in nameless files in `scratch`, or else beside the uploads: the cache may be deleted.
    """
    require_no_restore(store.data)
    run = BackupRun(store, scratch or store.data.uploads)
    about = {"release": run.manifest["release"], "revision": run.manifest["revision"]}
    with closing(run.members(progress)) as members:
        for chunk in container_bytes(BACKUP, members, about):
            write(chunk)
    return run.manifest


def require_outside(store: Store, target: Path) -> None:
    """Refuse a place for the backup that is itself being backed up."""
    with store.db.read() as connection:
        absolute_folders = select(workspaces.c.folder).where(workspaces.c.folder.startswith("/"))
        adopted = connection.scalars(absolute_folders).all()
    data = store.data
    may_be_links = (data.workspaces, data.trash, data.history, data.uploads, data.archives, data.cursor)
    for source in (data.root, *may_be_links, *map(Path, adopted)):
        if target.resolve().is_relative_to(source.resolve()):
            raise CarrelError(
                "invalid_argument",
                f"{target} lies in {source}, which is what is being backed up.",
                "Name a folder elsewhere, best on another disk.",
            )


@contextmanager
def _new_folder(store: Store, target: Path) -> Iterator[None]:
    """Make the backup's folder, and take it away again if the block fails."""
    require_outside(store, target)
    existed = os.path.lexists(target)
    if existed and (not target.is_dir() or set(os.listdir(target)) - {"lost+found"}):
        raise CarrelError(
            "already_exists",
            f"{target} exists and is not an empty folder.",
            "Name a new folder for each backup.",
        )
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        if not existed:
            with suppress(OSError):
                target.rmdir()
        raise
