"""Matching the folders in the data directory with the workspaces in the database, for backups and the doctor."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, make_url, select

from carrel import disk
from carrel.datadir import DataDir
from carrel.db.rows import all_rows, columns_for, first_row
from carrel.db.schema import BEING_IMPORTED, workspaces
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces.new_workspace import site_of
from carrel.workspaces.trash import place_in_trash

_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")


class WorkspaceFolder(NamedTuple):
    """What a row of `workspaces` says about where the files are."""

    id: str
    folder: str
    deleted_at: int | None


_FOLDERS = select(*columns_for(WorkspaceFolder, workspaces)).where(
    workspaces.c.deleted_at.is_distinct_from(BEING_IMPORTED)
)


def all_workspaces(connection: Connection) -> list[WorkspaceFolder]:
    """Every workspace in the order of its id, including those in the trash."""
    return all_rows(WorkspaceFolder, connection.execute(_FOLDERS.order_by(workspaces.c.id)))


def find_workspace(connection: Connection, workspace_id: str) -> WorkspaceFolder | None:
    return first_row(WorkspaceFolder, connection.execute(_FOLDERS.where(workspaces.c.id == workspace_id)))


def is_live(store: Store, workspace_id: str) -> bool:
    """Whether the workspace exists, and is not in the trash."""
    with store.db.read() as connection:
        row = find_workspace(connection, workspace_id)
    return row is not None and row.deleted_at is None


def folder_of(store: Store, row: WorkspaceFolder) -> Path:
    """Where a workspace's files are now. A crash may have kept a deleted one from reaching the trash."""
    root = store.root_of(row.folder)
    if row.deleted_at is not None:
        in_trash = place_in_trash(store, row.id, root)
        if os.path.lexists(in_trash):
            return in_trash
    return Path(root)


def visible_in(*folders: Path) -> list[Path]:
    """What the folders hold, apart from drafts."""
    return [
        path
        for folder in folders
        for path in sorted(folder.iterdir())
        if not path.name.startswith(disk.TEMPORARY_PREFIX)
    ]


def unowned_among(store: Store, paths: Iterable[Path], rows: Iterable[WorkspaceFolder]) -> list[Path]:
    """Those of the paths that are no workspace's folder, and hold none.

    List the paths before reading the rows: a new workspace has its folder first.
    """
    owned: set[Path] = set()
    for row in rows:
        root = store.root_of(row.folder)
        owned |= {Path(root), *Path(root).parents, place_in_trash(store, row.id, root)}
    strays = [path for path in paths if path not in owned and path.name != "lost+found"]
    # A fork that has no row yet, or never will, is nobody's to adopt.
    return [path for path in strays if not os.path.exists(site_of(store, path.name))]


def is_database(settings: Settings, path: Path) -> bool:
    """Whether it is Carrel's SQLite file, or one of those that SQLite keeps beside it."""
    databases = [DataDir(settings.data_dir).database]
    if settings.database_url and settings.database_url.startswith("sqlite"):
        databases.append(Path(make_url(settings.database_url).database or "").resolve())
    return str(path) in {f"{file}{suffix}" for file in databases for suffix in _SQLITE_SUFFIXES}
