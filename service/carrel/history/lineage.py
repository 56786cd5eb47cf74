"""Finding all the rows of history for one file, also from before it was renamed or its folder was moved.

If `draft.txt` became `old/final.txt`, and `old` then became `new`, the lineage of `new/final.txt` has all three
names. Each counts only for the time in which this file had it. `file_history` and `restore_file` use this.
"""

import os
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, or_

from carrel.change.change_log import NEWEST, ChangeLog, at_path
from carrel.change.change_rows import ChangeRow
from carrel.change.paths import is_within
from carrel.change.recorder import OUTSIDE
from carrel.db.schema import changes
from carrel.files.states import State
from carrel.jail import Kind

_MOST_MOVES = 200


class _HeldName(NamedTuple):
    """A path that the file had between two changes."""

    path: str
    after: int
    before: int


class Carried(NamedTuple):
    """A file that moved with its folder: its path at one end of that move, and its state."""

    path: str
    state: State


class Lineage:
    """All that happened under a path's name, and to what is there now under its earlier names."""

    def __init__(self, log: ChangeLog, path: str, kind_now: Kind | None) -> None:
        self.carried: dict[int, Carried] = {}
        """By the id of each row that moved a folder which the file was in."""
        self._log = log
        self._names = [_HeldName(path, 0, NEWEST)]
        """The latest first."""
        self._departures: list[int] = []
        """The ids of the departure rows of its moves. They are left out, since the arrivals say the same."""
        before = NEWEST
        for _ in range(_MOST_MOVES):
            move = log.last_move(path, before) if log.scope.shows(path) else None
            if move is None:
                break
            if move.destination:  # what had this name until then is another file
                if len(self._names) == 1:
                    self._follow(move, path, None)
                else:
                    self._names[-1] = self._names[-1]._replace(after=move.id)
                break
            before = move.id - 1
            was_moved = self._follow(move, path, kind_now)
            if was_moved:
                path = move.path_before_move(path)
                self._names.append(_HeldName(path, 0, before))
                self._departures.append(before)

    def rows(self) -> ColumnElement[bool]:
        """The condition that a row belongs to this lineage."""
        if len(self._names) == 1 and not self.carried:
            return self._log.at_or_below(self._names[0].path)
        named = [
            and_(self._log.at_or_below(path), changes.c.id > after, changes.c.id < before)
            for path, after, before in self._names
        ]
        return and_(or_(*named, changes.c.id.in_(self.carried)), changes.c.id.not_in(self._departures))

    def name_in(self, row: ChangeRow) -> str:
        """What the file was called at the time of one of its rows."""
        if row.id in self.carried:
            return self.carried[row.id].path
        held = (name for name in self._names if name.after < row.id < name.before)
        return next(name.path for name in held if is_within(os.fsdecode(row.path), name.path))

    def _follow(self, move: ChangeRow, path: str, kind_now: Kind | None) -> bool:
        """Add a move to `carried` if it took the file along in its folder. Returns whether it moved the file at all."""
        if os.fsdecode(move.path) == path:
            return True
        if self._log.last(at_path(path), changes.c.batch == move.batch, changes.c.move == "carried"):
            return True  # and it has a row of its own
        if move.source:  # an arrival, whose departure is the row before it
            last = self._log.trace_back(move.path_before_move(path), move.id - 1).row
        else:
            last = self._log.trace_back(path, move.id).row
        state = last.after if last else self._first_seen(path, move, kind_now)
        if state is None:
            return False
        self.carried[move.id] = Carried(path, state)
        return True

    def _first_seen(self, path: str, move: ChangeRow, kind_now: Kind | None) -> State | None:
        """The state at a move of a file with no earlier rows: another program made it, or they have been pruned."""
        if move.destination:
            return None
        later = self._log.first(at_path(path), changes.c.id > move.id)
        if later is None:
            return State(kind_now) if kind_now else None
        before = later.before
        if before:
            return before if later.shows_old_content(self._log.scope) else State(before.kind)
        return later.after if later.action == OUTSIDE else None
