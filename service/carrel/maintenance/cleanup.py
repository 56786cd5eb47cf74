"""The hourly clean-up, which a server runs in the background and `carrel doctor --fix` runs once.

It removes what has expired (uploads, tokens, links, counters, old history and caches), and the half-made
workspaces that killed processes left. It looks only at the workspaces that `cleanup_schedule.py` says are due.
"""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Table, delete, func, select
from typing_extensions import TypedDict

from carrel import disk_reserve
from carrel.clock import now_ms
from carrel.db.counters import count
from carrel.db.rows import columns_for, each_row
from carrel.db.schema import (
    changes,
    counters,
    file_links,
    idempotency_keys,
    inventories,
    tokens,
    uploads,
    workspaces,
)
from carrel.documents import prune_cache
from carrel.errors import CarrelError
from carrel.history.outside_changes import reconcile
from carrel.history.pruner import Pruned, due_for_pruning, prune
from carrel.maintenance import cleanup_schedule
from carrel.maintenance.exports import hidden_rows
from carrel.search.passages import prune_indexes
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import owners_workspace
from carrel.workspaces.erasure import scrub

log = logging.getLogger("carrel.cleanup")

_ROUND_SECONDS = 3600
_FIRST_TRY_SECONDS = 5
_NEXT_TRY_SECONDS = 300
_REST_SECONDS = 300  # a workspace that was written to so lately is scanned in a later round
_STAGING_SECONDS = 600  # far longer than an upload's file waits for its row


class CleanupCounts(TypedDict):
    """What one round removed: the count of each kind, and the bytes that were freed."""

    uploads: int
    tokens: int
    changes: int
    checkpoints: int
    bytes: int


class _UploadRow(NamedTuple):
    id: str
    expires_at: int


def clean_up_hourly(store: Store, stopping: threading.Event) -> None:
    """Clean up each hour until `stopping` is set. Every worker runs this, and the first to ask does the round."""
    pause = _FIRST_TRY_SECONDS
    while not stopping.wait(pause):
        pause = _NEXT_TRY_SECONDS
        try:
            tries_this_hour = count(store.db, "clean-up", seconds=_ROUND_SECONDS)
            if tries_this_hour == 1:
                log.info("cleaned up", extra={"fields": clean_up(store, stopping)})
        except Exception:
            log.exception("The clean-up failed. The next round tries again.")


def clean_up(store: Store, stopping: threading.Event | None = None) -> CleanupCounts:
    """Do one round of the clean-up. It is safe to run beside another, and to break off."""
    disk_reserve.release_if_full(store.data)
    store.refresh_settings()
    _delete_expired(store, counters)
    _delete_expired(store, file_links)
    _delete_expired(store, idempotency_keys)
    _discard_half_made(store)
    freed = _delete_upload_files(store)
    cleaned = CleanupCounts(
        uploads=_delete_expired(store, uploads),
        tokens=_delete_expired(store, tokens),
        changes=0,
        checkpoints=0,
        bytes=freed + prune_cache(store.settings) + prune_indexes(store.settings),
    )
    for pruned in _clean_due_workspaces(store, stopping or threading.Event()):
        cleaned["changes"] += pruned.changes
        cleaned["checkpoints"] += pruned.checkpoints
        cleaned["bytes"] += pruned.bytes
    scrub(store)
    disk_reserve.hold(store.data)
    return cleaned


def _discard_half_made(store: Store) -> None:
    """What cannot be deleted is logged. It would otherwise end every round before any history is pruned."""
    for draft in new_workspace.abandoned_drafts(store):
        try:
            new_workspace.discard(store, draft)
        except OSError as error:
            log.warning("A draft was not deleted: %s", error.strerror, extra={"fields": {"folder": draft}})
    try:
        hidden_rows.erase_abandoned(store)
    except OSError as error:
        log.warning("A killed import was not deleted: %s", error.strerror)


def _clean_due_workspaces(store: Store, stopping: threading.Event) -> Iterator[Pruned]:
    """Scan and prune those that need it. One that fails, or is still being written to, stays due."""
    for batch in cleanup_schedule.due_batches(store):
        if stopping.is_set():
            return
        claimed_at = cleanup_schedule.claim(store, batch)
        to_prune = set(due_for_pruning(store, workspaces.c.id.in_(batch)))
        unscanned = _unscanned(store, batch)
        rested_before = now_ms() - 1000 * _REST_SECONDS
        to_scan = {workspace_id for workspace_id, at in unscanned.items() if at <= rested_before}
        unfinished = unscanned.keys() - to_scan
        for workspace_id in sorted(to_prune | to_scan):
            if stopping.is_set():
                return
            try:
                yield _scan_and_prune(store, workspace_id, save=workspace_id in unscanned)
            except (CarrelError, OSError) as error:  # one broken workspace must not stop the others' turn
                cause = error.detail if isinstance(error, CarrelError) else error.strerror
                log.warning(
                    "History was not pruned: %s", cause, extra={"fields": {"workspace": workspace_id}}
                )
                unfinished.add(workspace_id)
            except Exception:
                log.exception("History was not pruned.", extra={"fields": {"workspace": workspace_id}})
                unfinished.add(workspace_id)
        cleanup_schedule.finish(store, set(batch) - unfinished, claimed_at)


def _scan_and_prune(store: Store, workspace_id: str, *, save: bool) -> Pruned:
    workspace = owners_workspace(store, workspace_id)
    reconcile(workspace, save=save)  # so that the quota counts what other programs added
    store.refresh_settings()
    return prune(workspace)


def _unscanned(store: Store, ids: Sequence[str]) -> dict[str, int]:
    """Those of the workspaces that were written to since their last scan, each with the time of its last change."""
    own = changes.alias()  # not by `last_change`, which has no row just after a backup is restored
    newest = select(func.max(own.c.id)).where(own.c.workspace_id == workspaces.c.id).scalar_subquery()
    is_last_change = (changes.c.workspace_id == workspaces.c.id) & (changes.c.id == newest)
    query = (
        select(workspaces.c.id, changes.c.at)
        .join_from(workspaces, changes, is_last_change)
        .outerjoin(inventories, inventories.c.workspace_id == workspaces.c.id)
        .where(workspaces.c.id.in_(ids), workspaces.c.deleted_at.is_(None))
        .where(changes.c.id > func.coalesce(inventories.c.change_id, 0))
    )
    with store.db.read() as connection:
        return dict(connection.execute(query).all())


def _delete_expired(store: Store, table: Table) -> int:
    with store.db.write() as connection:
        return connection.execute(delete(table).where(table.c.expires_at <= now_ms())).rowcount


def _delete_upload_files(store: Store) -> int:
    """Delete the files of uploads that have expired or have no row. Returns the bytes freed."""
    with store.db.read() as connection:
        result = connection.execute(select(*columns_for(_UploadRow, uploads)))
        expiries = {row.id: row.expires_at for row in each_row(_UploadRow, result)}
    freed = 0
    for entry in list(os.scandir(store.data.uploads)):
        with suppress(FileNotFoundError):
            if entry.name.startswith("upload_") and entry.is_file(follow_symlinks=False):
                status = entry.stat()
                expiry_without_row = (status.st_mtime + _STAGING_SECONDS) * 1000
                if expiries.get(entry.name, expiry_without_row) <= now_ms():
                    os.unlink(entry)
                    freed += status.st_size
    return freed
