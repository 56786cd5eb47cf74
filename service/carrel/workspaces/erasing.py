"""Leaving nothing of a workspace. Each step can be taken again after a kill."""

import os
import time
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select, tuple_, update

from carrel import disk
from carrel.db import scrubbing
from carrel.db.ledger import legacy_notes
from carrel.db.schema import changes, contents, messages, sessions, workspaces
from carrel.documents import erase_cache
from carrel.search.passages.folders import folder_of as index_folder
from carrel.store import Store
from carrel.workspaces import making
from carrel.workspaces.recorder import intent_of


def scrub(store: Store) -> str | None:
    """Rid the database's files of erased rows. Returns what is left undone."""
    return scrubbing.scrub(store.db, store.data.locks, store.settings.rebuild_bytes)


def erase_files(store: Store, row: Any, folder: Path) -> None:
    """`row` is the workspace's, and `folder` its place in the trash."""
    root = store.root_of(row.folder)
    # First under a hidden name, so that what a kill leaves of it cannot be restored.
    hidden = folder.with_name(disk.TEMPORARY_PREFIX + row.id)
    if os.path.lexists(folder):
        folder.rename(hidden)
    for path in (hidden, store.data.history / row.id, Path(intent_of(store, row.id))):
        disk.remove_path(path)
    for draft in making.abandoned(store):  # one may be a copy of this
        making.discard(store, draft)
    erase_cache(store.settings, root)
    disk.remove_path(Path(index_folder(store.settings, row.id)))
    disk.sync_folder(store.data.trash)


def erase_rows(store: Store, workspace_id: str) -> None:
    """The large tables go a part at a time, since SQLite's other writers wait for each transaction."""
    inside = select(sessions.c.id).where(sessions.c.workspace_id == workspace_id)
    for table, own, at_once in (
        (contents, contents.c.workspace_id == workspace_id, 200),
        (changes, changes.c.workspace_id == workspace_id, 5000),
        (messages, messages.c.session_id.in_(inside), 500),
    ):
        part = delete(table).where(
            tuple_(*table.primary_key).in_(select(*table.primary_key).where(own).limit(at_once))
        )
        while store.db.is_sqlite:
            started = time.monotonic()
            with store.db.write() as connection:
                if connection.execute(part).rowcount < at_once:
                    break
            time.sleep(time.monotonic() - started)
    with store.db.write() as connection:
        connection.execute(delete(workspaces).where(workspaces.c.id == workspace_id))
        # A migration's ledger keeps its entries, but a note's name is its title.
        connection.execute(
            update(legacy_notes).where(legacy_notes.c.workspace_id == workspace_id).values(name="")
        )
        scrubbing.note_erasure(store.db, connection)
