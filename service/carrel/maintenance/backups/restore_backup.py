"""Restoring a backup into an empty data directory and an empty database, which may be SQLite or PostgreSQL."""

from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from sqlalchemy import BigInteger, Connection, case, delete, literal, update

from carrel import disk
from carrel.clock import now_ms
from carrel.container.members import stays_inside
from carrel.container.reader import Source
from carrel.datadir import DataDir
from carrel.db import retention_settings
from carrel.db.schema import counters, stored_settings, workspaces
from carrel.errors import CarrelError, quoted
from carrel.maintenance.backups import rows
from carrel.maintenance.backups.first_format import FirstFormatBackup
from carrel.maintenance.backups.layout import ARCHIVE, BACKUP, MANIFEST, BackupManifest, Progress
from carrel.maintenance.backups.pipe_source import PipeSource
from carrel.maintenance.backups.read_backup import StreamedBackup
from carrel.maintenance.backups.unpack_files import Unpacker
from carrel.maintenance.data_folders import all_workspaces, is_database
from carrel.maintenance.volume import require_no_restore, restore_marker
from carrel.maintenance.webhook.positions import note_restore
from carrel.settings import Settings
from carrel.store import Store


class _Backup(Protocol):
    """A backup of a format and a revision that this release knows."""

    digests: dict[str, str]
    """What the upgrade of its rows needs to know of its files."""

    def unpack(self, files: Unpacker, database: Path) -> BackupManifest:
        """Create its files, and put its rows into the empty SQLite file `database`. Raises if it is damaged."""


def restore_backup(
    settings: Settings, backup: Path, progress: Progress = lambda done, total: None
) -> BackupManifest:
    """Restore a backup from its folder or its file, and return its manifest."""
    archive = backup / ARCHIVE if backup.is_dir() else backup
    if archive.exists():
        with open(archive, "rb") as file:
            size = archive.stat().st_size or None  # a named pipe has none
            return restore_stream(settings, PipeSource(file.fileno()), progress, size)
    if (backup / MANIFEST).exists():
        old = FirstFormatBackup(backup)
        return _restore(settings, old, progress, old.manifest["bytes"])
    fault = f"is not a finished backup: there is no {ARCHIVE} in it" if backup.exists() else "does not exist"
    raise CarrelError(
        "not_found",
        f"{backup} {fault}.",
        "Name the folder that was given to `carrel backup`, or a file that holds what `carrel backup -` wrote.",
    )


def restore_stream(
    settings: Settings, source: Source, progress: Progress = lambda done, total: None, size: int | None = None
) -> BackupManifest:
    """Restore a backup as it is read, and return its manifest."""
    return _restore(settings, StreamedBackup(source), progress, size)


def _restore(settings: Settings, backup: _Backup, progress: Progress, size: int | None) -> BackupManifest:
    """The files come first and the rows last, in one commit. A failure before that takes the files away again."""
    done = 0

    def on_bytes(count: int) -> None:
        nonlocal done
        done += count
        progress(done, size)

    _require_no_files(settings)  # before a store is opened, which would upgrade a database that is there
    root = DataDir(settings.data_dir).root
    was_there = {root, *root.iterdir()} if root.exists() else set()
    with ExitStack() as once_closed, Store(settings, keep_stored=True) as store, store.lock("first-run"):
        _require_no_files(settings)
        _require_no_rows(store)
        disk.write_file(restore_marker(store), b"`carrel restore` is running, or was cut off.\n")
        try:
            manifest = _fill(store, backup, Unpacker(store.data.root, on_bytes))
        except BaseException:
            with suppress(CarrelError):  # a commit can fail on its way back
                store.db.require_commits_ended()
                _require_no_rows(store)
                once_closed.callback(_remove_what_was_made, store, was_there)
            raise
        retention_settings.store_given(store.db, settings)
        restore_marker(store).unlink()
        disk.sync_folder(store.data.root)
    return manifest


def _require_no_files(settings: Settings) -> None:
    require_no_restore(DataDir(settings.data_dir))
    if found := _files_in(settings):
        raise CarrelError(
            "already_exists",
            f"The data directory is not empty: it holds {found[0]}. Nothing was changed.",
            "Restore into a new directory with --data-dir, or move this one away first.",
        )


def _files_in(settings: Settings) -> list[Path]:
    """What the data directory holds beyond what any command makes in a new one."""
    data = DataDir(settings.data_dir)
    if not data.root.exists():
        return []
    found: list[Path] = []
    for path in sorted(data.root.iterdir()):
        if path in (data.workspaces, data.trash, data.history, data.uploads):
            found += path.iterdir()
        elif path not in (data.cache, data.locks) and not is_database(settings, path):
            found.append(path)
    return [path for path in found if path.name != "lost+found"]


def _require_no_rows(store: Store) -> None:
    with store.db.read() as connection:
        filled = rows.tables_with_rows(connection)
    used = [name for name in filled if name not in (counters.name, stored_settings.name)]
    if used:
        raise CarrelError(
            "already_exists",
            f"The database is not empty: it has rows in `{used[0]}`. Nothing was changed.",
            "Restore into a new data directory and, with PostgreSQL, a new database.",
        )


def _fill(store: Store, backup: _Backup, files: Unpacker) -> BackupManifest:
    with TemporaryDirectory(prefix=disk.TEMPORARY_PREFIX, dir=store.data.cache) as scratch:
        database = Path(scratch, "backup.db")
        manifest = backup.unpack(files, database)
        for part in (store.data.archives, store.data.cursor):
            if part.is_symlink():  # earlier releases kept a link whose disk was gone
                part.unlink()
        files.finish()
        with rows.upgraded(database, store.data.root, backup.digests) as source, store.db.write() as target:
            _require_folders_inside(store.data, source)
            target.execute(delete(counters))
            target.execute(delete(stored_settings))
            rows.copy_tables(source, target)
            _skip_lost_change_ids(target)
            note_restore(target)
    return manifest


def _skip_lost_change_ids(connection: Connection) -> None:
    """Have changes go on above every id that was handed out since the backup, so that none is used again.

    Nothing here knows those ids. But no workspace makes a change each microsecond, so the clock is past them all, even
    if this backup has been restored before.
    """
    now_us = literal(now_ms() * 1000, BigInteger)
    last_change = case((workspaces.c.last_change < now_us, now_us), else_=workspaces.c.last_change)
    connection.execute(
        update(workspaces).values(last_change=last_change, delivered=last_change, sending_up_to=None)
    )


def _require_folders_inside(data: DataDir, source: Connection) -> None:
    """Refuse a row or a link that would have the server work outside. No backup that Carrel wrote has one."""
    folders: list[Path] = []
    for row in all_workspaces(source):
        for name in (row.folder, row.id):
            if "/" in name or not stays_inside(name):
                raise BACKUP.damaged(f"the workspace {quoted(name)} leads out of its place")
        folders += [data.workspaces / row.folder, data.trash / row.folder, data.history / row.id]
    for folder in folders:
        if folder.is_symlink():
            raise BACKUP.damaged(
                f"the link {quoted(str(folder.relative_to(data.root)))} leads out of its place"
            )


def _remove_what_was_made(store: Store, was_there: set[Path]) -> None:
    """Leave the data directory as it was found. The marker keeps others out, and goes last, if the rest did."""
    root = store.data.root
    marker = restore_marker(store)
    made = {*_files_in(store.settings), *root.iterdir()} - was_there
    for path in made - {marker}:
        with suppress(OSError):
            disk.remove_path(path)
    if _files_in(store.settings) == [marker]:
        marker.unlink()
    if root not in was_there:
        with suppress(OSError):
            root.rmdir()
