"""Whether a folder that a case database names may become a workspace."""

from pathlib import Path

from sqlalchemy import select

from carrel.db.schema import workspaces
from carrel.errors import CarrelError
from carrel.store import Store


class Adoptable:
    """Whoever owns a workspace reads all that is in it, so none may hold another or Carrel's own files."""

    def __init__(self, store: Store, beside: Path) -> None:
        self._store, self._beside = store, beside
        self._folders: set[Path] = set()
        self._above: set[Path] = set()
        with store.db.read() as connection:
            for folder in connection.scalars(select(workspaces.c.folder)):
                self._add(Path(store.root_of(folder)))

    def claim(self, stored: str) -> Path:
        """The folder, where it really lies. A relative path starts at the database's folder."""
        path, data = (self._beside / stored).resolve(), self._store.data
        if not path.is_dir():
            raise _refused(f"Its folder {stored} is missing.", "Put it back, or correct workspace_path.")
        own_files = path.is_relative_to(data.root) and path.parent != data.workspaces
        if own_files or data.root.is_relative_to(path) or self._beside.is_relative_to(path):
            raise _refused(
                f"Its folder {stored} would expose Carrel's data or the case database.",
                "Give it a folder of its own.",
            )
        if path in self._above or self._folders.intersection((path, *path.parents)):
            raise _refused(f"Its folder {stored} overlaps another workspace.", "Give it a folder of its own.")
        self._add(path)
        return path

    def _add(self, path: Path) -> None:
        self._folders.add(path)
        self._above.update(path.parents)


def _refused(detail: str, hint: str) -> CarrelError:
    return CarrelError("migration_failed", detail, hint)
