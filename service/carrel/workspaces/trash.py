"""The trash. A deleted workspace keeps its rows, history and folder until it is purged.

Each step commits first and moves the folder second, or the other way round on the way back, so
that a crash in between leaves an item that is in the trash and can still be restored or purged.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Table, and_, delete, select, update
from typing_extensions import TypedDict

from carrel import disk, disk_reserve
from carrel.accounts.users import User
from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import cases, file_links, sessions, tokens, users, workspaces
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.search.passages import remove_index
from carrel.store import Store
from carrel.workspaces.access import Workspace, hold_user, hold_workspace
from carrel.workspaces.erasure import ANSWER_SECONDS, erase_files, erase_rows, scrub


class Trashed(TypedDict):
    id: str
    type: Literal["case", "session"]
    name: str | None
    owner: str
    workspace_id: str
    path: str
    deleted_at: str


class OwnTrashed(Trashed):
    external_id: str | None


_TRASHED = (
    select(
        workspaces,
        users.c.name.label("owner"),
        cases.c.id.label("case_id"),
        cases.c.title,
        sessions.c.id.label("session_id"),
        sessions.c.name,
        sessions.c.external_id.label("session_external_id"),
    )
    .select_from(workspaces.join(users))
    .outerjoin(cases, cases.c.workspace_id == workspaces.c.id)
    .outerjoin(sessions, and_(sessions.c.workspace_id == workspaces.c.id, sessions.c.case_id.is_(None)))
    .where(workspaces.c.deleted_at.is_not(None))
    .order_by(workspaces.c.deleted_at.desc(), workspaces.c.id.desc())
)


def move_to_trash(workspace: Workspace) -> None:
    store = workspace.store
    disk_reserve.release_if_full(store.data)
    with workspace.locked():
        with store.db.write() as connection:
            _mark(connection, workspace.id, now_ms())
        try:
            if os.path.lexists(workspace.root):
                move_folder(Path(workspace.root), place_in_trash(store, workspace.id, workspace.root))
        except OSError as error:
            if os.path.lexists(workspace.root):
                with store.db.write() as connection:
                    _mark(connection, workspace.id, None)
            raise from_os_error(error) from error
        with store.db.write() as connection:
            hold_workspace(connection, workspace.id)
            _end_tokens(connection, workspace.id)
        remove_index(store.settings, workspace.id)


def list_trash(store: Store) -> list[Trashed]:
    with store.db.read() as connection:
        return [_trashed(store, row) for row in connection.execute(_TRASHED)]


def page_of_trash(store: Store, owner: User, paging: Paging) -> Page[OwnTrashed]:
    def shape(row: Any) -> OwnTrashed:
        return OwnTrashed(**_trashed(store, row), external_id=row.external_id or row.session_external_id)

    with store.db.read() as connection:
        return paging.fetch(connection, _TRASHED.where(workspaces.c.owner_id == owner.id), shape)


def restore(store: Store, name: str, owner: User | None = None) -> Trashed:
    """Bring back a case or a session, named by its id, its workspace's id or its folder.

    With `owner`, only what is theirs is found. Without, the operator asks, and may be told paths and commands.
    """
    with _held(store, name, owner) as row:
        item, root = _trashed(store, row), Path(store.root_of(row.folder))
        if os.path.lexists(item["path"]):
            if os.path.lexists(root):
                raise _in_the_way(root, owner)
            move_folder(Path(item["path"]), root)
        elif not os.path.lexists(root):
            raise CarrelError(
                "not_found",
                "Its files are gone: a purge was cut off, or its folder is missing on the server.",
                "Purge it again, or ask the operator to put the folder back.",
            )
        with store.db.write() as connection:
            hold_user(connection, row.owner_id)
            hold_workspace(connection, row.id)
            _give_up_reused_external_ids(connection, workspaces, workspaces.c.id == row.id)
            _give_up_reused_external_ids(connection, sessions, sessions.c.workspace_id == row.id)
            _end_tokens(connection, row.id)
            _mark(connection, row.id, None)
    return {**item, "path": str(root)}


def purge(store: Store, name: str, owner: User | None = None) -> bool:
    """Erase an item of the trash: files, history, sessions, messages and caches. `owner` is as for `restore`.

    Returns False if the scrubbing of the database's files still goes on.
    """
    purge_unscrubbed(store, name, owner)
    return scrub(store, ANSWER_SECONDS)


def purge_unscrubbed(store: Store, name: str, owner: User | None = None) -> Trashed:
    """One of many, after which the caller calls `scrub`. Its row goes last, so after a kill it can be purged again."""
    disk_reserve.release_if_full(store.data)
    with _held(store, name, owner) as row:
        item = _trashed(store, row)
        folder, root = Path(item["path"]), Path(store.root_of(row.folder))
        # A kill may have kept it from the trash. Outside the data directory, the path may be another's by now.
        if root.parent == store.data.workspaces and root.is_dir() and not os.path.lexists(folder):
            move_folder(root, folder)
        erase_files(store, row, folder)
        erase_rows(store, row.id)
        (store.data.locks / row.id).unlink(missing_ok=True)
    return item


@contextmanager
def _held(store: Store, name: str, owner: User | None) -> Iterator[Any]:
    """An item's row, which nobody else restores or purges meanwhile."""
    workspace_id = _find(store, name, owner).id
    try:
        with store.lock(workspace_id):
            yield _find(store, name, owner)
    except OSError as error:
        raise from_os_error(error) from error


def _in_the_way(root: Path, owner: User | None) -> CarrelError:
    if owner is None:
        return CarrelError("already_exists", f"{root} is in the way.", "Move it elsewhere and try again.")
    return CarrelError(
        "already_exists",
        "Something else on the server has taken the place of its folder.",
        "Ask the operator to restore it.",
    )


def _mark(connection: Connection, workspace_id: str, deleted_at: int | None) -> None:
    connection.execute(
        update(workspaces).where(workspaces.c.id == workspace_id).values(deleted_at=deleted_at)
    )
    connection.execute(
        update(sessions).where(sessions.c.workspace_id == workspace_id).values(deleted_at=deleted_at)
    )


def _end_tokens(connection: Connection, workspace_id: str) -> None:
    inside = select(sessions.c.id).where(sessions.c.workspace_id == workspace_id)
    connection.execute(delete(tokens).where(tokens.c.session_id.in_(inside)))
    connection.execute(delete(file_links).where(file_links.c.workspace_id == workspace_id))


def _give_up_reused_external_ids(connection: Connection, table: Table, restored: ColumnElement[bool]) -> None:
    live = table.alias()
    reused = select(live.c.id).where(
        live.c.external_id == table.c.external_id,
        live.c.owner_id == table.c.owner_id,
        live.c.deleted_at.is_(None),
    )
    connection.execute(update(table).where(restored, reused.exists()).values(external_id=None))


def place_in_trash(store: Store, workspace_id: str, root: str) -> Path:
    path = Path(root)  # an adopted folder's name need not be unique
    return store.data.trash / (path.name if path.parent == store.data.workspaces else workspace_id)


def move_folder(source: Path, target: Path) -> None:
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_across(source, target)
        shutil.rmtree(source, ignore_errors=True)
    disk.sync_folder(target.parent)
    disk.sync_folder(source.parent)


def _copy_across(source: Path, target: Path) -> None:
    draft = target.with_name(disk.temporary_name())
    try:
        shutil.copytree(source, draft, symlinks=True, copy_function=_copy_durably)
        for folder, _, _ in os.walk(draft):
            disk.sync_folder(Path(folder))
        draft.rename(target)
        disk.sync_folder(target.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_durably(source: str, target: str) -> None:
    if os.path.isfile(source):  # pipes and devices are never opened
        shutil.copy2(source, target)
        with open(target, "rb") as file:
            disk.sync(file.fileno())


def _find(store: Store, name: str, owner: User | None) -> Any:
    named = (
        (cases.c.id == name)
        | (sessions.c.id == name)
        | (workspaces.c.id == name)
        | (workspaces.c.folder == name)
    )
    query = (
        _TRASHED.where(named) if owner is None else _TRASHED.where(named, workspaces.c.owner_id == owner.id)
    )
    with store.db.read() as connection:
        if "\0" not in name and (row := connection.execute(query).first()):
            return row
    hint = "`carrel trash list` shows the ids." if owner is None else "List the trash to see the ids."
    raise CarrelError("not_found", f"{quoted(name)} is not in the trash.", hint, for_programs=True)


def _trashed(store: Store, row: Any) -> Trashed:
    return Trashed(
        id=row.case_id or row.session_id or row.id,
        type="case" if row.case_id else "session",
        name=row.title or row.name,
        owner=row.owner,
        workspace_id=row.id,
        path=str(place_in_trash(store, row.id, store.root_of(row.folder))),
        deleted_at=rfc3339(row.deleted_at),
    )
