"""What an undo must find out first: what Cursor has done since the migration.

If Cursor has converted a list to another layout, nothing can be undone (`conversion_error`). If it has deleted a
chat, or written to a copy or to an unpacked chat, that chat is left as it is (`chats_to_leave`).
"""

from collections.abc import Iterator

from carrel.cursor.chat_lists import read_live_list_names
from carrel.cursor.layouts import global_list, header_table
from carrel.cursor.lookup import deleted_chat_error
from carrel.cursor.migration.database_locks import MigrationDatabases
from carrel.cursor.migration.journal import RowJournal
from carrel.cursor.migration.merge import document_of, entries_in_row, find_entries
from carrel.cursor.storage import records
from carrel.cursor.storage.database import StateDb
from carrel.errors import CarrelError


def conversion_error(journal: RowJournal, databases: MigrationDatabases) -> CarrelError | None:
    """The refusal of the undo, if Cursor no longer reads a list that the migration changed.

    Rows that are put back into such a list would hide their chats.
    """
    for workspace_id, names_then in journal.summary.layouts.items():
        database = databases.get(workspace_id or None)
        if not _reads_same_lists(journal, database, names_then):
            return CarrelError(
                "unsupported_layout",
                f"{journal.summary.id} cannot be undone: Cursor has converted or removed {database.label}.",
                "No chat is lost. Move chats back with `carrel cursor move`, and delete copies in Cursor.",
                for_programs=True,
            )
    return None


def _reads_same_lists(journal: RowJournal, database: StateDb, names_then: list[str]) -> bool:
    names_now = read_live_list_names(database)
    if not database.is_global:
        return database.exists and set(names_then) <= set(names_now)
    if names_now == names_then:
        return True
    return names_now == [header_table.NAME] and _covers_table_without_gate(journal, database)


def _covers_table_without_gate(journal: RowJournal, global_db: StateDb) -> bool:
    """Whether the header table has no gate key, and the journal has every row that the chats have in it.

    The first journals call such a table stale, though Cursor reads it. They can be undone all the same.
    """
    if global_db.raw(global_list.GATE_KEY) is not None:
        return False
    journalled = {change.address for change in journal.list_changes(None)}
    addresses = map(header_table.header_address, journal.summary.arriving_ids)
    return all(address in journalled for address in addresses if global_db.row(address))


def chats_to_leave(journal: RowJournal, databases: MigrationDatabases) -> dict[str, CarrelError]:
    """The chats that an undo must not touch, each with the reason.

    A moved chat that was deleted stays deleted. A copy that Cursor has written to stays, because what Cursor wrote
    exists nowhere else.
    """
    summary = journal.summary
    recorded_ids = set(summary.recorded)
    is_copy = summary.mode != "move"  # an unpacked chat is a copy too, of one on another machine
    with_changed_copy = set(_chats_with_changed_copy(journal, databases)) if is_copy else set()
    reasons = {}
    for chat_id, new_id in summary.new_ids.items():
        if is_copy and chat_id not in with_changed_copy:
            continue
        if new_id in recorded_ids and not records.has_record(databases.global_db, new_id):
            reasons[chat_id] = deleted_chat_error(new_id, "It stays deleted.")
        elif is_copy:
            detail = f"The copy {new_id} has changed since it was made, so it was kept."
            hint = "Delete it in Cursor if you do not want it."
            if summary.mode == "unpack":
                detail = f"The chat {new_id} has changed since it was unpacked, so it was kept as it is."
                hint = "What was written in it since may exist nowhere else."
            reasons[chat_id] = CarrelError("version_conflict", detail, hint)
    return reasons


def _chats_with_changed_copy(journal: RowJournal, databases: MigrationDatabases) -> Iterator[str]:
    """The chats whose copy has a row, or an entry in a list, that Cursor has changed or added."""
    global_db = databases.global_db
    kinds = records.present_kinds(global_db)
    with_changed_entry = set(_copies_with_changed_entry(journal, databases))
    for chat_id, copy_ids in journal.summary.families.items():
        is_changed = not with_changed_entry.isdisjoint(copy_ids)
        journalled_keys = set()
        for change in journal.own_changes(chat_id):
            journalled_keys.add(change.address.key)
            current = global_db.row(change.address)
            was_deleted = current is None or current["value"] is None
            if not was_deleted and current not in (change.before, change.after):
                is_changed = True
        present_keys = (
            own_key.of(copy_id)
            for copy_id in copy_ids
            for own_key in records.own_keys(global_db, kinds, copy_id)
        )
        if is_changed or not journalled_keys.issuperset(present_keys):
            yield chat_id


def _copies_with_changed_entry(journal: RowJournal, databases: MigrationDatabases) -> Iterator[str]:
    """The copies whose entry in a list is no longer as the migration wrote it."""
    copy_ids = journal.summary.arriving_ids
    for workspace_id in (None, *journal.summary.destination_ids):
        for change in journal.list_changes(workspace_id):
            current = databases.get(workspace_id).row(change.address)
            if current == change.after:
                continue
            written = entries_in_row(change.after, copy_ids)
            replaced = entries_in_row(change.before, copy_ids)
            for copy_id, entry in find_entries(document_of(current), copy_ids):
                if copy_id in written and entry not in (written[copy_id], replaced.get(copy_id)):
                    yield copy_id
