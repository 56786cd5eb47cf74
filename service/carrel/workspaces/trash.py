"""The trash: deleting, listing, restoring and purging workspaces.

A deleted workspace keeps its rows, history and folder until it is purged. Deleting commits first and moves the
folder second, and restoring does the opposite. So a crash in between leaves an item that is in the trash, and can
still be restored or purged.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, or_, select, update

from carrel import audit, disk_reserve
from carrel.accounts.users import User
from carrel.clock import now_ms, rfc3339
from carrel.db.own_limits import refuse_if_on_hold
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import each_row, first_row
from carrel.db.schema import cases, file_links, sessions, tokens, workspaces
from carrel.db.workspace_labels import WORKSPACE_LABELS
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.results.cases import TrashItem
from carrel.search.passages import remove_index
from carrel.store import Store
from carrel.workspaces.access import Workspace, hold_user, hold_workspace
from carrel.workspaces.erasure import ANSWER_SECONDS, erase_files, erase_rows, scrub
from carrel.workspaces.folder_move import move_folder


class Trashed(TrashItem):
    """A case or a lone session in the trash, as the operator sees it. `path` is where its folder lies."""

    path: str


class OwnTrashed(Trashed):
    """An item in the list of its owner's trash."""

    external_id: str | None


class _TrashedRow(NamedTuple):
    """A deleted workspace, with either its case or its lone session."""

    workspace_id: str
    folder: str
    deleted_at: int
    owner_id: str
    owner: str
    case_id: str | None
    case_title: str | None
    case_number: str | None
    case_external_id: str | None
    session_id: str | None
    session_name: str | None
    session_external_id: str | None


_TRASHED = (
    WORKSPACE_LABELS.add_columns(
        *workspaces.c["folder", "deleted_at", "owner_id"], workspaces.c.external_id.label("case_external_id")
    )
    .where(workspaces.c.deleted_at.is_not(None))
    .order_by(workspaces.c.deleted_at.desc(), workspaces.c.id.desc())
)


def move_to_trash(workspace: Workspace) -> None:
    """Mark a workspace as deleted, move its folder to the trash, and end its tokens and links."""
    store = workspace.store
    disk_reserve.release_if_full(store.data)
    with workspace.locked():
        with store.db.write() as connection:
            _set_deleted_at(connection, workspace.id, now_ms())
        try:
            if os.path.lexists(workspace.root):
                move_folder(Path(workspace.root), place_in_trash(store, workspace.id, workspace.root))
        except (OSError, CarrelError) as error:
            if os.path.lexists(workspace.root):
                with store.db.write() as connection:
                    _set_deleted_at(connection, workspace.id, None)
            if isinstance(error, OSError):
                raise from_os_error(error) from error
            raise
        with store.db.write() as connection:
            hold_workspace(connection, workspace.id)
            _delete_tokens_and_links(connection, workspace.id)
        remove_index(store.settings, workspace.id)


def list_trash(store: Store) -> list[Trashed]:
    """Everyone's items, the latest first."""
    with store.db.read() as connection:
        return [_describe(store, row) for row in each_row(_TrashedRow, connection.execute(_TRASHED))]


def page_of_trash(store: Store, owner: User, paging: Paging) -> Page[OwnTrashed]:
    """One user's items, the latest first."""

    def describe(row: _TrashedRow) -> OwnTrashed:
        return OwnTrashed(
            **_describe(store, row), external_id=row.case_external_id or row.session_external_id
        )

    query = _TRASHED.where(workspaces.c.owner_id == owner.id)
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query, _TrashedRow, describe)


def restore(store: Store, name: str, owner: User | None = None) -> Trashed:
    """Bring back a case or a session, named by its id, its workspace's id or its folder.

    With `owner`, only what is theirs is found. Without, the operator asks, and may be told paths and commands.
    """
    with _locked_item(store, name, owner) as row:
        item = _describe(store, row)
        root = Path(store.root_of(row.folder))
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
            hold_workspace(connection, row.workspace_id)
            _give_up_reused_external_ids(connection, workspaces, workspaces.c.id == row.workspace_id)
            _give_up_reused_external_ids(connection, sessions, sessions.c.workspace_id == row.workspace_id)
            _delete_tokens_and_links(connection, row.workspace_id)
            _set_deleted_at(connection, row.workspace_id, None)
    return {**item, "path": str(root)}


def purge(store: Store, name: str, owner: User | None = None) -> bool:
    """Erase an item of the trash: files, history, sessions, messages and caches. `owner` is as for `restore`.

    Returns False if the scrubbing of the database's files still goes on.
    """
    purge_unscrubbed(store, name, owner)
    return scrub(store, ANSWER_SECONDS)


def purge_unscrubbed(store: Store, name: str, owner: User | None = None) -> Trashed:
    """Purge an item, but leave the scrubbing to the caller, who may purge many and then `scrub` once.

    The item's row goes last, so after a kill it can be purged again.
    """
    disk_reserve.release_if_full(store.data)
    with _locked_item(store, name, owner) as row:
        refuse_if_on_hold(store.db, row.workspace_id, "it cannot be erased")
        item = _describe(store, row)
        folder = Path(item["path"])
        root = Path(store.root_of(row.folder))
        # A kill may have kept it from the trash. Outside the data directory, the path may be another's by now.
        if root.parent == store.data.workspaces and root.is_dir() and not os.path.lexists(folder):
            move_folder(root, folder)
        erase_files(store, row.workspace_id, store.root_of(row.folder), folder)
        erase_rows(store, row.workspace_id)
        (store.data.locks / row.workspace_id).unlink(missing_ok=True)
    return item


@contextmanager
def _locked_item(store: Store, name: str, owner: User | None) -> Iterator[_TrashedRow]:
    """Find an item and lock it, so that nobody else restores or purges it during the block."""
    workspace_id = _find(store, name, owner).workspace_id
    if owner:
        audit.note_workspace(owner.id, workspace_id)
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


def _set_deleted_at(connection: Connection, workspace_id: str, deleted_at: int | None) -> None:
    connection.execute(
        update(workspaces).where(workspaces.c.id == workspace_id).values(deleted_at=deleted_at, clean_at=0)
    )
    connection.execute(
        update(sessions).where(sessions.c.workspace_id == workspace_id).values(deleted_at=deleted_at)
    )


def _delete_tokens_and_links(connection: Connection, workspace_id: str) -> None:
    inside = select(sessions.c.id).where(sessions.c.workspace_id == workspace_id)
    connection.execute(delete(tokens).where(tokens.c.session_id.in_(inside)))
    connection.execute(delete(file_links).where(file_links.c.workspace_id == workspace_id))


def _give_up_reused_external_ids(connection: Connection, table: Table, restored: ColumnElement[bool]) -> None:
    """Clear the `external_id` of each restored row, if its owner has meanwhile given that to another."""
    live = table.alias()
    reused = select(live.c.id).where(
        live.c.external_id == table.c.external_id,
        live.c.owner_id == table.c.owner_id,
        live.c.deleted_at.is_(None),
    )
    connection.execute(update(table).where(restored, reused.exists()).values(external_id=None))


def place_in_trash(store: Store, workspace_id: str, root: str) -> Path:
    """Where the folder `root` lies while its workspace is in the trash."""
    path = Path(root)
    if path.parent == store.data.workspaces:
        return store.data.trash / path.name
    return store.data.trash / workspace_id  # an adopted folder's name need not be unique


def _find(store: Store, name: str, owner: User | None) -> _TrashedRow:
    query = _TRASHED.where(
        or_(cases.c.id == name, sessions.c.id == name, workspaces.c.id == name, workspaces.c.folder == name)
    )
    if owner is not None:
        query = query.where(workspaces.c.owner_id == owner.id)
    if "\0" not in name:  # PostgreSQL would refuse the query
        with store.db.read() as connection:
            row = first_row(_TrashedRow, connection.execute(query))
        if row is not None:
            return row
    if owner is None:
        hint = "`carrel trash list` shows the ids."
        raise CarrelError("not_found", f"{quoted(name)} is not in the trash.", hint, for_programs=True)
    hint = "It may have been restored or erased already. Look at the trash again."
    raise CarrelError("not_found", "That is not in the trash.", hint)


def _describe(store: Store, row: _TrashedRow) -> Trashed:
    return Trashed(
        id=row.case_id or row.session_id or row.workspace_id,
        type="case" if row.case_id else "session",
        name=row.case_title or row.session_name,
        case_number=row.case_number,
        owner=row.owner,
        workspace_id=row.workspace_id,
        path=str(place_in_trash(store, row.workspace_id, store.root_of(row.folder))),
        deleted_at=rfc3339(row.deleted_at),
    )
