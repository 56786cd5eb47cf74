"""Erasing a workspace for good: its files, its caches and its rows. `trash.purge` calls this.

Each step can be taken again after a kill. The last is `scrub`, which clears the erased rows out of SQLite's files.
"""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Integer, Table, delete, func, literal_column, select, update

from carrel import disk
from carrel.change.recovery import intent_path
from carrel.db import sqlite_scrub
from carrel.db.migration_tables import legacy_notes
from carrel.db.own_limits import is_on_hold
from carrel.db.rows import each_row
from carrel.db.schema import changes, checkpoints, contents, messages, sessions, workspaces
from carrel.db.webhook_tables import note_purge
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
_MAX_BATCH_ROWS = 2000
_MAX_BATCH_BYTES = 2 << 20


class _RowSize(NamedTuple):
    rowid: int
    size: int


def scrub(store: Store, seconds: float | None = None) -> bool:
    """Rid the database's files of erased rows. Returns whether that is done, after `seconds` at the latest."""
    return sqlite_scrub.scrub(store.db, store.data.locks, seconds)


def erase_files(store: Store, workspace_id: str, root: str, in_trash: Path) -> None:
    """Delete a workspace's folder, its kept content and its caches. `root` is where the folder lay while in use."""
    # First under a hidden name, so that what a kill leaves of it cannot be restored.
    hidden = in_trash.with_name(disk.TEMPORARY_PREFIX + workspace_id)
    if os.path.lexists(in_trash):
        in_trash.rename(hidden)
    disk.remove_path(hidden)
    disk.remove_path(store.data.history / workspace_id)
    disk.remove_path(Path(intent_path(store, workspace_id)))
    for draft in new_workspace.abandoned_drafts(store):  # one may be an unfinished fork of this workspace
        new_workspace.discard(store, draft)
    erase_cache(store.settings, root)
    disk.remove_path(Path(index_folder(store.settings, workspace_id)))
    disk.sync_folder(store.data.trash)


def erase_rows(store: Store, workspace_id: str) -> None:
    """Delete the workspace's row, and all that belongs to it."""
    _thin_out(store, contents, contents.c.workspace_id == workspace_id, contents.c.data)
    _thin_out(
        store,
        changes,
        changes.c.workspace_id == workspace_id,
        func.coalesce(changes.c.script, changes.c.path),
    )
    _thin_out(store, checkpoints, checkpoints.c.workspace_id == workspace_id, checkpoints.c.name)
    thin_out_messages(store, sessions.c.workspace_id == workspace_id)
    with store.db.write() as connection:
        note_purge(connection, workspace_id)
        connection.execute(delete(workspaces).where(workspaces.c.id == workspace_id))
        # A migration's ledger keeps its entries, but a note's name is its title.
        connection.execute(
            update(legacy_notes).where(legacy_notes.c.workspace_id == workspace_id).values(name="")
        )
        sqlite_scrub.note_erasure(store.db, connection)


def thin_out_messages(store: Store, of_sessions: ColumnElement[bool]) -> None:
    """Delete most of these sessions' messages, in short transactions.

    Call this before deleting the sessions, so that few messages are left to go with them. A hold stops it.
    """
    session_ids = select(sessions.c.id).where(of_sessions, ~is_on_hold(sessions.c.workspace_id))
    _thin_out(store, messages, messages.c.session_id.in_(session_ids), messages.c.content)


def _thin_out(
    store: Store, table: Table, condition: ColumnElement[bool], largest_column: ColumnElement[Any]
) -> None:
    """Delete the matching rows a batch at a time, since SQLite's other writers wait for each transaction.

    The last batch is left for the caller's own transaction. A row's size is taken from `largest_column`.
    """
    if not store.db.is_sqlite:
        return
    rowid = literal_column("rowid", Integer)
    size = func.coalesce(func.length(largest_column), 0)
    sizes = select(rowid.label("rowid"), size.label("size")).where(condition)
    while True:
        with store.db.read() as connection, connection.execute(sizes) as result:
            batch = _full_batch(each_row(_RowSize, result))
        if not batch:
            return
        started = time.monotonic()
        with store.db.write() as connection:
            # The condition again, since a rowid may have passed to another row. `IS` keeps SQLite off its index.
            connection.execute(delete(table).where(rowid.in_(batch), condition.is_(True)))
        time.sleep(time.monotonic() - started)  # other writers get half of the time


def _full_batch(rows: Iterable[_RowSize]) -> list[int]:
    """The ids of as many of the first rows as one transaction takes. Empty if it could take them all."""
    batch: list[int] = []
    batch_bytes = 0
    for row in rows:
        if len(batch) >= _MAX_BATCH_ROWS or batch_bytes >= _MAX_BATCH_BYTES:
            return batch
        batch.append(row.rowid)
        batch_bytes += row.size
    return []
