"""Keeping history within its age and size. `retention` chooses what stays.

The choosing and the copying hold no lock. The workspace is locked only for each short batch of deletions,
before which whatever was recorded meanwhile is added to what stays.
"""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, bindparam, delete, exists, func, or_, select, update

from carrel import disk, disk_reserve
from carrel.change.content_reader import ContentReader
from carrel.change.content_writer import pack_name
from carrel.clock import now_ms
from carrel.db.schema import changes, checkpoints, contents, deleted_sessions, workspaces
from carrel.history.outside_changes import reconcile
from carrel.history.retention import Retention
from carrel.store import Store
from carrel.workspaces.access import Workspace

T = TypeVar("T")

STORED_SIZE = contents.c.size + func.coalesce(func.length(contents.c.parts), 0)
_ROWS_AT_ONCE = 2000


class Pruned(NamedTuple):
    changes: int = 0
    checkpoints: int = 0
    bytes: int = 0


def prune(workspace: Workspace, keep: int | None = None) -> Pruned:
    """Cheap when there is nothing to do. `keep` is a size in place of the setting's, which spares nothing."""
    store = workspace.store
    if keep is None and not due_for_pruning(store, workspaces.c.id == workspace.id):
        return Pruned()
    disk_reserve.release_if_full(store.data)
    with store.lock("pruning"):
        dropped = _drop_old_changes(workspace, oldest := _oldest_kept(store))
        retention = Retention(workspace)
        doomed = retention.choose(
            oldest, store.settings.history_bytes if keep is None else keep, keep is None
        )
        for batch in _batches(doomed):
            with _briefly(workspace, retention) as connection:
                connection.execute(delete(checkpoints).where(checkpoints.c.id.in_(batch)))
        freed = _drop_contents(workspace, retention)
        _free_packs(workspace)
    return Pruned(dropped, len(doomed), freed)


def due_for_pruning(store: Store, *only: ColumnElement[bool], size: int | None = None) -> Sequence[str]:
    """One query for all, since most of a large installation's workspaces have nothing to prune."""
    oldest_kept = _oldest_kept(store)
    first_change = (
        select(changes.c.at).where(changes.c.workspace_id == workspaces.c.id).order_by(changes.c.id)
    )
    kept_bytes = select(func.sum(STORED_SIZE)).where(contents.c.workspace_id == workspaces.c.id)
    due = or_(
        first_change.limit(1).scalar_subquery() < oldest_kept,
        exists().where(checkpoints.c.workspace_id == workspaces.c.id, checkpoints.c.created_at < oldest_kept),
        kept_bytes.scalar_subquery() > (int(store.settings.history_bytes) if size is None else size),
    )
    with store.db.read() as connection:
        return connection.scalars(
            select(workspaces.c.id).where(workspaces.c.deleted_at.is_(None), due, *only)
        ).all()


def _oldest_kept(store: Store) -> int:
    return now_ms() - int(store.settings.history_days * 86_400_000)


def _drop_old_changes(workspace: Workspace, oldest_kept: int) -> int:
    """Up to the first that is young enough, even if replicas' clocks have put an older one behind it."""
    log = workspace.log()
    young = log.first(changes.c.at >= oldest_kept)
    first, last = log.first(), log.last(*([changes.c.id < young.id] if young else []))
    if last is None:
        return 0
    reconcile(workspace)  # the inventory must take in the changes that are about to go
    for start in range(first.id, last.id + 1, _ROWS_AT_ONCE):
        old = changes.c.id.between(start, min(start + _ROWS_AT_ONCE - 1, last.id))
        with workspace.locked(), workspace.store.db.write() as connection:
            connection.execute(delete(changes).where(changes.c.workspace_id == workspace.id, old))
    _forget_sessions(workspace)
    return int(last.id - first.id + 1)


def _forget_sessions(workspace: Workspace) -> None:
    """A deleted session's title goes with the last of its changes."""
    named = workspace.whole().log().where(changes.c.session_id == deleted_sessions.c.id).exists()
    with workspace.store.db.write() as connection:
        connection.execute(
            delete(deleted_sessions).where(deleted_sessions.c.workspace_id == workspace.id, ~named)
        )


def _drop_contents(workspace: Workspace, retention: Retention) -> int:
    """Content goes before its parts, so that a writer who finds it kept finds all of it."""
    unused = retention.unused()
    order = TopologicalSorter(
        {digest: unused.intersection(retention.parts.get(digest, ())) for digest in unused}
    )
    freed = 0
    for batch in _batches(reversed(list(order.static_order()))):
        with _briefly(workspace, retention) as connection:
            batch = [digest for digest in batch if digest not in retention.used]
            own = contents.c.workspace_id == workspace.id
            connection.execute(delete(contents).where(own, contents.c.digest.in_(batch)))
        freed += sum(retention.sizes[digest] for digest in batch)
    return freed


@contextmanager
def _briefly(workspace: Workspace, retention: Retention) -> Iterator[Any]:
    retention.catch_up()  # most of it, before the lock
    with workspace.locked():
        retention.catch_up()
        with workspace.store.db.write() as connection:
            yield connection


def _free_packs(workspace: Workspace) -> None:
    """Delete the packs that nothing uses, and rewrite those of which a tenth is unused."""
    kept = ContentReader(workspace.store, workspace.id)
    with workspace.locked():
        kept.delete_unused_packs()
    used = select(contents.c.pack, func.sum(contents.c.size)).where(kept.own, contents.c.pack.is_not(None))
    with workspace.store.db.read() as connection:
        packs = connection.execute(used.group_by(contents.c.pack)).all()
    for pack, size in sorted(packs, key=lambda each: each[1]):
        try:
            if size < 0.9 * os.stat(os.path.join(kept.folder, pack)).st_size:
                _repack(workspace, kept, pack)
        except OSError as error:  # `carrel doctor` reports a missing one, and a full disk gets another try
            if error.errno not in (errno.ENOENT, errno.ENOSPC, errno.EDQUOT):
                raise


def _repack(workspace: Workspace, kept: ContentReader, pack: str) -> None:
    db, name, old = workspace.store.db, pack_name(), os.path.join(kept.folder, pack)
    with db.read() as connection:
        rows = connection.execute(
            select(*contents.c["digest", "start", "size"]).where(kept.own, contents.c.pack == pack)
        ).all()
    moved = []
    with open(old, "rb") as source, disk.Draft.within(kept.folder, 0o600) as draft:
        for row in rows:
            moved.append({"which": row.digest, "new_start": draft.size})
            for piece in disk.read_chunks(source.fileno(), row.start, row.start + row.size):
                draft.write(piece)
        draft.sync()
        with workspace.locked():
            draft.publish(name)
            point = update(contents).where(kept.own, contents.c.digest == bindparam("which"))
            with db.write() as connection:
                connection.execute(point.values(pack=name, start=bindparam("new_start")), moved)
            os.unlink(old)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _ROWS_AT_ONCE)):
        yield batch
