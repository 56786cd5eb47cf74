"""What became of each row's file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select

from carrel import disk
from carrel.change.change_log import IS_MOVE, at_path, renamed, with_ancestors
from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.jail import Entry, Jail, kind_of
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.working_copy import KeyedNote
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace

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
    def is_sound(self) -> bool:
        return self.fate in ("intact", "moved", "released")

    @property
    def cause(self) -> str:
        """Why it does not verify."""
        where = self.entry and f"{self.entry.path} in workspace {self.entry.workspace_id}"
        return self.keyed.note.refusal or self.trouble or _CAUSES[self.fate].format(where)


def check(store: Store, batch: list[KeyedNote], entries: Mapping[str, LedgerEntry]) -> list[Checked]:
    """Read each note's file, and compare it with the row. Nothing is changed."""
    fates, checks = fates_of(store, entries.values()), []
    for keyed in batch:
        fate, trouble = fates.get(keyed.key, ("new", ""))
        checks.append(Checked(keyed, None if fate == "new" else entries[keyed.key], fate, trouble))
    return checks


def fates_of(store: Store, entries: Iterable[LedgerEntry]) -> dict[str, tuple[Fate, str]]:
    """By each entry's key: its fate and, if it is unreachable, why."""
    fates, by_workspace = dict[str, tuple[Fate, str]](), defaultdict(list)
    for entry in entries:
        if entry.stage == "released":
            fates[entry.key] = "released", ""
        else:
            by_workspace[entry.workspace_id, entry.folder].append(entry)
    for (workspace_id, _), inside in by_workspace.items():
        if not is_live(store, workspace_id):  # only Carrel trashes or purges a workspace
            fates |= {one.key: ("released" if one.stage == "verified" else "new", "") for one in inside}
            continue
        try:
            fates |= _fates_in(owners_workspace(store, workspace_id), inside)
        except CarrelError as error:
            trouble = f"Workspace {workspace_id}: {error.detail} {error.hint}"
            fates |= {one.key: ("unreachable", trouble) for one in inside}
    return fates


def is_live(store: Store, workspace_id: str) -> bool:
    return store.db.direct((_IS_LIVE, {"id": workspace_id})) is not None


def was_recorded(workspace: Workspace, entry: LedgerEntry) -> bool:
    """Whether history has the note's arrival at its path."""
    last = workspace.log().last(at_path(entry.path))
    return last is not None and last.digest == as_in_history(entry.digest)


def as_in_history(digest: str) -> str:
    return digest[:32]


def _fates_in(workspace: Workspace, entries: list[LedgerEntry]) -> dict[str, tuple[Fate, str]]:
    """The entries are of one folder."""
    fates = dict[str, tuple[Fate, str]]()
    with workspace.open() as jail, jail.locate_exactly(f"{entries[0].folder}/_") as inside:
        for entry in entries:
            try:
                if not inside.missing and _compare(inside.folder, entry.name, entry.digest) == "intact":
                    fates[entry.key] = "intact", ""
                    continue
                with workspace.locked():  # a change under way is not in history yet
                    fates[entry.key] = _trace(workspace, jail, entry), ""
            except OSError as error:
                fates[entry.key] = "unreachable", f"{entry.path} cannot be read: {error.strerror}."
    return fates


def _trace(workspace: Workspace, jail: Jail, entry: LedgerEntry) -> Fate:
    """Follow a note through history. That has the version which each change found, and so is proof
    that the copy was right when someone edited, moved or deleted it."""
    log, path, digest = workspace.log(), entry.path, as_in_history(entry.digest)
    concerns = (changes.c.digest == digest) | (changes.c.old_digest == digest)
    at_first, since = None, 0
    while True:
        fate = _compare_at(jail, path, entry.digest)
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
            return at_first if last.action == "migrate" else "released"  # a correction is nobody's wish
        path, since = renamed(path, last.path, last.destination), last.id


def _compare_at(jail: Jail, path: str, expected: str) -> Fate:
    try:
        with jail.locate_exactly(path) as location:
            return _compare(location.folder, location.name, expected) if location.kind else "missing"
    except CarrelError:  # something else has taken a folder's place
        return "missing"


def _compare(folder: int, name: str, expected: str) -> Fate:
    try:
        status = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return "missing"
    if kind_of(status) != "file":
        return "damaged"
    digest = hashlib.sha256()
    with Entry(folder, name, name, "file").open_file() as file:
        for chunk in disk.read_chunks(file.fd, 0, file.stat.st_size):
            digest.update(chunk)
    return "intact" if digest.hexdigest() == expected else "damaged"
