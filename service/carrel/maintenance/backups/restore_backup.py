"""Restoring a backup into an empty data directory and an empty database, which may be SQLite or PostgreSQL."""

import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete

from carrel import disk
from carrel.datadir import DataDir
from carrel.db import retention_settings
from carrel.db.schema import counters, stored_settings
from carrel.errors import CarrelError
from carrel.maintenance.backups import rows
from carrel.maintenance.backups.layout import DATABASE, BackupManifest, Progress, read_manifest
from carrel.maintenance.backups.unpack_files import items_of, unpack
from carrel.maintenance.data_folders import is_database
from carrel.maintenance.volume import restore_marker
from carrel.maintenance.webhook.positions import note_restore
from carrel.settings import Settings
from carrel.store import Store

_HISTORY_DIGEST_CHARS = 32


def restore_backup(
    settings: Settings, backup: Path, progress: Progress = lambda done, total: None
) -> BackupManifest:
    """Restore a backup, and return its manifest.

    The files come first and the rows last, in one commit. A failure before that takes the files away again.
    """
    manifest = read_manifest(backup)
    done = 0

    def on_bytes(size: int) -> None:
        nonlocal done
        done += size
        progress(done, manifest["bytes"])

    _require_no_files(settings)  # before a store is opened, which would upgrade a database that is there
    with Store(settings, keep_stored=True) as store, store.lock("first-run"):
        _require_no_files(settings)
        _require_no_rows(store)
        disk.write_file(restore_marker(store), b"`carrel restore` is running, or was cut off.\n")
        try:
            unpack(backup, store.data.root, on_bytes)
            _copy_rows(store, backup)
        except BaseException:
            with suppress(CarrelError):  # a commit can fail on its way back
                store.db.require_commits_ended()
                _require_no_rows(store)
                _remove_restored_files(store)
            raise
        retention_settings.store_given(store.db, settings)
        restore_marker(store).unlink()
        disk.sync_folder(store.data.root)
    return manifest


def _require_no_files(settings: Settings) -> None:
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


def _copy_rows(store: Store, backup: Path) -> None:
    """Upgrade a scratch copy of the backup's database to this release, and copy its rows in one commit."""
    scratch = store.data.cache / disk.temporary_name()
    try:
        scratch.touch(0o600)
        shutil.copyfile(backup / DATABASE, scratch)
        digests = {  # by which the upgrade from revision 0002 finds the content of large files
            item["version"]: item["sha256"][:_HISTORY_DIGEST_CHARS]
            for item in items_of(backup)
            if "version" in item
        }
        with (
            rows.sqlite_file(scratch, store.data.root, digests) as old,
            old.read() as source,
            store.db.write() as target,
        ):
            target.execute(delete(counters))
            target.execute(delete(stored_settings))
            rows.copy_tables(source, target)
            note_restore(target)
    finally:
        scratch.unlink(missing_ok=True)


def _remove_restored_files(store: Store) -> None:
    """Empty the data directory, all of which came from the backup. The marker goes last, if the rest did."""
    for path in _files_in(store.settings):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        elif path != restore_marker(store):
            path.unlink()
    if _files_in(store.settings) == [restore_marker(store)]:
        restore_marker(store).unlink()
