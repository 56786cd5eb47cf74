"""The journal of one migration: a SQLite file with every row that changes, before and after."""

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
from typing import Any, Literal

from carrel import durable
from carrel.clock import now_ms
from carrel.cursor.results import Mode, Outcome
from carrel.cursor.storage.database import Row
from carrel.cursor.storage.pending_edits import RowChange
from carrel.cursor.storage.records import RECORD
from carrel.cursor.storage.store import CursorStore
from carrel.datadir import DataDir, default_data_dir
from carrel.errors import CarrelError, quoted

VERSION = 1
State = Literal["running", "done", "undoing", "undone", "abandoned"]

# A second row of `summary` holds these, so a Carrel that reads only the first can still undo.
_LATER_FIELDS = ("names", "origins", "target_label", "images")
_ID = re.compile(r"migration_\d+_[0-9a-f]+")
_SCHEMA = f"""
PRAGMA user_version = {VERSION};
CREATE TABLE summary (json TEXT NOT NULL);
CREATE TABLE changes (workspace TEXT, owner TEXT, address TEXT NOT NULL, before TEXT, after TEXT);
CREATE INDEX changes_by_owner ON changes (owner);
"""


@dataclass
class Summary:
    store: str
    mode: Mode
    request: list[Any]  # as it was typed, to know the same command when it is run again
    destination: str
    destination_id: str
    id: str = ""
    state: State = "running"
    created: int = field(default_factory=now_ms)
    source_ids: list[str] = field(default_factory=list)
    layouts: dict[str, list[str]] = field(default_factory=dict)  # the live lists; "" is the global database
    families: dict[str, list[str]] = field(default_factory=dict)  # for each chat, the ids that arrive
    recorded: list[str] = field(default_factory=list)  # those of them that have a record
    results: list[Outcome] = field(default_factory=list)
    undo_results: list[Outcome] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # of the chats
    origins: dict[str, str] = field(default_factory=dict)  # the label of each workspace that they came from
    target_label: str = ""
    images: dict[str, str] = field(default_factory=dict)  # each file to copy, and the workspace that has it

    def __post_init__(self) -> None:
        self.id = self.id or f"migration_{self.created}_{secrets.token_hex(4)}"

    @property
    def arriving(self) -> set[str]:
        return {chat_id for family in self.families.values() for chat_id in family}

    @property
    def named_origins(self) -> dict[str, str]:
        """Where the chats came from. An early journal knows only what was typed, and the ids that it changed."""
        typed = self.request[2]
        return self.origins or ({typed: typed} if typed else {key: key for key in self.source_ids})


class RowJournal:
    def __init__(self, connection: sqlite3.Connection, summary: Summary) -> None:
        self._connection = connection
        self.summary = summary

    def add(self, workspace_id: str | None, changes: Iterable[RowChange], owner: str | None = None) -> None:
        """All of the changes or none. `owner` is the chat whose own rows they are; a list's row has none."""
        rows = (
            (workspace_id, owner, json.dumps(c[:3]), _encode(c.before), _encode(c.after)) for c in changes
        )
        with self._connection:
            self._connection.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", rows)

    def list_changes(self, workspace_id: str | None) -> Iterator[RowChange]:
        return self._changes("owner IS NULL AND workspace IS ?", workspace_id)

    def own_changes(self, chat_id: str, backwards: bool = False) -> Iterator[RowChange]:
        """A record comes after the rows that it names, and backwards before them."""
        is_record = f"""instr(address, '"key", "{RECORD}')"""
        parts = [f"owner = ? AND NOT {is_record}", f"owner = ? AND {is_record}"]
        for condition in reversed(parts) if backwards else parts:
            yield from self._changes(condition, chat_id, "DESC" if backwards else "ASC")

    def _changes(self, condition: str, value: str | None, direction: str = "ASC") -> Iterator[RowChange]:
        sql = f"SELECT address, before, after FROM changes WHERE {condition} ORDER BY rowid {direction}"
        for address, before, after in self._connection.execute(sql, [value]):
            table, key_column, key = json.loads(address)
            yield RowChange(table, key_column, key, _decode(before), _decode(after))

    def save(self, state: State) -> None:
        self.summary.state = state
        fields = asdict(self.summary)
        later = {name: fields.pop(name) for name in _LATER_FIELDS}
        with self._connection:
            self._connection.execute("DELETE FROM summary")
            self._connection.execute(
                "INSERT INTO summary VALUES (?), (?)", [json.dumps(fields), json.dumps(later)]
            )


class RowJournals:
    """The journals of one store, in the data directory's `cursor/` folder."""

    def __init__(self, folder: Path, store: CursorStore) -> None:
        self._folder = folder
        self.store_name = os.path.realpath(store.root)

    @contextmanager
    def create(self, summary: Summary) -> Iterator[RowJournal]:
        """A journal appears under its name only when it is whole and on disk, and if it holds a chat."""
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        mark = hashlib.sha256(os.fsencode(self.store_name)).hexdigest()[:16]
        with durable.drafting(self._folder / f"{mark}.partial") as draft:
            with _connected(draft) as connection:
                connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;" + _SCHEMA)
                journal = RowJournal(connection, summary)
                yield journal
                journal.save("running")
            if summary.families:
                durable.publish(draft, self._file(summary.id))

    @contextmanager
    def open(self, migration_id: str) -> Iterator[RowJournal]:
        if _ID.fullmatch(migration_id) and self._file(migration_id).is_file():
            with _connected(self._file(migration_id)) as connection:
                summary = _read_summary(connection, migration_id)
                if summary.store == self.store_name:
                    yield RowJournal(connection, summary)
                    return
        raise CarrelError(
            "not_found",
            f"There is no migration {quoted(migration_id)} of this Cursor folder.",
            "`carrel cursor migrations` lists them. Use the --data-dir and --cursor-dir that it ran with.",
            for_programs=True,
        )

    def summaries(self) -> list[Summary]:
        """Oldest first."""
        found = []
        for file in self._folder.glob("migration_*.sqlite"):
            with _connected(file) as connection:
                found.append(_read_summary(connection, file.stem))
        return sorted((s for s in found if s.store == self.store_name), key=lambda summary: summary.created)

    def _file(self, migration_id: str) -> Path:
        return self._folder / f"{migration_id}.sqlite"


def journals_of(store: CursorStore, data_dir: Path | None) -> RowJournals:
    root = data_dir or os.environ.get("CARREL_DATA_DIR") or default_data_dir()
    return RowJournals(DataDir(Path(root).expanduser()).cursor, store)


@contextmanager
def scratch_journal(summary: Summary) -> Iterator[RowJournal]:
    """For a dry run: SQLite keeps it in an unnamed file, which goes when it is closed."""
    with _connected("") as connection:
        connection.executescript(_SCHEMA)
        yield RowJournal(connection, summary)


@contextmanager
def _connected(file: Path | str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise CarrelError(
            "migration_failed",
            f"The journal {Path(file).name} cannot be used: {error}.",
            "Free some disk space. If the file is damaged, move it out of the data directory's cursor folder.",
        ) from error


def _read_summary(connection: sqlite3.Connection, migration_id: str) -> Summary:
    if connection.execute("PRAGMA user_version").fetchone()[0] > VERSION:
        raise CarrelError("migration_failed", f"A newer Carrel wrote {migration_id}.", "Upgrade Carrel.")
    fields: dict[str, Any] = {}
    for (part,) in connection.execute("SELECT json FROM summary"):
        fields |= json.loads(part)
    return Summary(**fields)


def _encode(row: Row | None) -> str | None:
    """JSON in which a BLOB is `[base64]`, so each value goes back in its own type."""
    return None if row is None else json.dumps(row, default=lambda blob: [base64.b64encode(blob).decode()])


def _decode(text: str | None) -> Row | None:
    if text is None:
        return None
    return {
        name: base64.b64decode(v[0]) if isinstance(v, list) else v for name, v in json.loads(text).items()
    }
