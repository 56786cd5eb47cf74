"""The journal of a migration: a SQLite file in the data directory, from which it is carried out and undone.

It holds a `MigrationSummary`, and every row of Cursor's that changes, before and after. A changed row is either a
chat's *own* row, such as a message, or a *list* row, which many chats share. That of an unpack also holds the
shared rows and the files that it adds, so it can be finished without the pack.
"""

import base64
import hashlib
import json
import os
import re
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from weakref import WeakSet

from carrel import durable
from carrel.clock import now_ms
from carrel.cursor.problems import problem_from
from carrel.cursor.results import JournalMode, Outcome, Unpacked
from carrel.cursor.storage.database import RowAddress, StoredRow
from carrel.cursor.storage.pending_edits import RowChange
from carrel.cursor.storage.records import RECORD
from carrel.cursor.storage.store import CursorStore
from carrel.datadir import DataDir, default_data_dir
from carrel.errors import CarrelError, quoted

MigrationState = Literal["running", "done", "undoing", "undone", "abandoned"]

_FORMAT = 2  # the first had no unpacks
_SHARED_OWNER = ""  # in place of a chat's id, for a shared row
# The summary is stored as two rows of JSON, and these fields are in the second. The first journals have only one.
_SECOND_ROW_FIELDS = ("names", "origins", "target_label", "images")
_MIGRATION_ID = re.compile(r"migration_\d+_[0-9a-f]+")
_SCHEMA = f"""
PRAGMA user_version = {_FORMAT};
CREATE TABLE summary (json TEXT NOT NULL);
CREATE TABLE changes (workspace TEXT, owner TEXT, address TEXT NOT NULL, before TEXT, after TEXT);
CREATE INDEX changes_by_owner ON changes (owner);
CREATE TABLE files (workspace_id TEXT NOT NULL, name TEXT NOT NULL, saved_ms INTEGER, content BLOB NOT NULL);
"""


@dataclass
class MigrationSummary:
    """What a migration does, and how far it has come. The fields are stored under these names."""

    store: str  # the real path of the `User` folder
    mode: JournalMode
    request: list[
        Any
    ]  # [mode, sessions, source, destination] as typed, to know the command if it is run again
    destination: str  # its path
    destination_id: str  # empty for an unpack into several workspaces
    id: str = ""
    state: MigrationState = "running"
    created: int = field(default_factory=now_ms)
    source_ids: list[str] = field(default_factory=list)  # the workspaces that a move takes chats out of
    # The names of the live lists in each source. The key "" stands for the global database.
    layouts: dict[str, list[str]] = field(default_factory=dict)
    # For each chat, the ids that arrive in the destination: first its own, and then those of its subagents.
    families: dict[str, list[str]] = field(default_factory=dict)
    recorded: list[str] = field(default_factory=list)  # those of the arriving ids that have a record
    results: list[Outcome] = field(default_factory=list)
    undo_results: list[Outcome] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # of the chats, by id
    origins: dict[str, str] = field(default_factory=dict)  # the label of each workspace that they came from
    target_label: str = ""
    images: dict[str, str] = field(default_factory=dict)  # each file to copy, and the workspace that has it
    # Only an unpack has these. It files each chat under the id that the chat has here.
    placements: dict[str, str] = field(default_factory=dict)  # the id of each chat's workspace
    unpacked: list[Unpacked] = field(default_factory=list)  # a result for each chat of the pack

    def __post_init__(self) -> None:
        self.id = self.id or f"migration_{self.created}_{secrets.token_hex(4)}"

    @property
    def destination_ids(self) -> list[str]:
        return sorted(set(self.placements.values())) if self.mode == "unpack" else [self.destination_id]

    def destination_of(self, chat_id: str) -> str:
        return self.placements.get(chat_id, self.destination_id)

    @property
    def new_ids(self) -> dict[str, str]:
        """The id that each chat has in the destination. In a move that is the one it had."""
        return {chat_id: family[0] for chat_id, family in self.families.items()}

    @property
    def arriving_ids(self) -> set[str]:
        """The ids that the chats and their subagents have in the destination."""
        return {chat_id for family in self.families.values() for chat_id in family}

    @property
    def given_up_ids(self) -> set[str]:
        """The chats that were taken out of an interrupted unpack, because Cursor had continued them."""
        return self.placements.keys() - self.families.keys()

    @property
    def source_labels(self) -> dict[str, str]:
        """The workspaces that the chats came from, each with its label.

        The first journals have no `origins`. They know only what was typed, and the ids that they changed.
        """
        if self.origins:
            return self.origins
        _mode, _sessions, typed_source, _destination = self.request
        if typed_source:
            return {typed_source: typed_source}
        return {source_id: source_id for source_id in self.source_ids}


def make_outcome(session_id: str, new_id: str | None, error: CarrelError | None) -> Outcome:
    """An item of a summary's `results` or `undo_results`."""
    return {
        "session_id": session_id,
        "new_session_id": new_id,
        "ok": error is None,
        "error": problem_from(error) if error else None,
    }


class ArrivingFile(NamedTuple):
    """A pasted image, or a snapshot for the local history, that an unpack adds."""

    workspace_id: str
    name: str  # the image's file name, or the URI of the file that the snapshot is of
    saved_ms: int | None  # None for an image
    content: bytes


class _ChangeRow(NamedTuple):
    """A row of the table `changes`. Each value is JSON."""

    address: str
    before: str | None
    after: str | None


class RowJournal:
    """One open journal."""

    def __init__(self, connection: sqlite3.Connection, summary: MigrationSummary) -> None:
        self._connection = connection
        self._readers = WeakSet[sqlite3.Cursor]()
        self.summary = summary

    def close(self) -> None:
        """End the reads that stopped halfway. Each would keep the file locked for as long as an error refers to it."""
        for reader in list(self._readers):
            reader.close()

    def add(self, workspace_id: str | None, changes: Iterable[RowChange], owner: str | None = None) -> None:
        """Store all of these changes or none. `owner` is the chat whose own rows they are; a list row has none."""
        rows = (
            (
                workspace_id,
                owner,
                json.dumps(change.address),
                _encode_row(change.before),
                _encode_row(change.after),
            )
            for change in changes
        )
        with self._connection:
            self._connection.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", rows)

    def add_shared(self, changes: Iterable[RowChange]) -> None:
        self.add(None, changes, _SHARED_OWNER)

    def shared_changes(self) -> Iterator[RowChange]:
        return self._changes("owner = ?", _SHARED_OWNER, "ASC")

    def add_files(self, files: Iterable[ArrivingFile]) -> None:
        with self._connection:
            self._connection.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", files)

    def files(self) -> Iterator[ArrivingFile]:
        """The files that an unpack adds. Older journals have no such table, and none of them is of an unpack."""
        if self.summary.mode == "unpack":
            yield from map(ArrivingFile._make, self._select("SELECT * FROM files ORDER BY rowid"))

    def list_changes(self, workspace_id: str | None) -> Iterator[RowChange]:
        """The changes to the list rows of one database."""
        return self._changes("owner IS NULL AND workspace IS ?", workspace_id, "ASC")

    def own_changes(self, chat_id: str, backwards: bool = False) -> Iterator[RowChange]:
        """The changes to a chat's own rows. A record comes after the rows that it names, or backwards before."""
        is_record = f"""instr(address, '"key", "{RECORD}')"""
        records = f"owner = ? AND {is_record}"
        other_rows = f"owner = ? AND NOT {is_record}"
        if backwards:
            yield from self._changes(records, chat_id, "DESC")
            yield from self._changes(other_rows, chat_id, "DESC")
        else:
            yield from self._changes(other_rows, chat_id, "ASC")
            yield from self._changes(records, chat_id, "ASC")

    def _changes(self, condition: str, parameter: str | None, direction: str) -> Iterator[RowChange]:
        sql = f"SELECT address, before, after FROM changes WHERE {condition} ORDER BY rowid {direction}"
        for row in map(_ChangeRow._make, self._select(sql, parameter)):
            address = RowAddress._make(json.loads(row.address))
            yield RowChange(address, _decode_row(row.before), _decode_row(row.after))

    def _select(self, sql: str, *parameters: str | None) -> sqlite3.Cursor:
        reader = self._connection.execute(sql, parameters)
        self._readers.add(reader)
        return reader

    def save(self, state: MigrationState) -> None:
        """Set the summary's state, and store the summary."""
        self.summary.state = state
        first_row = asdict(self.summary)
        second_row = {name: first_row.pop(name) for name in _SECOND_ROW_FIELDS}
        with self._connection:
            self._connection.execute("DELETE FROM summary")
            self._connection.execute(
                "INSERT INTO summary VALUES (?), (?)", [json.dumps(first_row), json.dumps(second_row)]
            )


class RowJournals:
    """The journals of one store, in the data directory's `cursor/` folder."""

    def __init__(self, folder: Path, store: CursorStore) -> None:
        self._folder = folder
        self.store_name = os.path.realpath(store.root)

    @contextmanager
    def create(self, summary: MigrationSummary) -> Iterator[RowJournal]:
        """A new journal to fill. It appears under its name when the block ends, and only if it holds a chat."""
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        store_digest = hashlib.sha256(os.fsencode(self.store_name)).hexdigest()[:16]
        with durable.drafting(self._folder / f"{store_digest}.partial") as draft:
            with _connect(draft) as connection:
                connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;" + _SCHEMA)
                journal = RowJournal(connection, summary)
                yield journal
                journal.save("running")
            if summary.families:
                durable.publish(draft, self._file(summary.id))

    @contextmanager
    def open(self, migration_id: str) -> Iterator[RowJournal]:
        """An existing journal. Raises `not_found` if this store has no such migration."""
        if _MIGRATION_ID.fullmatch(migration_id) and self._file(migration_id).is_file():
            with _connect(self._file(migration_id)) as connection:
                summary = _read_summary(connection, migration_id)
                if summary.store == self.store_name:
                    with closing(RowJournal(connection, summary)) as journal:
                        yield journal
                    return
        raise CarrelError(
            "not_found",
            f"There is no migration {quoted(migration_id)} of this Cursor folder.",
            "`carrel cursor migrations` lists them. Use the --data-dir and --cursor-dir that it ran with.",
            for_programs=True,
        )

    def summaries(self) -> list[MigrationSummary]:
        """The summary of each of this store's migrations, oldest first."""
        summaries = []
        for file in self._folder.glob("migration_*.sqlite"):
            with _connect(file) as connection:
                summary = _read_summary(connection, file.stem)
            if summary.store == self.store_name:
                summaries.append(summary)
        return sorted(summaries, key=lambda summary: summary.created)

    def _file(self, migration_id: str) -> Path:
        return self._folder / f"{migration_id}.sqlite"


def journals_of(store: CursorStore, data_dir: Path | None) -> RowJournals:
    """The store's journals in the given data directory, else in `CARREL_DATA_DIR`, else in the default one."""
    root = data_dir or os.environ.get("CARREL_DATA_DIR") or default_data_dir()
    return RowJournals(DataDir(Path(root).expanduser()).cursor, store)


@contextmanager
def scratch_journal(summary: MigrationSummary) -> Iterator[RowJournal]:
    """A journal for a dry run. SQLite keeps it in an unnamed file, which goes when it is closed."""
    with _connect("") as connection:
        connection.executescript(_SCHEMA)
        yield RowJournal(connection, summary)


@contextmanager
def _connect(file: Path | str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise CarrelError(
            "migration_failed",
            f"The journal {Path(file).name} cannot be used: {error}.",
            "Free some disk space. If the file is damaged, move it out of the data directory's cursor folder.",
        ) from error


def _read_summary(connection: sqlite3.Connection, migration_id: str) -> MigrationSummary:
    (stored_format,) = connection.execute("PRAGMA user_version").fetchone()
    if stored_format > _FORMAT:
        raise CarrelError("migration_failed", f"A newer Carrel wrote {migration_id}.", "Upgrade Carrel.")
    fields: dict[str, Any] = {}
    for (part,) in connection.execute("SELECT json FROM summary"):
        fields |= json.loads(part)
    return MigrationSummary(**fields)


def _encode_row(row: StoredRow | None) -> str | None:
    """A row as JSON in which a BLOB is `[base64]`, so that each value goes back in its own type."""
    if row is None:
        return None
    return json.dumps(row, default=lambda blob: [base64.b64encode(blob).decode()])


def _decode_row(text: str | None) -> StoredRow | None:
    if text is None:
        return None
    row: StoredRow = json.loads(text)
    for column, value in row.items():
        if isinstance(value, list):
            (encoded,) = value
            row[column] = base64.b64decode(encoded)
    return row
