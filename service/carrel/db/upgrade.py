"""Brings the database's schema up to date with Alembic, once, however many processes start together."""

from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import Connection, delete, inspect, table, text

from carrel import file_locks
from carrel.datadir import bundled
from carrel.db.database import Database
from carrel.db.page_gaps import REBUILD_DUE
from carrel.db.schema import counters
from carrel.errors import CarrelError

_ADVISORY_LOCK = 0x63617272656C  # "carrel"
_WAIT_SECONDS = 600


def known_revisions() -> list[str]:
    """The revisions of this release, oldest first.

    They are read from the files' names, `<revision>_<subject>.py`, which spares importing Alembic.
    """
    return sorted(file.name.partition("_")[0] for file in bundled("alembic").glob("versions/[0-9]*.py"))


def current_revision(connection: Connection) -> str | None:
    """The database's revision, or None if it is new."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def upgrade(db: Database, lock_file: Path, data_dir: Path, digests: Mapping[str, str] | None = None) -> None:
    """Run the revisions that the database lacks. One from a newer release is refused.

    A revision may read the files in `data_dir`. `digests` are those of large files, by version, from a backup.
    """
    with db.read() as connection:
        if _is_current(connection):
            return
    with file_locks.lock(lock_file, _WAIT_SECONDS):
        is_rebuild_due = False
        if db.is_sqlite:
            is_rebuild_due = not _prepare_sqlite(db)
        with db.write() as connection:
            if not db.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
            if not _is_current(connection):
                _run_alembic(connection, "head", data_dir=data_dir, digests=digests or {})
            if is_rebuild_due:
                connection.execute(
                    db.insert(counters).values(name=REBUILD_DUE, count=1).on_conflict_do_nothing()
                )


def create_schema(connection: Connection, data_dir: Path, revision: str) -> None:
    """Give a new database the tables of a revision, which may be an earlier one, with no rows in them."""
    _run_alembic(connection, revision, data_dir=data_dir, digests={})
    for name in inspect(connection).get_table_names():
        if name != "alembic_version":
            connection.execute(delete(table(name)))


def _prepare_sqlite(db: Database) -> bool:
    """Turn the write-ahead log on, and clear the free pages, where an older release left what it deleted.

    Returns False if they could not be cleared.
    """
    with db.read() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        is_older = current_revision(connection) is not None and not _is_current(connection)
    try:
        if is_older:
            _rebuild(db)
    except CarrelError:  # such as a full disk, which is logged
        return False
    return True


def _rebuild(db: Database) -> None:
    with db.between_writes() as driver:
        driver.executescript("VACUUM; PRAGMA busy_timeout = 5000; PRAGMA wal_checkpoint(TRUNCATE)")


def _is_current(connection: Connection) -> bool:
    """Whether the database has the latest revision. Raises if this release does not know its revision."""
    revision = current_revision(connection)
    known = known_revisions()
    if revision is not None and revision not in known:
        raise CarrelError(
            "unavailable",
            f"The database has schema revision {revision!r}: it is from a newer release, or not Carrel's.",
            "Upgrade Carrel, or name another data directory or database. Nothing was changed.",
        )
    return revision == known[-1]


def _run_alembic(connection: Connection, revision: str, **attributes: object) -> None:
    from alembic import command, context, op
    from alembic.config import Config

    config = Config(attributes={"connection": connection, **attributes})
    config.set_main_option("script_location", str(bundled("alembic")).replace("%", "%%"))
    # Alembic keeps `op` and `context` in globals. A host application that calls Carrel from one of
    # its own revisions needs its own back afterwards.
    host_proxies = [getattr(module, "_proxy", None) for module in (context, op)]
    try:
        command.upgrade(config, revision)
    finally:
        for proxy in filter(None, host_proxies):
            proxy._install_proxy()
