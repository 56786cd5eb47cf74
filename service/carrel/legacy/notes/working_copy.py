"""A private copy of the notes, in a temporary database that vanishes with the process.

The source is read once and quickly, so its application is not kept waiting. The notes then come back
in one order whatever the source, which gives a resumed run the same names, and in constant memory.
"""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from carrel.legacy.notes.rows import Note
from carrel.legacy.reports import MigrationError
from carrel.legacy.source.relations import LegacySession
from carrel.legacy.source.values import short_digest

BATCH = 500

_SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE notes ({", ".join(Note._fields)}, data);
CREATE TABLE sessions (id PRIMARY KEY, name, user, created_ns) WITHOUT ROWID;
"""
_IN_ORDER = f"""
SELECT rowid, {", ".join(Note._fields)} FROM notes
ORDER BY session, user, created_ns, length(id), id, digest, title
"""


class KeyedNote(NamedTuple):
    key: str
    """Differs between sources and between rows, and changes with anything that would change the file."""
    number: int
    note: Note


class WorkingCopy:
    def __init__(self, database: sqlite3.Connection, source_name: str) -> None:
        self._database = database
        self.source_name = source_name
        self.count = 0
        self._knows_sessions = False
        database.executescript(_SCHEMA)

    def add_notes(self, notes: Iterable[tuple[Note, bytes]], *, with_content: bool) -> None:
        rows = ((*note, data if with_content else None) for note, data in notes)
        insert = f"INSERT INTO notes VALUES ({'?, ' * len(Note._fields)}?)"
        self.count += self._database.executemany(insert, rows).rowcount

    def add_sessions(self, sessions: Iterable[LegacySession]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?)", sessions)
        self._knows_sessions = True

    def session_of(self, note: Note) -> LegacySession | None:
        """None for an orphan. With no table of sessions to ask, any id is a session."""
        if not note.session or not self._knows_sessions:
            return LegacySession(note.session, None, "", None) if note.session else None
        row = self._database.execute("SELECT * FROM sessions WHERE id = ?", (note.session,)).fetchone()
        return LegacySession(*row) if row else None

    def content(self, keyed: KeyedNote) -> bytes:
        found = self._database.execute("SELECT data FROM notes WHERE rowid = ?", (keyed.number,))
        data: bytes = found.fetchone()[0]
        return data

    def batches(self) -> Iterator[list[KeyedNote]]:
        notes = self._in_order()
        while batch := list(itertools.islice(notes, BATCH)):
            yield batch

    def _in_order(self) -> Iterator[KeyedNote]:
        # The ledger stores these keys, so they must come out the same in every release.
        last, copy = "", 0
        for number, *values in self._database.execute(_IN_ORDER):
            note = Note(*values)
            place = "\0".join((self.source_name, note.session, note.user))
            state = "\0".join((place, note.id, note.title, note.digest))
            copy, last = (copy + 1 if state == last else 0), state  # a table with no key can repeat a row
            # The first part keeps a session's entries together in the ledger's index.
            yield KeyedNote(short_digest(place, 8) + short_digest(f"{state}\0{copy}", 32), number, note)


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise MigrationError(
            "disk_full",
            f"The temporary folder cannot take a working copy of the notes: {error}.",
            "Free some space there, or set TMPDIR to another folder, and run again.",
        ) from None
