"""The ledger: which file each row became, and how far it got."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select, text, update

from carrel.db.ledger import legacy_notes
from carrel.jail import NOTES
from carrel.legacy.notes.working_copy import KeyedNote
from carrel.store import Store

Stage = Literal["planned", "written", "verified", "released"]
"""`planned` is committed before the file is made, so that a rerun knows it for its own.
`released` is for good: the copy was right, and someone then changed it through Carrel."""

_NAMES_AT_ONCE = 1000
_ENTRIES = select(*legacy_notes.c["key", "workspace_id", "name", "state"]).where(
    legacy_notes.c.key.in_(bindparam("keys", expanding=True))
)
_PLAN = text(
    "INSERT INTO legacy_notes (key, source, row_id, workspace_id, name, digest, state) "
    "VALUES (:key, :source, :row_id, :workspace_id, :name, :digest, 'planned') ON CONFLICT (key) "
    "DO UPDATE SET workspace_id = excluded.workspace_id, name = excluded.name, state = excluded.state"
)
_MARK = update(legacy_notes).where(legacy_notes.c.key == bindparam("which")).values(state=bindparam("stage"))


class LedgerEntry(NamedTuple):
    workspace_id: str
    name: str
    stage: Stage

    @property
    def path(self) -> str:
        return f"{NOTES}/{self.name}"


def entries(store: Store, batch: Iterable[KeyedNote]) -> dict[str, LedgerEntry]:
    with store.db.read() as connection:
        rows = connection.execute(_ENTRIES, {"keys": [keyed.key for keyed in batch]}).all()
    return {key: LedgerEntry(*rest) for key, *rest in rows}


def plan(store: Store, source_name: str, planned: Sequence[tuple[KeyedNote, LedgerEntry]]) -> None:
    rows = [
        {
            "key": key,
            "source": source_name,
            "row_id": note.id,
            "workspace_id": entry.workspace_id,
            "name": entry.name,
            "digest": note.digest,
        }
        for (key, _, note), entry in planned
    ]
    if rows:
        store.db.direct((_PLAN, rows))


def mark(store: Store, stages: Sequence[tuple[str, Stage]]) -> None:
    if stages:
        store.db.direct((_MARK, [{"which": key, "stage": stage} for key, stage in stages]))


def names_in(store: Store, workspace_id: str) -> Iterator[str]:
    """Every name that was ever given in a workspace. None goes to a second row."""
    query = select(legacy_notes.c.name).where(legacy_notes.c.workspace_id == workspace_id)
    with store.db.read() as connection:
        for part in connection.scalars(query).partitions(_NAMES_AT_ONCE):
            yield from part
