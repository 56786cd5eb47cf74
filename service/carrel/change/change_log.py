"""Queries on a workspace's history, which is its rows in the table `changes`.

`ChangeLog` finds rows, and works out from them what should be at a path now. The recorder uses it to notice other
programs' changes, and `history/` builds the log and undo on it. `change_rows.py` says what a row holds.

Moving a folder writes rows only for the folder. So the last row about `new/a.txt` may be filed under `old/a.txt`,
and `ChangeLog.trace_back` follows such moves to find it.
"""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, FromClause, LargeBinary, Select, and_, bindparam, func, or_, select

from carrel.change.change_rows import PATH_KEY_BYTES, ChangeRow
from carrel.change.paths import with_ancestors
from carrel.db.database import Database
from carrel.db.rows import all_rows, columns_for, first_row
from carrel.db.schema import changes, inventories
from carrel.files import manifests
from carrel.files.states import State, same
from carrel.jail import NOTES, WHOLE, Scope

NEWEST = 1 << 62
"""Later than any change's id."""
IS_MOVE = changes.c.move == "moved"


_ROWS_AT_ONCE = 5000
_ALL_COLUMNS = select(*columns_for(ChangeRow, changes))
_LAST_STATE = (
    select(*columns_for(State, changes))
    .where(*(changes.c[name] == bindparam(name) for name in ("workspace_id", "path_key", "path")))
    .order_by(changes.c.id.desc())
    .limit(1)
)


class PathSince(NamedTuple):
    """A path that a file has had, and the move that gave it that path (0 if none did)."""

    change_id: int
    path: str


class Trace(NamedTuple):
    """The result of following a path back through its folders' moves."""

    row: ChangeRow | None
    """The last row that says what is at the path."""
    paths: list[PathSince]
    """The paths that it had on the way, the latest first."""


class StoredInventory(NamedTuple):
    """What a workspace held after the change `change_id`. `history/outside_changes.py` stores it."""

    change_id: int
    manifest: manifests.Manifest


class _InventoryRow(NamedTuple):
    change_id: int
    manifest: bytes


class ChangeLog:
    """Finds rows of one workspace's history. No query finds a row whose path the scope hides.

    It remembers what it has looked up, so make a new one for each call.
    """

    def __init__(self, db: Database, workspace_id: str, scope: Scope = WHOLE) -> None:
        self.scope = scope
        self._db = db
        self._workspace_id = workspace_id
        self._inventory: tuple[int, dict[str, State]] | None = None
        self._steps_back: dict[tuple[str, int], tuple[ChangeRow | None, ChangeRow | None]] = {}
        """For a path and a change: the path's last row and its last move before that change."""

    def where(self, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        """A query for the rows that meet the conditions. Its columns are those of `ChangeRow`."""
        query = _ALL_COLUMNS.where(changes.c.workspace_id == self._workspace_id, *conditions)
        return query.where(self._is_shown) if self.scope.hides else query

    def within(self, scope: Scope) -> "ChangeLog":
        """The same history as a caller with this scope sees it."""
        return self if scope is self.scope else ChangeLog(self._db, self._workspace_id, scope)

    def is_listed(self, rows: FromClause = changes) -> ColumnElement[bool]:
        """The condition that a row gets a line of its own in the log. `rows` is `changes` or an alias of it.

        A move's line is its arrival or, if the scope hides that, its departure.
        """
        if not self.scope.hides:
            return and_(~rows.c.implied)
        left_the_scope = and_(rows.c.destination.is_not(None), ~self._shows(rows, rows.c.destination))
        return and_(self._shows(rows, rows.c.path), ~rows.c.implied | left_the_scope)

    def has_version(self, version: str) -> ColumnElement[bool]:
        """The condition that a row wrote this version, or replaced it."""
        version = version if version.isalnum() else ""
        replaced = changes.c.old_version == version
        if self.scope.hides:
            replaced &= changes.c.old_path.is_(None) | self._shows(changes, changes.c.old_path)
        return or_(changes.c.version == version, replaced)

    def earliest_roll_back_target(self, since: int) -> int | None:
        """The earliest change that any roll-back after `since` went back to."""
        query = self.where(changes.c.id > since).with_only_columns(func.min(changes.c.back_to))
        with self._db.read() as connection:
            earliest: int | None = connection.scalar(query)
        return earliest

    def last(self, *conditions: ColumnElement[bool]) -> ChangeRow | None:
        """The newest row that meets the conditions."""
        return self._fetch_one(self.where(*conditions).order_by(changes.c.id.desc()))

    def first(self, *conditions: ColumnElement[bool]) -> ChangeRow | None:
        """The oldest row that meets the conditions."""
        return self._fetch_one(self.where(*conditions).order_by(changes.c.id))

    def after(self, position: int, *conditions: ColumnElement[bool]) -> Iterator[ChangeRow]:
        """The rows after the change `position` that meet the conditions, oldest first and in bounded memory."""
        while True:
            query = self.where(changes.c.id > position, *conditions).order_by(changes.c.id)
            with self._db.read() as connection:
                rows = all_rows(ChangeRow, connection.execute(query.limit(_ROWS_AT_ONCE)))
            yield from rows
            if len(rows) < _ROWS_AT_ONCE:
                return
            position = rows[-1].id

    def has_all_after(self, position: int) -> bool:
        """Whether a change is one of this history's, and none since has been pruned. Ask with the whole scope.

        Pruning takes the oldest rows first, so its own row or the next proves that. The ids that a restored backup
        lacks have neither, since later changes go on far above them.
        """
        return self.first(changes.c.id.between(position, position + 1)) is not None

    def at_or_below(self, path: str) -> ColumnElement[bool]:
        """The condition that a row is about a path or anything in it.

        If no row lies below the path, as for a file, the condition is a plain look-up in the index.
        """
        prefix = os.fsencode(path) + b"/"
        key = prefix[:PATH_KEY_BYTES]
        below = and_(
            changes.c.path_key.between(key, key + b"\xff" * PATH_KEY_BYTES),
            func.substr(changes.c.path, 1, len(prefix), type_=LargeBinary) == prefix,
        )
        with self._db.read() as connection:
            has_rows_below = connection.scalar(self.where(below).limit(1))
        if has_rows_below:
            return at_path(path) | below
        return at_path(path)

    def last_move(self, path: str, before: int) -> ChangeRow | None:
        """The last row of a move from or to this path, or a folder that it is in."""
        with self._db.read() as connection:
            query = self.where(IS_MOVE, changes.c.id < before, at_path(*with_ancestors(path)))
            # A maximum, since ordering by id would tempt the database to walk the whole history backwards.
            last_id = connection.scalar(query.with_only_columns(func.max(changes.c.id + 0)))
        return self.last(changes.c.id == last_id) if last_id else None

    def last_recorded(self, path: str) -> State | None:
        """What the path's last row left there. A folder's move since then is not seen."""
        raw = os.fsencode(path)
        values = {"workspace_id": self._workspace_id, "path_key": raw[:PATH_KEY_BYTES], "path": raw}
        row = self._db.direct((_LAST_STATE, values))
        if row is None:
            return None
        state = State._make(row)
        return state if state.kind else None  # a delete's row has no kind

    def believed(self, path: str, found: State | None) -> State | None:
        """What history says is at a path now.

        `found` is what is on disk there. Mostly the two agree, and then the answer takes one query.
        """
        if same(self.last_recorded(path), found):
            return found
        trace = self.trace_back(path, NEWEST)
        if trace.row:
            return trace.row.after
        if self._inventory is None:
            stored = stored_inventory(self._db, self._workspace_id)
            self._inventory = stored.change_id, manifests.states(stored.manifest)
        inventory_change_id, states = self._inventory
        path_then = next(name.path for name in trace.paths if name.change_id <= inventory_change_id)
        return states.get(path_then)

    def last_seen_at(self, path: str) -> str | None:
        """Where history last saw what it has at a path, if a folder's move has brought it from there."""
        earliest = self.trace_back(path, NEWEST).paths[-1].path
        return None if earliest == path else earliest

    def trace_back(self, path: str, before: int) -> Trace:
        """Find the last row about a path before a change, looking back through the moves of its folders."""
        paths = []
        while True:
            if (path, before) not in self._steps_back:
                last_row = self.last(at_path(path), changes.c.id < before)
                self._steps_back[path, before] = last_row, self.last_move(path, before)
            row, move = self._steps_back[path, before]
            paths.append(PathSince(move.id if move else 0, path))
            if move is None or (row and row.id >= move.id):
                return Trace(row, paths)
            if move.destination:  # it was moved away, so nothing is there
                return Trace(move, paths)
            path = move.path_before_move(path)
            before = move.id - 1

    def _fetch_one(self, query: Select[*tuple[Any, ...]]) -> ChangeRow | None:
        with self._db.read() as connection:
            row = connection.execute(query.limit(1)).first()
        return ChangeRow._make(row) if row else None

    @cached_property
    def _is_shown(self) -> ColumnElement[bool]:
        return self._shows(changes, changes.c.path)

    def _shows(self, rows: FromClause, path: ColumnElement[bytes]) -> ColumnElement[bool]:
        """`Scope.shows` as an SQL condition on a column of these rows."""
        area = self.scope.readable
        tops = list(map(os.fsencode, area.paths))
        below = (func.substr(path, 1, len(top) + 1, type_=LargeBinary) == top + b"/" for top in tops)
        is_folder = (
            func.coalesce(kind, "directory") == "directory" for kind in (rows.c.kind, rows.c.old_kind)
        )
        ways = list(map(os.fsencode, area.ways))
        is_folder_on_the_way = and_(path.in_(ways), *is_folder)
        return or_(path.in_(tops), *below, is_folder_on_the_way)


def stored_inventory(db: Database, workspace_id: str) -> StoredInventory:
    """The workspace's inventory. One that has none stored counts as having begun with only `Notes/`."""
    query = select(inventories).where(inventories.c.workspace_id == workspace_id)
    with db.read() as connection:
        row = first_row(_InventoryRow, connection.execute(query))
    if row is None:
        return StoredInventory(0, manifests.of_folders([NOTES]))
    return StoredInventory(row.change_id, manifests.unpack_inventory(row.manifest))


def at_path(*paths: str) -> ColumnElement[bool]:
    """The condition that a row is about exactly one of these paths."""
    raws = [os.fsencode(path) for path in paths]
    return and_(changes.c.path_key.in_({raw[:PATH_KEY_BYTES] for raw in raws}), changes.c.path.in_(raws))
