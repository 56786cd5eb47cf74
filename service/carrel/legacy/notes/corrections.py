"""Putting right what earlier runs left in the wrong place, after the mapping or the row has changed.

A copy that nobody has touched leaves a wrong workspace, and its row is then written like a new one. In the
right workspace it changes folders when its row is deleted or comes back. A copy that was touched stays.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel.change.plan import Plan
from carrel.errors import CarrelError
from carrel.files.states import state_at
from carrel.legacy.notes import ledger
from carrel.legacy.notes.destinations import Destinations
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.verification import as_in_history, fates_of, is_live
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy
from carrel.legacy.reports import Finding
from carrel.store import Store
from carrel.workspaces.access import owners_workspace


class Copy(NamedTuple):
    keyed: KeyedNote
    entry: LedgerEntry

    @property
    def where(self) -> str:
        return f"{self.entry.path} in workspace {self.entry.workspace_id}"


@dataclass
class Review:
    """What the ledger has for a batch of notes, and what is to be done about it."""

    entries: dict[str, LedgerEntry]
    """The copy that stands for each note, by the note's key."""
    astray: list[Copy] = field(default_factory=list)
    """Untouched, and in the wrong workspace."""
    misfiled: list[Copy] = field(default_factory=list)
    """Untouched, and in the wrong folder."""
    failures: dict[str, str] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)
    updated: list[LedgerEntry] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)

    def moving(self) -> set[str]:
        return {copy.keyed.key for copy in (*self.astray, *self.misfiled)}

    def warn(self, copy: Copy, cause: str) -> None:
        self.warnings.append(Finding(id=copy.keyed.note.id, cause=cause))


class Corrector:
    def __init__(self, store: Store, working: WorkingCopy, destinations: Destinations) -> None:
        self._store, self._working, self._destinations = store, working, destinations
        self._has_past = working.add_earlier(ledger.entries_of(store, working.source_name))

    def review(self, batch: list[KeyedNote]) -> Review:
        """Nothing is changed."""
        review, astray, misfiled = Review({}), list[Copy](), list[Copy]()
        for copy in self._copies(batch) if self._has_past else ():
            keyed, entry = copy
            placing = self._destinations.keeps(keyed, entry)
            if placing is None:
                astray.append(copy)
                continue
            if keyed.key not in review.entries and keyed.reads_as(entry):
                review.entries[keyed.key] = kept = entry._replace(key=keyed.key, placing=str(placing))
                review.updated += [kept] if kept != entry else []
                review.forgotten += [entry.key] if kept.key != entry.key else []
                copy = Copy(keyed, kept)
            if entry.folder != keyed.folder and (copy.entry.key == keyed.key or keyed.is_deleted):
                misfiled.append(copy)
        self._sort(review, astray, review.astray, "is no longer this note's place")
        self._sort(review, misfiled, review.misfiled, "is in the wrong folder, as its row is {}deleted")
        return review

    def remember(self, review: Review) -> None:
        """Bring the ledger up to date with the copies that are right as they are."""
        ledger.record(self._store, self._working.source_name, review.updated, review.forgotten)

    def correct(self, review: Review, names: FileNames) -> None:
        """Files first, and then the ledger: a run that is killed in between finds them gone, and goes on."""
        self.remember(review)
        by_workspace = defaultdict[str, list[Copy]](list)
        for copy in review.astray:
            by_workspace[copy.entry.workspace_id].append(copy)
        for workspace_id, copies in by_workspace.items():
            try:
                self._remove(review, workspace_id, copies)
            except CarrelError as error:
                _fail(review, copies, error)
        for copy in review.misfiled:
            try:
                self._refile(review, copy, names)
            except CarrelError as error:
                _fail(review, [copy], error)

    def _copies(self, batch: list[KeyedNote]) -> Iterator[Copy]:
        """Each note's own entry, and then those that it had under another key."""
        own = ledger.entries(self._store, (keyed.key for keyed in batch))
        for keyed in batch:
            if keyed.key in own:
                yield Copy(keyed, own[keyed.key])
            for entry in self._working.unclaimed(keyed):
                # With other content, it could be another row that has since been given the same id.
                is_same_row = entry.digest == keyed.note.digest or keyed.has_place_of(entry.key)
                if is_same_row or self._destinations.was_remapped(keyed, entry, self._working):
                    self._working.claim(entry)
                    yield Copy(keyed, entry)

    def _sort(self, review: Review, copies: list[Copy], untouched: list[Copy], fault: str) -> None:
        fates = fates_of(self._store, [copy.entry._replace(stage="verified") for copy in copies])
        for copy in copies:
            (keyed, entry), (fate, trouble) = copy, fates[copy.entry.key]
            is_in_use = review.entries.get(keyed.key) == entry
            if fate == "intact":
                untouched.append(copy)
            elif fate == "unreachable":
                review.failures[keyed.key] = trouble
            elif fate == "missing" and is_in_use:
                del review.entries[keyed.key]
            elif (fate == "moved" and not is_in_use) or self._is_there(entry):
                why = fault.format("" if keyed.is_deleted else "no longer ")
                review.warn(copy, f"{copy.where} {why}. Someone has changed or moved it, so it stays.")

    def _is_there(self, entry: LedgerEntry) -> bool:
        if not is_live(self._store, entry.workspace_id):
            return False
        with owners_workspace(self._store, entry.workspace_id).open() as jail:
            return state_at(jail, entry.path) is not None

    def _remove(self, review: Review, workspace_id: str, copies: list[Copy]) -> None:
        def work(plan: Plan) -> None:
            for copy in copies:
                if not _is_untouched(plan, copy.entry):
                    review.warn(copy, f"{copy.where} was changed just now, so it stays beside the new copy.")
                    continue
                plan.delete(copy.entry.path)
                if copy.entry.digest != copy.keyed.note.digest:
                    review.warn(copy, f"An older version, {copy.where}, was removed. History has it.")

        owners_workspace(self._store, workspace_id).change("migrate", work)
        ledger.record(self._store, self._working.source_name, [], [copy.entry.key for copy in copies])

    def _refile(self, review: Review, copy: Copy, names: FileNames) -> None:
        keyed, entry = copy
        workspace = owners_workspace(self._store, entry.workspace_id)
        name = names.take(workspace, keyed.folder, keyed.note.title)
        refiled = entry._replace(folder=keyed.folder, name=name, stage="written")

        def work(plan: Plan) -> None:
            if plan.node(refiled.path) or plan.blocking(refiled.path) or not _is_untouched(plan, entry):
                raise CarrelError("migration_failed", "Someone was working there.", "Run again.")
            plan.attach(refiled.path, plan.remove(entry.path))

        workspace.change("migrate", work)
        ledger.record(self._store, self._working.source_name, [refiled])
        if entry.key == keyed.key:
            review.entries[keyed.key] = refiled


def _is_untouched(plan: Plan, entry: LedgerEntry) -> bool:
    """The plan is refused if that ceases to be so."""
    node = plan.node(entry.path)
    state = plan.found(node) if node else None
    if node is None or state is None or (state.kind, state.digest) != ("file", as_in_history(entry.digest)):
        return False
    node.is_relied_on = True
    return True


def _fail(review: Review, copies: list[Copy], error: CarrelError) -> None:
    if error.code == "disk_full":
        raise error
    for copy in copies:
        review.failures[copy.keyed.key] = f"{copy.where} could not be moved. {error.detail} {error.hint}"
