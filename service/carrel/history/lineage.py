"""Following a file back through its renames, and through the moves of its folders."""

import os
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, or_

from carrel.change.change_log import (
    NEWEST,
    ChangeLog,
    at_path,
    is_within,
    renamed,
    shows_old_content,
    states_of,
)
from carrel.change.recorder import OUTSIDE
from carrel.db.schema import changes
from carrel.files.states import State
from carrel.jail import Kind

MOST_MOVES = 200


class _Name(NamedTuple):
    """A name that it had, between two changes."""

    path: str
    after: int
    before: int


class Lineage:
    """All that happened under a path's name, and to what is there now under its earlier names."""

    def __init__(self, log: ChangeLog, path: str, kind_now: Kind | None) -> None:
        self.carried: dict[int, tuple[str, State]] = {}
        """The moves of folders that it was in: its name at that end of the move, and its state."""
        self._log = log
        self._names = [_Name(path, 0, NEWEST)]
        self._departures: list[int] = []
        before = NEWEST
        for _ in range(MOST_MOVES):
            move = log.last_move(path, before) if log.scope.shows(path) else None
            if move is None:
                break
            if move.destination:  # what had this name until then is another file
                if len(self._names) == 1:
                    self._was_part_of(move, path, None)
                else:
                    self._names[-1] = self._names[-1]._replace(after=move.id)
                break
            before = move.id - 1
            if self._was_part_of(move, path, kind_now):
                path = renamed(path, move.path, move.source)
                self._names.append(_Name(path, 0, before))
                self._departures.append(before)

    def rows(self) -> ColumnElement[bool]:
        if len(self._names) == 1 and not self.carried:
            return self._log.at_or_below(self._names[0].path)
        named = [
            and_(self._log.at_or_below(path), changes.c.id > after, changes.c.id < before)
            for path, after, before in self._names
        ]
        return and_(or_(*named, changes.c.id.in_(self.carried)), changes.c.id.not_in(self._departures))

    def name_in(self, row: Any) -> str:
        """What it was called in one of its rows."""
        if row.id in self.carried:
            return self.carried[row.id][0]
        held = (name for name in self._names if name.after < row.id < name.before)
        return next(name.path for name in held if is_within(os.fsdecode(row.path), name.path))

    def _was_part_of(self, move: Any, path: str, kind_now: Kind | None) -> bool:
        if os.fsdecode(move.path) == path:
            return True
        if self._log.last(at_path(path), changes.c.batch == move.batch, changes.c.move == "carried"):
            return True  # and it has a row of its own
        was = renamed(path, move.path, move.source) if move.source else path
        last = self._log.last_about(was, move.id - 1 if move.source else move.id)[0]
        state = states_of(last)[1] if last else self._first_seen(path, move, kind_now)
        if state:
            self.carried[move.id] = path, state
        return state is not None

    def _first_seen(self, path: str, move: Any, kind_now: Kind | None) -> State | None:
        """For a file with no earlier rows: another program made it, or they have been pruned."""
        if move.destination:
            return None
        later = self._log.first(at_path(path), changes.c.id > move.id)
        if later is None:
            return State(kind_now) if kind_now else None
        before, after = states_of(later)
        if before and not shows_old_content(self._log.scope, later):
            return State(before.kind)
        return before or (after if later.action == OUTSIDE else None)
