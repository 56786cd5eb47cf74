"""What an unpack adds beside its chats' own rows, and taking that back: images, local history and shared rows."""

from contextlib import suppress

from carrel.cursor.migration.journal import RowJournal
from carrel.cursor.problems import ignore_problem
from carrel.cursor.storage import images, records
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.local_history import LocalHistory
from carrel.cursor.storage.shared_rows import SharedRowFinder
from carrel.cursor.storage.store import CursorStore


def add_files(journal: RowJournal, store: CursorStore) -> None:
    """Write the journal's files. None is replaced, so this can be run again."""
    history = LocalHistory(store, ignore_problem)
    for file in journal.files():
        if file.saved_ms is None:
            images.add_image(store, file.workspace_id, file.name, file.content)
        else:
            history.add(file.name, file.saved_ms, file.content)


def remove_files(journal: RowJournal, store: CursorStore) -> None:
    """Take back `add_files`. A file that cannot be removed does no harm."""
    history = LocalHistory(store, ignore_problem)
    for file in journal.files():
        with suppress(OSError):
            if file.saved_ms is None:
                images.remove_image(store, file.workspace_id, file.name)
            else:
                history.remove(file.name, file.saved_ms, file.content)


def shared_keys_in_use(global_db: StateDb) -> set[str]:
    """The shared rows that any chat refers to. Cursor stores equal content once, so every chat is read."""
    finder = SharedRowFinder(global_db)
    kinds = records.present_kinds(global_db)
    for chat_id in records.recorded_ids(global_db):
        finder.follow_chat(kinds, chat_id)
    return set(finder.found)
