"""The ledger: Carrel's table `legacy_notes`, which records the file that each row became, and how far it got.

An entry's key stands for one row of one source, as it read at the time (`working_copy.py` makes the keys). So a
second run finds its rows done, and a row that has changed has a new key and gets a new file.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, select, text, update

from carrel.db.database import Statement
from carrel.db.migration_tables import legacy_notes
from carrel.db.rows import all_rows, each_row
from carrel.legacy.source.values import short_digest
from carrel.store import Store

Stage = Literal["planned", "written", "verified", "released"]
"""`planned` is committed before the file is made, so that a rerun knows the file for its own.
`released` is final: the copy was right, and someone then changed it through Carrel."""


class LedgerEntry(NamedTuple):
    """The record of one file that a migration wrote, or is about to write."""

    key: str
    row_id: str
    digest: str
    workspace_id: str
    folder: str
    name: str
    placing: str | None
    """A `Placing` as text. Earlier releases recorded none."""
    stage: Stage

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


class Placing(NamedTuple):
    """The owner and the session that a file was meant for, and the mapping of columns that said so.

    They are digests, since an entry outlives the erasure of its user.
    """

    owner: str
    session: str
    mapping: str

    @classmethod
    def of(cls, owner: str, session_id: str, mapping: str) -> "Placing":
        return cls(placing_digest(owner), placing_digest(session_id), placing_digest(mapping))

    @classmethod
    def parse(cls, stored: str) -> "Placing":
        return cls._make(stored.split())

    def __str__(self) -> str:
        return " ".join(self)


_AT_ONCE = 1000
_PLACING_DIGEST_CHARS = 10
_ENTRIES = select(
    *legacy_notes.c["key", "row_id", "digest", "workspace_id", "folder", "name", "placing"],
    legacy_notes.c.state.label("stage"),
)
_BY_KEYS = _ENTRIES.where(legacy_notes.c.key.in_(bindparam("keys", expanding=True)))
_UPSERT = text(
    'INSERT INTO legacy_notes (key, source, row_id, digest, workspace_id, folder, name, "placing", state) '
    "VALUES (:key, :source, :row_id, :digest, :workspace_id, :folder, :name, :placing, :stage) "
    "ON CONFLICT (key) DO UPDATE SET workspace_id = excluded.workspace_id, folder = excluded.folder, "
    'name = excluded.name, "placing" = excluded."placing", state = excluded.state'
)
_HAS_KEY = legacy_notes.c.key == bindparam("which")
_SET_STAGE = update(legacy_notes).where(_HAS_KEY).values(state=bindparam("stage"))
_DELETE = delete(legacy_notes).where(_HAS_KEY)


@lru_cache(256)
def placing_digest(value: str) -> str:
    return short_digest(value, _PLACING_DIGEST_CHARS)


def entries(store: Store, keys: Iterable[str]) -> dict[str, LedgerEntry]:
    """The entries that have these keys, by key."""
    with store.db.read() as connection:
        result = connection.execute(_BY_KEYS, {"keys": list(keys)})
        return {entry.key: entry for entry in each_row(LedgerEntry, result)}


def entries_of(store: Store, source_name: str) -> Iterator[LedgerEntry]:
    """All entries of one source. They are read in pages, since PostgreSQL's driver holds a whole result."""
    query = _ENTRIES.where(legacy_notes.c.source == source_name).order_by(legacy_notes.c.key).limit(_AT_ONCE)
    last_key = ""
    while True:
        with store.db.read() as connection:
            page = all_rows(LedgerEntry, connection.execute(query.where(legacy_notes.c.key > last_key)))
        yield from page
        if len(page) < _AT_ONCE:
            return
        last_key = page[-1].key


def record(store: Store, source_name: str, new: Sequence[LedgerEntry], forgotten: Sequence[str] = ()) -> None:
    """Drop the entries with the `forgotten` keys and store the new ones, in one transaction."""
    statements: list[Statement] = []
    if forgotten:
        statements.append((_DELETE, [{"which": key} for key in forgotten]))
    if new:
        statements.append((_UPSERT, [entry._asdict() | {"source": source_name} for entry in new]))
    if statements:
        store.db.direct(*statements)


def set_stages(store: Store, stages: Sequence[tuple[str, Stage]]) -> None:
    """Store a new stage for each key."""
    if stages:
        store.db.direct((_SET_STAGE, [{"which": key, "stage": stage} for key, stage in stages]))


def names_in(store: Store, workspace_id: str, folder: str) -> Iterator[str]:
    """Every name that was ever given in a workspace's folder. None of them goes to a second row."""
    query = select(legacy_notes.c.name).filter_by(workspace_id=workspace_id, folder=folder)
    with store.db.read() as connection:
        for names in connection.scalars(query).partitions(_AT_ONCE):
            yield from names
