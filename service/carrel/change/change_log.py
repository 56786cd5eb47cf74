"""A workspace's rows of `changes`: how a change becomes rows, and how they are found again."""

import json
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, LargeBinary, Select, and_, bindparam, func, or_, select

from carrel.db.database import Database
from carrel.db.schema import changes, inventories
from carrel.files import manifests
from carrel.files.states import Change, State, same
from carrel.jail import NOTES, WHOLE, Scope

PATH_KEY_BYTES = 512
NEWEST = 1 << 62
"""Later than any change's id."""
IS_MOVE = changes.c.move == "moved"

_ROWS_AT_ONCE = 5000
_LAST_STATE = (
    select(*changes.c[State._fields])
    .where(*(changes.c[name] == bindparam(name) for name in ("workspace_id", "path_key", "path")))
    .order_by(changes.c.id.desc())
    .limit(1)
)


class ChangeLog:
    """For one call: it remembers what it has looked up. No query finds a row whose path the scope hides."""

    def __init__(self, db: Database, workspace_id: str, scope: Scope = WHOLE) -> None:
        self.scope = scope
        self._db = db
        self._workspace_id = workspace_id
        self._inventory: tuple[int, dict[str, State]] | None = None
        self._steps_back: dict[tuple[str, int], tuple[Any, Any]] = {}

    def where(self, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        query = select(changes).where(changes.c.workspace_id == self._workspace_id, *conditions)
        return query.where(self._is_shown) if self.scope.hides else query

    def within(self, scope: Scope) -> "ChangeLog":
        return self if scope is self.scope else ChangeLog(self._db, self._workspace_id, scope)

    def is_listed(self, rows: Any = changes) -> ColumnElement[bool]:
        """Whether a row gets a line of its own. A move's is its arrival or, if that is hidden, its departure."""
        if not self.scope.hides:
            return and_(~rows.c.implied)
        left_the_scope = and_(rows.c.destination.is_not(None), ~self._shows(rows, rows.c.destination))
        return and_(self._shows(rows, rows.c.path), ~rows.c.implied | left_the_scope)

    def has_version(self, version: str) -> ColumnElement[bool]:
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

    def last(self, *conditions: ColumnElement[bool]) -> Any:
        with self._db.read() as connection:
            return connection.execute(self.where(*conditions).order_by(changes.c.id.desc()).limit(1)).first()

    def first(self, *conditions: ColumnElement[bool]) -> Any:
        with self._db.read() as connection:
            return connection.execute(self.where(*conditions).order_by(changes.c.id).limit(1)).first()

    def after(self, position: int, *conditions: ColumnElement[bool]) -> Iterator[Any]:
        """Oldest first, in bounded memory."""
        while True:
            query = self.where(changes.c.id > position, *conditions).order_by(changes.c.id)
            with self._db.read() as connection:
                rows = connection.execute(query.limit(_ROWS_AT_ONCE)).all()
            yield from rows
            if len(rows) < _ROWS_AT_ONCE:
                return
            position = rows[-1].id

    def at_or_below(self, path: str) -> ColumnElement[bool]:
        """The changes to a path and to anything in it. For a file, that is a plain look-up in the index."""
        prefix = os.fsencode(path) + b"/"
        key = prefix[:PATH_KEY_BYTES]
        below = and_(
            changes.c.path_key.between(key, key + b"\xff" * PATH_KEY_BYTES),
            func.substr(changes.c.path, 1, len(prefix), type_=LargeBinary) == prefix,
        )
        with self._db.read() as connection:
            return at_path(path) | below if connection.scalar(self.where(below).limit(1)) else at_path(path)

    def last_move(self, path: str, before: int) -> Any:
        """The last row of a move from or to this path, or a folder that it is in."""
        with self._db.read() as connection:
            query = self.where(IS_MOVE, changes.c.id < before, at_path(*with_ancestors(path)))
            # A maximum, since ordering by id would tempt the database to walk the whole history backwards.
            last = connection.scalar(query.with_only_columns(func.max(changes.c.id + 0)))
        return last and self.last(changes.c.id == last)

    def last_recorded(self, path: str) -> State | None:
        """What the path's last row left there. A folder's move since then is not seen."""
        raw = os.fsencode(path)
        values = {"workspace_id": self._workspace_id, "path_key": raw[:PATH_KEY_BYTES], "path": raw}
        row = self._db.direct((_LAST_STATE, values))
        return State(*row) if row and row[0] else None

    def believed(self, path: str, found: State | None) -> State | None:
        """What history has at a path now. That is quick if it is what was `found` there, as it mostly is."""
        if same(self.last_recorded(path), found):
            return found
        row, names = self.last_about(path, NEWEST)
        if row:
            return states_of(row)[1]
        if self._inventory is None:
            position, manifest = stored_inventory(self._db, self._workspace_id)
            self._inventory = position, manifests.states(manifest)
        position, states = self._inventory
        return states.get(next(name for since, name in names if since <= position))

    def last_seen_at(self, path: str) -> str | None:
        """Where history last saw what it has at a path, if a folder's move has brought it from there."""
        _, names = self.last_about(path, NEWEST)
        _, earliest = names[-1]
        return None if earliest == path else earliest

    def last_about(self, path: str, before: int) -> tuple[Any, list[tuple[int, str]]]:
        """The last row that says what is at a path, looked for back through its folders' moves.

        Also the names that it had on the way, each with the change since which, the latest first.
        """
        names = []
        while True:
            if (path, before) not in self._steps_back:
                found = self.last(at_path(path), changes.c.id < before), self.last_move(path, before)
                self._steps_back[path, before] = found
            row, move = self._steps_back[path, before]
            names.append((move.id if move else 0, path))
            if move is None or (row and row.id >= move.id):
                return row, names
            if move.destination:
                return move, names
            path, before = renamed(path, move.path, move.source), move.id - 1

    @cached_property
    def _is_shown(self) -> ColumnElement[bool]:
        return self._shows(changes, changes.c.path)

    def _shows(self, rows: Any, path: Any) -> ColumnElement[bool]:
        """`Scope.shows`, for a column of these rows."""
        area = self.scope.readable
        tops = list(map(os.fsencode, area.paths))
        below = (func.substr(path, 1, len(top) + 1, type_=LargeBinary) == top + b"/" for top in tops)
        is_folder = (
            func.coalesce(kind, "directory") == "directory" for kind in (rows.c.kind, rows.c.old_kind)
        )
        return or_(path.in_(tops), *below, and_(path.in_(list(map(os.fsencode, area.ways))), *is_folder))


def stored_inventory(db: Database, workspace_id: str) -> tuple[int, manifests.Manifest]:
    """What a workspace held after some change, and that change's id. With none stored, only `Notes/`."""
    with db.read() as connection:
        row = connection.execute(
            select(inventories).where(inventories.c.workspace_id == workspace_id)
        ).first()
    return (
        (row.change_id, manifests.unpack_inventory(row.manifest))
        if row
        else (0, manifests.of_folders([NOTES]))
    )


def at_path(*paths: str) -> ColumnElement[bool]:
    raws = [os.fsencode(path) for path in paths]
    return and_(changes.c.path_key.in_({raw[:PATH_KEY_BYTES] for raw in raws}), changes.c.path.in_(raws))


def shows_old_content(scope: Scope, row: Any) -> bool:
    """What a row replaced may have last been at another path, and then belongs to those who may read there."""
    return row.old_path is None or scope.shows(os.fsdecode(row.old_path), row.old_kind)


def with_ancestors(path: str) -> list[str]:
    """The outermost first."""
    names = path.split("/")
    return ["/".join(names[:end]) for end in range(1, len(names) + 1)]


def is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(top + "/")


def renamed(path: str, old: str | bytes, new: str | bytes) -> str:
    """`path`, which is or lies in `old`, with `new` in place of that."""
    return os.fsdecode(new) + path[len(os.fsdecode(old)) :]


def states_of(row: Any) -> tuple[State | None, State | None]:
    """What a row found, and what it left."""
    return (
        State(row.old_kind, row.old_digest, row.old_size, row.old_mode, row.old_version)
        if row.old_kind
        else None,
        State(row.kind, row.digest, row.size, row.mode, row.version) if row.kind else None,
    )


def rows_for(change: Change) -> list[dict[str, Any]]:
    """The columns that say what changed."""
    row = _row(change.path, change.before, change.after, change.implied)
    row["source"] = change.source and os.fsencode(change.source)
    row["old_path"] = change.old_path and os.fsencode(change.old_path)
    row["revives"] = change.revives
    row["reverses"] = json.dumps(change.reverses) if change.reverses else None
    if change.left is None or change.source is None:
        return [row]
    departure = _row(change.source, change.left, None, implied=True)
    return [departure | {"destination": row["path"], "move": "moved"}, row | {"move": "moved"}]


def _row(path: str, before: State | None, after: State | None, implied: bool) -> dict[str, Any]:
    raw = os.fsencode(path)
    row: dict[str, Any] = {"path": raw, "path_key": raw[:PATH_KEY_BYTES], "implied": implied}
    row |= dict.fromkeys(("source", "destination", "old_path", "move", "revives", "reverses"))
    row["kind"], row["digest"], row["size"], row["mode"], row["version"] = after or (None,) * 5
    row["old_kind"], row["old_digest"], row["old_size"], row["old_mode"], row["old_version"] = (
        before or (None,) * 5
    )
    return row
