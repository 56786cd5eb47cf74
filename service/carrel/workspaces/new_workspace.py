"""Making a workspace: its folder and its database row, both or neither.

`create_workspace` makes an empty one, or one from a template. `adopt_workspace` takes over an existing folder. A
workspace that takes long to fill, such as a fork, is made with `drafting` and `publish`. Its draft lies in a hidden
folder, its *site*, by which `abandoned_drafts` and `discard` clean up after a kill.
"""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, insert, select

from carrel import audit, disk
from carrel.accounts.users import User
from carrel.change.quota import Usage
from carrel.change.recorder import Author, Recorder, UncommittedWorkspace
from carrel.change.run import Work, run_change
from carrel.clock import now_ms
from carrel.db.database import Statement, execute_statements
from carrel.db.schema import inventories, workspaces
from carrel.db.stored_values import new_id
from carrel.errors import CarrelError, from_os_error
from carrel.files import manifests
from carrel.files.manifests import Manifest
from carrel.jail import NOTES, Jail
from carrel.queues import BusyError
from carrel.store import Store
from carrel.workspaces.case_folder import copy_template

_SITE_PREFIX = f"{disk.TEMPORARY_PREFIX}making-"
_DRAFT = "draft"

AddRows = Callable[[Connection, str], None]
"""Inserts the case or session that a new workspace is for, given the workspace's id."""


def create_workspace(
    store: Store, owner: User, names: Iterable[str], template: Path | None, add_rows: AddRows
) -> None:
    """Build the folder under a hidden name, give it the first free one of `names`, and commit the rows."""
    folder = disk.temporary_name()
    with store.db.fence(folder):
        try:
            draft = store.data.workspaces / folder
            draft.mkdir()
            _fill(draft, template)
            with disk.open_folder(store.data.workspaces) as parent:
                folder = _rename_to_free_name(store, parent, folder, parent, names)
                disk.sync(parent)
            _insert_rows(store, owner, folder, _scan(store, folder), add_rows)
        except BaseException as error:
            if not _may_have_row(store, folder):
                shutil.rmtree(store.data.workspaces / folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise from_os_error(error) from error
            raise


def create_with_files(
    store: Store, owner: User, folder: str, add_rows: AddRows, author: Author, work: Work[None]
) -> None:
    """Make a workspace together with its first change, which `work` plans.

    The change is made in the draft, and is recorded in the same commit as the workspace's own rows.
    """

    def commit(*statements: Statement) -> None:
        def add_rows_and_change(connection: Connection, workspace_id: str) -> None:
            add_rows(connection, workspace_id)
            execute_statements(connection, statements)

        publish(store, owner, folder, manifests.of_folders([NOTES]), add_rows_and_change)

    with drafting(store, folder) as draft:
        _fill(draft, None)
        with Jail(str(draft), store.settings) as jail:
            jail.root = store.root_of(folder)  # where the parsers and the index will look for its files
            unborn = UncommittedWorkspace(str(site_of(store, folder) / "intent"), commit)
            recorder = Recorder(store, workspace_id_for(folder), jail, "upload", author, unborn)
            run_change(jail, recorder, work)


def adopt_workspace(store: Store, owner: User, path: Path, add_rows: AddRows) -> None:
    """Make a workspace of an existing folder, where it lies. The caller vouches for the path."""
    (path / NOTES).mkdir(exist_ok=True)
    folder = path.name if path.parent == store.data.workspaces else str(path)
    _insert_rows(store, owner, folder, _scan(store, folder), add_rows)


@contextmanager
def drafting(store: Store, folder: str) -> Iterator[Path]:
    """Give an empty folder to fill for as long as it takes. Within the block, `publish` it under the name `folder`.

    The site around the draft stays until the rows are committed. So after a kill, `discard` knows what to delete.
    """
    try:
        with store.lock(folder):
            try:
                draft = site_of(store, folder) / _DRAFT
                draft.mkdir(parents=True)
                yield draft
            finally:
                with suppress(CarrelError, OSError):  # the clean-up tries again
                    discard(store, folder)
    except OSError as error:
        raise from_os_error(error) from error


def publish(store: Store, owner: User, folder: str, manifest: Manifest, add_rows: AddRows) -> None:
    """Move a draft into place, and commit its rows. What it holds must be durable, and as `manifest` says."""
    move_into_place(store, folder)
    _insert_rows(store, owner, folder, manifest, add_rows, workspace_id_for(folder))


def move_into_place(store: Store, folder: str) -> None:
    """The first half of `publish`, for a caller who commits the workspace's row itself."""
    with disk.open_folder(site_of(store, folder)) as site, disk.open_folder(store.data.workspaces) as parent:
        disk.rename_new(site, _DRAFT, parent, folder)
        disk.sync(parent)


def publish_as(
    store: Store, owner: User, drafted_as: str, names: Iterable[str], manifest: Manifest, add_rows: AddRows
) -> str:
    """`publish` a draft under the first free one of `names`, and return that."""
    with (
        disk.open_folder(site_of(store, drafted_as)) as site,
        disk.open_folder(store.data.workspaces) as parent,
    ):
        folder = _rename_to_free_name(store, site, _DRAFT, parent, names)
        try:
            disk.sync(parent)
            _insert_rows(store, owner, folder, manifest, add_rows)
        except BaseException:
            if not _may_have_row(store, folder):
                disk.rename_new(parent, folder, site, _DRAFT)  # where `drafting` discards it
            raise
    return folder


def workspace_id_for(folder: str) -> str:
    """The id of a drafted workspace: the folder `session-1-a` gives `ws_1_a`.

    It follows from the folder's name so that `discard` can find the history of a draft that has no row.
    """
    _, _, unique_part = folder.partition("-")
    return "ws_" + unique_part.replace("-", "_")


def lone_session_folder(session_id: str) -> str:
    """The name of the folder of a session that is in no case."""
    return session_id.replace("_", "-")


def site_of(store: Store, folder: str) -> Path:
    """The hidden folder in which the workspace `folder` is drafted."""
    return store.data.workspaces / (_SITE_PREFIX + folder)


def folder_drafted_in(site_name: str) -> str:
    return site_name.removeprefix(_SITE_PREFIX)


def abandoned_drafts(store: Store) -> Iterator[str]:
    """The folder names of the workspaces that a kill left half made.

    Each is locked until the next is taken, so `discard` it before that.
    """
    for name in os.listdir(store.data.workspaces):
        if name.startswith(_SITE_PREFIX):
            folder = folder_drafted_in(name)
            with suppress(BusyError), store.lock(folder, 0):
                if site_of(store, folder).exists():
                    yield folder


def discard(store: Store, folder: str) -> None:
    """Delete a draft's site and, if the draft did not become a workspace, all else of it. The caller holds its
    lock.
    """
    store.db.require_commits_ended()
    site = site_of(store, folder)
    if site.exists() and not _has_row(store, folder):
        disk.remove_path(store.data.history / workspace_id_for(folder))
        if not (site / _DRAFT).exists():  # it was moved into place already
            disk.remove_path(store.data.workspaces / folder)
    disk.remove_path(site)
    (store.data.locks / folder).unlink(missing_ok=True)


def _scan(store: Store, folder: str) -> Manifest:
    with Jail(store.root_of(folder), store.settings) as jail:
        return manifests.manifest_from_survey(jail, manifests.survey(jail), {})


def _insert_rows(
    store: Store,
    owner: User,
    folder: str,
    manifest: Manifest,
    add_rows: AddRows,
    workspace_id: str | None = None,
) -> None:
    """Commit the workspace's row, its inventory, and the rows of its case or session."""
    usage = Usage.of([item.state for item in manifest.values()])
    workspace_id = workspace_id or new_id("ws")
    row = {
        "id": workspace_id,
        "owner_id": owner.id,
        "folder": folder,
        "created_at": now_ms(),
        "bytes_used": usage.size,
        "files_used": usage.files,
        "folders_used": usage.folders,
        "last_change": 0,
    }
    with store.db.write() as connection:
        connection.execute(insert(workspaces), row)
        if list(manifest) != [NOTES]:  # a workspace with no inventory is taken to hold just that folder
            inventory = {
                "workspace_id": workspace_id,
                "change_id": 0,
                "manifest": manifests.pack_inventory(manifest),
            }
            connection.execute(insert(inventories), inventory)
        add_rows(connection, workspace_id)
    audit.note_workspace(owner.id, workspace_id)


def _fill(folder: Path, template: Path | None) -> None:
    """Give an empty folder what a new workspace starts with, durably."""
    (folder / NOTES).mkdir()
    if template is None:
        disk.sync_folder(folder)
    else:
        copy_template(template, folder)


def _rename_to_free_name(store: Store, site: int, draft: str, parent: int, names: Iterable[str]) -> str:
    """Give the draft the first of `names` that is free, and return that."""
    for name in names:
        if _has_row(store, name):  # a workspace in the trash keeps its name
            continue
        with suppress(FileExistsError):
            disk.rename_new(site, draft, parent, name)
            return name
    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))


def _has_row(store: Store, folder: str) -> bool:
    with store.db.read() as connection:
        return connection.scalar(select(workspaces.c.id).where(workspaces.c.folder == folder)) is not None


def _may_have_row(store: Store, folder: str) -> bool:
    """Whether a folder may be in use although making its workspace has failed.

    A commit can succeed and still fail on its way back. With the database out of reach, nobody can tell.
    """
    if folder.startswith(disk.TEMPORARY_PREFIX):
        return False
    try:
        store.db.require_commits_ended()
        return _has_row(store, folder)
    except CarrelError:
        return True
