"""Giving up the update of a chat that Cursor has continued while an unpack, or its undo, was interrupted.

Two continuations cannot be merged into one chat. So the chat stays as Cursor has it, and the next unpack keeps the
packed one beside it.
"""

from carrel.cursor.migration.database_locks import MigrationDatabases
from carrel.cursor.migration.journal import RowJournal, make_outcome
from carrel.cursor.migration.merge import entries_in_row
from carrel.cursor.storage import records
from carrel.cursor.storage.conversations import Conversations
from carrel.errors import CarrelError


def give_up_overtaken_updates(journal: RowJournal, databases: MigrationDatabases) -> None:
    """Take each such chat out of an unpack that is about to be finished."""
    summary = journal.summary
    for position, result in enumerate(summary.results):
        chat_id = result["session_id"]
        if not result["ok"] or not _is_overtaken(journal, databases, chat_id):
            continue
        remove_unnamed_messages(journal, databases, chat_id)
        detail = f"The chat {chat_id} was changed in Cursor while it was being brought up to date."
        error = CarrelError("version_conflict", detail, "Unpack again.")
        summary.results[position] = make_outcome(chat_id, None, error)
        family = summary.families.pop(chat_id)
        summary.recorded = [member_id for member_id in summary.recorded if member_id not in family]
        journal.save(summary.state)


def _is_overtaken(journal: RowJournal, databases: MigrationDatabases, chat_id: str) -> bool:
    if chat_id not in journal.summary.recorded:
        return _is_tab_overtaken(journal, databases, chat_id)
    for change in journal.own_changes(chat_id):
        is_updated_record = change.before is not None and change.address.key.startswith(records.RECORD)
        if is_updated_record and databases.global_db.row(change.address) not in (change.before, change.after):
            return True
    return False


def _is_tab_overtaken(journal: RowJournal, databases: MigrationDatabases, chat_id: str) -> bool:
    """A chat of the oldest panel has no rows of its own. It is an entry in a list of its workspace."""
    workspace_id = journal.summary.destination_of(chat_id)
    for change in journal.list_changes(workspace_id):
        rows = (change.before, change.after, databases.get(workspace_id).row(change.address))
        before, after, current = (entries_in_row(row, [chat_id]) for row in rows)
        if before and current not in (before, after):
            return True
    return False


def remove_unnamed_messages(journal: RowJournal, databases: MigrationDatabases, chat_id: str) -> None:
    """Remove the messages that came from the pack and never entered the chat's order.

    The next unpack would take them for messages that the user has seen and discarded.
    """
    database = databases.global_db
    conversations = Conversations(database)
    named = {
        key
        for member_id in journal.summary.families[chat_id]
        for key in conversations.message_keys(member_id)
    }
    unnamed = [
        change.address
        for change in journal.own_changes(chat_id)
        if change.before is None
        and change.address.key.startswith(records.BUBBLE)
        and change.address.key not in named
        and database.row(change.address) == change.after
    ]
    with databases.transaction(None):
        for address in unnamed:
            database.put(address, None)
