"""A child process that zeroes the unused part of each page in SQLite's file, while others go on writing.

`sqlite_scrub.py` starts it after rows have been erased. Begin reading at `scrub_file`.

A b-tree page has a header and a list of pointers at its start, its rows at its end, and between them a *gap*, which
SQLite never reads (sqlite.org/fileformat2.html#b_tree_pages). When SQLite moves rows to another page, it leaves
their old bytes in the gap. No statement clears a gap but VACUUM, and writers wait for all of that.

So this writes zeroes to the file itself, and only to gaps: a write that is cut off harms nothing. It does so only
while it holds a read transaction that began on an empty log. SQLite then leaves the file as it is for that reader,
and puts every commit in the log. The pages that arrive there may carry old gaps, so they are the next round's work.

It is a process of its own, because closing the file would drop the locks of all of a process's connections.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from carrel import durable
from carrel.db.writers_lock import WritersLock
from carrel.errors import CarrelError

# Names in the table `counters`.
ERASED = "erasures to scrub"
SCRUBBED = "erasures scrubbed"
"""Both only rise. The files may hold erased rows while `SCRUBBED` is behind `ERASED`."""
REBUILD_DUE = "rebuild due"
"""Set while the file may hold what an older release deleted, which lies outside the gaps too."""

_HEADER_BYTES = {0x02: 12, 0x05: 12, 0x0A: 8, 0x0D: 8}  # of a b-tree page, by its first byte
# Every other page starts with a page's number. From this number on, that could pass for one of those bytes.
_MAX_PAGES = 0x02_00_00_00
_ROW_COUNT_OFFSET = 3  # in a page's header. The offset of its first row follows
_POINTER_BYTES = 2
_LARGEST_PAGE_BYTES = 65536  # as an offset, this is stored as 0
_FIRST_DATA_PAGE = 2  # page 1 holds only the schema
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_PAGE_NUMBER_BYTES = 4  # at the start of a frame
_PAGES_WHILE_WRITERS_WAIT = 1000
_LOCK_SECONDS = 600
_TRY_SECONDS = 0.05  # short, since writers wait while a try waits for readers
_PAUSE_SECONDS = 0.2
_MAX_TRIES = 20


def scrub_file(path: str, lock: WritersLock) -> None:
    """Zero every gap, empty the log, and bring `SCRUBBED` up. It gives up if a reader keeps the log in use."""
    with open(path, "r+b", buffering=0) as file, closing(_connect(path)) as reader:
        erasures = _query_number(reader, "SELECT max(count) FROM counters WHERE name = ?", ERASED)
        is_rebuild_due = _query_number(reader, "SELECT count(*) FROM counters WHERE name = ?", REBUILD_DUE)
        if _has_plain_pages(reader) and not is_rebuild_due:
            _scrub_in_rounds(file, reader, lock, erasures)
        else:
            _rebuild(reader, lock, erasures)


def _scrub_in_rounds(file: BinaryIO, reader: sqlite3.Connection, lock: WritersLock, erasures: int) -> None:
    """Scrub every page, and then those written meanwhile, until few enough are left for writers to wait for."""
    path = _resolved_path(reader)
    page_size = _query_number(reader, "PRAGMA page_size")
    has_done_every_page = False
    written_since: set[int] = set()
    failed_tries = 0
    while failed_tries < _MAX_TRIES:
        with lock.held(_LOCK_SECONDS):
            if has_done_every_page:
                written_since |= _pages_in_log(path, page_size)
            is_frozen = _try_to_freeze(reader, path)
            page_count = _query_number(reader, "PRAGMA page_count")
            every_page = range(_FIRST_DATA_PAGE, page_count + 1)
            pages = sorted(written_since) if has_done_every_page else every_page
            if is_frozen and len(pages) <= _PAGES_WHILE_WRITERS_WAIT:
                _zero_gaps(file, pages, page_size)
                _mark_scrubbed(path, erasures)
                return
        if is_frozen:
            _zero_gaps(file, pages, page_size)
            has_done_every_page = True
            written_since.clear()
            failed_tries = 0
        else:
            failed_tries += 1
            time.sleep(_PAUSE_SECONDS)


def _try_to_freeze(reader: sqlite3.Connection, path: str) -> bool:
    """Empty the log and begin to read. Returns whether the file now stays as it is until the next call.

    Even if not, the open transaction keeps each later commit in the log, where `_pages_in_log` finds it.
    """
    reader.rollback()
    reader.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
    return os.path.getsize(f"{path}-wal") == 0  # asked last, so that it holds against any other program too


def _pages_in_log(path: str, page_size: int) -> set[int]:
    """The numbers of the data pages that have been written to the write-ahead log."""
    pages = set()
    with open(f"{path}-wal", "rb", buffering=0) as log:
        log_size = os.fstat(log.fileno()).st_size
        for frame_start in range(_LOG_HEADER_BYTES, log_size, _FRAME_HEADER_BYTES + page_size):
            number = int.from_bytes(os.pread(log.fileno(), _PAGE_NUMBER_BYTES, frame_start))
            if number >= _FIRST_DATA_PAGE:
                pages.add(number)
    return pages


def _zero_gaps(file: BinaryIO, pages: Iterable[int], page_size: int) -> None:
    for number in pages:
        offset = (number - 1) * page_size
        page = os.pread(file.fileno(), page_size, offset)
        gap = _gap_of(page)
        zeroes = bytes(len(gap))
        if page[gap.start : gap.stop] != zeroes and _no_row_starts_in(page, gap):
            os.pwrite(file.fileno(), zeroes, offset + gap.start)
    durable.sync(file.fileno())


def _gap_of(page: bytes) -> range:
    """The offsets between a page's pointers and its rows. The range is empty for what is not a b-tree page."""
    if not page or page[0] not in _HEADER_BYTES:
        return range(0)
    row_count, rows_start = struct.unpack_from(">HH", page, _ROW_COUNT_OFFSET)
    rows_start = rows_start or _LARGEST_PAGE_BYTES
    if rows_start > len(page):
        return range(0)
    pointers_end = _HEADER_BYTES[page[0]] + _POINTER_BYTES * row_count
    return range(pointers_end, rows_start)


def _no_row_starts_in(page: bytes, gap: range) -> bool:
    """Whether all of a page's pointers lead past its gap, as in every sound page.

    A damaged page is left as it is, for whoever tries to recover it.
    """
    pointers = page[_HEADER_BYTES[page[0]] : gap.start]
    return all(start >= gap.stop for (start,) in struct.iter_unpack(">H", pointers))


def _mark_scrubbed(path: str, erasures: int) -> None:
    """Raise `SCRUBBED`. This commit also makes every connection drop its cached pages, with their old gaps."""
    with closing(_connect(path)) as writer:
        writer.execute(
            "INSERT INTO counters (name, count) VALUES (?, ?)"
            " ON CONFLICT (name) DO UPDATE SET count = max(count, excluded.count)",
            (SCRUBBED, erasures),
        )


def _has_plain_pages(connection: sqlite3.Connection) -> bool:
    """Whether gaps can be zeroed in place.

    That needs a write-ahead log, and pages whose first byte tells their kind, even if the file grows meanwhile.
    """
    return (
        connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        and _query_number(connection, "PRAGMA auto_vacuum") == 0
        and _query_number(connection, "PRAGMA page_count") < 0.9 * _MAX_PAGES
    )


def _rebuild(connection: sqlite3.Connection, lock: WritersLock, erasures: int) -> None:
    """Scrub with VACUUM, where zeroing the gaps is not possible or not enough. Writers wait for all of it."""
    with lock.held(_LOCK_SECONDS):
        connection.executescript("PRAGMA busy_timeout = 5000; PRAGMA auto_vacuum = NONE")
        if _empty_log(connection):  # first, since a long reader would make the rebuild a waste
            connection.execute("VACUUM")
            connection.execute("DELETE FROM counters WHERE name = ?", (REBUILD_DUE,))
            if _empty_log(connection):
                _mark_scrubbed(_resolved_path(connection), erasures)


def _empty_log(connection: sqlite3.Connection) -> bool:
    is_busy = _query_number(connection, "PRAGMA wal_checkpoint(TRUNCATE)")
    return not is_busy


def _connect(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_TRY_SECONDS, isolation_level=None)
    connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON")
    return connection


def _resolved_path(connection: sqlite3.Connection) -> str:
    """The file's path as SQLite has resolved it. The log lies beside that."""
    _, _, path = connection.execute("PRAGMA database_list").fetchone()
    return str(path)


def _query_number(connection: sqlite3.Connection, query: str, *arguments: str) -> int:
    """The first value of the query's first row, or 0 for NULL."""
    rows = connection.execute(query, arguments).fetchall()
    value, *_ = rows[0]
    return int(value or 0)


if __name__ == "__main__":
    database_path, lock_path = sys.argv[1:]
    try:
        scrub_file(database_path, WritersLock(Path(lock_path)))
    except (CarrelError, OSError, sqlite3.Error) as error:
        sys.exit(str(error))
