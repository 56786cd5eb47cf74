"""What lies where in the data directory, and what belongs to no workspace."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sqlalchemy import make_url

from carrel import disk
from carrel.datadir import DataDir
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces.new_workspace import site_of
from carrel.workspaces.trash import place_in_trash


def folder_of(store: Store, row: Any) -> Path:
    """Where the files of a row of `workspaces` are. A crash may have kept a deleted one from the trash."""
    root = store.root_of(row.folder)
    if row.deleted_at is not None and os.path.lexists(trashed := place_in_trash(store, row.id, root)):
        return trashed
    return Path(root)


def visible_in(*folders: Path) -> list[Path]:
    """What the folders hold, apart from drafts."""
    return [
        path
        for folder in folders
        for path in sorted(folder.iterdir())
        if not path.name.startswith(disk.TEMPORARY_PREFIX)
    ]


def unowned_among(store: Store, paths: Iterable[Path], rows: Iterable[Any]) -> list[Path]:
    """List the paths before reading the rows: a new workspace has its folder first."""
    owned: set[Path] = set()
    for row in rows:
        root = store.root_of(row.folder)
        owned |= {Path(root), *Path(root).parents, place_in_trash(store, row.id, root)}
    strays = [path for path in paths if path not in owned and path.name != "lost+found"]
    # A fork that has no row yet, or never will, is nobody's to adopt.
    return [path for path in strays if not os.path.exists(site_of(store, path.name))]


def is_database(settings: Settings, path: Path) -> bool:
    """Whether it is Carrel's SQLite file, or one of those that SQLite keeps beside it."""
    own = [DataDir(settings.data_dir).database]
    if (settings.database_url or "").startswith("sqlite"):
        own.append(Path(make_url(str(settings.database_url)).database or "").resolve())
    return str(path) in {f"{file}{suffix}" for file in own for suffix in ("", "-wal", "-shm", "-journal")}
