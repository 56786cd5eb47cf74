"""How far the webhook has come in each workspace's history. These columns of `workspaces` say so:

- `delivered` is the last change that the receiver has accepted.
- `send_at` is when to send next, and null if nothing waits. A change's own commit sets it (`change/totals.py`), so no
  change is missed however late it commits, and an index finds the workspaces that wait without a look at the others.
- `sending_up_to` is the last change of the message under way. It is stored first, so a retry is the same message.
- `failed_sends` counts the failures in a row.
- `restored_at` is set from a backup's restoring until the receiver has been told of that.

A purge takes that row, and the changes that still wait. It leaves a row in `untold_purges`, for one last message.
"""

import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, Executable, bindparam, case, delete, func, null, select, update

from carrel.clock import now_ms
from carrel.db.database import Database
from carrel.db.rows import all_rows, columns_for
from carrel.db.schema import stored_settings, workspaces
from carrel.db.webhook_tables import STARTED, has_had_receiver, untold_purges

CHANGES_IN_A_MESSAGE = 100
_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300
_MOST_DOUBLINGS = 10


class Position(NamedTuple):
    """One workspace that has something to send."""

    id: str
    last_change: int
    delivered: int
    sending_up_to: int | None
    failed_sends: int
    restored_at: int | None

    @property
    def message_end(self) -> int:
        """The last change of its next message."""
        return self.sending_up_to or min(self.last_change, self.delivered + CHANGES_IN_A_MESSAGE)


class Purge(NamedTuple):
    """One workspace that was purged with changes still to send."""

    id: str
    last_change: int
    purged_at: int
    failed_sends: int


class Outcome(NamedTuple):
    """How one try ended."""

    position: Position | Purge
    delivered: int | None
    """The last change that the receiver now knows of. None if the try failed."""


class Backlog(NamedTuple):
    changes: int
    failing_workspaces: int


_IS_WAITING = workspaces.c.send_at.is_not(None)
_UPDATE_ONE = update(workspaces).where(workspaces.c.id == bindparam("workspace_id"))
_UPDATE_PURGE = update(untold_purges).where(untold_purges.c.id == bindparam("workspace_id"))
_DELETE_PURGE = delete(untold_purges).where(untold_purges.c.id == bindparam("workspace_id"))
_DELIVERED = bindparam("up_to", type_=BigInteger)
_ACCEPTED = _UPDATE_ONE.values(
    delivered=_DELIVERED,
    sending_up_to=None,
    failed_sends=0,
    restored_at=None,
    # By the row as it is now, since a change may have come meanwhile.
    send_at=case((workspaces.c.last_change > _DELIVERED, bindparam("now", type_=BigInteger)), else_=null()),
)


def start_once(db: Database) -> None:
    """When the webhook is first switched on, pass over the changes that were made before."""
    marker = db.insert(stored_settings).values(name=STARTED, value=str(now_ms())).on_conflict_do_nothing()
    with db.write() as connection:
        if connection.execute(marker.returning(stored_settings.c.name)).first():
            connection.execute(update(workspaces).values(delivered=workspaces.c.last_change, send_at=None))


def note_restore(connection: Connection) -> None:
    """Have the receiver told that each workspace has gone back to a backup, if there ever was a receiver."""
    if has_had_receiver(connection):
        now = now_ms()
        connection.execute(update(workspaces).values(restored_at=now, send_at=now, failed_sends=0))


def due_positions(db: Database, limit: int, leaving_out: Collection[str]) -> list[Position]:
    """The workspaces whose time to send has come, those that have waited longest first."""
    query = (
        select(*columns_for(Position, workspaces))
        .where(_IS_WAITING, workspaces.c.send_at <= now_ms(), workspaces.c.id.not_in(leaving_out))
        .order_by(workspaces.c.send_at)
        .limit(limit)
    )
    with db.read() as connection:
        return all_rows(Position, connection.execute(query))


def due_purges(db: Database, limit: int, leaving_out: Collection[str]) -> list[Purge]:
    query = (
        select(*columns_for(Purge, untold_purges))
        .where(untold_purges.c.send_at <= now_ms(), untold_purges.c.id.not_in(leaving_out))
        .order_by(untold_purges.c.send_at)
        .limit(limit)
    )
    with db.read() as connection:
        return all_rows(Purge, connection.execute(query))


def record(db: Database, ended: Sequence[Outcome], starting: Sequence[Position]) -> None:
    """Store how some tries ended and what the next ones hold, in one commit."""
    updates = {outcome.position.id: _update_after(outcome) for outcome in ended}
    for position in starting:
        if position.sending_up_to is None:
            updates[position.id] = _UPDATE_ONE, {"sending_up_to": position.message_end}
    if not updates:
        return
    with db.write() as connection:
        for workspace_id in sorted(updates):  # the order in which everyone locks several workspaces' rows
            statement, values = updates[workspace_id]
            connection.execute(statement, {"workspace_id": workspace_id, **values})


def backlog(db: Database) -> Backlog:
    """What waits to be delivered, for the metrics."""
    waiting = func.sum(workspaces.c.last_change - workspaces.c.delivered)
    failing = func.count().filter(workspaces.c.failed_sends > 0)
    purges = select(func.count()).where(untold_purges.c.failed_sends > 0)
    with db.read() as connection:
        changes, failing_workspaces = connection.execute(select(waiting, failing).where(_IS_WAITING)).one()
        failing_purges = connection.execute(purges).scalar_one()
    return Backlog(int(changes or 0), failing_workspaces + failing_purges)


def _update_after(outcome: Outcome) -> tuple[Executable, dict[str, int]]:
    position, delivered = outcome
    is_purge = isinstance(position, Purge)
    if delivered is None:
        retry = {
            "failed_sends": position.failed_sends + 1,
            "send_at": now_ms() + _pause_ms(position.failed_sends),
        }
        return (_UPDATE_PURGE if is_purge else _UPDATE_ONE), retry
    if is_purge:
        return _DELETE_PURGE, {}
    return _ACCEPTED, {"up_to": delivered, "now": now_ms()}


def _pause_ms(earlier_failures: int) -> int:
    """It doubles with each failure. Chance spreads it, so that a receiver that is back does not get all at once."""
    seconds = min(_FIRST_PAUSE_SECONDS * 2 ** min(earlier_failures, _MOST_DOUBLINGS), _LONGEST_PAUSE_SECONDS)
    return int(1000 * seconds * random.uniform(0.75, 1))
