"""The faults of one workspace. Mend each before taking the next: some are yielded under its lock."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select, update

from carrel.change.content_reader import ContentReader, split_parts
from carrel.change.quota import count_usage
from carrel.change.recorder import recover
from carrel.db.schema import checkpoints, contents, workspaces
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.states import FOLDER, examine
from carrel.history.outside_changes import Inventory, reconcile
from carrel.jail import NOTES, Entry, Jail, walk
from carrel.maintenance.data_folders import folder_of
from carrel.maintenance.doctor.findings import Fault
from carrel.maintenance.doctor.leftovers import leftovers_below
from carrel.operations.write import decode, give_header
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace
from carrel.workspaces.trash import move_folder, place_in_trash


def faults_of(store: Store, workspace_id: str) -> Iterator[Fault]:
    with store.lock(workspace_id):  # so that no change under way is taken for a fault
        with store.db.read() as connection:
            row = connection.execute(select(workspaces).where(workspaces.c.id == workspace_id)).first()
        if row is None:
            return
        folder = folder_of(store, row)
        recover(store, row.id, str(folder))
        yield from _of_kept_content(ContentReader(store, row.id))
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


def _of_kept_content(kept: ContentReader) -> Iterator[Fault]:
    folder, used, files = Path(kept.folder), kept.packs(), kept.files()
    if folder.is_dir():
        yield from leftovers_below(folder)
    for name in sorted(files - used):
        detail = "No version uses this kept content."
        yield Fault("leftover", folder / name, detail, "Delete it.", (folder / name).unlink)
    for name in sorted(used - files):
        detail, remedy = "This file of kept content is missing.", "Stop counting the versions in it as kept."
        yield Fault("missing_version", folder / name, detail, remedy, partial(_forget, kept, name))
    for name, size in _spare_copies(kept):
        if name in files and (folder / name).stat().st_size < size:
            detail, remedy = "This spare copy was cut short, as by a power cut.", "Delete it."
            yield Fault("missing_version", folder / name, detail, remedy, partial(_discard, kept, name))


def _spare_copies(kept: ContentReader) -> Sequence[Any]:
    """Each one's pack, and the size that it should have."""
    query = select(contents.c.pack, contents.c.size).where(kept.own, contents.c.spare)
    with kept.store.db.read() as connection:
        return connection.execute(query.order_by(contents.c.pack)).all()


def _discard(kept: ContentReader, pack: str) -> None:
    _forget(kept, pack)
    Path(kept.folder, pack).unlink()


def _forget(kept: ContentReader, pack: str) -> None:
    """All that was in a pack, and all that is made of it."""
    with kept.store.db.write() as connection:
        wholes = defaultdict[str, list[str]](list)
        for digest, parts in connection.execute(select(*contents.c["digest", "parts"]).where(kept.own)):
            for part in split_parts(parts):
                wholes[part].append(digest)
        lost = list(connection.scalars(select(contents.c.digest).where(kept.own, contents.c.pack == pack)))
        for digest in lost:  # which grows meanwhile
            connection.execute(delete(contents).where(kept.own, contents.c.digest == digest))
            lost += wholes.pop(digest, ())
        # So that the next checkpoint keeps it again.
        connection.execute(
            update(checkpoints).where(checkpoints.c.workspace_id == kept.workspace_id).values(signature=None)
        )


def _of_records(workspace: Workspace) -> Iterator[Fault]:
    store, root, inventory = workspace.store, Path(workspace.root), Inventory(workspace)
    counts = select(workspaces.c.bytes_used, workspaces.c.files_used).where(workspaces.c.id == workspace.id)
    inventory.unrecorded()  # the slow look, with no lock held. The second reads only what changed
    with workspace.locked(), workspace.open() as jail:
        unrecorded, (size, files, _) = inventory.unrecorded(), count_usage(jail)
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
    workspace.change("outside", lambda plan: plan.journal.set_usage(count_usage(plan.jail)))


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
            return notes.split_header(decode(jail, found)[0])[0] is None
    return False


def _add_header(workspace: Workspace, path: str) -> None:
    workspace.change("edit", lambda plan: give_header(plan.view, plan, path))


def _make_notes_folder(workspace: Workspace) -> None:
    workspace.change("mkdir", lambda plan: plan.node(NOTES) or plan.put(NOTES, FOLDER))
