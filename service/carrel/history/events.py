"""Finding the new changes for the clients that listen to a workspace's event stream (`http/events.py`).

Events are simply the rows of history, and a listener is the id of the last row that it has seen. So any worker can
serve any listener.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import select

from carrel.change.change_rows import ChangeRow
from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.history.log import describe_change
from carrel.jail import WHOLE, Scope
from carrel.results.history import ChangeInfo
from carrel.store import Store
from carrel.workspaces.access import Workspace, without_access

_ROWS_AT_ONCE = 500


@dataclass(eq=False)
class Listener:
    """One client of the event stream."""

    reach: Callable[[], Workspace]
    """Checks access afresh, and raises the reason if it has ended."""
    workspace: Workspace
    position: int
    """The last change that it has been told of."""


@dataclass(frozen=True, eq=False)
class NewChanges:
    """What to send a listener, and its position afterwards."""

    position: int
    changes: list[ChangeInfo] | None
    """None if the client must reload: some have been pruned, or its position is not one of this workspace's."""


def last_changes(store: Store, workspace_ids: Collection[str]) -> dict[str, int]:
    """The id of each workspace's last change."""
    query = select(workspaces.c.id, workspaces.c.last_change).where(workspaces.c.id.in_(workspace_ids))
    with store.db.read() as connection:
        return dict(connection.execute(query).all())


def collect_new_changes(
    store: Store, listeners: Collection[Listener], recheck: bool
) -> dict[Listener, NewChanges | CarrelError]:
    """The news for each listener that has any, or the error that ends its stream.

    Listeners at one position, with one scope, share one query and one answer. Access is checked for those that have
    news or, with `recheck`, for all.
    """
    latest = last_changes(store, {listener.workspace.id for listener in listeners})
    due = [
        listener
        for listener in listeners
        if recheck or latest.get(listener.workspace.id) != listener.position
    ]
    if not due:
        return {}
    # After `latest` was read, so that nothing that happened once access had ended is ever sent.
    doubtful = {
        id(workspace) for workspace in without_access(store, [listener.workspace for listener in due])
    }
    shared: dict[tuple[str, int, Scope], NewChanges] = {}
    results: dict[Listener, NewChanges | CarrelError] = {}
    for listener in due:
        key = listener.workspace.id, listener.position, listener.workspace.caller.scope
        last = latest.get(listener.workspace.id, listener.position)
        try:
            if id(listener.workspace) in doubtful:
                listener.workspace = listener.reach()
            if last != listener.position:
                if key not in shared:
                    shared[key] = _news(listener.workspace, listener.position, last)
                results[listener] = shared[key]
        except CarrelError as error:
            results[listener] = error
    return results


def _news(workspace: Workspace, position: int, last: int) -> NewChanges:
    log = workspace.log()
    # With the hidden rows, since they move the position too.
    whole = log.within(WHOLE)
    query = whole.where(changes.c.id > position, changes.c.id <= last).order_by(changes.c.id)
    query = query.add_columns(log.is_listed().label("is_listed")).limit(_ROWS_AT_ONCE)
    with workspace.store.db.read() as connection:
        rows = connection.execute(query).all()
    follows_on = bool(rows) and rows[0].id == position + 1
    if not follows_on and not whole.has_all_after(position):
        return NewChanges(last, None)
    end = rows[-1].id if len(rows) == _ROWS_AT_ONCE else last
    listed = [ChangeRow._make(columns) for *columns, is_listed in rows if is_listed]
    return NewChanges(end, [describe_change(row, log.scope) for row in listed])
