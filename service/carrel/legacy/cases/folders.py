"""Checking that a folder which an old case database names may be adopted as a case's workspace.

From version 10 of its schema, such a database has a `workspace_path` for each case.
Whoever owns a workspace reads all that is in it. So none may hold another workspace, Carrel's own files or the
case database.
"""

from pathlib import Path

from sqlalchemy import select

from carrel.db.schema import workspaces
from carrel.errors import CarrelError
from carrel.store import Store


class AdoptableFolders:
    """Knows the folders of all workspaces, and refuses a new one that would overlap them."""

    def __init__(self, store: Store, database_folder: Path) -> None:
        self._store = store
        self._database_folder = database_folder
        self._workspaces: set[Path] = set()
        self._parents_of_workspaces: set[Path] = set()
        with store.db.read() as connection:
            for folder in connection.scalars(select(workspaces.c.folder)):
                self._add(Path(store.root_of(folder)))

    def claim(self, stored: str) -> Path:
        """Reserve the folder for a case, and return its real path. A relative one starts at the database's folder."""
        path = (self._database_folder / stored).resolve()
        if not path.is_dir():
            raise _refused(f"Its folder {stored} is missing.", "Put it back, or correct workspace_path.")
        if self._would_expose_data(path):
            raise _refused(
                f"Its folder {stored} would expose Carrel's data or the case database.",
                "Give it a folder of its own.",
            )
        if path in self._parents_of_workspaces or self._workspaces.intersection((path, *path.parents)):
            raise _refused(f"Its folder {stored} overlaps another workspace.", "Give it a folder of its own.")
        self._add(path)
        return path

    def _would_expose_data(self, path: Path) -> bool:
        data = self._store.data
        is_carrels_own = path.is_relative_to(data.root) and path.parent != data.workspaces
        return is_carrels_own or data.root.is_relative_to(path) or self._database_folder.is_relative_to(path)

    def _add(self, path: Path) -> None:
        self._workspaces.add(path)
        self._parents_of_workspaces.update(path.parents)


def _refused(detail: str, hint: str) -> CarrelError:
    return CarrelError("migration_failed", detail, hint)
