"""Reading a workspace's history."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, or_

from carrel.change.change_log import NEWEST, ChangeLog, at_path, renamed, shows_old_content
from carrel.change.recorder import BATCH
from carrel.clock import rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import changes
from carrel.errors import CarrelError
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.history.lineage import Lineage
from carrel.history.timeline import followed
from carrel.jail import Jail, Scope
from carrel.jail.letter_case import caseless
from carrel.results.history import ChangeInfo, HistoryResult
from carrel.text.lookalikes import plain_spelling
from carrel.workspaces.access import Workspace

_CHARS_FOR_EACH_CHANGE = 150  # beside its paths
_DELETED_COMPARED = 10_000
_MOST_PATHS_OF_A_BATCH = 20


def file_history(
    workspace: Workspace, path: str | None = None, *, limit: int = 50, cursor: str | None = None
) -> HistoryResult:
    query, shape = newest_first(workspace, path, by_call=True)
    if cursor:
        query = query.where(changes.c.id < unpack_page_token("history", cursor, int)[0])
    room = workspace.store.settings.max_result_chars
    with workspace.store.db.read() as connection:
        rows = connection.execute(query.limit(min(limit, room // _CHARS_FOR_EACH_CHANGE + 1) + 1)).all()
    shown: list[ChangeInfo] = []
    for row in rows[:limit]:
        change = shape(row)
        room -= _CHARS_FOR_EACH_CHANGE + len(row.path) + len(row.source or row.destination or b"")
        room -= sum(map(len, change.get("paths", ())))
        if shown and room < 0:
            break
        shown.append(change)
    cut = len(shown) < len(rows)
    page_token = pack_page_token("history", shown[-1]["id"]) if cut else None
    return HistoryResult(changes=shown, truncated=cut, next_cursor=page_token)


def history_page(workspace: Workspace, paging: Paging, path: str | None = None) -> Page[ChangeInfo]:
    query, shape = newest_first(workspace, path, by_call=True)
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, query, lambda row: row)
    return paging.of([shape(row) for row in page["items"]], page["total"])


def path_now(workspace: Workspace, change: ChangeInfo) -> str:
    """Where the file that a change left has been moved since."""
    log = workspace.log()
    return followed(log, change_row(log, change["id"]))


def change_row(log: ChangeLog, change_id: int) -> Any:
    if 0 < change_id < NEWEST and (row := log.last(changes.c.id == change_id)):
        return row
    raise CarrelError(
        "not_found",
        "There is no such change.",
        "It may have been pruned. List the history.",
        for_programs=True,
    )


def canonical(workspace: Workspace, jail: Jail, path: str, *, follow: bool = False) -> str:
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
        gone = set(map(os.fsdecode, connection.scalars(query.limit(_DELETED_COMPARED))))
    fold = caseless if jail.ignores_case else str
    wanted = fold(plain_spelling(location.path))
    alike = [other for other in gone if other == path or fold(plain_spelling(other)) == wanted]
    return alike[0] if len(alike) == 1 else location.path


def lineage_of(log: ChangeLog, jail: Jail, path: str) -> Lineage:
    with jail.locate_if_possible(path) as location:
        return Lineage(log, path, location.kind if location else None)


def describe(row: Any, scope: Scope) -> ChangeInfo:
    return _without_hidden_end(_as_recorded(row, scope), scope)


def _without_hidden_end(change: ChangeInfo, scope: Scope) -> ChangeInfo:
    """What came from a hidden path reads as new, and what went to one as deleted."""
    if "source" in change and not scope.shows(change["source"], change["type"]):
        del change["source"]
        change["action"] = "mkdir" if change["type"] == "directory" else "write"
    if "destination" in change and not scope.shows(change["destination"], change["type"]):
        del change["destination"]
        change["action"] = "delete"
    return change


def _as_recorded(row: Any, scope: Scope) -> ChangeInfo:
    change = ChangeInfo(
        id=row.id,
        path=os.fsdecode(row.path),
        action=_action_in_batch(row) if row.action == BATCH else row.action,
        type=row.kind or row.old_kind,
        version=row.version,
        previous_version=row.old_version if shows_old_content(scope, row) else None,
        session_id=row.session_id,
        user=row.user_name,
        at=rfc3339(row.at),
    )
    if row.source:
        change["source"] = os.fsdecode(row.source)
    if row.destination:
        change["destination"] = os.fsdecode(row.destination)
    return change


def _action_in_batch(row: Any) -> str:
    if row.move or row.source:
        return "move" if row.move else "copy"
    if row.kind in (None, "directory"):
        return "mkdir" if row.kind else "delete"
    return "edit" if row.old_kind else "write"


def newest_first(
    workspace: Workspace, path: str | None, *, by_call: bool
) -> tuple[Select[*tuple[Any, ...]], Callable[[Any], ChangeInfo]]:
    """The whole workspace's history has one line for a folder's move and, `by_call`, for a batch.

    A path's has all that touched it.
    """
    log = workspace.log()
    with workspace.open() as jail:
        path = canonical(workspace, jail, path or ".")
        if path == ".":
            query = log.where(log.is_listed()).order_by(changes.c.id.desc())
            if by_call:
                return query.where(_stands_for_its_call(log)), partial(_entry, log)
            return query, partial(describe, scope=log.scope)
        lineage = lineage_of(log, jail, path)
    return log.where(lineage.rows()).order_by(changes.c.id.desc()), partial(_describe_for, lineage, log.scope)


def _stands_for_its_call(log: ChangeLog) -> ColumnElement[bool]:
    """Of a batch's rows, only the first does."""
    other = changes.alias()
    earlier = exists().where(
        other.c.workspace_id == changes.c.workspace_id,
        other.c.id.between(changes.c.batch, changes.c.id - 1),
        log.is_listed(other),
    )
    return or_(changes.c.action != BATCH, ~earlier)


def _entry(log: ChangeLog, row: Any) -> ChangeInfo:
    change = describe(row, log.scope)
    if row.action != BATCH:
        return change
    following = log.first(changes.c.id > row.id, changes.c.batch != row.batch)
    rows = list(
        log.after(
            row.id - 1,
            changes.c.id < (following.id if following else NEWEST),
            log.is_listed(),
            changes.c.batch == row.batch,
        )
    )
    if len(rows) == 1:
        return change
    paths = list(dict.fromkeys(os.fsdecode(each.path) for each in rows))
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


def _describe_for(lineage: Lineage, scope: Scope, row: Any) -> ChangeInfo:
    """A folder's move reads as the move of the file that it took along."""
    change = _as_recorded(row, scope)
    if row.id in lineage.carried:
        path, state = lineage.carried[row.id]
        change["path"], change["type"] = path, state.kind
        if row.source:
            change["source"], change["version"] = renamed(path, row.path, row.source), state.version
        else:
            change["destination"], change["previous_version"] = (
                renamed(path, row.path, row.destination),
                state.version,
            )
    return _without_hidden_end(change, scope)
