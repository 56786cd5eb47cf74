"""The trash. A deleted workspace keeps its rows, history and folder until it is purged.

Each step commits first and moves the folder second, or the other way round on the way back, so
that a crash in between leaves an item that is in the trash and can still be restored or purged.
"""

import errno
import os
import shutil
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, and_, delete, select, update
from typing_extensions import TypedDict

from carrel import disk, reserve
from carrel.clock import now_ms, rfc3339
from carrel.db.schema import cases, sessions, tokens, users, workspaces
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.search.passages import remove_index
from carrel.store import Store
from carrel.workspaces.access import Workspace
from carrel.workspaces.recorder import intent_of


class Trashed(TypedDict):
    id: str
    type: Literal["case", "session"]
    name: str | None
    owner: str
    workspace_id: str
    path: str
    deleted_at: str


_TRASHED = (
    select(
        workspaces,
        users.c.name.label("owner"),
        cases.c.id.label("case_id"),
        cases.c.title,
        sessions.c.id.label("session_id"),
        sessions.c.name,
    )
    .select_from(workspaces.join(users))
    .outerjoin(cases, cases.c.workspace_id == workspaces.c.id)
    .outerjoin(sessions, and_(sessions.c.workspace_id == workspaces.c.id, sessions.c.case_id.is_(None)))
    .where(workspaces.c.deleted_at.is_not(None))
    .order_by(workspaces.c.deleted_at.desc())
)


def move_to_trash(workspace: Workspace) -> None:
    store = workspace.store
    reserve.release_if_full(store.data)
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
            _end_tokens(connection, workspace.id)
        remove_index(store.settings, workspace.id)


def list_trash(store: Store) -> list[Trashed]:
    with store.db.read() as connection:
        return [_trashed(store, row) for row in connection.execute(_TRASHED)]


def restore(store: Store, name: str) -> Trashed:
    """Bring back a case or a session, named by its id, its workspace's id or its folder."""
    row = _find(store, name)
    item, root = _trashed(store, row), Path(store.root_of(row.folder))
    with store.lock(row.id):
        _find(store, row.id)
        if os.path.lexists(item["path"]):
            if os.path.lexists(root):
                raise CarrelError(
                    "already_exists", f"{root} is in the way.", "Move it elsewhere and try again."
                )
            move_folder(Path(item["path"]), root)
        with store.db.write() as connection:
            _give_up_reused_external_ids(connection, row.id)
            _end_tokens(connection, row.id)
            _mark(connection, row.id, None)
    return {**item, "path": str(root)}


def purge(store: Store, name: str) -> Trashed:
    """Delete an item of the trash for good: files, history, sessions and messages."""
    row = _find(store, name)
    item = _trashed(store, row)
    reserve.release_if_full(store.data)
    with store.lock(row.id):
        _find(store, row.id)
        for folder in (Path(item["path"]), store.data.history / row.id):
            if os.path.lexists(folder):
                with disk.open_folder(folder.parent) as parent:
                    disk.remove_tree(parent, folder.name)
        with store.db.write() as connection:
            connection.execute(delete(workspaces).where(workspaces.c.id == row.id))
        remove_index(store.settings, row.id)
        Path(intent_of(store, row.id)).unlink(missing_ok=True)
        (store.data.locks / row.id).unlink(missing_ok=True)
    return item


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


def _give_up_reused_external_ids(connection: Connection, workspace_id: str) -> None:
    live = sessions.alias()
    reused = select(live.c.id).where(
        live.c.external_id == sessions.c.external_id,
        live.c.owner_id == sessions.c.owner_id,
        live.c.deleted_at.is_(None),
    )
    connection.execute(
        update(sessions)
        .where(sessions.c.workspace_id == workspace_id, reused.exists())
        .values(external_id=None)
    )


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


def _find(store: Store, name: str) -> Any:
    named = (
        (cases.c.id == name)
        | (sessions.c.id == name)
        | (workspaces.c.id == name)
        | (workspaces.c.folder == name)
    )
    with store.db.read() as connection:
        if row := connection.execute(_TRASHED.where(named)).first():
            return row
    raise CarrelError(
        "not_found", f"{quoted(name)} is not in the trash.", "`carrel trash list` shows the ids."
    )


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
