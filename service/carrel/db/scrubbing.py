"""Ridding SQLite's files of what has been deleted.

`secure_delete` zeroes a row and its pages as they are freed. That leaves earlier images of those pages in the
write-ahead log, and now and then a copy of a row in a page that it was once moved out of. Only rebuilding the
database removes the last kind, and writers wait for that, so it is done up to a size.
"""

import logging
import time
from pathlib import Path

from sqlalchemy import Connection, delete, select

from carrel import locking
from carrel.db.database import Database
from carrel.db.schema import counters
from carrel.errors import CarrelError

log = logging.getLogger("carrel.db")

_NAME = "erasures to scrub"
_LOCK_SECONDS, _READERS_SECONDS, _TRY_SECONDS = 60, 5, 0.1
_IN_USE = "Another program is reading the database, so its log still holds erased rows."
_TOO_LARGE = (
    "The database is larger than CARREL_REBUILD_BYTES, so copies of a few erased rows may be left in it."
)


def note_erasure(db: Database, connection: Connection) -> None:
    """In the transaction that erases, so that the hourly clean-up scrubs if this process does not get to."""
    if db.is_sqlite:
        first = db.insert(counters).values(name=_NAME, count=1)
        connection.execute(first.on_conflict_do_update(["name"], set_={"count": counters.c["count"] + 1}))


def unscrubbed(db: Database) -> int:
    with db.read() as connection:
        return connection.scalar(select(counters.c["count"]).where(counters.c.name == _NAME)) or 0


def scrub(db: Database, locks: Path, rebuild_bytes: int) -> str | None:
    """After erasures. Returns what is left undone, which the next scrub tries again."""
    try:
        if not unscrubbed(db):
            return None
        with locking.lock(locks / "scrubbing", _LOCK_SECONDS):
            undone = _scrub(db, rebuild_bytes)
    except CarrelError as error:  # the erasure itself is made, so this must not fail its call
        undone = f"The database's files may still hold erased rows ({error.code})."
    if undone:
        log.warning(undone)
    return undone


def rebuild(db: Database) -> bool:
    """Returns whether the log could be emptied afterwards."""
    with db.between_writes() as driver:
        driver.execute("VACUUM")
    return _empty_log(db)


def _scrub(db: Database, rebuild_bytes: int) -> str | None:
    if not (erasures := unscrubbed(db)):  # whoever had the lock saw to it
        return None
    if not _empty_log(db):
        return _IN_USE
    if _bytes_in_use(db) > rebuild_bytes:
        return _TOO_LARGE
    started = time.monotonic()
    if not rebuild(db):
        return _IN_USE
    with db.write() as connection:
        connection.execute(delete(counters).where(counters.c.name == _NAME, counters.c["count"] == erasures))
    time.sleep(min(time.monotonic() - started, 1))  # so that writers get their turn between two rebuilds
    return None


def _bytes_in_use(db: Database) -> int:
    with db.read() as connection:
        pages, free, size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
    return int((pages - free) * size)


def _empty_log(db: Database) -> bool:
    """Writers wait while this waits for readers, so it tries briefly and often."""
    deadline = time.monotonic() + _READERS_SECONDS
    while True:
        with db.read() as connection:  # most of the work, holding up nobody
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
        with db.between_writes(_TRY_SECONDS) as driver:
            is_busy, _, _ = driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not is_busy or time.monotonic() > deadline:
            return not is_busy
        time.sleep(_TRY_SECONDS)
