"""The doctor's checks of one workspace: its folder, its kept content, its history and quota, and its notes.

Start at `faults_of`.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import delete, select, update

from carrel.change.content_reader import ContentReader, split_parts
from carrel.change.plan import Plan
from carrel.change.quota import count_usage
from carrel.change.recovery import recover
from carrel.db.own_limits import limits_of
from carrel.db.rows import all_rows, columns_for, each_row
from carrel.db.schema import checkpoints, contents, workspaces
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.states import FOLDER, examine
from carrel.history.outside_changes import Inventory, reconcile
from carrel.jail import NOTES, Entry, Jail, walk
from carrel.maintenance.data_folders import WorkspaceFolder, find_workspace, folder_of
from carrel.maintenance.doctor.findings import Fault
from carrel.maintenance.doctor.leftovers import leftovers_below
from carrel.operations.save import give_header
from carrel.operations.text_files import decode_reversibly
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace
from carrel.workspaces.folder_move import move_folder
from carrel.workspaces.trash import place_in_trash


class _SpareCopy(NamedTuple):
    pack: str
    size: int


class _ContentParts(NamedTuple):
    digest: str
    parts: bytes | None


class _QuotaCounts(NamedTuple):
    bytes_used: int
    files_used: int


def faults_of(store: Store, workspace_id: str) -> Iterator[Fault]:
    """Yield the workspace's faults. Mend each before taking the next: some are yielded under its lock."""
    with store.lock(workspace_id):  # so that no change under way is taken for a fault
        with store.db.read() as connection:
            row = find_workspace(connection, workspace_id)
        if row is None:
            return
        folder = folder_of(store, row)
        recover(store, row.id, str(folder))
        is_on_hold = limits_of(store.db, row.id).hold
        yield from _unless_on_hold(is_on_hold, _kept_content_faults(ContentReader(store, row.id)))
        if not folder.is_dir():
            yield _missing_folder_fault(store, row)
            return
        yield from _unless_on_hold(is_on_hold, leftovers_below(folder))
        if row.deleted_at is not None:
            yield from _trash_faults(store, row, folder)
            return
        workspace = owners_workspace(store, row.id)
    yield from _history_and_quota_faults(workspace)
    yield from _note_faults(workspace)


def _unless_on_hold(is_on_hold: bool, faults: Iterator[Fault]) -> Iterator[Fault]:
    """Pass on faults that are mended by deleting something. Under a hold they are only reported."""
    for fault in faults:
        if is_on_hold:
            yield fault._replace(remedy="It stays as it is while the workspace is on hold.", mend=None)
        else:
            yield fault


def _missing_folder_fault(store: Store, row: WorkspaceFolder) -> Fault:
    root = store.root_of(row.folder)
    if row.deleted_at is None:
        remedy = "Mount its disk or put the folder back, as from a backup. To give it up, delete its case or session."
        return Fault("missing_folder", Path(root), f"The folder of workspace {row.id} is missing.", remedy)
    detail = f"The folder of the deleted workspace {row.id} is missing."
    remedy = f"Put it back, or run `carrel trash purge {row.id}`."
    return Fault("missing_folder", place_in_trash(store, row.id, root), detail, remedy)


def _trash_faults(store: Store, row: WorkspaceFolder, folder: Path) -> Iterator[Fault]:
    in_trash = place_in_trash(store, row.id, store.root_of(row.folder))
    if folder != in_trash:
        detail = "It was deleted, but did not reach the trash."
        yield Fault(
            "unfinished_delete", folder, detail, "Move it there.", partial(move_folder, folder, in_trash)
        )


def _kept_content_faults(kept: ContentReader) -> Iterator[Fault]:
    """Compare the pack files that hold a workspace's earlier versions with those that the database names."""
    folder = Path(kept.folder)
    in_database = kept.packs()
    on_disk = kept.files()
    if folder.is_dir():
        yield from leftovers_below(folder)
    for name in sorted(on_disk - in_database):
        detail = "No version uses this kept content."
        yield Fault("leftover", folder / name, detail, "Delete it.", (folder / name).unlink)
    for name in sorted(in_database - on_disk):
        detail = "This file of kept content is missing."
        remedy = "Stop counting the versions in it as kept."
        yield Fault("missing_version", folder / name, detail, remedy, partial(_forget_pack, kept, name))
    for spare in _spare_copies(kept):
        path = folder / spare.pack
        if spare.pack in on_disk and path.stat().st_size < spare.size:
            detail = "This spare copy was cut short, as by a power cut."
            yield Fault(
                "missing_version", path, detail, "Delete it.", partial(_discard_pack, kept, spare.pack)
            )


def _spare_copies(kept: ContentReader) -> list[_SpareCopy]:
    query = select(*columns_for(_SpareCopy, contents)).where(kept.own, contents.c.spare)
    with kept.store.db.read() as connection:
        return all_rows(_SpareCopy, connection.execute(query.order_by(contents.c.pack)))


def _discard_pack(kept: ContentReader, pack: str) -> None:
    _forget_pack(kept, pack)
    Path(kept.folder, pack).unlink()


def _forget_pack(kept: ContentReader, pack: str) -> None:
    """Delete the rows of all content that was in a pack, and of all content that is made of that."""
    with kept.store.db.write() as connection:
        wholes = defaultdict[str, list[str]](list)
        query = select(*columns_for(_ContentParts, contents)).where(kept.own)
        for row in each_row(_ContentParts, connection.execute(query)):
            for part in split_parts(row.parts):
                wholes[part].append(row.digest)
        lost = list(connection.scalars(select(contents.c.digest).where(kept.own, contents.c.pack == pack)))
        for digest in lost:  # which grows meanwhile
            connection.execute(delete(contents).where(kept.own, contents.c.digest == digest))
            lost += wholes.pop(digest, ())
        # So that the next checkpoint keeps it again.
        connection.execute(
            update(checkpoints).where(checkpoints.c.workspace_id == kept.workspace_id).values(signature=None)
        )


def _history_and_quota_faults(workspace: Workspace) -> Iterator[Fault]:
    root = Path(workspace.root)
    inventory = Inventory(workspace)
    query = select(*columns_for(_QuotaCounts, workspaces)).where(workspaces.c.id == workspace.id)
    inventory.unrecorded()  # the slow scan, with no lock held. The second reads only what changed
    with workspace.locked(), workspace.open() as jail:
        unrecorded = inventory.unrecorded()
        usage = count_usage(jail)
        with workspace.store.db.read() as connection:
            counted = _QuotaCounts._make(connection.execute(query).one())
    if unrecorded:
        example = quoted(unrecorded[0].path)
        detail = f"History lacks changes to {len(unrecorded)} of its paths, such as {example}."
        remedy = "Record them as another program's."
        yield Fault("unrecorded_changes", root, detail, remedy, partial(reconcile, workspace))
    if usage.size != counted.bytes_used or usage.files != counted.files_used:
        detail = (
            f"The quota counts {counted.files_used} files and {counted.bytes_used} bytes, "
            f"and there are {usage.files} and {usage.size}."
        )
        yield Fault("wrong_count", root, detail, "Correct the counts.", partial(_recount, workspace))


def _recount(workspace: Workspace) -> None:
    workspace.change("outside", lambda plan: plan.recorder.set_usage(count_usage(plan.jail)))


def _note_faults(workspace: Workspace) -> Iterator[Fault]:
    root = Path(workspace.root)
    with workspace.open() as jail, jail.locate_exactly(NOTES) as folder:
        kind = folder.kind
        entries = walk(folder, on_error=lambda path, error: None) if kind == "directory" else ()
        without_header = [entry.path for entry in entries if _lacks_header(jail, entry)]
    if kind is None:
        detail = "The workspace has no folder for notes."
        yield Fault(
            "missing_folder", root / NOTES, detail, "Make it.", partial(_make_notes_folder, workspace)
        )
    for path in without_header:
        detail = "This note has no description header."
        remedy = "Add one. History keeps the note as it was."
        yield Fault("note_without_header", root / path, detail, remedy, partial(_add_header, workspace, path))


def _lacks_header(jail: Jail, entry: Entry) -> bool:
    """Whether it is a note with no description header. A `.md` that is no text, or too large to edit, is no note."""
    if entry.kind == "file" and notes.is_note(entry.path):
        with suppress(CarrelError, OSError), examine(entry) as found:
            text, *_ = decode_reversibly(jail, found)
            header, *_ = notes.split_header(text)
            return header is None
    return False


def _add_header(workspace: Workspace, path: str) -> None:
    workspace.change("edit", lambda plan: give_header(plan.view, plan, path))


def _make_notes_folder(workspace: Workspace) -> None:
    def work(plan: Plan) -> None:
        if plan.node(NOTES) is None:
            plan.put(NOTES, FOLDER)

    workspace.change("mkdir", work)
