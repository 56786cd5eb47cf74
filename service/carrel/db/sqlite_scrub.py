"""Scrubbing: removing the last copies of erased rows from SQLite's files.

`secure_delete` zeroes a row and its pages as they are freed. That leaves earlier images of those pages in the
write-ahead log, and now and then a copy of a row in a page that it was once moved out of. `page_gaps.py` removes
both.

Code that erases calls `note_erasure` in its transaction, and `scrub` afterwards. On PostgreSQL both do nothing.
"""

import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

from sqlalchemy import Connection, select

from carrel import file_locks
from carrel.db import page_gaps
from carrel.db.database import Database
from carrel.db.schema import counters
from carrel.errors import CarrelError
from carrel.queues import BusyError

log = logging.getLogger("carrel.db")

_LOCK_SECONDS = 600


def note_erasure(db: Database, connection: Connection) -> None:
    """Record that a scrub is due.

    Call this in the transaction that erases, so that a server scrubs if this process does not get to.
    """
    if db.is_sqlite:
        first = db.insert(counters).values(name=page_gaps.ERASED, count=1)
        connection.execute(first.on_conflict_do_update(["name"], set_={"count": counters.c["count"] + 1}))


def unscrubbed(db: Database) -> int:
    """The number of erasures whose rows may still be in the files."""
    if not db.is_sqlite:
        return 0
    return max(_read_counter(db, page_gaps.ERASED) - _read_counter(db, page_gaps.SCRUBBED), 0)


def scrub(db: Database, locks: Path, seconds: float | None = None) -> bool:
    """Scrub, and return whether the files are rid of all that was erased before this call.

    With `seconds` it returns by then, and the work goes on.
    """
    try:
        if not unscrubbed(db):
            return True
        erasures = _read_counter(db, page_gaps.ERASED)
        lock_seconds = _LOCK_SECONDS if seconds is None else seconds
        arguments = (db, locks, erasures, lock_seconds)
        work = threading.Thread(target=_scrub_under_lock, args=arguments, name="scrubbing", daemon=True)
        work.start()
        work.join(seconds)
        return _read_counter(db, page_gaps.SCRUBBED) >= erasures
    except CarrelError:  # the erasure itself is made, so this must not fail its call
        return False


def _scrub_under_lock(db: Database, locks: Path, erasures: int, lock_seconds: float) -> None:
    try:
        with file_locks.lock(locks / "scrubbing", lock_seconds):
            # Whoever had the lock before may have done it already.
            if _read_counter(db, page_gaps.SCRUBBED) < erasures:
                _run_page_gaps(db)
    except BusyError:
        pass  # another scrub is under way, and a server follows it up
    except (CarrelError, OSError) as error:
        log.warning("The database was not scrubbed: %s", error)


def _run_page_gaps(db: Database) -> None:
    """Run `page_gaps.py` as a child process, which imports from where this one does."""
    database_path = str(db.engine.url.database)
    command = [sys.executable, "-P", "-m", page_gaps.__name__, database_path, str(db.writers_lock.path)]
    import_path = os.pathsep.join(filter(os.path.isabs, sys.path))
    process = subprocess.run(
        command,
        env=os.environ | {"PYTHONPATH": import_path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        log.warning("The database was not scrubbed: %s", process.stderr.strip() or process.returncode)


def _read_counter(db: Database, name: str) -> int:
    with db.read() as connection:
        return connection.scalar(select(counters.c["count"]).where(counters.c.name == name)) or 0
