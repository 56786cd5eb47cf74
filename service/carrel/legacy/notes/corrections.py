"""Moving notes that earlier runs left in the wrong place, after the mapping or the row has changed.

A copy that nobody has touched is deleted from a wrong workspace, and its row is then written like a new one. In
the right workspace it changes folders when its row is deleted or comes back. A copy that was touched stays.
`Corrector.review` decides what to do with a batch of notes, and `Corrector.correct` does it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel.change.plan import Plan
from carrel.db.own_limits import refuse_if_on_hold
from carrel.errors import CarrelError
from carrel.files.states import state_at
from carrel.legacy.notes import ledger
from carrel.legacy.notes.destinations import Destinations
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.placement import PlacementCheck
from carrel.legacy.notes.verification import as_in_history, file_statuses, is_live
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy
from carrel.legacy.reports import Finding
from carrel.store import Store
from carrel.workspaces.access import owners_workspace


class NoteCopy(NamedTuple):
    """A note, and the ledger's entry for a file that an earlier run wrote for it."""

    keyed: KeyedNote
    entry: LedgerEntry

    @property
    def where(self) -> str:
        return f"{self.entry.path} in workspace {self.entry.workspace_id}"


@dataclass
class BatchReview:
    """What the ledger has for a batch of notes, and what is to be done about it."""

    entries: dict[str, LedgerEntry]
    """The copy that stands for each note, by the note's key."""
    astray: list[NoteCopy] = field(default_factory=list)
    """Untouched, and in the wrong workspace."""
    misfiled: list[NoteCopy] = field(default_factory=list)
    """Untouched, and in the wrong folder."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a note cannot be put right, by its key."""
    warnings: list[Finding] = field(default_factory=list)
    updated: list[LedgerEntry] = field(default_factory=list)
    """Entries to store anew, since their key or their placing has changed."""
    forgotten: list[str] = field(default_factory=list)
    """The keys that those entries had before."""

    def moving(self) -> set[str]:
        """The keys of the notes that are to change their workspace or folder."""
        return {copy.keyed.key for copy in (*self.astray, *self.misfiled)}

    def adopt(self, keyed: KeyedNote, entry: LedgerEntry, placing: str) -> LedgerEntry:
        """Let this copy stand for the note from now on, and return its entry as the ledger should have it."""
        current = entry._replace(key=keyed.key, placing=placing)
        self.entries[keyed.key] = current
        if current != entry:
            self.updated.append(current)
        if current.key != entry.key:
            self.forgotten.append(entry.key)
        return current

    def warn(self, copy: NoteCopy, cause: str) -> None:
        self.warnings.append(Finding(id=copy.keyed.note.id, cause=cause))


class Corrector:
    """Finds the copies that earlier runs made of each note, and moves those that are in the wrong place."""

    def __init__(self, store: Store, working: WorkingCopy, destinations: Destinations) -> None:
        self._store = store
        self._working = working
        self._placement = PlacementCheck(destinations)
        self._has_earlier_runs = working.add_earlier(ledger.entries_of(store, working.source_name))

    def review(self, batch: list[KeyedNote]) -> BatchReview:
        """Decide what is to be done about a batch of notes. Nothing is changed."""
        review = BatchReview(entries={})
        if not self._has_earlier_runs:
            return review
        in_wrong_workspace: list[NoteCopy] = []
        in_wrong_folder: list[NoteCopy] = []
        for keyed, entry in self._claim_copies(batch):
            placing = self._placement.placing_to_keep(keyed, entry)
            if placing is None:
                in_wrong_workspace.append(NoteCopy(keyed, entry))
                continue
            if keyed.key not in review.entries and keyed.reads_as(entry):
                entry = review.adopt(keyed, entry, str(placing))
            if entry.folder != keyed.folder and (entry.key == keyed.key or keyed.is_deleted):
                in_wrong_folder.append(NoteCopy(keyed, entry))
        review.astray = self._sift_untouched(review, in_wrong_workspace, _why_astray)
        review.misfiled = self._sift_untouched(review, in_wrong_folder, _why_misfiled)
        return review

    def remember(self, review: BatchReview) -> None:
        """Bring the ledger up to date with the copies that are right as they are."""
        ledger.record(self._store, self._working.source_name, review.updated, review.forgotten)

    def correct(self, review: BatchReview, names: FileNames) -> None:
        """Delete and move the copies as the review says.

        Files come first, and then the ledger: a run that is killed in between finds them gone, and goes on.
        """
        self.remember(review)
        by_workspace = defaultdict[str, list[NoteCopy]](list)
        for copy in review.astray:
            by_workspace[copy.entry.workspace_id].append(copy)
        for workspace_id, copies in by_workspace.items():
            try:
                self._remove(review, workspace_id, copies)
            except CarrelError as error:
                _record_failure(review, copies, error)
        for copy in review.misfiled:
            try:
                self._refile(review, copy, names)
            except CarrelError as error:
                _record_failure(review, [copy], error)

    def _claim_copies(self, batch: list[KeyedNote]) -> Iterator[NoteCopy]:
        """Yield each note's own entry, and then claim for it those that it had under another key."""
        own = ledger.entries(self._store, (keyed.key for keyed in batch))
        for keyed in batch:
            if keyed.key in own:
                yield NoteCopy(keyed, own[keyed.key])
            for entry in self._working.unclaimed(keyed):
                # With other content, it could be another row that has since been given the same id.
                is_same_row = entry.digest == keyed.note.digest or keyed.has_session_and_user_of(entry.key)
                if is_same_row or self._placement.was_remapped(keyed, entry, self._working):
                    self._working.claim(entry)
                    yield NoteCopy(keyed, entry)

    def _sift_untouched(
        self, review: BatchReview, copies: list[NoteCopy], why_wrong: Callable[[KeyedNote], str]
    ) -> list[NoteCopy]:
        """Return the copies that nobody has touched, and record in the review what became of the others."""
        entries = [copy.entry._replace(stage="verified") for copy in copies]
        sizes = {copy.keyed.note.digest: copy.keyed.note.size for copy in copies}
        statuses = file_statuses(self._store, entries, sizes)
        untouched = []
        for copy in copies:
            keyed, entry = copy
            status, trouble = statuses[entry.key]
            is_in_use = review.entries.get(keyed.key) == entry
            if status == "intact":
                untouched.append(copy)
            elif status == "unreachable":
                review.failures[keyed.key] = trouble
            elif status == "missing" and is_in_use:
                del review.entries[keyed.key]
            elif (status == "moved" and not is_in_use) or self._is_there(entry):
                cause = f"{copy.where} {why_wrong(keyed)}. Someone has changed or moved it, so it stays."
                review.warn(copy, cause)
        return untouched

    def _is_there(self, entry: LedgerEntry) -> bool:
        if not is_live(self._store, entry.workspace_id):
            return False
        with owners_workspace(self._store, entry.workspace_id).open() as jail:
            return state_at(jail, entry.path) is not None

    def _remove(self, review: BatchReview, workspace_id: str, copies: list[NoteCopy]) -> None:
        def work(plan: Plan) -> None:
            refuse_if_on_hold(self._store.db, workspace_id, "no note is removed from it")
            for copy in copies:
                if not _rely_on_untouched(plan, copy.entry):
                    review.warn(copy, f"{copy.where} was changed just now, so it stays beside the new copy.")
                    continue
                plan.delete(copy.entry.path)
                if copy.entry.digest != copy.keyed.note.digest:
                    review.warn(copy, f"An older version, {copy.where}, was removed. History has it.")

        owners_workspace(self._store, workspace_id).change("migrate", work)
        ledger.record(
            self._store, self._working.source_name, [], forgotten=[copy.entry.key for copy in copies]
        )

    def _refile(self, review: BatchReview, copy: NoteCopy, names: FileNames) -> None:
        """Move a copy between `Notes/` and `Deleted notes/`."""
        keyed, entry = copy
        workspace = owners_workspace(self._store, entry.workspace_id)
        name = names.take(workspace, keyed.folder, keyed.note.title)
        refiled = entry._replace(folder=keyed.folder, name=name, stage="written")

        def work(plan: Plan) -> None:
            if plan.node(refiled.path) or plan.blocking(refiled.path) or not _rely_on_untouched(plan, entry):
                raise CarrelError("migration_failed", "Someone was working there.", "Run again.")
            plan.attach(refiled.path, plan.remove(entry.path))

        workspace.change("migrate", work)
        ledger.record(self._store, self._working.source_name, [refiled])
        if entry.key == keyed.key:
            review.entries[keyed.key] = refiled


def _why_astray(keyed: KeyedNote) -> str:
    return "is no longer this note's place"


def _why_misfiled(keyed: KeyedNote) -> str:
    state = "deleted" if keyed.is_deleted else "no longer deleted"
    return f"is in the wrong folder, as its row is {state}"


def _rely_on_untouched(plan: Plan, entry: LedgerEntry) -> bool:
    """Make the plan depend on the file's being as it was migrated. Returns False if it has changed already."""
    node = plan.node(entry.path)
    if node is None:
        return False
    state = plan.found(node)
    if state is None or state.kind != "file" or state.digest != as_in_history(entry.digest):
        return False
    node.is_relied_on = True
    return True


def _record_failure(review: BatchReview, copies: list[NoteCopy], error: CarrelError) -> None:
    if error.code == "disk_full":
        raise error
    for copy in copies:
        review.failures[copy.keyed.key] = f"{copy.where} could not be moved. {error.detail} {error.hint}"
