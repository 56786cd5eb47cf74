"""A private copy of the notes, in a temporary database that vanishes with the process.

The source is read once and quickly, so its application is not kept waiting. The notes then come back
in one order whatever the source, which gives a resumed run the same names, and in constant memory.
"""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from carrel.jail import NOTES
from carrel.legacy.notes.layout import LegacySession
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.links import links_in
from carrel.legacy.notes.rows import Note
from carrel.legacy.reports import MigrationError
from carrel.legacy.source.values import canonical, short_digest

BATCH = 500
DELETED_NOTES = "Deleted notes"

_PLACE_CHARS = 8
_WHOSE_SESSION = "Sessions of several users have its session's id. Name its own user with --map user=COLUMN."
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE notes ({", ".join(Note._fields)}, data);
CREATE TABLE sessions ({", ".join(LegacySession._fields)}, PRIMARY KEY (id, user)) WITHOUT ROWID;
CREATE TABLE links (note, target, is_sure);
CREATE TABLE keys (key PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE unclaimed ({", ".join(LedgerEntry._fields)}, PRIMARY KEY (row_id, digest, key)) WITHOUT ROWID;
"""
_IN_ORDER = f"""
SELECT rowid, {", ".join(Note._fields)} FROM notes
ORDER BY session, user, created_ns, length(id), id, digest, title
"""
_LINKS = """
SELECT is_inward, count(*), count(DISTINCT note) FROM (
  SELECT *, replace(target, '-', '') IN (SELECT replace(id, '-', '') FROM notes)
            OR target IN (SELECT title FROM notes) AS is_inward FROM links)
WHERE is_inward OR is_sure GROUP BY is_inward
"""


class KeyedNote(NamedTuple):
    key: str
    """Differs between sources and between rows, and changes with anything that would change the file."""
    number: int
    note: Note
    session: LegacySession | None
    """None for an orphan."""

    @property
    def is_deleted(self) -> bool:
        return bool(self.note.is_hidden or (self.session and self.session.is_deleted))

    @property
    def folder(self) -> str:
        return DELETED_NOTES if self.is_deleted else NOTES

    def has_place_of(self, key: str) -> bool:
        """Whether that key is of a row with the same session and user."""
        return key[:_PLACE_CHARS] == self.key[:_PLACE_CHARS]

    def reads_as(self, entry: LedgerEntry) -> bool:
        """Whether that is a copy of the row as it is now, but perhaps for its session and user."""
        return entry.key == self.key or (
            entry.digest == self.note.digest and not self.has_place_of(entry.key)
        )


class WorkingCopy:
    def __init__(self, database: sqlite3.Connection, source_name: str) -> None:
        self._database = database
        self.source_name = source_name
        self.count = 0
        self._knows_sessions = self._has_unclaimed = False
        database.executescript(_SCHEMA)

    def add_notes(self, notes: Iterable[tuple[Note, bytes]], *, with_content: bool) -> None:
        """A pass that writes needs the content. One that reports needs only the links in it."""

        def rows() -> Iterator[tuple[object, ...]]:
            for number, (note, data) in enumerate(notes):
                for link in () if with_content else links_in(data.partition(b"\n")[2]):
                    self._database.execute("INSERT INTO links VALUES (?, ?, ?)", (number, *link))
                yield *note, data if with_content else None

        insert = f"INSERT INTO notes VALUES ({'?, ' * len(Note._fields)}?)"
        self.count += self._database.executemany(insert, rows()).rowcount

    def add_sessions(self, sessions: Iterable[LegacySession]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", sessions)
        self._knows_sessions = True

    def add_earlier(self, entries: Iterator[LedgerEntry]) -> bool:
        """Keep those of the ledger's entries whose key no row has now. Returns whether there was any entry."""
        if (first := next(entries, None)) is None:
            return False
        self._database.executemany("INSERT INTO keys VALUES (?)", ([one.key] for one in self._in_order()))
        marks = ", ".join(f"?{number}" for number, _ in enumerate(LedgerEntry._fields, 1))
        insert = f"INSERT INTO unclaimed SELECT {marks} WHERE NOT EXISTS (SELECT 1 FROM keys WHERE key = ?1)"
        self._has_unclaimed = (
            self._database.executemany(insert, itertools.chain([first], entries)).rowcount > 0
        )
        if self._has_unclaimed:
            self._database.execute(
                "CREATE TABLE repeated AS SELECT id FROM notes GROUP BY id HAVING count(*) > 1 OR id = ''"
            )
            self._database.execute("CREATE INDEX repeated_ids ON repeated (id)")
        return True

    def unclaimed(self, keyed: KeyedNote) -> list[LedgerEntry]:
        """Those with this row's id. If the id does not tell rows apart, one that also has its content."""
        if not self._has_unclaimed:
            return []
        query, values = "SELECT * FROM unclaimed WHERE row_id = ?", [keyed.note.id]
        if self._database.execute("SELECT 1 FROM repeated WHERE id = ?", values).fetchone():
            query, values = f"{query} AND digest = ? LIMIT 1", [*values, keyed.note.digest]
        return [LedgerEntry(*row) for row in self._database.execute(query, values)]

    def claim(self, entry: LedgerEntry) -> None:
        this = "row_id = ? AND digest = ? AND key = ?"
        self._database.execute(f"DELETE FROM unclaimed WHERE {this}", (entry.row_id, entry.digest, entry.key))

    def is_all_orphans(self) -> bool:
        with closing(self._database.execute("SELECT session, user FROM notes")) as named:
            return self.count > 0 and not any(itertools.starmap(self._sessions, named))

    def places(self) -> Iterator[tuple[str, LegacySession | None]]:
        """Each user and session that a note has, in the notes' order. An orphan's session is None."""
        query = "SELECT DISTINCT session, user FROM notes ORDER BY session, user"
        for session_id, user in self._database.execute(query):
            sessions = self._sessions(session_id, user)
            yield user, sessions[0] if sessions else None

    def sessions(self) -> Iterator[LegacySession]:
        """All that the table of sessions has, with notes or without."""
        return (LegacySession(*row) for row in self._database.execute("SELECT * FROM sessions"))

    def links(self) -> list[tuple[bool, int, int]]:
        """For links to other notes and for those to anything else: which, how many, and in how many notes."""
        has_any = self._database.execute("SELECT 1 FROM links").fetchone()
        return self._database.execute(_LINKS).fetchall() if has_any else []

    def odd_statuses(self) -> list[tuple[str, int]]:
        query = "SELECT odd_status, count(*) FROM notes WHERE odd_status NOT NULL GROUP BY 1 ORDER BY 1"
        return self._database.execute(query).fetchall()

    def content(self, keyed: KeyedNote) -> bytes:
        found = self._database.execute("SELECT data FROM notes WHERE rowid = ?", (keyed.number,))
        data: bytes = found.fetchone()[0]
        return data

    def place_key(self, session: str, user: str) -> str:
        """How the keys of such rows begin. That keeps a session's entries together in the ledger's index."""
        return short_digest("\0".join((self.source_name, session, user)), _PLACE_CHARS)

    def batches(self) -> Iterator[list[KeyedNote]]:
        notes = self._in_order()
        while batch := list(itertools.islice(notes, BATCH)):
            yield batch

    def _in_order(self) -> Iterator[KeyedNote]:
        # The ledger stores these keys, so they must come out the same in every release.
        last, copy = "", 0
        numbered = ((number, Note(*values)) for number, *values in self._database.execute(_IN_ORDER))
        for place, group in itertools.groupby(numbered, lambda pair: (pair[1].session, pair[1].user)):
            start, sessions = self.place_key(*place), self._sessions(*place)
            for number, note in group:
                state = "\0".join((self.source_name, *place, note.id, note.title, note.digest))
                copy, last = (copy + 1 if state == last else 0), state  # a table with no key can repeat a row
                if len(sessions) > 1 and not note.user:
                    note = note._replace(refusal=_WHOSE_SESSION)
                key = start + short_digest(f"{state}\0{copy}", 32)
                yield KeyedNote(key, number, note, sessions[0] if sessions else None)

    def _sessions(self, session_id: str, user: str) -> list[LegacySession]:
        """Those with this id, the user's own first. With no table of sessions to ask, any id is a session."""
        if not session_id or not self._knows_sessions:
            return [LegacySession(canonical(session_id), written=session_id)] if session_id else []
        query = "SELECT * FROM sessions WHERE id = ? ORDER BY user <> ?"
        return [LegacySession(*row) for row in self._database.execute(query, (canonical(session_id), user))]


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
