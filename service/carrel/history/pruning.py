"""Keeping history within its age and size. The oldest changes and checkpoints go first."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, exists, func, or_, select

from carrel.clock import now_ms
from carrel.db.schema import changes, checkpoints, contents, workspaces
from carrel.errors import CarrelError
from carrel.history.checkpoints import read_manifest
from carrel.history.inventory import reconcile
from carrel.store import Store
from carrel.workspaces.access import Workspace
from carrel.workspaces.contents import Contents

_ROWS_AT_ONCE = 5000
_DELETE_CONTENT = delete(contents).where(
    contents.c.workspace_id == bindparam("workspace_id"), contents.c.version == bindparam("version")
)


class Pruned(NamedTuple):
    changes: int = 0
    checkpoints: int = 0
    bytes: int = 0


def prune(workspace: Workspace) -> Pruned:
    """Cheap when there is nothing to do. The newest change or checkpoint never goes for its size."""
    store = workspace.store
    if not due_for_pruning(store, workspaces.c.id == workspace.id):
        return Pruned()
    started = now_ms()
    reconcile(workspace)  # the inventory must take in the changes that are about to go
    with store.lock(workspace.id):
        with store.db.read() as connection:
            query = select(contents.c.version, contents.c.size).where(contents.c.workspace_id == workspace.id)
            sizes = dict(connection.execute(query).all())
        horizon = min(_horizon(workspace, sizes, _oldest_kept(store)), started)
        for at, versions in _uses(workspace):  # all of them: replicas' clocks may put one out of order
            for version in versions if at >= horizon else ():
                sizes.pop(version, None)
        return _drop(workspace, horizon, unused=sizes)


def due_for_pruning(store: Store, *only: ColumnElement[bool]) -> Sequence[str]:
    """One query for all, since most of a large installation's workspaces have nothing to prune."""
    oldest_kept = _oldest_kept(store)
    first_change = (
        select(changes.c.at).where(changes.c.workspace_id == workspaces.c.id).order_by(changes.c.id)
    )
    kept_bytes = select(func.sum(contents.c.size)).where(contents.c.workspace_id == workspaces.c.id)
    due = or_(
        first_change.limit(1).scalar_subquery() < oldest_kept,
        exists().where(checkpoints.c.workspace_id == workspaces.c.id, checkpoints.c.created_at < oldest_kept),
        kept_bytes.scalar_subquery() > int(store.settings.history_bytes),
    )
    with store.db.read() as connection:
        return connection.scalars(
            select(workspaces.c.id).where(workspaces.c.deleted_at.is_(None), due, *only)
        ).all()


def _oldest_kept(store: Store) -> int:
    return now_ms() - int(store.settings.history_days * 86_400_000)


def _horizon(workspace: Workspace, sizes: dict[str, int], oldest_kept: int) -> int:
    """The time from which everything is young enough and fits."""
    room: int = workspace.store.settings.history_bytes
    uncounted, newest = dict(sizes), None
    for at, versions in takewhile(lambda use: use[0] >= oldest_kept, _uses(workspace)):
        newest = newest or at
        room -= sum(uncounted.pop(version, 0) for version in versions)
        if room < 0:
            return min(at + 1, newest)
    return oldest_kept


def _uses(workspace: Workspace) -> Iterator[tuple[int, list[str]]]:
    """When each change and checkpoint was made, and the versions that it needs. Newest first."""
    return heapq.merge(_by_changes(workspace), _by_checkpoints(workspace), key=lambda use: -use[0])


def _by_changes(workspace: Workspace) -> Iterator[tuple[int, list[str]]]:
    query = select(changes.c.id, changes.c.at, changes.c.version, changes.c.old_version)
    page = query = query.where(changes.c.workspace_id == workspace.id).order_by(changes.c.id.desc())
    while True:
        with workspace.store.db.read() as connection:
            rows = connection.execute(page.limit(_ROWS_AT_ONCE)).all()
        if not rows:
            return
        yield from ((row.at, [row.version, row.old_version]) for row in rows)
        page = query.where(changes.c.id < rows[-1].id)


def _by_checkpoints(workspace: Workspace) -> Iterator[tuple[int, list[str]]]:
    query = select(checkpoints).where(checkpoints.c.workspace_id == workspace.id)
    with workspace.store.db.read() as connection:
        rows = connection.execute(query.order_by(checkpoints.c.created_at.desc())).all()
    read = set()
    for row in rows:
        versions = [row.manifest]
        if row.manifest not in read:
            read.add(row.manifest)
            versions += _listed_in(workspace, row.manifest)
        yield row.created_at, versions


def _listed_in(workspace: Workspace, manifest: str) -> list[str]:
    try:
        return [
            item.state.version for item in read_manifest(workspace, manifest).values() if item.state.version
        ]
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return []


def _drop(workspace: Workspace, horizon: int, unused: dict[str, int]) -> Pruned:
    db, folder = workspace.store.db, Contents(workspace.store, workspace.id).folder
    with db.write() as connection:
        old_changes = delete(changes).where(changes.c.workspace_id == workspace.id, changes.c.at < horizon)
        old_checkpoints = delete(checkpoints).where(
            checkpoints.c.workspace_id == workspace.id, checkpoints.c.created_at < horizon
        )
        counts = connection.execute(old_changes).rowcount, connection.execute(old_checkpoints).rowcount
        if unused:
            connection.execute(
                _DELETE_CONTENT, [{"workspace_id": workspace.id, "version": v} for v in unused]
            )
        on_disk = select(contents.c.version).where(
            contents.c.workspace_id == workspace.id, contents.c.data.is_(None)
        )
        needed = set(connection.scalars(on_disk))
    with suppress(FileNotFoundError):
        for file in folder.iterdir():
            if file.name not in needed:
                file.unlink()
    return Pruned(*counts, sum(unused.values()))
