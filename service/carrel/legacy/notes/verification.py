"""Comparing each migrated file with its row, and finding out what became of one that differs or is gone.

History tells a change that someone made through Carrel, which is fine, from loss or damage, which is a failure.
Start at `check_files`. Nothing here changes a file or the ledger.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select

from carrel import disk
from carrel.change.change_log import IS_MOVE, at_path
from carrel.change.paths import renamed, with_ancestors
from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.jail import Entry, Jail, kind_of
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.working_copy import KeyedNote
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace

FileStatus = Literal[
    "new",  # the row has no file yet
    "intact",  # the file is where it was written, and equals the row
    "moved",  # it equals the row, and was moved through Carrel
    "released",  # it was right, and was then edited or deleted through Carrel
    "missing",  # it is gone, and history does not say why
    "damaged",  # it differs, and history does not say why
    "unreachable",  # it or its workspace cannot be read
]

_HISTORY_DIGEST_CHARS = 32
_IS_LIVE = select(workspaces.c.id).where(
    workspaces.c.id == bindparam("id"), workspaces.c.deleted_at.is_(None)
)
_THROUGH_CARREL = "and history shows no such change through Carrel"
_CAUSES: dict[FileStatus, str] = {
    "new": "It has not been migrated, or it changed since. Run the migration again.",
    "missing": f"{{}} is missing, {_THROUGH_CARREL}. Run the migration again to write it anew.",
    "damaged": f"{{}} differs from its row, {_THROUGH_CARREL}. Rename the file and run the migration again.",
}


class FileVerdict(NamedTuple):
    status: FileStatus
    trouble: str = ""
    """Why it is unreachable."""


_NEW = FileVerdict("new")
_INTACT = FileVerdict("intact")
_RELEASED = FileVerdict("released")


class CheckedNote(NamedTuple):
    """A note, with its entry in the ledger and the status of its file."""

    keyed: KeyedNote
    entry: LedgerEntry | None
    status: FileStatus
    trouble: str = ""

    @property
    def is_sound(self) -> bool:
        """Whether it counts as verified."""
        return self.status in ("intact", "moved", "released")

    @property
    def cause(self) -> str:
        """Why it does not verify."""
        where = self.entry and f"{self.entry.path} in workspace {self.entry.workspace_id}"
        return self.keyed.note.refusal or self.trouble or _CAUSES[self.status].format(where)


def check_files(
    store: Store, batch: list[KeyedNote], entries: Mapping[str, LedgerEntry]
) -> list[CheckedNote]:
    """Read each note's file, and compare it with the row. `entries` are the ledger's, by the note's key."""
    sizes = {keyed.note.digest: keyed.note.size for keyed in batch} if entries else {}
    verdicts = file_statuses(store, entries.values(), sizes)
    checks = []
    for keyed in batch:
        status, trouble = verdicts.get(keyed.key, _NEW)
        entry = None if status == "new" else entries[keyed.key]
        checks.append(CheckedNote(keyed, entry, status, trouble))
    return checks


def file_statuses(
    store: Store, entries: Iterable[LedgerEntry], sizes: Mapping[str, int]
) -> dict[str, FileVerdict]:
    """What became of each entry's file, by the entry's key.

    `sizes` has the size of the content with each digest, where that is known. A file of another size is not read.
    """
    verdicts: dict[str, FileVerdict] = {}
    by_folder = defaultdict[tuple[str, str], list[LedgerEntry]](list)
    for entry in entries:
        if entry.stage == "released":
            verdicts[entry.key] = _RELEASED
        else:
            by_folder[entry.workspace_id, entry.folder].append(entry)
    for (workspace_id, folder), in_folder in by_folder.items():
        if not is_live(store, workspace_id):  # only Carrel trashes or purges a workspace
            for entry in in_folder:
                verdicts[entry.key] = _RELEASED if entry.stage == "verified" else _NEW
            continue
        try:
            verdicts |= _check_folder(owners_workspace(store, workspace_id), folder, in_folder, sizes)
        except CarrelError as error:
            unreachable = FileVerdict("unreachable", f"Workspace {workspace_id}: {error.detail} {error.hint}")
            verdicts |= {entry.key: unreachable for entry in in_folder}
    return verdicts


def is_live(store: Store, workspace_id: str) -> bool:
    """Whether the workspace exists, and is not in the trash."""
    return store.db.direct((_IS_LIVE, {"id": workspace_id})) is not None


def was_recorded(workspace: Workspace, entry: LedgerEntry) -> bool:
    """Whether history has the note's arrival at its path."""
    last = workspace.log().last(at_path(entry.path))
    return last is not None and last.digest == as_in_history(entry.digest)


def as_in_history(digest: str) -> str:
    """A SHA-256 from the ledger, cut to the length that history stores."""
    return digest[:_HISTORY_DIGEST_CHARS]


def _check_folder(
    workspace: Workspace, folder: str, entries: list[LedgerEntry], sizes: Mapping[str, int]
) -> dict[str, FileVerdict]:
    verdicts = {}
    with workspace.open() as jail, jail.locate_exactly(f"{folder}/_") as inside:
        for entry in entries:
            size = sizes.get(entry.digest)
            try:
                if not inside.missing and _compare(inside.folder, entry.name, entry.digest, size) == "intact":
                    verdicts[entry.key] = _INTACT
                    continue
                with workspace.locked():  # a change under way is not in history yet
                    verdicts[entry.key] = FileVerdict(_trace(workspace, jail, entry, size))
            except OSError as error:
                verdicts[entry.key] = FileVerdict(
                    "unreachable", f"{entry.path} cannot be read: {error.strerror}."
                )
    return verdicts


def _trace(workspace: Workspace, jail: Jail, entry: LedgerEntry, size: int | None) -> FileStatus:
    """Follow a note through history, from one move to the next.

    History has the version that each change found, and so is proof that the copy was right when someone
    edited, moved or deleted it.
    """
    status_at_own_path = _compare_at(jail, entry.path, entry.digest, size)
    if status_at_own_path == "intact":
        return "intact"
    log = workspace.log()
    digest = as_in_history(entry.digest)
    has_this_content = (changes.c.digest == digest) | (changes.c.old_digest == digest)
    path = entry.path
    since = 0
    while True:
        change = log.last(at_path(path), changes.c.id > since, has_this_content)
        if change:
            since = change.id
        if (
            change is None or change.digest == digest
        ):  # it has not changed there, but its folder may have moved
            *folders, _ = with_ancestors(path)
            change = log.first(
                at_path(*folders), changes.c.id > since, IS_MOVE, changes.c.destination.is_not(None)
            )
        if change is None or change.user_name is None:  # nobody changed it through Carrel
            return status_at_own_path
        if change.destination is None:
            is_correction = change.action == "migrate"  # which is no user's wish
            return status_at_own_path if is_correction else "released"
        path = renamed(path, change.path, change.destination)
        since = change.id
        if _compare_at(jail, path, entry.digest, size) == "intact":
            return "moved"


def _compare_at(jail: Jail, path: str, digest: str, size: int | None) -> FileStatus:
    try:
        with jail.locate_exactly(path) as location:
            return _compare(location.folder, location.name, digest, size) if location.kind else "missing"
    except CarrelError:  # something else has taken a folder's place
        return "missing"


def _compare(folder: int, name: str, digest: str, size: int | None) -> FileStatus:
    """Whether the file is intact, missing or damaged, given the digest and the size that it should have."""
    try:
        status = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return "missing"
    if kind_of(status) != "file":
        return "damaged"
    found = hashlib.sha256()
    with Entry(folder, name, name, "file").open_file() as file:
        if size is not None and file.stat.st_size != size:
            return "damaged"
        for chunk in disk.read_chunks(file.fd, 0, file.stat.st_size):
            found.update(chunk)
    return "intact" if found.hexdigest() == digest else "damaged"
