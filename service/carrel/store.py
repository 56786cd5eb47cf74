"""The `Store`: one installation's settings, data directory and database.

Nearly every function above `files/` takes one, or a `Workspace` that holds one. It also hands out the named locks.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from carrel import disk_reserve, file_locks
from carrel.datadir import DataDir
from carrel.db import retention_settings
from carrel.db.database import Database
from carrel.db.upgrade import upgrade
from carrel.errors import CarrelError
from carrel.settings import Settings, load_settings


class Store:
    """An open installation. Close it, or use it in a `with`.

    Opening one sets up an empty data directory and brings an older database up to date. It also saves in the
    database those of the settings in `settings.STORED` that were set, unless `keep_stored` forbids that.
    """

    def __init__(self, settings: Settings | None = None, *, keep_stored: bool = False) -> None:
        self.settings = settings or load_settings()
        self.data = DataDir(self.settings.data_dir)
        self.data.create()
        if not self.settings.database_url:
            _require_own_database(self.data)
        url = self.settings.database_url or f"sqlite:///{_escape_for_url(str(self.data.database))}"
        self.db = Database(url, self.settings.database_seconds, self.data.locks / "database")
        try:
            upgrade(self.db, self.data.locks / "schema", self.data.root)
            if not keep_stored:
                retention_settings.store_given(self.db, self.settings)
            self.refresh_settings()
        except BaseException:
            self.db.close()
            raise

    def refresh_settings(self) -> None:
        """Read the stored settings again, since another process may have changed them.

        Call this before deleting anything according to them.
        """
        stored = retention_settings.read(self.db)
        self.settings = self.settings.model_copy(update=retention_settings.in_force(stored))

    @contextmanager
    def lock(self, name: str, seconds: float | None = None) -> Iterator[None]:
        """Hold a named lock, against every other thread, worker and replica. It is not re-entrant.

        Once it is held, no commit of an earlier holder can still land. The disk's reserve is filled up at the end,
        because every change holds a lock, and may have given up the reserve or made room for it.
        """
        if seconds is None:
            seconds = self.settings.lock_seconds
        with file_locks.lock(self.lock_path(name), seconds), self.db.fence(name, wait=seconds > 0):
            try:
                yield
            finally:
                disk_reserve.hold_if_due(self.data)

    def lock_path(self, name: str) -> str:
        return f"{self.data.locks}/{name}"

    def root_of(self, folder: str) -> str:
        """A workspace's path on this machine, from its `folder` column."""
        if folder.startswith("/"):  # an adopted folder
            return folder
        return f"{self.data.workspaces}/{folder}"  # every call asks, and `os.path.join` takes longer

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _require_own_database(data: DataDir) -> None:
    """Refuse to start a new SQLite database in a data directory that another database has been used with.

    The new one would know none of the stored settings, and own none of the files.
    """
    was_opened_before = (data.locks / "schema").exists()
    if data.database.exists() or not was_opened_before:
        return
    if any(os.listdir(folder) for folder in (data.workspaces, data.trash, data.uploads)):
        raise CarrelError(
            "not_found",
            "The data directory is in use, but has no carrel.db, and CARREL_DATABASE_URL is not set.",
            "Set it as for the server. If the database is lost, restore a backup, "
            "or make an empty carrel.db there and run `carrel doctor --fix`.",
        )


def _escape_for_url(path: str) -> str:
    return path.replace("%", "%25").replace("?", "%3F")
