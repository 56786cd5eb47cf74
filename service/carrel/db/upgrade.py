"""Bringing the schema up to date, once, however many processes start together."""

from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from carrel import file_locks
from carrel.datadir import bundled
from carrel.db.database import Database
from carrel.db.page_gaps import REBUILD_DUE
from carrel.db.schema import counters
from carrel.errors import CarrelError

_ADVISORY_LOCK = 0x63617272656C  # "carrel"
_WAIT_SECONDS = 600


def known_revisions() -> list[str]:
    """Oldest first. A revision's file is named `<revision>_<subject>.py`, which spares importing Alembic."""
    return sorted(file.name.partition("_")[0] for file in bundled("alembic").glob("versions/[0-9]*.py"))


def current_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def upgrade(db: Database, lock_file: Path, data_dir: Path, digests: Mapping[str, str] | None = None) -> None:
    """A revision may read the files in `data_dir`. `digests` are those of large files, by version, from a backup."""
    with db.read() as connection:
        if _is_current(connection):
            return
    with file_locks.lock(lock_file, _WAIT_SECONDS):
        is_rebuilt = _prepare_sqlite(db) if db.is_sqlite else True
        with db.write() as connection:
            if not db.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
            if not _is_current(connection):
                _run_alembic(connection, data_dir=data_dir, digests=digests or {})
            if not is_rebuilt:
                connection.execute(
                    db.insert(counters).values(name=REBUILD_DUE, count=1).on_conflict_do_nothing()
                )


def _prepare_sqlite(db: Database) -> bool:
    """An older release left what it deleted in the free pages. Returns False if they could not be cleared."""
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
    revision, known = current_revision(connection), known_revisions()
    if revision is not None and revision not in known:
        raise CarrelError(
            "unavailable",
            f"The database has schema revision {revision!r}: it is from a newer release, or not Carrel's.",
            "Upgrade Carrel, or name another data directory or database. Nothing was changed.",
        )
    return revision == known[-1]


def _run_alembic(connection: Connection, **given: object) -> None:
    from alembic import command, context, op
    from alembic.config import Config

    config = Config(attributes={"connection": connection, **given})
    config.set_main_option("script_location", str(bundled("alembic")).replace("%", "%%"))
    # Alembic keeps `op` and `context` in globals. A host application that calls Carrel from one of
    # its own revisions needs its own back afterwards.
    outer = [getattr(module, "_proxy", None) for module in (context, op)]
    try:
        command.upgrade(config, "head")
    finally:
        for proxy in filter(None, outer):
            proxy._install_proxy()
