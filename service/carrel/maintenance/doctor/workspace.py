"""The faults of one workspace. Mend each before taking the next: some are yielded under its lock."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select

from carrel.db.schema import contents, workspaces
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.changing.journal import examine
from carrel.files.changing.placing import place_folder
from carrel.files.changing.writing import decode, give_header
from carrel.history.inventory import Inventory, reconcile
from carrel.jail import NOTES, Entry, Jail, walk
from carrel.maintenance.data_folders import folder_of
from carrel.maintenance.doctor.findings import Fault
from carrel.maintenance.doctor.leftovers import leftovers_below
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace
from carrel.workspaces.recorder import count_usage
from carrel.workspaces.trash import move_folder, place_in_trash


def faults_of(store: Store, workspace_id: str) -> Iterator[Fault]:
    with store.lock(workspace_id):  # so that no change under way is taken for a fault
        with store.db.read() as connection:
            row = connection.execute(select(workspaces).where(workspaces.c.id == workspace_id)).first()
        if row is None:
            return
        folder = folder_of(store, row)
        yield from _of_kept_versions(store, row.id)
        if not folder.is_dir():
            yield _missing(store, row)
            return
        yield from leftovers_below(folder)
        if row.deleted_at is not None:
            yield from _of_deleted(store, row, folder)
            return
        workspace = owners_workspace(store, row.id)
    yield from _of_records(workspace)
    yield from _of_notes(workspace)


def _missing(store: Store, row: Any) -> Fault:
    root = store.root_of(row.folder)
    if row.deleted_at is None:
        remedy = "Mount its disk or put the folder back, as from a backup. To give it up, delete its case or session."
        return Fault("missing_folder", Path(root), f"The folder of workspace {row.id} is missing.", remedy)
    detail = f"The folder of the deleted workspace {row.id} is missing."
    remedy = f"Put it back, or run `carrel trash purge {row.id}`."
    return Fault("missing_folder", place_in_trash(store, row.id, root), detail, remedy)


def _of_deleted(store: Store, row: Any, folder: Path) -> Iterator[Fault]:
    if folder != (trashed := place_in_trash(store, row.id, store.root_of(row.folder))):
        detail = "It was deleted, but did not reach the trash."
        yield Fault(
            "unfinished_delete", folder, detail, "Move it there.", partial(move_folder, folder, trashed)
        )


def _of_kept_versions(store: Store, workspace_id: str) -> Iterator[Fault]:
    folder, own = store.data.history / workspace_id, contents.c.workspace_id == workspace_id
    with store.db.read() as connection:
        listed = set(connection.scalars(select(contents.c.version).where(own, contents.c.data.is_(None))))
    if folder.is_dir():
        yield from leftovers_below(folder)

    def forget(version: str) -> None:
        with store.db.write() as connection:
            connection.execute(delete(contents).where(own, contents.c.version == version))

    for version in sorted(listed - set(os.listdir(folder) if folder.is_dir() else ())):
        detail, remedy = "This kept version's file is missing.", "Stop counting it as kept."
        yield Fault("missing_version", folder / version, detail, remedy, partial(forget, version))


def _of_records(workspace: Workspace) -> Iterator[Fault]:
    store, root, inventory = workspace.store, Path(workspace.root), Inventory(workspace)
    counts = select(workspaces.c.bytes_used, workspaces.c.files_used).where(workspaces.c.id == workspace.id)
    inventory.unrecorded()  # the slow look, with no lock held. The second reads only what changed
    with store.lock(workspace.id), workspace.open() as jail:
        unrecorded, (size, files) = inventory.unrecorded(), count_usage(jail)
        with store.db.read() as connection:
            counted = connection.execute(counts).one()
    if unrecorded:
        detail = (
            f"History lacks changes to {len(unrecorded)} of its paths, such as {quoted(unrecorded[0].path)}."
        )
        remedy = "Record them as another program's."
        yield Fault("unrecorded_changes", root, detail, remedy, partial(reconcile, workspace))
    if (size, files) != tuple(counted):
        detail = (
            f"The quota counts {counted[1]} files and {counted[0]} bytes, and there are {files} and {size}."
        )
        yield Fault("wrong_count", root, detail, "Correct the counts.", partial(_recount, workspace))


def _recount(workspace: Workspace) -> None:
    with workspace.change("outside") as (jail, journal):
        journal.set_usage(*count_usage(jail))


def _of_notes(workspace: Workspace) -> Iterator[Fault]:
    root = Path(workspace.root)
    with workspace.open() as jail, jail.locate_exactly(NOTES) as folder:
        kind = folder.kind
        entries = walk(folder, on_error=lambda path, error: None) if kind == "directory" else ()
        bare = [entry.path for entry in entries if _lacks_header(jail, entry)]
    if kind is None:
        detail = "The workspace has no folder for notes."
        yield Fault(
            "missing_folder", root / NOTES, detail, "Make it.", partial(_make_notes_folder, workspace)
        )
    for path in bare:
        detail, remedy = "This note has no description header.", "Add one. History keeps the note as it was."
        yield Fault("note_without_header", root / path, detail, remedy, partial(_add_header, workspace, path))


def _lacks_header(jail: Jail, entry: Entry) -> bool:
    """A `.md` that is no text, or is too large to edit, is no note."""
    if entry.kind == "file" and notes.is_note(entry.path):
        with suppress(CarrelError, OSError), examine(entry) as found:
            return notes.split_header(decode(jail, found, entry.path)[0])[0] is None
    return False


def _add_header(workspace: Workspace, path: str) -> None:
    with workspace.change("edit") as (jail, journal):
        give_header(jail, journal, path)


def _make_notes_folder(workspace: Workspace) -> None:
    with workspace.change("mkdir") as (jail, journal), jail.locate_exactly(NOTES) as location:
        if location.kind is None:
            place_folder(journal, location)
