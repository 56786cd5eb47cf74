"""What listeners are to be told. Events are the rows of the history, so any worker can serve any listener."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import select

from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.history.log import describe
from carrel.jail import WHOLE, Scope
from carrel.results.history import ChangeInfo
from carrel.store import Store
from carrel.workspaces.access import Workspace, lapsed

_ROWS_AT_ONCE = 500


@dataclass(eq=False)
class Listener:
    reach: Callable[[], Workspace]
    """Checks access afresh, and raises the reason if it has ended."""
    workspace: Workspace
    position: int
    """The last change that it has been told of."""


@dataclass(frozen=True, eq=False)
class News:
    position: int
    changes: list[ChangeInfo] | None
    """None: some have been pruned, or the position is not one of this workspace's. Reload."""


def last_changes(store: Store, workspace_ids: Collection[str]) -> dict[str, int]:
    query = select(workspaces.c.id, workspaces.c.last_change).where(workspaces.c.id.in_(workspace_ids))
    with store.db.read() as connection:
        return dict(connection.execute(query).all())


def collect(
    store: Store, listeners: Collection[Listener], recheck: bool
) -> dict[Listener, News | CarrelError]:
    """The news for each listener that has any. Those at one position, with one scope, share one query and one answer.

    Access is checked for those that have news or, with `recheck`, for all.
    """
    latest = last_changes(store, {listener.workspace.id for listener in listeners})
    due = [each for each in listeners if recheck or latest.get(each.workspace.id) != each.position]
    # After `latest` was read, so that nothing that happened once access had ended is ever told.
    doubtful = set(map(id, lapsed(store, [each.workspace for each in due]))) if due else set()
    shared: dict[tuple[str, int, Scope], News] = {}
    told: dict[Listener, News | CarrelError] = {}
    for listener in due:
        key = listener.workspace.id, listener.position, listener.workspace.caller.scope
        try:
            if id(listener.workspace) in doubtful:
                listener.workspace = listener.reach()
            if (last := latest.get(key[0], listener.position)) != listener.position:
                told[listener] = shared[key] = shared.get(key) or _news(
                    listener.workspace, listener.position, last
                )
        except CarrelError as error:
            told[listener] = error
    return told


def _news(workspace: Workspace, position: int, last: int) -> News:
    end = min(last, position + _ROWS_AT_ONCE)
    log = workspace.log()
    # With the hidden rows, since a gap must mean pruning.
    query = log.within(WHOLE).where(changes.c.id > position, changes.c.id <= end).order_by(changes.c.id)
    with workspace.store.db.read() as connection:
        rows = connection.execute(query.add_columns(log.is_listed().label("is_listed"))).all()
    if len(rows) != end - position:
        return News(last, None)
    return News(end, [describe(row, log.scope) for row in rows if row.is_listed])
