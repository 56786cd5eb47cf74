"""Listing a workspace's history for callers: the tool `file_history`, and the paged list of the REST API.

`newest_first` chooses the rows, for the whole workspace or for one path, and `describe_change` turns a row into
the `ChangeInfo` that callers see. A caller with a narrow scope learns nothing of hidden paths from either.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, exists, or_

from carrel.change.change_log import NEWEST, ChangeLog, at_path
from carrel.change.change_rows import ChangeRow
from carrel.change.paths import renamed
from carrel.change.recorder import BATCH
from carrel.change.totals import totals_of
from carrel.clock import rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import all_rows
from carrel.db.schema import changes
from carrel.errors import CarrelError
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.history.lineage import Lineage
from carrel.jail import Jail, Scope
from carrel.jail.letter_case import caseless
from carrel.jail.path_syntax import reference_name
from carrel.results.history import ChangeInfo, HistoryResult
from carrel.text.lookalikes import plain_spelling
from carrel.workspaces.access import Workspace

_CHARS_FOR_EACH_CHANGE = 150  # beside its paths
_MOST_DELETED_COMPARED = 10_000
_MOST_PATHS_OF_A_BATCH = 20


class Listing(NamedTuple):
    """A query for rows of history, and the function that describes each of them."""

    query: Select[*tuple[Any, ...]]
    describe: Callable[[ChangeRow], ChangeInfo]


def file_history(
    workspace: Workspace,
    path: str | None = None,
    *,
    since: int | None = None,
    limit: int = 50,
    cursor: str | None = None,
) -> HistoryResult:
    """The newest changes to a path or to the whole workspace, as many as fit in one result.

    With `since`, only those that came after that change.
    """
    query, describe = newest_first(workspace, path, by_call=True, after=since or 0)
    if cursor:
        (last_listed,) = unpack_page_token("history", cursor, int)
        query = query.where(changes.c.id < last_listed)
    room = workspace.store.settings.max_result_chars
    most = min(limit, room // _CHARS_FOR_EACH_CHANGE + 1)
    with workspace.store.db.read() as connection:
        rows = all_rows(
            ChangeRow, connection.execute(query.limit(most + 1))
        )  # one more shows that there are more
    listed: list[ChangeInfo] = []
    for row in rows[:limit]:
        change = describe(row)
        room -= _CHARS_FOR_EACH_CHANGE + len(row.path) + len(row.source or row.destination or b"")
        room -= sum(map(len, change.get("paths", ())))
        if listed and room < 0:
            break
        listed.append(change)
    truncated = len(listed) < len(rows)
    page_token = pack_page_token("history", listed[-1]["id"]) if truncated else None
    return HistoryResult(changes=listed, truncated=truncated, next_cursor=page_token)


def history_page(
    workspace: Workspace, paging: Paging, path: str | None = None, since: int | None = None
) -> Page[ChangeInfo]:
    """One numbered page of the changes to a path or to the whole workspace, the newest first."""
    query, describe = newest_first(workspace, path, by_call=True, after=since or 0)
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, ChangeRow._make)
    return paging.of([describe(row) for row in page["items"]], page["total"])


def changes_after(
    workspace: Workspace, paging: Paging, after: int, path: str | None = None
) -> Page[ChangeInfo]:
    """One page of the changes after one, the oldest first and each as its event has it, for a caller who polls.

    If some of them may be gone, that is refused.
    """
    query, describe = newest_first(workspace, path, by_call=False, after=after)
    query = query.order_by(None).order_by(changes.c.id)
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, ChangeRow._make)
    _require_all_after(workspace, after)  # afterwards, since pruning may come at any moment
    return paging.of([describe(row) for row in page["items"]], page["total"])


def _require_all_after(workspace: Workspace, after: int) -> None:
    last_change = totals_of(workspace.store, workspace.id).last_change
    if after == last_change or workspace.whole().log().has_all_after(after):
        return
    raise CarrelError(
        "changes_missed",
        f"The changes after {after} cannot be told: they were pruned, a backup was restored, "
        "or history does not know that id.",
        f"List the files again, and go on with after={last_change}.",
        for_programs=True,
        last_change=last_change,
    )


def change_row(log: ChangeLog, change_id: int) -> ChangeRow:
    """The row with this id. Refuses with `not_found` if there is none."""
    if 0 < change_id < NEWEST and (row := log.last(changes.c.id == change_id)):
        return row
    raise CarrelError(
        "not_found",
        "There is no such change.",
        "It may have been pruned, or lost when a backup was restored. List the history.",
        for_programs=True,
    )


def path_in_history(workspace: Workspace, jail: Jail, path: str, *, follow: bool = False) -> str:
    """A caller's path as history spells it. A deleted file is found by the spellings that it answered to."""
    log = workspace.log()
    try:
        known = jail.verbatim(lambda typed: log.last(at_path(typed)) is not None)
        with known.locate(path, follow=follow) as location:
            if location.kind or log.last(at_path(location.path)):
                return location.path
    except CarrelError as error:
        if error.code == "not_a_directory" and log.last(at_path(path)):  # a file has its folder's name now
            return path
        raise
    query = (
        log.where(changes.c.kind.is_(None)).with_only_columns(changes.c.path).order_by(changes.c.id.desc())
    )
    with workspace.store.db.read() as connection:
        deleted = set(map(os.fsdecode, connection.scalars(query.limit(_MOST_DELETED_COMPARED))))
    fold = caseless if jail.ignores_case else str
    wanted = fold(plain_spelling(location.path))
    alike = [other for other in deleted if other == path or fold(plain_spelling(other)) == wanted]
    return alike[0] if len(alike) == 1 else location.path


def lineage_of(log: ChangeLog, jail: Jail, path: str) -> Lineage:
    """The lineage of what is at a path now, or was last there."""
    with jail.locate_if_possible(path) as location:
        return Lineage(log, path, location.kind if location else None)


def describe_change(row: ChangeRow, scope: Scope) -> ChangeInfo:
    """A row as a caller with this scope sees it."""
    return _without_hidden_end(_as_recorded(row, scope), scope)


def _without_hidden_end(change: ChangeInfo, scope: Scope) -> ChangeInfo:
    """Hide the end of a move that the scope hides. What came from there reads as new, and what went as deleted."""
    if "source" in change and not _shows_source(scope, change["source"], change["type"]):
        del change["source"]
        change["action"] = "mkdir" if change["type"] == "directory" else "write"
    if "destination" in change and not scope.shows(change["destination"], change["type"]):
        del change["destination"]
        change["action"] = "delete"
    return change


def _shows_source(scope: Scope, source: str, kind: str) -> bool:
    """A copy's source may lie in a reference, which even a token that reads all of the workspace need not see."""
    if name := reference_name(source):
        lent = scope.in_reference(name)
        if lent is None or not lent.shows(source, kind):
            return False
    return scope.shows(source, kind)


def _as_recorded(row: ChangeRow, scope: Scope) -> ChangeInfo:
    kind = row.kind or row.old_kind
    assert kind is not None
    change = ChangeInfo(
        id=row.id,
        path=os.fsdecode(row.path),
        action=_action_in_batch(row) if row.action == BATCH else row.action,
        type=kind,
        version=row.version,
        previous_version=row.old_version if row.shows_old_content(scope) else None,
        session_id=row.session_id,
        user=row.user_name,
        at=rfc3339(row.at),
    )
    if row.source:
        change["source"] = os.fsdecode(row.source)
    if row.destination:
        change["destination"] = os.fsdecode(row.destination)
    return change


def _action_in_batch(row: ChangeRow) -> str:
    """What one row of a batch did. They are all stored with the action `batch`."""
    if row.move:
        return "move"
    if row.source:
        return "copy"
    if row.kind is None:
        return "delete"
    if row.kind == "directory":
        return "mkdir"
    return "edit" if row.old_kind else "write"


def newest_first(workspace: Workspace, path: str | None, *, by_call: bool, after: int = 0) -> Listing:
    """Choose the rows for a path's history, which has all that touched it, or for the whole workspace's.

    The whole workspace's has one line for a folder's move and, `by_call`, one for a batch. Only the rows `after`
    that change are chosen and, `by_call`, none of its batch.
    """
    log = workspace.log()
    after = min(max(after, 0), NEWEST)
    is_later = in_order_after(after)
    if by_call and after:
        is_later &= or_(changes.c.action != BATCH, changes.c.batch > after)
    with workspace.open() as jail:
        path = path_in_history(workspace, jail, path or ".")
        if path == ".":
            query = log.where(is_later, log.is_listed()).order_by(changes.c.id.desc())
            if by_call:
                return Listing(query.where(_stands_for_its_call(log)), partial(_describe_call, log))
            return Listing(query, partial(describe_change, scope=log.scope))
        lineage = lineage_of(log, jail, path)
    query = log.where(lineage.rows()).order_by(changes.c.id.desc())
    if after:
        query = query.where(is_later)
    return Listing(query, partial(_describe_in_lineage, lineage, log.scope))


def in_order_after(change_id: int) -> ColumnElement[bool]:
    """The condition that a row is later than a change. A count of all rows needs it too, with 0.

    Otherwise SQLite counts through the index of paths, and so reads each page of the table many times.
    """
    return changes.c.id > change_id


def _stands_for_its_call(log: ChangeLog) -> ColumnElement[bool]:
    """The condition that a row is no part of a batch, or is the first of its batch to be listed."""
    other = changes.alias()
    earlier = exists().where(
        other.c.workspace_id == changes.c.workspace_id,
        other.c.id.between(changes.c.batch, changes.c.id - 1),
        log.is_listed(other),
    )
    return or_(changes.c.action != BATCH, ~earlier)


def _describe_call(log: ChangeLog, row: ChangeRow) -> ChangeInfo:
    """Describe a row or, if it is the first of a batch with several, the whole batch."""
    change = describe_change(row, log.scope)
    if row.action != BATCH:
        return change
    following = log.first(changes.c.id > row.id, changes.c.batch != row.batch)
    end = following.id if following else NEWEST
    rows = list(log.after(row.id - 1, changes.c.id < end, log.is_listed(), changes.c.batch == row.batch))
    if len(rows) == 1:
        return change
    paths = list(dict.fromkeys(os.fsdecode(member.path) for member in rows))
    change.pop("source", None)
    change.pop("destination", None)
    return {
        **change,
        "action": BATCH,
        "path": ".",
        "type": "directory",
        "version": None,
        "previous_version": None,
        "paths": paths[:_MOST_PATHS_OF_A_BATCH],
        "total_paths": len(paths),
    }


def _describe_in_lineage(lineage: Lineage, scope: Scope, row: ChangeRow) -> ChangeInfo:
    """Describe a row in one file's history. A folder's move reads as the move of the file that it took along."""
    change = _as_recorded(row, scope)
    if row.id in lineage.carried:
        path, state = lineage.carried[row.id]
        change["path"] = path
        change["type"] = state.kind
        if row.source:
            change["source"] = row.path_before_move(path)
            change["version"] = state.version
        elif row.destination:
            change["destination"] = renamed(path, row.path, row.destination)
            change["previous_version"] = state.version
    return _without_hidden_end(change, scope)
