"""Carrying out a journal (`forwards`) and undoing it (`backwards`): the order of the databases, and failures.

Forwards the order is global, destination, then sources; backwards it is the reverse. Either way a chat is entered
where it is going before it is taken from where it was. `row_writer.py` writes the rows of each database.
"""

from carrel.cursor.chat_lists import read_lists
from carrel.cursor.migration import unpacked_files
from carrel.cursor.migration.database_locks import MigrationDatabases
from carrel.cursor.migration.journal import RowJournal, make_outcome
from carrel.cursor.migration.overtaken_updates import remove_unnamed_messages
from carrel.cursor.migration.row_writer import RowWriter
from carrel.cursor.migration.undo_checks import chats_to_leave, conversion_error
from carrel.cursor.storage import images, records
from carrel.errors import CarrelError


def forwards(journal: RowJournal, databases: MigrationDatabases) -> None:
    """Carry out the migration, or the rest of one that was interrupted.

    If the chats cannot be entered in the destination, this puts everything back and raises `migration_failed`.
    """
    summary = journal.summary
    writer = RowWriter(journal, databases, backwards=False)
    try:
        _add_files(journal, databases)
        writer.write(None)
        for destination_id in summary.destination_ids:
            writer.write(destination_id)
        _require_arrival(journal, databases)
    except CarrelError as error:
        if error.code in ("disk_full", "database_locked"):  # putting back would fail too
            raise _stopped_error(journal, error) from error
        backwards(journal, databases)
        if all(result["ok"] for result in summary.undo_results):
            unpacked_files.remove_files(journal, databases.store)
        hint = "What it had changed was put back. " + error.hint
        raise CarrelError("migration_failed", f"{summary.id} failed. {error.detail}", hint) from error
    try:
        for source_id in summary.source_ids:
            writer.write(source_id)
    except CarrelError as error:
        raise _stopped_error(journal, error) from error
    journal.save("done")


def backwards(journal: RowJournal, databases: MigrationDatabases) -> None:
    """Undo the migration, but for the chats that must be left. The summary's `undo_results` say which."""
    summary = journal.summary
    if refusal := conversion_error(journal, databases):
        if summary.state != "done":
            journal.save("abandoned")  # it can never be finished, and must not block later ones
        raise refusal
    reasons_to_leave = chats_to_leave(journal, databases)
    if summary.mode == "unpack" and summary.state != "done":
        for chat_id in reasons_to_leave:
            remove_unnamed_messages(journal, databases, chat_id)
    writer = RowWriter(journal, databases, backwards=True, chats_to_leave=reasons_to_leave.keys())
    journal.save("undoing")
    try:
        for workspace_id in (*summary.source_ids, *summary.destination_ids, None):
            writer.write(workspace_id)
        if any(journal.shared_changes()):
            writer.remove_shared_rows(unpacked_files.shared_keys_in_use(databases.global_db))
    except CarrelError as error:
        raise _stopped_error(journal, error) from error
    summary.undo_results = [
        make_outcome(
            result["session_id"], result["new_session_id"], reasons_to_leave.get(result["session_id"])
        )
        for result in summary.results
        if result["ok"]
    ]
    journal.save("undone")


def _add_files(journal: RowJournal, databases: MigrationDatabases) -> None:
    try:
        images.copy_images(databases.store, journal.summary.images, journal.summary.destination_id)
        unpacked_files.add_files(journal, databases.store)
    except OSError as error:
        detail = f"A pasted image or a snapshot cannot be copied: {error.strerror}."
        raise CarrelError("migration_failed", detail, "Check the free space and the permissions.") from error


def _require_arrival(journal: RowJournal, databases: MigrationDatabases) -> None:
    """Read the databases afresh, and raise unless each chat is in the destination's sidebar and has its record."""
    summary = journal.summary
    in_sidebar = {
        workspace_id: _ids_in_sidebar(databases, workspace_id) for workspace_id in summary.destination_ids
    }
    missing = [
        new_id
        for chat_id, new_id in summary.new_ids.items()
        if new_id not in in_sidebar[summary.destination_of(chat_id)]
    ]
    missing += [
        chat_id for chat_id in summary.recorded if not records.has_record(databases.global_db, chat_id)
    ]
    if missing:
        detail = f"The chat {missing[0]} did not arrive."
        raise CarrelError("migration_failed", detail, "Run the command again.")


def _ids_in_sidebar(databases: MigrationDatabases, workspace_id: str) -> set[str]:
    """The chats that a live list puts in this workspace."""
    lists = read_lists(databases.global_db).lists + read_lists(databases.get(workspace_id)).lists
    chat_ids = set()
    for found in lists:
        if not found.is_live:
            continue
        for entry in found.chats.entries:
            listed_in = entry.workspace.id if entry.workspace else found.workspace_id
            if listed_in == workspace_id:
                chat_ids.add(entry.chat_id)
    return chat_ids


def _stopped_error(journal: RowJournal, cause: CarrelError) -> CarrelError:
    hint = f"No chat is lost. {cause.hint} The next move, copy or undo finishes it."
    return CarrelError("migration_failed", f"{journal.summary.id} stopped. {cause.detail}", hint)
