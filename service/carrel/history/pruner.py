"""Pruning: deleting the history that is older or larger than its limits allow. Start at `prune`.

It drops old rows, then the checkpoints and content that `retention.py` does not choose to keep, and last it
rewrites the packs that have become partly empty.

The choosing and the copying hold no lock. The workspace is locked only for each short batch of deletions, and
whatever was recorded meanwhile is first added to what stays. If the workspace is put on hold meanwhile, or its limits
change, the next batch is refused.
"""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter
from itertools import islice
from typing import NamedTuple, TypeVar

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    bindparam,
    cast,
    delete,
    exists,
    func,
    literal,
    or_,
    select,
    update,
)

from carrel import disk, disk_reserve
from carrel.change.content_reader import ContentReader
from carrel.change.content_writer import pack_name
from carrel.clock import now_ms
from carrel.db.own_limits import OwnLimits, limits_of, refuse_if_on_hold
from carrel.db.rows import all_rows, columns_for
from carrel.db.schema import changes, checkpoints, contents, deleted_sessions, workspaces
from carrel.errors import CarrelError
from carrel.history.outside_changes import reconcile
from carrel.history.retention import Retention
from carrel.store import Store
from carrel.workspaces.access import Workspace

T = TypeVar("T")

STORED_SIZE = contents.c.size + func.coalesce(func.length(contents.c.parts), 0)
"""The room that a row of `contents` takes."""
_ROWS_AT_ONCE = 2000
_DAY_MS = 86_400_000
_REPACK_BELOW = 0.9  # the share of a pack that is still in use


class Pruned(NamedTuple):
    """How much a pruning deleted."""

    changes: int = 0
    checkpoints: int = 0
    bytes: int = 0


class _PackUse(NamedTuple):
    pack: str
    used_bytes: int


class _PackedContent(NamedTuple):
    digest: str
    start: int
    size: int


def prune(workspace: Workspace, keep: int | None = None) -> Pruned:
    """Prune one workspace's history. That is cheap when there is nothing to do.

    `keep` is a size in bytes to use in place of the setting's. With it, not even the newest checkpoint or the last
    delete is spared, and a workspace that is on hold is refused.
    """
    store = workspace.store
    if keep is None and not due_for_pruning(store, workspaces.c.id == workspace.id):
        return Pruned()
    disk_reserve.release_if_full(store.data)
    with store.lock("pruning"):
        limits = limits_of(store.db, workspace.id)
        _require_limits(workspace, limits)
        settings = limits.applied_to(store.settings)
        oldest_kept = now_ms() - int(settings.history_days * _DAY_MS)
        changes_dropped = _drop_old_changes(workspace, limits, oldest_kept)
        retention = Retention(workspace)
        room = settings.history_bytes if keep is None else keep
        spare_newest = keep is None
        checkpoints_to_drop = retention.choose(oldest_kept, room, spare_newest)
        for batch in _batches(checkpoints_to_drop):
            with _deleting(workspace, limits, retention) as connection:
                connection.execute(delete(checkpoints).where(checkpoints.c.id.in_(batch)))
        freed = _drop_contents(workspace, limits, retention)
        _free_packs(workspace, limits)
    return Pruned(changes_dropped, len(checkpoints_to_drop), freed)


def due_for_pruning(store: Store, *only: ColumnElement[bool], size: int | None = None) -> Sequence[str]:
    """The ids of the workspaces whose history is too old or too large. `size` replaces the limit of bytes.

    It is one query for all, since most of a large installation's workspaces have nothing to prune.
    """
    days = func.coalesce(workspaces.c.history_days, float(store.settings.history_days))
    oldest_kept = literal(now_ms(), BigInteger) - cast(days * _DAY_MS, BigInteger)
    room = func.coalesce(workspaces.c.history_bytes, int(store.settings.history_bytes))
    first_change = (
        select(changes.c.at).where(changes.c.workspace_id == workspaces.c.id).order_by(changes.c.id)
    )
    kept_bytes = select(func.sum(STORED_SIZE)).where(contents.c.workspace_id == workspaces.c.id)
    due = or_(
        first_change.limit(1).scalar_subquery() < oldest_kept,
        exists().where(checkpoints.c.workspace_id == workspaces.c.id, checkpoints.c.created_at < oldest_kept),
        kept_bytes.scalar_subquery() > (room if size is None else size),
    )
    with store.db.read() as connection:
        return connection.scalars(
            select(workspaces.c.id).where(workspaces.c.deleted_at.is_(None), ~workspaces.c.hold, due, *only)
        ).all()


def _require_limits(workspace: Workspace, limits: OwnLimits) -> None:
    """Refuse to go on under a hold, or by `limits` that are no longer the workspace's. Ask under its lock."""
    refuse_if_on_hold(workspace.store.db, workspace.id, "its history is not pruned")
    if limits_of(workspace.store.db, workspace.id) != limits:
        raise CarrelError("version_conflict", "The workspace's limits have just changed.", "Prune again.")


def _drop_old_changes(workspace: Workspace, limits: OwnLimits, oldest_kept: int) -> int:
    """Delete the rows before the first one that is young enough, and return how many that was.

    An older row behind that one stays. Replicas whose clocks differ can leave such rows.
    """
    log = workspace.log()
    young = log.first(changes.c.at >= oldest_kept)
    first = log.first()
    last = log.last(changes.c.id < young.id) if young else log.last()
    if first is None or last is None:
        return 0
    reconcile(workspace)  # the inventory must take in the changes that are about to go
    dropped = 0
    while first and first.id <= last.id:  # by the rows, since ids leap where a backup was restored
        end = min(first.id + _ROWS_AT_ONCE - 1, last.id)
        old = delete(changes).where(changes.c.workspace_id == workspace.id, changes.c.id <= end)
        with _locked(workspace, limits), workspace.store.db.write() as connection:
            dropped += connection.execute(old).rowcount
        first = log.first(changes.c.id > end)
    with _locked(workspace, limits):
        _forget_sessions(workspace)
    return dropped


def _forget_sessions(workspace: Workspace) -> None:
    """Delete the titles of deleted sessions that no change names any more."""
    named = workspace.whole().log().where(changes.c.session_id == deleted_sessions.c.id).exists()
    with workspace.store.db.write() as connection:
        connection.execute(
            delete(deleted_sessions).where(deleted_sessions.c.workspace_id == workspace.id, ~named)
        )


def _drop_contents(workspace: Workspace, limits: OwnLimits, retention: Retention) -> int:
    """Delete the unused content, and return the bytes freed.

    Content goes before its parts, so that a writer who finds it kept finds all of it.
    """
    unused = retention.unused()
    order = TopologicalSorter(
        {digest: unused.intersection(retention.parts.get(digest, ())) for digest in unused}
    )
    freed = 0
    for batch in _batches(reversed(list(order.static_order()))):
        with _deleting(workspace, limits, retention) as connection:
            batch = [digest for digest in batch if digest not in retention.used]
            own = contents.c.workspace_id == workspace.id
            connection.execute(delete(contents).where(own, contents.c.digest.in_(batch)))
        freed += sum(retention.sizes[digest] for digest in batch)
    return freed


@contextmanager
def _locked(workspace: Workspace, limits: OwnLimits) -> Iterator[None]:
    """Lock the workspace in order to delete something by these limits."""
    with workspace.locked():
        _require_limits(workspace, limits)
        yield


@contextmanager
def _deleting(workspace: Workspace, limits: OwnLimits, retention: Retention) -> Iterator[Connection]:
    """Yield a connection for one batch of deletions, with the workspace locked and `retention` up to date."""
    retention.catch_up()  # most of it, before the lock
    with _locked(workspace, limits):
        retention.catch_up()
        with workspace.store.db.write() as connection:
            yield connection


def _free_packs(workspace: Workspace, limits: OwnLimits) -> None:
    """Delete the packs that nothing uses, and rewrite those of which a tenth is unused."""
    reader = ContentReader(workspace.store, workspace.id)
    with _locked(workspace, limits):
        reader.delete_unused_packs()
    used_bytes = func.sum(contents.c.size).label("used_bytes")
    query = select(contents.c.pack, used_bytes).where(reader.own, contents.c.pack.is_not(None))
    with workspace.store.db.read() as connection:
        packs = all_rows(_PackUse, connection.execute(query.group_by(contents.c.pack)))
    for pack, size in sorted(packs, key=lambda use: use.used_bytes):
        try:
            if size < _REPACK_BELOW * os.stat(os.path.join(reader.folder, pack)).st_size:
                _repack(workspace, reader, pack)
        except OSError as error:  # `carrel doctor` reports a missing one, and a full disk gets another try
            if error.errno not in (errno.ENOENT, errno.ENOSPC, errno.EDQUOT):
                raise


def _repack(workspace: Workspace, reader: ContentReader, pack: str) -> None:
    """Copy what is still used of a pack into a new one, point the rows at that, and delete the old."""
    db = workspace.store.db
    new_name = pack_name()
    old_path = os.path.join(reader.folder, pack)
    query = select(*columns_for(_PackedContent, contents)).where(reader.own, contents.c.pack == pack)
    with db.read() as connection:
        rows = all_rows(_PackedContent, connection.execute(query))
    moved = []
    with open(old_path, "rb") as source, disk.Draft.within(reader.folder, 0o600) as draft:
        for row in rows:
            moved.append({"which": row.digest, "new_start": draft.size})
            for piece in disk.read_chunks(source.fileno(), row.start, row.start + row.size):
                draft.write(piece)
        draft.sync()
        with workspace.locked():
            draft.publish(new_name)
            repoint = update(contents).where(reader.own, contents.c.digest == bindparam("which"))
            with db.write() as connection:
                connection.execute(repoint.values(pack=new_name, start=bindparam("new_start")), moved)
            os.unlink(old_path)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _ROWS_AT_ONCE)):
        yield batch
