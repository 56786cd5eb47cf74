"""Making a workspace: its folder and its row, both or neither."""

import errno
import itertools
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, insert, select

from carrel import disk
from carrel.accounts.users import User
from carrel.change.quota import Usage
from carrel.change.recorder import Author, Recorder, Unborn
from carrel.change.run import Work, run_change
from carrel.clock import now_ms
from carrel.datadir import bundled
from carrel.db.database import execute_statements
from carrel.db.schema import inventories, workspaces
from carrel.db.stored_values import new_id
from carrel.errors import CarrelError, from_os_error
from carrel.files import manifests
from carrel.files.manifests import Manifest
from carrel.jail import NOTES, Jail
from carrel.queues import BusyError
from carrel.store import Store

_SLUG_CHARS = 80
_SITE, _DRAFT = f"{disk.TEMPORARY_PREFIX}making-", "draft"
_PLACEHOLDER = ".gitkeep"  # git and wheels hold no empty folder
# Letters that Unicode does not take apart into a plain letter and an accent.
_FOLDED = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"})

AddRows = Callable[[Connection, str], None]
"""Inserts the case or session that a new workspace is for, given the workspace's id."""


def folded(text: str) -> str:
    """In lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_FOLDED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def slug(title: str) -> str:
    return re.sub("[^a-z0-9]+", "-", folded(title)).strip("-")[:_SLUG_CHARS].rstrip("-") or "case"


def case_folders(title: str, ms: int) -> Iterator[str]:
    """The name of a case's folder, and those to try if it is taken."""
    return (f"{slug(title)}-{later}" for later in itertools.count(ms))


def template_dir(store: Store) -> Path:
    template = store.settings.template_dir or bundled("case-folder-template")
    if not template.is_dir():
        raise CarrelError(
            "unavailable",
            "The case template is not a folder.",
            "Ask the operator to correct CARREL_TEMPLATE_DIR.",
        )
    return template


def create_workspace(
    store: Store, owner: User, names: Iterable[str], template: Path | None, add: AddRows
) -> None:
    """Build the folder under a hidden name, give it the first free one of `names`, and commit the rows."""
    folder = disk.temporary_name()
    with store.db.fence(folder):
        try:
            _build(store.data.workspaces / folder, template)
            with disk.open_folder(store.data.workspaces) as parent:
                folder = next(name for name in names if _claim(store, parent, folder, name))
                disk.sync(parent)
            _insert(store, owner, folder, _stock_of(store, folder), add)
        except BaseException as error:
            if not _may_have_row(store, folder):
                shutil.rmtree(store.data.workspaces / folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise from_os_error(error) from error
            raise


def create_with_files(
    store: Store, owner: User, folder: str, add: AddRows, author: Author, work: Work[None]
) -> None:
    """A workspace with its first change, which is made in the draft and recorded with the workspace's own rows."""

    def commit(*steps: Any) -> None:
        def add_all(connection: Connection, workspace_id: str) -> None:
            add(connection, workspace_id)
            execute_statements(connection, steps)

        publish(store, owner, folder, manifests.of_folders([NOTES]), add_all)

    with drafting(store, folder) as draft:
        _build_in(draft, None)
        with Jail(str(draft), store.settings) as jail:
            jail.root = store.root_of(folder)  # where the parsers and the index will look for its files
            unborn = Unborn(str(site_of(store, folder) / "intent"), commit)
            run_change(jail, Recorder(store, _id_of_drafted(folder), jail, "upload", author, unborn), work)


def adopt_workspace(store: Store, owner: User, path: Path, add: AddRows) -> None:
    """Take over a folder where it lies. The caller vouches for the path."""
    (path / NOTES).mkdir(exist_ok=True)
    folder = path.name if path.parent == store.data.workspaces else str(path)
    _insert(store, owner, folder, _stock_of(store, folder), add)


@contextmanager
def drafting(store: Store, folder: str) -> Iterator[Path]:
    """An empty folder to fill for as long as it takes, and to `publish` under this new name within the block.

    The hidden folder round it stays until the rows are committed. So after a kill, `discard` knows what to delete.
    """
    try:
        with store.lock(folder):
            try:
                (draft := site_of(store, folder) / _DRAFT).mkdir(parents=True)
                yield draft
            finally:
                with suppress(CarrelError, OSError):  # the clean-up tries again
                    discard(store, folder)
    except OSError as error:
        raise from_os_error(error) from error


def publish(store: Store, owner: User, folder: str, manifest: Manifest, add: AddRows) -> None:
    """What is in the draft must be durable, and as `manifest` says."""
    with disk.open_folder(site_of(store, folder)) as site, disk.open_folder(store.data.workspaces) as parent:
        disk.rename_new(site, _DRAFT, parent, folder)
        disk.sync(parent)
    _insert(store, owner, folder, manifest, add, _id_of_drafted(folder))


def _id_of_drafted(folder: str) -> str:
    """It follows from the folder's name, which is its session's id, so that `discard` finds its history."""
    return "ws_" + folder.partition("-")[2].replace("-", "_")


def site_of(store: Store, folder: str) -> Path:
    return store.data.workspaces / (_SITE + folder)


def abandoned(store: Store) -> Iterator[str]:
    """The names that a kill left half made. `discard` each before taking the next."""
    for name in sorted(os.listdir(store.data.workspaces)):
        if name.startswith(_SITE):
            with suppress(BusyError), store.lock(folder := name.removeprefix(_SITE), 0):
                if site_of(store, folder).exists():
                    yield folder


def discard(store: Store, folder: str) -> None:
    """Delete all of a draft that did not become a workspace. The caller holds its lock."""
    store.db.require_commits_ended()
    site = site_of(store, folder)
    if site.exists() and not _has_row(store, folder):
        disk.remove_path(store.data.history / _id_of_drafted(folder))
        if not (site / _DRAFT).exists():
            disk.remove_path(store.data.workspaces / folder)
    disk.remove_path(site)
    (store.data.locks / folder).unlink(missing_ok=True)


def _stock_of(store: Store, folder: str) -> Manifest:
    with Jail(store.root_of(folder), store.settings) as jail:
        return manifests.take_stock(jail, manifests.survey(jail), {})


def _insert(
    store: Store, owner: User, folder: str, manifest: Manifest, add: AddRows, workspace_id: str | None = None
) -> None:
    size, files, folders = Usage.of([item.state for item in manifest.values()])
    workspace_id = workspace_id or new_id("ws")
    row = {"id": workspace_id, "owner_id": owner.id, "folder": folder, "created_at": now_ms()}
    with store.db.write() as connection:
        connection.execute(
            insert(workspaces),
            {**row, "bytes_used": size, "files_used": files, "folders_used": folders, "last_change": 0},
        )
        if list(manifest) != [NOTES]:  # which is what having no inventory means
            inventory = {
                "workspace_id": workspace_id,
                "change_id": 0,
                "manifest": manifests.pack_inventory(manifest),
            }
            connection.execute(insert(inventories), inventory)
        add(connection, workspace_id)


def _build(target: Path, template: Path | None) -> None:
    target.mkdir()
    _build_in(target, template)


def _build_in(target: Path, template: Path | None) -> None:
    (target / NOTES).mkdir()
    if template is not None:
        _copy_template(template, target)
    disk.sync_folder(target)


def _copy_template(source: Path, target: Path) -> None:
    for entry in os.scandir(source):
        copy = target / entry.name
        if entry.is_symlink():
            copy.symlink_to(os.readlink(entry))
        elif entry.is_dir():
            copy.mkdir(exist_ok=True)
            _copy_template(Path(entry), copy)
            disk.sync_folder(copy)
        elif entry.is_file() and entry.name != _PLACEHOLDER:
            with open(entry, "rb") as original, open(copy, "xb") as file:
                shutil.copyfileobj(original, file)
                os.fchmod(file.fileno(), entry.stat().st_mode & 0o777 | 0o200)  # a template may be read-only
                file.flush()
                disk.sync(file.fileno())


def _claim(store: Store, parent: int, draft: str, name: str) -> bool:
    if _has_row(store, name):  # one in the trash keeps its name
        return False
    try:
        disk.rename_new(parent, draft, parent, name)
    except OSError as error:
        if error.errno != errno.EEXIST:
            raise
        return False
    return True


def _has_row(store: Store, folder: str) -> bool:
    with store.db.read() as connection:
        return connection.scalar(select(workspaces.c.id).where(workspaces.c.folder == folder)) is not None


def _may_have_row(store: Store, folder: str) -> bool:
    """A commit can fail on its way back. Then the folder is in use, and with no database nobody can tell."""
    if folder.startswith(disk.TEMPORARY_PREFIX):
        return False
    try:
        store.db.require_commits_ended()
        return _has_row(store, folder)
    except CarrelError:
        return True
