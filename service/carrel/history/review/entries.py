"""The history as the web page lists it, in *entries*.

An entry is one call, or all that one scan found other programs to have done. It has a line for each path, and says
if taking it back would do nothing. Its rows are consecutive, from one that starts an entry up to the next that
does.
"""

import os
from collections.abc import Sequence
from posixpath import commonpath, dirname
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, exists, func, or_, select

from carrel.change.change_log import NEWEST, ChangeLog
from carrel.change.change_rows import ChangeRow
from carrel.change.content_reader import ContentReader
from carrel.change.recorder import OUTSIDE
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import changes, checkpoints
from carrel.files.states import same
from carrel.history.log import change_row, describe_change, in_order_after, newest_first
from carrel.history.replayed_rows import RESTORE
from carrel.history.timeline import Timeline
from carrel.history.undo import rows_of_call
from carrel.results.history import ChangeInfo
from carrel.workspaces.access import Workspace

LineVerb = Literal["added", "changed", "deleted", "moved", "copied", "restored"]
NoUndoReason = Literal["undone", "not kept"]

_MOST_LINES = 20
_previous = changes.alias()
_CONTINUES_A_SCAN = exists().where(
    _previous.c.workspace_id == changes.c.workspace_id,
    _previous.c.id == changes.c.id - 1,
    _previous.c.action == OUTSIDE,
    _previous.c.at == changes.c.at,
)
_STARTS_AN_ENTRY = and_(changes.c.id == changes.c.batch, or_(changes.c.action != OUTSIDE, ~_CONTINUES_A_SCAN))


class EntryLine(NamedTuple):
    """One path's part of an entry."""

    change: ChangeInfo
    deed: LineVerb
    replaced: bool
    """A move or a copy took the place of something."""


class HistoryEntry(NamedTuple):
    """One call, or one scan's findings."""

    lines: list[EntryLine]
    """The first few of its `total` lines."""
    total: int
    obstacle: NoUndoReason | None
    """Why taking it back would do nothing, where that can be told without planning it."""
    folder: str = ""
    """The innermost folder that holds all of its paths. Empty if that is the root."""
    checkpoint: str | None = None
    """For a roll-back: its checkpoint's name, which may be empty."""


def entries_page(workspace: Workspace, paging: Paging, path: str = ".") -> Page[HistoryEntry]:
    """One page of entries, the newest first.

    A path's history has an entry for each change to it, also under its earlier names.
    """
    if path != ".":
        return _entries_of_path(workspace, paging, path)
    log = workspace.log()
    query = log.where(in_order_after(0), _STARTS_AN_ENTRY).order_by(changes.c.id.desc())
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, ChangeRow._make)
    first_rows = page["items"]
    entries = []
    if first_rows:
        end = _end_of(log, first_rows[0])
        checker = _UndoChecker(workspace, first_rows[-1].id, changes.c.id < end)
        for first in first_rows:
            entries.append(_entry(workspace, first, end, checker))
            end = first.id  # the next one is older, and ends where this one starts
    return paging.of(entries, page["total"])


def entry_of(workspace: Workspace, change_id: int) -> HistoryEntry:
    """The entry that a change is part of."""
    log = workspace.log()
    row = change_row(log, change_id)
    first = _start_of(log, row)
    end = _end_of(log, row)
    return _entry(workspace, first, end, _UndoChecker(workspace, first.id, changes.c.id < end))


def entry_of_one(workspace: Workspace, change_id: int) -> HistoryEntry:
    """An entry for one change, apart from the others of its call or scan."""
    row = change_row(workspace.log(), change_id)
    checker = _UndoChecker(workspace, row.id, changes.c.id == row.id)
    return HistoryEntry(
        [_line(row, describe_change(row, workspace.caller.scope))], 1, checker.reason_for([row])
    )


def lines_page(workspace: Workspace, change_id: int, paging: Paging) -> Page[EntryLine]:
    """One page of all the lines of the entry that a change is part of."""
    log = workspace.log()
    row = change_row(log, change_id)
    query = _listed(log, _start_of(log, row), _end_of(log, row)).order_by(changes.c.id)
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, ChangeRow._make)
    lines = [_line(row, describe_change(row, log.scope)) for row in page["items"]]
    return paging.of(lines, page["total"])


def rows_of_entry(log: ChangeLog, change_id: int) -> list[ChangeRow]:
    """All the rows of the entry that a change is part of."""
    row = change_row(log, change_id)
    if row.action != OUTSIDE:
        return rows_of_call(log, row)
    return list(log.after(_start_of(log, row).id - 1, changes.c.id < _end_of(log, row)))


def _entries_of_path(workspace: Workspace, paging: Paging, path: str) -> Page[HistoryEntry]:
    query, describe = newest_first(workspace, path, by_call=False)
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, ChangeRow._make)
    rows = page["items"]
    entries = []
    if rows:
        checker = _UndoChecker(workspace, rows[-1].id, changes.c.id.in_([row.id for row in rows]))
        entries = [HistoryEntry([_line(row, describe(row))], 1, checker.reason_for([row])) for row in rows]
    return paging.of(entries, page["total"])


def _start_of(log: ChangeLog, row: ChangeRow) -> ChangeRow:
    """The first row of the entry that a row is in."""
    return log.last(_STARTS_AN_ENTRY, changes.c.id <= row.id) or row


def _listed(log: ChangeLog, first: ChangeRow, end: int) -> Select[*tuple[Any, ...]]:
    return log.where(changes.c.id >= first.id, changes.c.id < end, log.is_listed())


def _end_of(log: ChangeLog, row: ChangeRow) -> int:
    """The id at which the next entry starts."""
    following = log.first(_STARTS_AN_ENTRY, changes.c.id > row.id)
    return following.id if following else NEWEST


def _entry(workspace: Workspace, first: ChangeRow, end: int, checker: "_UndoChecker") -> HistoryEntry:
    """The entry of the rows from `first` up to the id `end`."""
    log = workspace.log()
    rows = [first]
    total = 1
    outermost: list[ChangeRow] = []
    if end > first.id + 1:
        query = _listed(log, first, end)
        counted = query.add_columns(func.count().over().label("total")).order_by(changes.c.id)
        with workspace.store.db.read() as connection:
            if listed := connection.execute(counted.limit(_MOST_LINES)).all():
                rows = [ChangeRow._make(columns) for *columns, _total in listed]
                total = listed[0].total
            if total > len(rows):  # a folder that holds the first path and the last holds those between
                for order in (changes.c.path, changes.c.path.desc()):
                    outermost.append(
                        ChangeRow._make(connection.execute(query.order_by(order).limit(1)).one())
                    )
    lines = [_line(row, describe_change(row, log.scope)) for row in rows]
    obstacle = checker.reason_for(rows) if total == len(rows) else None
    return HistoryEntry(
        lines, total, obstacle, _folder_of(outermost or rows), _checkpoint_name(workspace, first)
    )


def _folder_of(rows: Sequence[ChangeRow]) -> str:
    paths = [row.path if (row.kind or row.old_kind) == "directory" else dirname(row.path) for row in rows]
    return os.fsdecode(commonpath(paths))


def _line(row: ChangeRow, change: ChangeInfo) -> EntryLine:
    if "source" in change or "destination" in change:
        replaced = bool(row.source and row.old_kind) and os.fsdecode(row.path) == change["path"]
        return EntryLine(change, "moved" if row.move else "copied", replaced)
    if row.kind is None:
        return EntryLine(change, "deleted", replaced=False)
    if row.action == RESTORE:
        return EntryLine(change, "restored", replaced=False)
    return EntryLine(change, "changed" if row.old_kind else "added", replaced=False)


def _checkpoint_name(workspace: Workspace, row: ChangeRow) -> str | None:
    """For a roll-back's row, its checkpoint's name, which is empty unless just one checkpoint fits."""
    if row.back_to is None:
        return None
    query = select(checkpoints.c.name).where(
        checkpoints.c.workspace_id == workspace.id, checkpoints.c.change_id == row.back_to
    )
    with workspace.store.db.read() as connection:
        names = connection.scalars(query.limit(2)).all()
    return (names[0] or "") if len(names) == 1 else ""


class _UndoChecker:
    """Tells whether undoing some rows would do nothing.

    It goes by history alone, and reads no file. In doubt it finds no reason.
    """

    def __init__(self, workspace: Workspace, since: int, wanted: ColumnElement[bool]) -> None:
        """It can answer for the `wanted` rows, of which `since` is the first."""
        self._log = workspace.log()
        self._timeline = Timeline(self._log, since - 1, wanted)
        self._reader = ContentReader(workspace.store, workspace.id)

    def reason_for(self, rows: Sequence[ChangeRow]) -> NoUndoReason | None:
        """Why undoing all of these rows would do nothing, or None if it might do something."""
        reasons = set()
        for row in rows:
            reason = self._reason_for_row(row)
            if reason is None:
                return None
            reasons.add(reason)
        return "not kept" if "not kept" in reasons else "undone"

    def _reason_for_row(self, row: ChangeRow) -> NoUndoReason | None:
        changed = self._timeline.of_row(row)
        if not changed:
            return None
        if not any(change.stands for change in changed):
            return "undone"
        change = changed[-1]
        file = change.file
        before = change.before
        if change.source:
            return "undone" if file.removal is None and file.path == change.source.path else None
        if before is None:
            return "undone" if file.is_deleted and len(changed) == 1 else None
        if file.is_folder:
            return None
        if same(self._log.last_recorded(file.path), before):
            return "undone"
        return "not kept" if before.digest and not self._reader.has(before.digest) else None
