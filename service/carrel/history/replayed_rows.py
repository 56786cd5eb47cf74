"""Choosing the rows of history that a `Timeline` replays, and decoding each into a `HistoryEvent`.

Replaying every row would make an undo slow in a busy workspace. Most plain writes and edits have no bearing on
other changes, so only these are read: the rows that were asked for, moves, deletes, and rows that may bring back
an earlier state.
"""

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, or_, select, true

from carrel.change.change_log import ChangeLog
from carrel.change.change_rows import ChangeRow
from carrel.change.recorder import OUTSIDE
from carrel.db.schema import changes
from carrel.files.states import State

RESTORE = "restore"
"""The action of an undo, a roll-back, or the restoring of a version."""


class HistoryEvent(NamedTuple):
    """A row of history, decoded."""

    id: int
    batch: int
    action: str
    paths: tuple[str, ...]
    """Its path, and then a move's source, or where the content that it replaced had last been."""
    before: State | None
    after: State | None
    session_id: str | None = None
    is_move: bool = False
    implied: bool = False
    revives: int | None = None
    """The delete whose file or folder it brings back."""
    reverses: Sequence[int] = ()
    """The changes that an undo says it takes back."""
    back_to: int | None = None
    """For a roll-back, the last change before its checkpoint."""

    @classmethod
    def of(cls, row: ChangeRow) -> "HistoryEvent":
        other_path = row.source if row.move else row.old_path
        return cls(
            id=row.id,
            batch=row.batch,
            action=row.action,
            paths=tuple(os.fsdecode(path) for path in (row.path, other_path) if path),
            before=row.before,
            after=row.after,
            session_id=row.session_id,
            is_move=bool(row.move),
            implied=row.implied,
            revives=row.revives,
            reverses=json.loads(row.reverses) if row.reverses else (),
            back_to=row.back_to,
        )

    @property
    def path(self) -> str:
        return self.paths[0]

    @property
    def is_restore(self) -> bool:
        """It is part of an undo or a roll-back, or restores a version."""
        return self.action == RESTORE

    @property
    def is_outside(self) -> bool:
        """Another program did it."""
        return self.action == OUTSIDE


def calls_after(log: ChangeLog, since: int, wanted: ColumnElement[bool]) -> Iterator[list[HistoryEvent]]:
    """The events that decide what became of the `wanted` rows, call by call and oldest first.

    A roll-back can be understood only with every row since its checkpoint, so they may begin before `since`.
    """
    if log.earliest_roll_back_target(since) is None:
        needed = or_(wanted, _may_affect_others(log, since))
    else:
        needed = true()
        since = _before_every_checkpoint(log, since)
    is_arrival = and_(changes.c.move == "moved", changes.c.source.is_not(None))
    rows = log.after(since, or_(is_arrival, and_(changes.c.move.is_(None), needed)))
    for _, call in itertools.groupby(rows, attrgetter("batch")):
        yield [HistoryEvent.of(row) for row in call]


def _may_affect_others(log: ChangeLog, since: int) -> ColumnElement[bool]:
    """The condition for deletes, rows that may bring back an earlier state, and those that first gave such states."""
    is_delete = changes.c.kind.is_(None)
    may_return = changes.c.action.in_([RESTORE, OUTSIDE])
    returned_digests = log.where(changes.c.id > since, may_return).with_only_columns(changes.c.digest)
    is_returned_to = changes.c.digest.in_(select(returned_digests.subquery()))
    return or_(is_delete, may_return, is_returned_to)


def _before_every_checkpoint(log: ChangeLog, since: int) -> int:
    """The latest start, up to `since`, that no later roll-back goes back beyond."""
    while True:
        back_to = log.earliest_roll_back_target(since)
        if back_to is None or back_to >= since:
            return since
        since = back_to
