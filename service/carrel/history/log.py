"""Reading a workspace's history."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NotRequired

from sqlalchemy import ColumnElement, LargeBinary, Select, and_, func, select
from typing_extensions import TypedDict

from carrel.clock import rfc3339
from carrel.db.paging import Page, Paging
from carrel.db.schema import changes
from carrel.errors import CarrelError, quoted
from carrel.files.changing.journal import examine
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.jail import Jail, Kind
from carrel.jail.names import plain_spelling
from carrel.workspaces.access import Workspace
from carrel.workspaces.contents import Contents
from carrel.workspaces.recorder import PATH_KEY_BYTES

_CHARS_FOR_EACH_CHANGE = 150  # beside its paths
_DELETED_COMPARED = 10_000


class ChangeInfo(TypedDict):
    id: int
    path: str
    action: str
    type: Kind
    version: str | None
    previous_version: str | None
    session_id: str | None
    user: str | None
    at: str
    source: NotRequired[str]
    destination: NotRequired[str]


class HistoryResult(TypedDict):
    changes: list[ChangeInfo]
    truncated: bool
    next_cursor: str | None


def file_history(
    workspace: Workspace, path: str | None = None, *, limit: int = 50, cursor: str | None = None
) -> HistoryResult:
    query = _newest_first(workspace, path)
    if cursor:
        query = query.where(changes.c.id < unpack_page_token("history", cursor, int)[0])
    room = workspace.store.settings.max_result_chars
    with workspace.store.db.read() as connection:
        rows = connection.execute(query.limit(min(limit, room // _CHARS_FOR_EACH_CHANGE + 1) + 1)).all()
    shown: list[ChangeInfo] = []
    for row in rows[:limit]:
        room -= _CHARS_FOR_EACH_CHANGE + len(row.path) + len(row.source or row.destination or b"")
        if shown and room < 0:
            break
        shown.append(describe(row))
    cut = len(shown) < len(rows)
    return HistoryResult(
        changes=shown, truncated=cut, next_cursor=pack_page_token("history", shown[-1]["id"]) if cut else None
    )


def history_page(workspace: Workspace, paging: Paging, path: str | None = None) -> Page[ChangeInfo]:
    query = _newest_first(workspace, path)
    with workspace.store.db.read() as connection:
        return paging.fetch(connection, query, describe)


def get_change(workspace: Workspace, change_id: int) -> ChangeInfo:
    if row := last_row(workspace, changes.c.id == change_id):
        return describe(row)
    raise CarrelError(
        "not_found",
        "There is no such change.",
        "It may have been pruned. List the history.",
        for_programs=True,
    )


@contextmanager
def open_version(workspace: Workspace, jail: Jail, version: str) -> Iterator[Iterable[bytes]]:
    """The content that had this version, in pieces: as it was kept, or from the file that still has it."""
    contents, wanted = Contents(workspace.store, workspace.id), version if version.isalnum() else ""
    while wanted:
        with contents.open(wanted) as kept:
            if kept is not None:
                yield kept
                return
        # A large file that was only moved goes on under a new version at its new place.
        if moved := last_row(workspace, changes.c.old_version == wanted, changes.c.destination.is_not(None)):
            arrival = last_row(workspace, changes.c.id == moved.id + 1)
            if arrival and arrival.version != wanted:
                wanted = arrival.version
                continue
        if row := last_row(workspace, changes.c.version == wanted):
            with jail.locate_exactly(os.fsdecode(row.path)) as location:
                if location.kind == "file":
                    with examine(location) as found:
                        if found.state.version == wanted:
                            yield found.chunks()
                            return
        break
    raise not_kept(version)


def not_kept(version: str) -> CarrelError:
    return CarrelError(
        "not_found",
        f"Version {quoted(version)} is not kept: it never existed here, was pruned, or another program replaced it.",
        "file_history lists a file's versions.",
        for_programs=True,
    )


def canonical(workspace: Workspace, jail: Jail, path: str) -> str:
    """A caller's path as history spells it. A deleted file is found by the spellings that it answered to."""
    with jail.locate(path, follow=False) as location:
        if location.kind or (path.isascii() and " " not in path and "\\" not in path):
            return location.path
    query = select(changes.c.path).where(changes.c.workspace_id == workspace.id, changes.c.kind.is_(None))
    with workspace.store.db.read() as connection:
        gone = set(
            map(os.fsdecode, connection.scalars(query.order_by(changes.c.id.desc()).limit(_DELETED_COMPARED)))
        )
    alike = [
        other for other in gone if other == path or plain_spelling(other) == plain_spelling(location.path)
    ]
    return alike[0] if len(alike) == 1 and not last_row(workspace, at_path(location.path)) else location.path


def at_path(path: str) -> ColumnElement[bool]:
    raw = os.fsencode(path)
    return and_(changes.c.path_key == raw[:PATH_KEY_BYTES], changes.c.path == raw)


def at_or_below(workspace: Workspace, path: str) -> ColumnElement[bool]:
    """The changes to a path and to anything in it. For a file, that is a plain look-up in the index."""
    prefix = os.fsencode(path) + b"/"
    key = prefix[:PATH_KEY_BYTES]
    below = and_(
        changes.c.path_key.between(key, key + b"\xff" * PATH_KEY_BYTES),
        func.substr(changes.c.path, 1, len(prefix), type_=LargeBinary) == prefix,
    )
    with workspace.store.db.read() as connection:
        any_below = select(changes.c.id).where(changes.c.workspace_id == workspace.id, below).limit(1)
        return at_path(path) | below if connection.scalar(any_below) else at_path(path)


def last_row(workspace: Workspace, *conditions: ColumnElement[bool]) -> Any:
    with workspace.store.db.read() as connection:
        return connection.execute(
            rows_of(workspace).where(*conditions).order_by(changes.c.id.desc()).limit(1)
        ).first()


def rows_of(workspace: Workspace) -> Select[*tuple[Any, ...]]:
    return select(changes).where(changes.c.workspace_id == workspace.id)


def describe(row: Any) -> ChangeInfo:
    change = ChangeInfo(
        id=row.id,
        path=os.fsdecode(row.path),
        action=row.action,
        type=row.kind or row.old_kind,
        version=row.version,
        previous_version=row.old_version,
        session_id=row.session_id,
        user=row.user_name,
        at=rfc3339(row.at),
    )
    if row.source:
        change["source"] = os.fsdecode(row.source)
    if row.destination:
        change["destination"] = os.fsdecode(row.destination)
    return change


def _newest_first(workspace: Workspace, path: str | None) -> Select[*tuple[Any, ...]]:
    """The whole workspace's history has one line for a folder's move. A path's has all that touched it."""
    with workspace.open() as jail:
        path = canonical(workspace, jail, path or ".")
    wanted = ~changes.c.implied if path == "." else at_or_below(workspace, path)
    return rows_of(workspace).where(wanted).order_by(changes.c.id.desc())
