"""Leaving nothing of a workspace. Each step can be taken again after a kill."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sqlalchemy import Column, ColumnElement, Integer, Table, delete, func, literal_column, select, update

from carrel import disk
from carrel.change.recorder import intent_of
from carrel.db import sqlite_scrub
from carrel.db.migration_tables import legacy_notes
from carrel.db.schema import changes, contents, messages, sessions, workspaces
from carrel.documents import erase_cache
from carrel.search.passages.index_folders import folder_of as index_folder
from carrel.store import Store
from carrel.workspaces import new_workspace

ANSWER_SECONDS = 5
"""How long a request waits for the scrubbing, before it answers that this goes on."""
STILL_ERASING = (
    "It is deleted, but copies of a few of its rows may still be in the database's files. "
    "The server is erasing those, and finishes by itself."
)
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 2000, 2 << 20


def scrub(store: Store, seconds: float | None = None) -> bool:
    """Rid the database's files of erased rows. Returns whether that is done, after `seconds` at the latest."""
    return sqlite_scrub.scrub(store.db, store.data.locks, seconds)


def erase_files(store: Store, row: Any, folder: Path) -> None:
    """`row` is the workspace's, and `folder` its place in the trash."""
    root = store.root_of(row.folder)
    # First under a hidden name, so that what a kill leaves of it cannot be restored.
    hidden = folder.with_name(disk.TEMPORARY_PREFIX + row.id)
    if os.path.lexists(folder):
        folder.rename(hidden)
    for path in (hidden, store.data.history / row.id, Path(intent_of(store, row.id))):
        disk.remove_path(path)
    for draft in new_workspace.abandoned(store):  # one may be a copy of this
        new_workspace.discard(store, draft)
    erase_cache(store.settings, root)
    disk.remove_path(Path(index_folder(store.settings, row.id)))
    disk.sync_folder(store.data.trash)


def erase_rows(store: Store, workspace_id: str) -> None:
    """Delete the workspace's row, and all that belongs to it."""
    _thin_out(store, contents, contents.c.workspace_id == workspace_id, contents.c.data)
    _thin_out(store, changes, changes.c.workspace_id == workspace_id, changes.c.path)
    thin_out_messages(store, sessions.c.workspace_id == workspace_id)
    with store.db.write() as connection:
        connection.execute(delete(workspaces).where(workspaces.c.id == workspace_id))
        # A migration's ledger keeps its entries, but a note's name is its title.
        connection.execute(
            update(legacy_notes).where(legacy_notes.c.workspace_id == workspace_id).values(name="")
        )
        sqlite_scrub.note_erasure(store.db, connection)


def thin_out_messages(store: Store, of_sessions: ColumnElement[bool]) -> None:
    """Call this before deleting those sessions, so that few messages are left to go with them."""
    session_ids = select(sessions.c.id).where(of_sessions)
    _thin_out(store, messages, messages.c.session_id.in_(session_ids), messages.c.content)


def _thin_out(store: Store, table: Table, doomed: ColumnElement[bool], largest: Column[Any]) -> None:
    """Delete all but a last part of these rows, a part at a time, since SQLite's other writers wait for each.

    `largest` is the column that tells a row's size.
    """
    if not store.db.is_sqlite:
        return
    rowid = literal_column("rowid", Integer)
    sizes = select(rowid, func.coalesce(func.length(largest), 0)).where(doomed)
    while True:
        with store.db.read() as connection, connection.execute(sizes) as rows:
            part = _full_part(rows)
        if not part:
            return
        started = time.monotonic()
        with store.db.write() as connection:
            # `doomed` again, since a rowid may have passed to another row. `IS` keeps SQLite off its index.
            connection.execute(delete(table).where(rowid.in_(part), doomed.is_(True)))
        time.sleep(time.monotonic() - started)


def _full_part(rows: Iterable[Any]) -> list[int]:
    """The first rows' ids, as many as one transaction takes. Empty if it could take them all."""
    part: list[int] = []
    total = 0
    for rowid, size in rows:
        if len(part) >= _ROWS_AT_ONCE or total >= _BYTES_AT_ONCE:
            return part
        part.append(rowid)
        total += size
    return []
