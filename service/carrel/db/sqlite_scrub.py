"""Ridding SQLite's files of what has been deleted.

`secure_delete` zeroes a row and its pages as they are freed. That leaves earlier images of those pages in the
write-ahead log, and now and then a copy of a row in a page that it was once moved out of. `page_gaps` removes both.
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
    """Call this in the transaction that erases, so that a server scrubs if this process does not get to."""
    if db.is_sqlite:
        first = db.insert(counters).values(name=page_gaps.ERASED, count=1)
        connection.execute(first.on_conflict_do_update(["name"], set_={"count": counters.c["count"] + 1}))


def unscrubbed(db: Database) -> int:
    """The number of erasures whose rows may still be in the files."""
    if not db.is_sqlite:
        return 0
    return max(_count(db, page_gaps.ERASED) - _count(db, page_gaps.SCRUBBED), 0)


def scrub(db: Database, locks: Path, seconds: float | None = None) -> bool:
    """Scrub, and return whether the files are rid of all that was erased before this call.

    With `seconds` it returns by then, and the work goes on.
    """
    try:
        if not unscrubbed(db):
            return True
        erasures = _count(db, page_gaps.ERASED)
        lock_seconds = _LOCK_SECONDS if seconds is None else seconds
        arguments = (db, locks, erasures, lock_seconds)
        work = threading.Thread(target=_scrub_in_turn, args=arguments, name="scrubbing", daemon=True)
        work.start()
        work.join(seconds)
        return _count(db, page_gaps.SCRUBBED) >= erasures
    except CarrelError:  # the erasure itself is made, so this must not fail its call
        return False


def _scrub_in_turn(db: Database, locks: Path, erasures: int, lock_seconds: float) -> None:
    try:
        with file_locks.lock(locks / "scrubbing", lock_seconds):
            if _count(db, page_gaps.SCRUBBED) < erasures:  # or else whoever had the lock saw to it
                _run_page_gaps(db)
    except BusyError:
        pass  # another scrub is under way, and a server follows it up
    except (CarrelError, OSError) as error:
        log.warning("The database was not scrubbed: %s", error)


def _run_page_gaps(db: Database) -> None:
    done = subprocess.run(
        [
            sys.executable,
            "-P",
            "-m",
            page_gaps.__name__,
            str(db.engine.url.database),
            str(db.writers_lock.path),
        ],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        log.warning("The database was not scrubbed: %s", done.stderr.strip() or done.returncode)


def _count(db: Database, name: str) -> int:
    with db.read() as connection:
        return connection.scalar(select(counters.c["count"]).where(counters.c.name == name)) or 0
