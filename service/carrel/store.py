"""One installation's settings, data directory and database. Everything above `files` starts from it."""

import os
from contextlib import AbstractContextManager

from carrel import locking
from carrel.datadir import DataDir
from carrel.db.database import Database
from carrel.db.upgrade import upgrade
from carrel.settings import Settings, load_settings


class Store:
    """Opening one sets up an empty data directory and brings an older database up to date."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or load_settings()
        self.data = DataDir(self.settings.data_dir)
        self.data.create()
        url = self.settings.database_url or f"sqlite:///{_escaped(str(self.data.database))}"
        self.db = Database(url, self.settings.database_seconds, self.data.locks / "database")
        try:
            upgrade(self.db, self.data.locks / "schema", self.data.root)
        except BaseException:
            self.db.close()
            raise

    def lock(self, name: str, seconds: float | None = None) -> AbstractContextManager[None]:
        """Exclude every other thread, worker and replica that asks for the same name. Not re-entrant."""
        patience = self.settings.lock_seconds if seconds is None else seconds
        return locking.lock(f"{self.data.locks}/{name}", patience)

    def root_of(self, folder: str) -> str:
        """A workspace's path on this machine, from its `folder` column."""
        return os.path.join(self.data.workspaces, folder)

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _escaped(path: str) -> str:
    return path.replace("%", "%25").replace("?", "%3F")
