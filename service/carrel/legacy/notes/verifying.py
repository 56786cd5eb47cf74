"""What became of each row's file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select

from carrel import disk
from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.jail import NOTES, Entry, Jail, kind_of
from carrel.legacy.notes import ledger
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.rows import Note
from carrel.legacy.notes.working_copy import KeyedNote
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace
from carrel.workspaces.change_log import IS_MOVE, at_path, renamed, with_ancestors

Fate = Literal["new", "intact", "moved", "released", "missing", "damaged", "unreachable"]

_IS_LIVE = select(workspaces.c.id).where(
    workspaces.c.id == bindparam("id"), workspaces.c.deleted_at.is_(None)
)
_THROUGH_CARREL = "and history shows no such change through Carrel"
_CAUSES: dict[Fate, str] = {
    "new": "It has not been migrated, or it changed since. Run the migration again.",
    "missing": f"{{}} is missing, {_THROUGH_CARREL}. Run the migration again to write it anew.",
    "damaged": f"{{}} differs from its row, {_THROUGH_CARREL}. Rename the file and run the migration again.",
}


class Checked(NamedTuple):
    keyed: KeyedNote
    entry: LedgerEntry | None
    fate: Fate
    trouble: str = ""

    @property
    def cause(self) -> str:
        """Why it does not verify."""
        where = self.entry and f"{self.entry.path} in workspace {self.entry.workspace_id}"
        return self.keyed.note.refusal or self.trouble or _CAUSES[self.fate].format(where)


def check(store: Store, batch: list[KeyedNote]) -> list[Checked]:
    """Read each note's file, and compare it with the row. Nothing is changed."""
    entries, by_workspace = ledger.entries(store, batch), defaultdict(list)
    checked: dict[str, Checked] = {}
    for keyed in batch:
        entry = entries.get(keyed.key)
        if entry is None or entry.stage == "released":
            checked[keyed.key] = Checked(keyed, entry, "released" if entry else "new")
        else:
            by_workspace[entry.workspace_id].append(keyed)
    for workspace_id, notes in by_workspace.items():
        checked |= {one.keyed.key: one for one in _check_in(store, workspace_id, notes, entries)}
    return [checked[keyed.key] for keyed in batch]


def was_recorded(workspace: Workspace, path: str, note: Note) -> bool:
    """Whether history has the note's arrival at this path."""
    last = workspace.log().last(at_path(path))
    return last is not None and last.digest == digest_of(note)


def _check_in(
    store: Store, workspace_id: str, notes: list[KeyedNote], entries: Mapping[str, LedgerEntry]
) -> Iterable[Checked]:
    if store.db.direct((_IS_LIVE, {"id": workspace_id})) is None:  # only Carrel trashes or purges a workspace
        return [
            Checked(one, entries[one.key], "released")
            if entries[one.key].stage == "verified"
            else Checked(one, None, "new")
            for one in notes
        ]
    try:
        return list(_check_files(owners_workspace(store, workspace_id), notes, entries))
    except CarrelError as error:
        trouble = f"Workspace {workspace_id}: {error.detail} {error.hint}"
        return [Checked(one, entries[one.key], "unreachable", trouble) for one in notes]


def _check_files(
    workspace: Workspace, notes: list[KeyedNote], entries: Mapping[str, LedgerEntry]
) -> Iterator[Checked]:
    with workspace.open() as jail, jail.locate_exactly(f"{NOTES}/_") as inside:
        for keyed in notes:
            entry = entries[keyed.key]
            try:
                if not inside.missing and _compare(inside.folder, entry.name, keyed.note) == "intact":
                    yield Checked(keyed, entry, "intact")
                    continue
                with workspace.locked():  # a change under way is not in history yet
                    fate = _trace(workspace, jail, entry.path, keyed.note)
                yield Checked(keyed, entry, fate)
            except OSError as error:
                yield Checked(keyed, entry, "unreachable", f"{entry.path} cannot be read: {error.strerror}.")


def _trace(workspace: Workspace, jail: Jail, path: str, note: Note) -> Fate:
    """Follow a note through history. That has the version which each change found, and so is proof
    that the copy was right when someone edited, moved or deleted it."""
    log, digest = workspace.log(), digest_of(note)
    concerns = (changes.c.digest == digest) | (changes.c.old_digest == digest)
    at_first, since = None, 0
    while True:
        fate = _compare_at(jail, path, note)
        if fate == "intact":
            return "moved" if at_first else fate
        at_first = at_first or fate
        last = log.last(at_path(path), changes.c.id > since, concerns)
        since = last.id if last else since
        if last is None or last.digest == digest:  # it has not changed there, but its folder may have moved
            last = log.first(
                at_path(*with_ancestors(path)[:-1]),
                changes.c.id > since,
                IS_MOVE,
                changes.c.destination.is_not(None),
            )
        if last is None or last.user_name is None:
            return at_first
        if last.destination is None:
            return "released"
        path, since = renamed(path, last.path, last.destination), last.id


def digest_of(note: Note) -> str:
    """As history knows it."""
    return note.digest[:32]


def _compare_at(jail: Jail, path: str, note: Note) -> Fate:
    try:
        with jail.locate_exactly(path) as location:
            return _compare(location.folder, location.name, note) if location.kind else "missing"
    except CarrelError:  # something else has taken a folder's place
        return "missing"


def _compare(folder: int, name: str, note: Note) -> Fate:
    try:
        status = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return "missing"
    if kind_of(status) != "file" or status.st_size != note.size:
        return "damaged"
    digest = hashlib.sha256()
    with Entry(folder, name, name, "file").open_file() as file:
        for chunk in disk.read_chunks(file.fd, 0, file.stat.st_size):
            digest.update(chunk)
    return "intact" if digest.hexdigest() == note.digest else "damaged"
