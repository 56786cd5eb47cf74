"""The ledger: which file each row became, and how far it got."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, select, text, update

from carrel.db.migration_tables import legacy_notes
from carrel.store import Store

Stage = Literal["planned", "written", "verified", "released"]
"""`planned` is committed before the file is made, so that a rerun knows it for its own.
`released` is for good: the copy was right, and someone then changed it through Carrel."""


class LedgerEntry(NamedTuple):
    key: str
    row_id: str
    digest: str
    workspace_id: str
    folder: str
    name: str
    placing: str | None
    """A `destinations.Placing` as text. Earlier releases recorded none."""
    stage: Stage

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


_AT_ONCE = 1000
_ALL = select(*legacy_notes.c[(*LedgerEntry._fields[:-1], "state")])
_ENTRIES = _ALL.where(legacy_notes.c.key.in_(bindparam("keys", expanding=True)))
_PLAN = text(
    'INSERT INTO legacy_notes (key, source, row_id, digest, workspace_id, folder, name, "placing", state) '
    "VALUES (:key, :source, :row_id, :digest, :workspace_id, :folder, :name, :placing, :stage) "
    "ON CONFLICT (key) DO UPDATE SET workspace_id = excluded.workspace_id, folder = excluded.folder, "
    'name = excluded.name, "placing" = excluded."placing", state = excluded.state'
)
_THIS = legacy_notes.c.key == bindparam("which")
_MARK = update(legacy_notes).where(_THIS).values(state=bindparam("stage"))
_FORGET = delete(legacy_notes).where(_THIS)


def entries(store: Store, keys: Iterable[str]) -> dict[str, LedgerEntry]:
    with store.db.read() as connection:
        return {row[0]: LedgerEntry(*row) for row in connection.execute(_ENTRIES, {"keys": list(keys)})}


def entries_of(store: Store, source_name: str) -> Iterator[LedgerEntry]:
    """A page at a time, since PostgreSQL's driver holds a whole result in memory."""
    query, after = _ALL.filter_by(source=source_name).order_by(legacy_notes.c.key).limit(_AT_ONCE), ""
    while True:
        with store.db.read() as connection:
            page = connection.execute(query.where(legacy_notes.c.key > after)).all()
        yield from (LedgerEntry(*row) for row in page)
        if len(page) < _AT_ONCE:
            return
        after = page[-1].key


def record(store: Store, source_name: str, new: Sequence[LedgerEntry], forgotten: Sequence[str] = ()) -> None:
    """Drop the entries with the `forgotten` keys and store the new ones, in one transaction."""
    steps = (
        (_FORGET, [{"which": key} for key in forgotten]),
        (_PLAN, [entry._asdict() | {"source": source_name} for entry in new]),
    )
    if new or forgotten:
        store.db.direct(*(step for step in steps if step[1]))


def mark(store: Store, stages: Sequence[tuple[str, Stage]]) -> None:
    if stages:
        store.db.direct((_MARK, [{"which": key, "stage": stage} for key, stage in stages]))


def names_in(store: Store, workspace_id: str, folder: str) -> Iterator[str]:
    """Every name that was ever given in a workspace's folder. None goes to a second row."""
    query = select(legacy_notes.c.name).filter_by(workspace_id=workspace_id, folder=folder)
    with store.db.read() as connection:
        for part in connection.scalars(query).partitions(_AT_ONCE):
            yield from part
