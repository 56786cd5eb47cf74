"""Writing a journal's rows into one of Cursor's databases, forwards or backwards, in short transactions.

Each change leads from a `base` row to a `goal` row. Forwards those are the journal's `before` and `after`, and
backwards the reverse. If the database has the base, the goal is written. If it has the goal, nothing is. If Cursor
has written the row since, the change is merged into it (`merge.py`).

A copy's messages are written before its record, and that before its entry in a list, so no part of a chat is ever
seen without the rest.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from carrel.cursor.chat_lists import layouts_for
from carrel.cursor.json_values import Object, dump_json
from carrel.cursor.migration.database_locks import MigrationDatabases
from carrel.cursor.migration.journal import RowJournal
from carrel.cursor.migration.merge import ThreeWayMerge, document_of, entries_in_row, find_entries
from carrel.cursor.migration.rewrite import align_agent_location
from carrel.cursor.storage.database import RowAddress, StateDb, StoredRow
from carrel.cursor.storage.pending_edits import RowChange

# The limits of one transaction.
_MOST_ROWS = 500
_MOST_BYTES = 4_000_000

_ChooseRow = Callable[[StoredRow | None], StoredRow | None]  # given the row that is there, the one to write


class _RowWrite(NamedTuple):
    change: RowChange
    choose_row: _ChooseRow


class _CursorEdit(NamedTuple):
    """What Cursor has done to a chat's entry in a list, such as renaming it."""

    journalled: Object
    current: Object


class RowWriter:
    """Applies one journal in one direction. Call `write` for each database."""

    def __init__(
        self,
        journal: RowJournal,
        databases: MigrationDatabases,
        backwards: bool,
        chats_to_leave: Collection[str] = (),
    ) -> None:
        summary = journal.summary
        self._journal = journal
        self._databases = databases
        self._backwards = backwards
        self._owner_ids = [chat_id for chat_id in summary.families if chat_id not in chats_to_leave]
        # These two have the ids that chats and subagents have in the destination.
        self._left_ids = {member for chat_id in chats_to_leave for member in summary.families[chat_id]}
        self._migrating_ids = summary.arriving_ids - self._left_ids
        # Reading every database here also finds any that is in use, before the first write.
        self._cursor_edits: dict[str, _CursorEdit] = {}
        for workspace_id in (None, *summary.source_ids, *summary.destination_ids):
            self._cursor_edits.update(self._find_cursor_edits(databases.get(workspace_id)))

    def write(self, workspace_id: str | None) -> None:
        """Apply the journal's changes to a workspace's database, or with None to the global one."""
        self._write_batches(workspace_id, self._batches(self._databases.get(workspace_id)))

    def remove_shared_rows(self, keys_in_use: Collection[str]) -> None:
        """The last step backwards: remove the shared rows that an unpack added, but for those that are in use."""
        unused = (write for write in self._shared_writes() if write.change.address.key not in keys_in_use)
        self._write_batches(None, _split_into_batches(unused))

    def _write_batches(self, workspace_id: str | None, batches: Iterable[list[_RowWrite]]) -> None:
        database = self._databases.get(workspace_id)
        for batch in batches:
            if not batch:
                continue
            with self._databases.transaction(workspace_id):
                for change, choose_row in batch:
                    current = database.row(change.address)
                    row = choose_row(current)
                    if not _matches(current, row):
                        _put_and_verify(database, change.address, row)

    def _base_and_goal(self, change: RowChange) -> tuple[StoredRow | None, StoredRow | None]:
        return (change.after, change.before) if self._backwards else (change.before, change.after)

    def _find_cursor_edits(self, database: StateDb) -> Iterator[tuple[str, _CursorEdit]]:
        """By chat id, what Cursor has changed in the entries that will be taken out of this database's lists."""
        for change in self._journal.list_changes(database.workspace_id):
            base, goal = self._base_and_goal(change)
            current = database.row(change.address)
            if current in (base, goal):
                continue
            staying = entries_in_row(goal, self._migrating_ids)
            present = entries_in_row(current, self._migrating_ids)
            for chat_id, journalled in entries_in_row(base, self._migrating_ids).items():
                if chat_id not in staying and chat_id in present and present[chat_id] != journalled:
                    yield chat_id, _CursorEdit(journalled, present[chat_id])

    def _batches(self, database: StateDb) -> Iterable[list[_RowWrite]]:
        """The writes of each transaction."""
        list_writes = self._list_writes(database)
        if not database.is_global:
            return [list(list_writes)]  # few rows, and an older chat must not part from its prompt log
        if self._backwards:
            return _split_into_batches(chain(list_writes, self._own_writes()))
        return _split_into_batches(chain(self._shared_writes(), self._own_writes(), list_writes))

    def _shared_writes(self) -> Iterator[_RowWrite]:
        for change in self._journal.shared_changes():
            yield _RowWrite(change, partial(self._choose_shared_row, change))

    def _choose_shared_row(self, change: RowChange, current: StoredRow | None) -> StoredRow | None:
        base, goal = self._base_and_goal(change)
        return goal if _matches(current, base) else current

    def _own_writes(self) -> Iterator[_RowWrite]:
        for owner_id in self._owner_ids:
            for change in self._journal.own_changes(owner_id, self._backwards):
                yield _RowWrite(change, partial(self._choose_own_row, change))

    def _list_writes(self, database: StateDb) -> Iterator[_RowWrite]:
        merge = ThreeWayMerge(
            spared_ids=self._left_ids | self._journal.summary.given_up_ids | self._ids_still_needed(database),
            # A chat that is left may need what came with it, such as its part of the prompt log.
            removable_ids=self._migrating_ids if self._left_ids else None,
        )
        for change in self._journal.list_changes(database.workspace_id):
            if change.address.key not in self._left_ids:
                choose_row = partial(self._choose_list_row, change, merge)
                yield _RowWrite(change, _chosen_in_advance(choose_row, database.row(change.address)))

    def _ids_still_needed(self, database: StateDb) -> set[str]:
        """The entries that an undo must keep because other chats use them now, such as a project."""
        needed: set[str] = set()
        if self._backwards:
            for layout in layouts_for(database):
                if layout.still_needed:
                    needed |= layout.still_needed(database, self._migrating_ids)
        return needed

    def _choose_own_row(self, change: RowChange, current: StoredRow | None) -> StoredRow | None:
        base, goal = self._base_and_goal(change)
        if _matches(current, base):
            return goal
        if base and goal and not _matches(current, goal):
            return ThreeWayMerge().merge_row(base, goal, current)
        return current

    def _choose_list_row(
        self, change: RowChange, merge: ThreeWayMerge, current: StoredRow | None
    ) -> StoredRow | None:
        base, goal = self._base_and_goal(change)
        if goal is None and change.address.key in self._migrating_ids:
            return None  # the row is this chat's alone, so it goes whatever Cursor wrote into it
        if _matches(current, goal):
            row = current
        elif _matches(current, base) and not self._touches_spared_entry(base, goal, merge):
            row = goal
        else:
            row = self._with_agent_locations_aligned(merge.merge_row(base, goal, current))
        if row and self._cursor_edits:
            return self._with_cursor_edits(row, goal)
        return row

    def _touches_spared_entry(
        self, base: StoredRow | None, goal: StoredRow | None, merge: ThreeWayMerge
    ) -> bool:
        """Whether writing `goal` as it is could change something that must stay."""
        if self._left_ids:
            return True
        if not merge.spared_ids:
            return False
        return entries_in_row(base, merge.spared_ids) != entries_in_row(goal, merge.spared_ids)

    def _with_agent_locations_aligned(self, row: StoredRow | None) -> StoredRow | None:
        """Correct any `agentLocation` that Cursor gave a header while its chat was in the other workspace."""
        if not row:
            return None
        document = document_of(row)
        for _, header in find_entries(document, self._migrating_ids):
            align_agent_location(header)
        return _with_document(row, document)

    def _with_cursor_edits(self, row: StoredRow, goal: StoredRow | None) -> StoredRow:
        """Carry what Cursor wrote into a chat's old entry over to its entries in this row."""
        document = document_of(row)
        edited_ids = entries_in_row(goal, self._cursor_edits).keys()
        for chat_id, entry in list(find_entries(document, edited_ids)):
            edit = self._cursor_edits[chat_id]
            merged = ThreeWayMerge().merge_value(edit.journalled, edit.current, dict(entry))
            entry.clear()
            entry.update(merged)
        return _with_document(row, document)


def _with_document(row: StoredRow, document: object) -> StoredRow:
    """The row with this JSON as its value. If that is what it has, its bytes stay as they are."""
    if document == document_of(row):
        return row
    return row | {"value": dump_json(document, like=row["value"])}


def _chosen_in_advance(choose_row: _ChooseRow, expected: StoredRow | None) -> _ChooseRow:
    """Run `choose_row` now, for the row that is expected to be there.

    Merging a long list takes a while, so it is done before the database is held.
    """
    chosen = choose_row(expected)
    return lambda current: chosen if current == expected else choose_row(current)


def _split_into_batches(writes: Iterable[_RowWrite]) -> Iterator[list[_RowWrite]]:
    batch: list[_RowWrite] = []
    batch_bytes = 0
    for write in writes:
        batch.append(write)
        row = write.change.after or write.change.before or {}
        if isinstance(row.get("value"), str | bytes):
            batch_bytes += len(row["value"])
        if len(batch) >= _MOST_ROWS or batch_bytes >= _MOST_BYTES:
            yield batch
            batch = []
            batch_bytes = 0
    yield batch


def _matches(current: StoredRow | None, journalled: StoredRow | None) -> bool:
    """Whether the database has the journalled row. Columns that the journal does not know make no difference."""
    if current is None or journalled is None:
        return current is journalled
    return journalled.items() <= current.items()


def _put_and_verify(database: StateDb, address: RowAddress, row: StoredRow | None) -> None:
    database.put(address, row)
    if not _matches(database.row(address), row):
        raise database.not_understood(f"A row of {address.table}", "does not read back as it was written")
