"""A journal applied to Cursor's databases, forwards or backwards, in short transactions.

Forwards the order is global, destination, then sources; backwards it is the reverse. Either way a
chat is entered where it is going before it is taken from where it was. A copy's messages come before its
record, and that before its entry in a list, so no part of a chat is ever seen without the rest.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from carrel.cursor.catalog import read_lists
from carrel.cursor.json_values import Object, dump
from carrel.cursor.layouts import LAYOUTS, global_list, header_table
from carrel.cursor.layouts.interface import Standing
from carrel.cursor.migration.database_locks import Databases
from carrel.cursor.migration.journal import RowJournal
from carrel.cursor.migration.merge import Merge, document_of, entries
from carrel.cursor.migration.plan import live_lists, outcome
from carrel.cursor.migration.rewrite import align
from carrel.cursor.storage import images, records
from carrel.cursor.storage.database import CONTENT, Row, StateDb
from carrel.cursor.storage.pending_edits import RowChange
from carrel.errors import CarrelError

_MOST_ROWS, _MOST_BYTES = 500, 4_000_000  # in one transaction

_Decide = Callable[[Row | None], Row | None]  # from the row that is there, the one to write


class _Step(NamedTuple):
    change: RowChange
    decide: _Decide


def forwards(journal: RowJournal, databases: Databases) -> None:
    """Raises `migration_failed`, with all put back, if the chats cannot be entered in the destination."""
    summary = journal.summary
    replay = _Replay(journal, databases, backwards=False)
    try:
        _copy_images(journal, databases)
        replay.apply(None)
        replay.apply(summary.destination_id)
        _verify(journal, databases)
    except CarrelError as error:
        if error.code in ("disk_full", "database_locked"):
            raise _stopped(journal, error) from error
        backwards(journal, databases)
        hint = "What it had changed was put back. " + error.hint
        raise CarrelError("migration_failed", f"{summary.id} failed. {error.detail}", hint) from error
    try:
        for source_id in summary.source_ids:
            replay.apply(source_id)
    except CarrelError as error:
        raise _stopped(journal, error) from error
    journal.save("done")


def _copy_images(journal: RowJournal, databases: Databases) -> None:
    try:
        images.copy(databases.store, journal.summary.images, journal.summary.destination_id)
    except OSError as error:
        detail = f"A pasted image cannot be copied: {error.strerror}."
        raise CarrelError("migration_failed", detail, "Check the free space and the permissions.") from error


def backwards(journal: RowJournal, databases: Databases) -> None:
    summary = journal.summary
    if fault := _converted(journal, databases):
        if summary.state != "done":
            journal.save("abandoned")  # it can never be finished, and must not block later ones
        raise fault
    left = _to_leave(journal, databases)
    replay = _Replay(journal, databases, backwards=True, left=set(left))
    journal.save("undoing")
    try:
        for workspace_id in (*summary.source_ids, summary.destination_id, None):
            replay.apply(workspace_id)
    except CarrelError as error:
        raise _stopped(journal, error) from error
    done = (result for result in summary.results if result["ok"])
    summary.undo_results = [
        outcome(r["session_id"], r["new_session_id"], left.get(r["session_id"])) for r in done
    ]
    journal.save("undone")


def _converted(journal: RowJournal, databases: Databases) -> CarrelError | None:
    """Rows that are put back into a list which Cursor no longer reads would hide their chats."""
    for workspace_id, names in journal.summary.layouts.items():
        database = databases[workspace_id or None]
        now = live_lists(database)
        if workspace_id:
            same = database.exists and set(names) <= set(now)
        else:
            same = names == now or (now == ["D"] and _covers_table(journal, database))
        if not same:
            return CarrelError(
                "unsupported_layout",
                f"{journal.summary.id} cannot be undone: Cursor has converted or removed {database.label}.",
                "No chat is lost. Move chats back with `carrel cursor move`, and delete copies in Cursor.",
                for_programs=True,
            )
    return None


def _covers_table(journal: RowJournal, shared: StateDb) -> bool:
    """An early journal calls a table without a gate stale. It can be undone if it has the chats' rows."""
    journalled = {change.key for change in journal.list_changes(None) if change.table == header_table.TABLE}
    present = header_table.rows_of(shared, journal.summary.arriving)
    return shared.raw(global_list.GATE) is None and present <= journalled


def _stopped(journal: RowJournal, error: CarrelError) -> CarrelError:
    hint = f"No chat is lost. {error.hint} The next move, copy or undo finishes it."
    return CarrelError("migration_failed", f"{journal.summary.id} stopped. {error.detail}", hint)


def _verify(journal: RowJournal, databases: Databases) -> None:
    """Read the lists afresh: each chat must be where the destination's sidebar looks."""
    summary, shown = journal.summary, set()
    for workspace_id in (None, summary.destination_id):
        for _, _, chats in read_lists(databases[workspace_id])[0]:
            if chats.standing is Standing.LIVE:
                homes = ((e.chat_id, e.workspace.id if e.workspace else workspace_id) for e in chats.entries)
                shown |= {chat_id for chat_id, home in homes if home == summary.destination_id}
    missing = [family[0] for family in summary.families.values() if family[0] not in shown]
    missing += [chat_id for chat_id in summary.recorded if not _has_record(databases[None], chat_id)]
    if missing:
        raise CarrelError(
            "migration_failed", f"The chat {missing[0]} did not arrive.", "Run the command again."
        )


def _has_record(shared: StateDb, chat_id: str) -> bool:
    return shared.raw(records.RECORD + chat_id, CONTENT) is not None


def _to_leave(journal: RowJournal, databases: Databases) -> dict[str, CarrelError]:
    """The chats that an undo must not touch. A copy that Cursor has written to is the only home of that."""
    summary, shared, left = journal.summary, databases[None], {}
    recorded, is_copy = set(summary.recorded), summary.mode == "copy"
    continued = set(_continued(journal, databases)) if is_copy else set()
    for chat_id, (head, *_) in summary.families.items():
        if is_copy and chat_id not in continued:
            continue
        if head in recorded and not _has_record(shared, head):
            detail = f"The chat {head} was deleted in Cursor."
            left[chat_id] = CarrelError("session_not_found", detail, "It stays deleted.")
        elif is_copy:
            detail = f"The copy {head} has changed since it was made, so it was kept."
            hint = "Delete it in Cursor if you do not want it."
            left[chat_id] = CarrelError("version_conflict", detail, hint)
    return left


def _continued(journal: RowJournal, databases: Databases) -> Iterator[str]:
    """The chats whose copy has a row or an entry that Cursor has changed or added."""
    shared = databases[None]
    kinds, relisted = records.kinds(shared), set(_relisted(journal, databases))
    for chat_id, family in journal.summary.families.items():
        journalled, touched = set(), not relisted.isdisjoint(family)
        for change in journal.own_changes(chat_id):
            journalled.add(change.key)
            now = shared.row(*change[:3])
            touched |= now is not None and now != change.after and now["value"] is not None
        keys = (k + member + tail for member in family for k, tail in records.own_keys(shared, kinds, member))
        if touched or not journalled.issuperset(keys):
            yield chat_id


def _relisted(journal: RowJournal, databases: Databases) -> Iterator[str]:
    """The copies whose entry in a list is no longer as it was written."""
    copies = journal.summary.arriving
    for workspace_id in (None, journal.summary.destination_id):
        for change in journal.list_changes(workspace_id):
            if (now := databases[workspace_id].row(*change[:3])) != change.after:
                written = dict(entries(document_of(change.after), copies))
                present = entries(document_of(now), copies)
                yield from (key for key, entry in present if entry != written.get(key, entry))


class _Replay:
    def __init__(
        self, journal: RowJournal, databases: Databases, backwards: bool, left: Collection[str] = ()
    ) -> None:
        """`left` names the chats to leave as they are now."""
        summary = journal.summary
        self._journal, self._databases, self._backwards = journal, databases, backwards
        self._owners = [chat_id for chat_id in summary.families if chat_id not in left]
        self._spared = {member for chat_id in left for member in summary.families[chat_id]}
        self._chat_ids = summary.arriving - self._spared
        # Reading here also finds any database that is in use, before the first write.
        self._drift = {
            chat_id: versions
            for workspace_id in (None, *summary.source_ids, summary.destination_id)
            for chat_id, versions in self._drifted(workspace_id)
        }

    def _ends(self, change: RowChange) -> tuple[Row | None, Row | None]:
        return (change.after, change.before) if self._backwards else (change.before, change.after)

    def _drifted(self, workspace_id: str | None) -> Iterator[tuple[str, tuple[Object, Object]]]:
        """Entries that will be taken out of a list, and that Cursor has changed: as journalled, and now."""
        database = self._databases[workspace_id]
        for change in self._journal.list_changes(workspace_id):
            base, goal = self._ends(change)
            if (current := database.row(*change[:3])) not in (base, goal):
                was, wanted, now = (
                    dict(entries(document_of(row), self._chat_ids)) for row in (base, goal, current)
                )
                going = (was.keys() - wanted.keys()) & now.keys()
                yield from ((key, (was[key], now[key])) for key in going if was[key] != now[key])

    def apply(self, workspace_id: str | None) -> None:
        database = self._databases[workspace_id]
        for batch in filter(None, self._batches(database)):
            with self._databases.transaction(workspace_id):
                for change, decide in batch:
                    current = database.row(*change[:3])
                    _put(database, change, current, decide(current))

    def _batches(self, database: StateDb) -> Iterable[list[_Step]]:
        lists = self._list_steps(database)
        if database.workspace_id:
            return [list(lists)]  # few rows, and an older chat must not part from its prompt log
        own = self._own_steps()
        return _split(chain(lists, own) if self._backwards else chain(own, lists))

    def _own_steps(self) -> Iterator[_Step]:
        for owner in self._owners:
            for change in self._journal.own_changes(owner, self._backwards):
                yield _Step(change, partial(self._own_row, change))

    def _list_steps(self, database: StateDb) -> Iterator[_Step]:
        needed = self._needed(database)
        # A chat that is left may need what came with it, such as its part of the prompt log.
        merge = Merge(self._spared | needed, removable=self._chat_ids if self._spared else None)
        for change in self._journal.list_changes(database.workspace_id):
            if change.key not in self._spared:
                decide = partial(self._list_row, change, merge=merge)
                yield _Step(change, _decided_ahead(decide, database.row(*change[:3])))

    def _needed(self, database: StateDb) -> set[str]:
        hooks = [layout.needed for layout in LAYOUTS if layout.is_global == (database.workspace_id is None)]
        return {key for hook in hooks if hook and self._backwards for key in hook(database, self._chat_ids)}

    def _own_row(self, change: RowChange, current: Row | None) -> Row | None:
        base, goal = self._ends(change)
        if _holds(current, base):
            return goal
        return Merge().row(base, goal, current) if base and goal and not _holds(current, goal) else current

    def _list_row(self, change: RowChange, current: Row | None, merge: Merge) -> Row | None:
        base, goal = self._ends(change)
        if goal is None and change.key in self._chat_ids:
            return None
        if _holds(current, goal):
            row = current
        elif _holds(current, base) and not self._spares(base, goal, merge):
            row = goal
        else:
            row = self._aligned(merge.row(base, goal, current))
        return self._carry_drift(goal, row) if self._drift and row else row

    def _aligned(self, row: Row | None) -> Row | None:
        """Cursor may have given a header its `agentLocation` while the chat was in the other workspace."""
        document = document_of(row)
        for _, header in entries(document, self._chat_ids):
            align(header)
        return _with_document(row, document) if row else None

    def _spares(self, base: Row | None, goal: Row | None, merge: Merge) -> bool:
        """Whether going straight to `goal` would touch something that must stay as it is."""
        if self._spared or not merge.spared:
            return bool(self._spared)
        was, wanted = (dict(entries(document_of(row), merge.spared)) for row in (base, goal))
        return was != wanted

    def _carry_drift(self, goal: Row | None, row: Row) -> Row:
        """What Cursor wrote into an entry that goes is kept in the entries that the chat will have."""
        document = document_of(row)
        for chat_id, entry in list(entries(document, dict(entries(document_of(goal), self._drift)))):
            merged = Merge().value(*self._drift[chat_id], dict(entry))
            entry.clear()
            entry.update(merged)
        return _with_document(row, document)


def _with_document(row: Row, document: object) -> Row:
    return row if document == document_of(row) else row | {"value": dump(document, like=row["value"])}


def _decided_ahead(decide: _Decide, seen: Row | None) -> _Decide:
    """Merging a long list takes a while, so it is done before the database is held."""
    row = decide(seen)
    return lambda current: row if current == seen else decide(current)


def _split(steps: Iterable[_Step]) -> Iterator[list[_Step]]:
    batch, size = list[_Step](), 0
    for step in steps:
        batch.append(step)
        value = (step.change.after or step.change.before or {}).get("value")
        size += len(value) if isinstance(value, str | bytes) else 0
        if len(batch) >= _MOST_ROWS or size >= _MOST_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _holds(current: Row | None, journalled: Row | None) -> bool:
    """Columns that the journal does not know, such as one with a default, make no difference."""
    if current is None or journalled is None:
        return current is journalled
    return journalled.items() <= current.items()


def _put(database: StateDb, change: RowChange, current: Row | None, row: Row | None) -> None:
    if _holds(current, row):
        return
    database.put(*change[:3], row)
    if not _holds(database.row(*change[:3]), row):
        raise database.not_understood(f"A row of {change.table}", "does not read back as it was written")
