"""A private copy of the source's notes, in a temporary SQLite database that vanishes with the process.

The source is read once and quickly, so its application is not kept waiting. The notes then come back
in one order whatever the source, which gives a resumed run the same names, and in constant memory. Each comes
as a `KeyedNote`, with the key under which the ledger knows it.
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
from carrel.legacy.notes.rows import LegacyNote
from carrel.legacy.reports import MigrationError
from carrel.legacy.source.values import canonical_id, short_digest

BATCH = 500
DELETED_NOTES = "Deleted notes"

_KEY_PREFIX_CHARS = 8
_KEY_DIGEST_CHARS = 32
_WHOSE_SESSION = "Sessions of several users have its session's id. Name its own user with --map user=COLUMN."
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE notes ({", ".join(LegacyNote._fields)}, data);
CREATE TABLE sessions ({", ".join(LegacySession._fields)}, PRIMARY KEY (id, user)) WITHOUT ROWID;
CREATE TABLE links (note, target, is_sure);
-- The keys that the rows have now, and the ledger's entries that have none of those keys.
CREATE TABLE keys (key PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE unclaimed ({", ".join(LedgerEntry._fields)}, PRIMARY KEY (row_id, digest, key)) WITHOUT ROWID;
"""
_IN_ORDER = f"""
SELECT rowid, {", ".join(LegacyNote._fields)} FROM notes
ORDER BY session, user, created_ns, length(id), id, digest, title
"""
_LINK_COUNTS = """
SELECT is_to_a_note, count(*), count(DISTINCT note) FROM (
  SELECT *, replace(target, '-', '') IN (SELECT replace(id, '-', '') FROM notes)
            OR target IN (SELECT title FROM notes) AS is_to_a_note FROM links)
WHERE is_to_a_note OR is_sure GROUP BY is_to_a_note
"""


class LinkCount(NamedTuple):
    """How many links of one kind there are, and in how many notes."""

    is_to_a_note: bool
    links: int
    notes: int


class StatusCount(NamedTuple):
    """How many notes have a status, written as `COLUMN=VALUE`."""

    status: str
    notes: int


class _SessionAndUser(NamedTuple):
    session: str
    user: str


class KeyedNote(NamedTuple):
    """A note, with its key in the ledger and its session."""

    key: str
    """Differs between sources and between rows, and changes with anything that would change the file."""
    rowid: int
    """Its row in the working copy."""
    note: LegacyNote
    session: LegacySession | None
    """None for an orphan."""

    @property
    def is_deleted(self) -> bool:
        return bool(self.note.is_hidden or (self.session and self.session.is_deleted))

    @property
    def folder(self) -> str:
        return DELETED_NOTES if self.is_deleted else NOTES

    def has_session_and_user_of(self, key: str) -> bool:
        """Whether that key is of a row with the same session and user."""
        return key[:_KEY_PREFIX_CHARS] == self.key[:_KEY_PREFIX_CHARS]

    def reads_as(self, entry: LedgerEntry) -> bool:
        """Whether the entry is of a copy of the row as it is now, but perhaps for its session and user."""
        if entry.key == self.key:
            return True
        return entry.digest == self.note.digest and not self.has_session_and_user_of(entry.key)


class WorkingCopy:
    """The copy of one table. Fill it with `add_notes` and `add_sessions`, and then read it with `batches`."""

    def __init__(self, database: sqlite3.Connection, source_name: str) -> None:
        self._database = database
        self.source_name = source_name
        self.count = 0
        self._knows_sessions = False
        self._has_unclaimed = False
        database.executescript(_SCHEMA)

    def add_notes(self, notes: Iterable[tuple[LegacyNote, bytes]], *, with_content: bool) -> None:
        """Store the notes. A pass that writes needs their content, and one that reports only the links in it."""

        def rows() -> Iterator[tuple[object, ...]]:
            for number, (note, data) in enumerate(notes):
                if with_content:
                    yield *note, data
                else:
                    self._add_links(number, data)
                    yield *note, None

        placeholders = ", ".join("?" for _ in (*LegacyNote._fields, "data"))
        self.count += self._database.executemany(
            f"INSERT INTO notes VALUES ({placeholders})", rows()
        ).rowcount

    def _add_links(self, note_number: int, data: bytes) -> None:
        _header, _, body = data.partition(b"\n")
        for link in links_in(body):
            self._database.execute("INSERT INTO links VALUES (?, ?, ?)", (note_number, *link))

    def add_sessions(self, sessions: Iterable[LegacySession]) -> None:
        """Store the table of sessions. From then on, a note whose session is not in it is an orphan."""
        self._database.executemany("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", sessions)
        self._knows_sessions = True

    def add_earlier(self, entries: Iterator[LedgerEntry]) -> bool:
        """Store those of the ledger's entries whose key no row has now, as unclaimed.

        Returns whether the ledger had any entry at all.
        """
        first = next(entries, None)
        if first is None:
            return False
        self._database.executemany("INSERT INTO keys VALUES (?)", ([keyed.key] for keyed in self._in_order()))
        placeholders = ", ".join(f"?{number}" for number, _ in enumerate(LedgerEntry._fields, 1))
        insert = f"INSERT INTO unclaimed SELECT {placeholders} WHERE NOT EXISTS (SELECT 1 FROM keys WHERE key = ?1)"
        inserted = self._database.executemany(insert, itertools.chain([first], entries))
        self._has_unclaimed = inserted.rowcount > 0
        if self._has_unclaimed:
            self._database.execute(
                "CREATE TABLE repeated AS SELECT id FROM notes GROUP BY id HAVING count(*) > 1 OR id = ''"
            )
            self._database.execute("CREATE INDEX repeated_ids ON repeated (id)")
        return True

    def unclaimed(self, keyed: KeyedNote) -> list[LedgerEntry]:
        """The unclaimed entries with this row's id. If ids do not tell rows apart, one that also has its content."""
        if not self._has_unclaimed:
            return []
        note = keyed.note
        is_id_repeated = self._database.execute("SELECT 1 FROM repeated WHERE id = ?", (note.id,)).fetchone()
        if is_id_repeated:
            query = "SELECT * FROM unclaimed WHERE row_id = ? AND digest = ? LIMIT 1"
            rows = self._database.execute(query, (note.id, note.digest))
        else:
            rows = self._database.execute("SELECT * FROM unclaimed WHERE row_id = ?", (note.id,))
        return list(map(LedgerEntry._make, rows))

    def claim(self, entry: LedgerEntry) -> None:
        """Note that an unclaimed entry has found its row, so that no other row gets it."""
        query = "DELETE FROM unclaimed WHERE row_id = ? AND digest = ? AND key = ?"
        self._database.execute(query, (entry.row_id, entry.digest, entry.key))

    def is_all_orphans(self) -> bool:
        """Whether there are notes, and none of them has a session."""
        with closing(self._database.execute("SELECT session, user FROM notes")) as cursor:
            rows = map(_SessionAndUser._make, cursor)
            return self.count > 0 and not any(self._sessions_with_id(row.session, row.user) for row in rows)

    def users_and_sessions(self) -> Iterator[tuple[str, LegacySession | None]]:
        """Each pair of a user's id and a session that a note has, in the notes' order. An orphan's session is None."""
        query = "SELECT DISTINCT session, user FROM notes ORDER BY session, user"
        for row in map(_SessionAndUser._make, self._database.execute(query)):
            sessions = self._sessions_with_id(row.session, row.user)
            yield row.user, sessions[0] if sessions else None

    def sessions(self) -> Iterator[LegacySession]:
        """All that the table of sessions has, with notes or without."""
        return map(LegacySession._make, self._database.execute("SELECT * FROM sessions"))

    def link_counts(self) -> list[LinkCount]:
        """Count the links to other notes, and those to anything else."""
        if self._database.execute("SELECT 1 FROM links").fetchone() is None:
            return []
        return list(map(LinkCount._make, self._database.execute(_LINK_COUNTS)))

    def unclear_statuses(self) -> list[StatusCount]:
        """Count the notes with each status that might mean deleted, but is not known to."""
        query = (
            "SELECT unclear_status, count(*) FROM notes WHERE unclear_status NOT NULL GROUP BY 1 ORDER BY 1"
        )
        return list(map(StatusCount._make, self._database.execute(query)))

    def content(self, keyed: KeyedNote) -> bytes:
        """The bytes of the note's file."""
        (data,) = self._database.execute("SELECT data FROM notes WHERE rowid = ?", (keyed.rowid,)).fetchone()
        return bytes(data)

    def key_prefix(self, session: str, user: str) -> str:
        """How the keys of such rows begin. That keeps a session's entries together in the ledger's index."""
        return short_digest("\0".join((self.source_name, session, user)), _KEY_PREFIX_CHARS)

    def batches(self) -> Iterator[list[KeyedNote]]:
        """All the notes, sorted by session and user."""
        notes = self._in_order()
        while batch := list(itertools.islice(notes, BATCH)):
            yield batch

    def _in_order(self) -> Iterator[KeyedNote]:
        # The ledger stores these keys, so they must come out the same in every release.
        session_and_user = None
        previous_identity = ""
        repeats = 0  # a table with no key can have one row several times
        for rowid, *values in self._database.execute(_IN_ORDER):
            note = LegacyNote._make(values)
            if (note.session, note.user) != session_and_user:
                session_and_user = (note.session, note.user)
                prefix = self.key_prefix(note.session, note.user)
                sessions = self._sessions_with_id(note.session, note.user)
            identity = "\0".join(
                (self.source_name, note.session, note.user, note.id, note.title, note.digest)
            )
            repeats = repeats + 1 if identity == previous_identity else 0
            previous_identity = identity
            if len(sessions) > 1 and not note.user:
                note = note._replace(refusal=_WHOSE_SESSION)
            key = prefix + short_digest(f"{identity}\0{repeats}", _KEY_DIGEST_CHARS)
            yield KeyedNote(key, rowid, note, sessions[0] if sessions else None)

    def _sessions_with_id(self, session_id: str, user: str) -> list[LegacySession]:
        """The sessions with this id, the user's own first. With no table of sessions, any id is a session."""
        if not session_id:
            return []
        if not self._knows_sessions:
            return [LegacySession(canonical_id(session_id), stored_id=session_id)]
        query = "SELECT * FROM sessions WHERE id = ? ORDER BY user <> ?"
        return list(map(LegacySession._make, self._database.execute(query, (canonical_id(session_id), user))))


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """A SQLite database in the temporary folder, which is deleted when the block ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise MigrationError(
            "disk_full",
            f"The temporary folder cannot take a working copy of the notes: {error}.",
            "Free some space there, or set TMPDIR to another folder, and run again.",
        ) from None
