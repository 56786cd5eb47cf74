"""The history in entries: one for each call, and one for all that a look found another program to have done."""

import os
from collections.abc import Sequence
from posixpath import commonpath, dirname
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, exists, func, or_, select

from carrel.change.change_log import NEWEST, ChangeLog
from carrel.change.content_reader import ContentReader
from carrel.change.recorder import OUTSIDE
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import changes, checkpoints
from carrel.files.states import same
from carrel.history.log import change_row, describe, newest_first
from carrel.history.timeline import RESTORE, Timeline
from carrel.history.undo import rows_of_call
from carrel.results.history import ChangeInfo
from carrel.workspaces.access import Workspace

Deed = Literal["added", "changed", "deleted", "moved", "copied", "restored"]
Obstacle = Literal["undone", "not kept"]

_MOST_LINES = 20
_before = changes.alias()
_GOES_ON_WITH_A_LOOK = exists().where(
    _before.c.workspace_id == changes.c.workspace_id,
    _before.c.id == changes.c.id - 1,
    _before.c.action == OUTSIDE,
    _before.c.at == changes.c.at,
)
_STARTS_AN_ENTRY = and_(
    changes.c.id == changes.c.batch, or_(changes.c.action != OUTSIDE, ~_GOES_ON_WITH_A_LOOK)
)


class Line(NamedTuple):
    change: ChangeInfo
    deed: Deed
    replaced: bool
    """A move or a copy took the place of something."""


class Entry(NamedTuple):
    lines: list[Line]
    """The first of its `total`."""
    total: int
    obstacle: Obstacle | None
    """Why taking it back would do nothing, where that can be told without planning it."""
    folder: str = ""
    """The innermost that holds them all. Empty if that is the root."""
    checkpoint: str | None = None
    """For a roll-back: its checkpoint's name, which may be empty."""


def entries_page(workspace: Workspace, paging: Paging, path: str = ".") -> Page[Entry]:
    """A path's history has an entry for each change to it, also under its earlier names."""
    log = workspace.log()
    if path == ".":
        query, shape = log.where(_STARTS_AN_ENTRY).order_by(changes.c.id.desc()), None
    else:
        query, shape = newest_first(workspace, path, by_call=False)
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, lambda row: row)
    rows = page["items"]
    if not rows:
        return paging.of([], page["total"])
    if shape:
        judge = _Judge(workspace, rows[-1].id, changes.c.id.in_([row.id for row in rows]))
        return paging.of([Entry([_line(row, shape(row))], 1, judge([row])) for row in rows], page["total"])
    ends = [_end_of(log, rows[0]), *(row.id for row in rows)]
    judge = _Judge(workspace, rows[-1].id, changes.c.id < ends[0])
    entries = [_entry(workspace, row, end, judge) for row, end in zip(rows, ends, strict=False)]
    return paging.of(entries, page["total"])


def entry_of(workspace: Workspace, change_id: int) -> Entry:
    """The entry that a change is part of."""
    log = workspace.log()
    row = change_row(log, change_id)
    first = _start_of(log, row)
    end = _end_of(log, row)
    return _entry(workspace, first, end, _Judge(workspace, first.id, changes.c.id < end))


def entry_of_one(workspace: Workspace, change_id: int) -> Entry:
    """A change, apart from the others of its entry."""
    row = change_row(workspace.log(), change_id)
    judge = _Judge(workspace, row.id, changes.c.id == row.id)
    return Entry([_line(row, describe(row, workspace.caller.scope))], 1, judge([row]))


def lines_page(workspace: Workspace, change_id: int, paging: Paging) -> Page[Line]:
    """All of the entry that a change is part of."""
    log = workspace.log()
    row = change_row(log, change_id)
    query = _listed(log, _start_of(log, row), _end_of(log, row)).order_by(changes.c.id)
    with workspace.store.db.read() as connection:
        return paging.fetch(connection, query, lambda each: _line(each, describe(each, log.scope)))


def rows_of_entry(log: ChangeLog, change_id: int) -> list[Any]:
    row = change_row(log, change_id)
    if row.action != OUTSIDE:
        return rows_of_call(log, row)
    return list(log.after(_start_of(log, row).id - 1, changes.c.id < _end_of(log, row)))


def _start_of(log: ChangeLog, row: Any) -> Any:
    return log.last(_STARTS_AN_ENTRY, changes.c.id <= row.id) or row


def _listed(log: ChangeLog, first: Any, end: int) -> Select[*tuple[Any, ...]]:
    return log.where(changes.c.id >= first.id, changes.c.id < end, log.is_listed())


def _end_of(log: ChangeLog, row: Any) -> int:
    following = log.first(_STARTS_AN_ENTRY, changes.c.id > row.id)
    return int(following.id) if following else NEWEST


def _entry(workspace: Workspace, first: Any, end: int, judge: "_Judge") -> Entry:
    log, rows, total, ends = workspace.log(), [first], 1, []
    if end > first.id + 1:
        query = _listed(log, first, end)
        counted = query.add_columns(func.count().over().label("total")).order_by(changes.c.id)
        with workspace.store.db.read() as connection:
            if listed := connection.execute(counted.limit(_MOST_LINES)).all():
                rows, total = list(listed), listed[0].total
            if total > len(rows):  # a folder that holds the first path and the last holds those between
                by_path = (query.order_by(order) for order in (changes.c.path, changes.c.path.desc()))
                ends = [connection.execute(each.limit(1)).one() for each in by_path]
    lines = [_line(row, describe(row, log.scope)) for row in rows]
    obstacle = judge(rows) if total == len(rows) else None
    return Entry(lines, total, obstacle, _folder_of(ends or rows), _checkpoint_of(workspace, first))


def _folder_of(rows: Sequence[Any]) -> str:
    paths = [row.path if (row.kind or row.old_kind) == "directory" else dirname(row.path) for row in rows]
    return os.fsdecode(commonpath(paths))


def _line(row: Any, change: ChangeInfo) -> Line:
    if "source" in change or "destination" in change:
        replaced = bool(row.source and row.old_kind) and os.fsdecode(row.path) == change["path"]
        return Line(change, "moved" if row.move else "copied", replaced)
    if row.kind is None:
        return Line(change, "deleted", False)
    return Line(
        change, "restored" if row.action == RESTORE else "changed" if row.old_kind else "added", False
    )


def _checkpoint_of(workspace: Workspace, row: Any) -> str | None:
    if row.back_to is None:
        return None
    query = select(checkpoints.c.name).where(
        checkpoints.c.workspace_id == workspace.id, checkpoints.c.change_id == row.back_to
    )
    with workspace.store.db.read() as connection:
        names = connection.scalars(query.limit(2)).all()
    return (names[0] or "") if len(names) == 1 else ""


class _Judge:
    """Goes by history alone, and reads no file. In doubt it finds no obstacle."""

    def __init__(self, workspace: Workspace, since: int, wanted: ColumnElement[bool]) -> None:
        """It can judge the `wanted` rows, of which `since` is the first."""
        self._log = workspace.log()
        self._timeline = Timeline(self._log, since - 1, wanted)
        self._kept = ContentReader(workspace.store, workspace.id)

    def __call__(self, rows: Sequence[Any]) -> Obstacle | None:
        found: set[Obstacle] = set()
        for row in rows:
            if (obstacle := self._obstacle(row)) is None:
                return None
            found.add(obstacle)
        return min(found)

    def _obstacle(self, row: Any) -> Obstacle | None:
        changed = self._timeline.of_row(row)
        if not changed:
            return None
        if not any(each.stands for each in changed):
            return "undone"
        change = changed[-1]
        thing, before = change.thing, change.before
        if change.source:
            return "undone" if thing.removal is None and thing.path == change.source.path else None
        if before is None:
            return "undone" if thing.is_deleted and len(changed) == 1 else None
        if thing.is_folder:
            return None
        if same(self._log.last_recorded(thing.path), before):
            return "undone"
        return "not kept" if before.digest and not self._kept.has(before.digest) else None
