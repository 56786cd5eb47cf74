"""One run over a notes table: its passes over the rows, and what it reports of them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

from carrel.errors import CarrelError
from carrel.legacy.admin_answers import Answers
from carrel.legacy.notes import ledger
from carrel.legacy.notes.corrections import Corrector, Review
from carrel.legacy.notes.csv_report import Line, Listing
from carrel.legacy.notes.destinations import Destinations
from carrel.legacy.notes.detect_layout import all_orphans
from carrel.legacy.notes.drop_table import archive_and_drop, dialect_of
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.layout import Layout
from carrel.legacy.notes.note_writer import Copier, needs_file
from carrel.legacy.notes.rows import columns_needed, notes_of
from carrel.legacy.notes.verification import Checked, check
from carrel.legacy.notes.working_copy import DELETED_NOTES, KeyedNote, WorkingCopy, scratch_database
from carrel.legacy.reports import NotesReport, Progress
from carrel.legacy.source.archives import Archive
from carrel.legacy.source.database import SourceDb
from carrel.legacy.source.values import id_of
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace

_STATUSES_SHOWN = 10
_MISPLACED = "is not where this note belongs. Run the migration again to move it."


@dataclass
class Run:
    store: Store
    source: SourceDb
    layout: Layout
    archive: Archive | None
    """Stands in for a table that has been dropped."""
    answers: Answers
    listing: Listing | None
    progress: Progress
    report: NotesReport = field(init=False)

    def __post_init__(self) -> None:
        self.report = NotesReport(table=str(self.layout.table), mapping=self.layout.described())
        if self.archive:
            self.report.decommissioned, self.report.archive = True, self.archive.path.name

    def rehearse(self) -> None:
        self.report.dry_run = True
        with self._working_copy() as working, scratch_database() as scratch:
            corrector, names = self._corrector(working), FileNames(scratch)
            for batch in self._batches(working):
                review = corrector.review(batch) if corrector else self._unreviewed(batch)
                self.report.warnings += review.warnings
                moving = review.moving()
                for checked in check(self.store, batch, review.entries):
                    key = checked.keyed.key
                    self._rehearse_one(checked, review.failures.get(key), key in moving, names)
            self._warn_of_all(working)

    def migrate(self) -> None:
        results, stuck = dict[str, str](), dict[str, str]()
        with self._working_copy(with_content=True) as working, scratch_database() as scratch:
            corrector, names = self._begin(working), FileNames(scratch)
            copier = Copier(self.store, working, names, self._destinations)
            for batch in self._batches(working, of=2):
                review = corrector.review(batch)
                corrector.correct(review, names)
                free = [keyed for keyed in batch if keyed.key not in review.failures]
                done = dict.fromkeys(copier.copy(check(self.store, free, review.entries)), "written")
                moved = review.moving() - {*review.failures, *copier.failures}
                self.report.written += len(done.keys() - moved)
                self.report.moved += len(moved)
                self.report.warnings += review.warnings
                stuck |= review.failures
                if self.listing:
                    results |= done | dict.fromkeys(moved, "moved")
        with self._working_copy() as working:
            for batch in self._batches(working, of=2, last=True):
                self._verify(batch, self._unreviewed(batch, stuck), copier.failures, results)
            self._warn_of_all(working)

    def verify(self) -> None:
        with self._working_copy() as working:
            corrector = self._corrector(working)
            for batch in self._batches(working):
                review = corrector.review(batch) if corrector else self._unreviewed(batch)
                if corrector:
                    corrector.remember(review)
                for copy in (*review.astray, *review.misfiled):
                    review.failures[copy.keyed.key] = f"{copy.where} {_MISPLACED}"
                self.report.warnings += review.warnings
                self._verify(batch, review, {}, {})
            self._warn_of_all(working)

    def decommission(self) -> None:
        dialect_of(self.source).block_writers(self.source, self.layout.table)
        self.verify()
        if not self.report.failed:
            archive_and_drop(self.store, self.source, self.layout.table, self.layout.fields, self.report)

    def _rehearse_one(self, checked: Checked, failure: str | None, is_moving: bool, names: FileNames) -> None:
        self._count(checked)
        would_write = needs_file(checked) and not self.archive  # a run only verifies an archive's notes
        if failure or not (would_write or checked.is_sound):
            self.report.fail(checked.keyed.note.id, failure or checked.cause)
            self._list(checked, "failed")
        elif is_moving:
            self.report.moved += 1
            self._foresee(checked, "would_move", names)
        elif would_write:
            self.report.written += 1
            self._foresee(checked, "would_write", names)
        else:
            self.report.unchanged += 1
            self._list(checked, _result_if_left(checked))

    def _foresee(self, checked: Checked, result: str, names: FileNames) -> None:
        """Report the user that a real run would make for a note, and the path that it would give it."""
        keyed, entry = checked.keyed, checked.entry
        if entry and entry.folder == keyed.folder and checked.fate != "damaged":  # it has its path already
            self._list(checked, result)
            return
        place = self._destinations.place(keyed)
        if entry and checked.fate == "intact":  # it only changes folders
            workspace: Workspace | None = owners_workspace(self.store, entry.workspace_id)
        else:
            workspace = self._destinations.foresee(place)
        if self.listing:
            name, unmade = "", f"{place.owner}\0{place.session.id}"
            with suppress(CarrelError):  # a real run would say what is wrong with the workspace
                name = names.take(workspace or unmade, keyed.folder, keyed.note.title)
            self.listing(
                self._line(keyed, workspace.id if workspace else None, f"{keyed.folder}/{name}", result)
            )

    def _verify(
        self, batch: list[KeyedNote], review: Review, unwritten: Mapping[str, str], results: Mapping[str, str]
    ) -> None:
        """`unwritten` and `results` are of the copying that went before, if any did."""
        checks, report = check(self.store, batch, review.entries), self.report
        for checked in checks:
            key = checked.keyed.key
            self._count(checked)
            if checked.is_sound and key not in review.failures:
                report.verified += 1
                report.changed_in_carrel += checked.fate != "intact"
                self._list(checked, results.get(key) or _result_if_left(checked))
            else:
                cause = review.failures.get(key) or unwritten.get(key) or checked.cause
                report.fail(checked.keyed.note.id, cause)
                self._list(checked, "failed")
        ledger.mark(self.store, list(_advances(checks)))
        report.unchanged = max(report.verified - report.written - report.moved, 0)

    @cached_property
    def _destinations(self) -> Destinations:
        return Destinations(self.store, self.source, self.layout, self.answers, self.report)

    def _corrector(self, working: WorkingCopy) -> Corrector | None:
        """None for an archive, whose notes are only compared with their files."""
        return None if self.archive else self._begin(working)

    def _begin(self, working: WorkingCopy) -> Corrector:
        self._destinations.ask_about_namesakes(working)
        self._destinations.ask_about_holders(working)
        return Corrector(self.store, working, self._destinations)

    def _unreviewed(self, batch: list[KeyedNote], failures: dict[str, str] | None = None) -> Review:
        return Review(ledger.entries(self.store, (keyed.key for keyed in batch)), failures=failures or {})

    @contextmanager
    def _working_copy(self, *, with_content: bool = False) -> Iterator[WorkingCopy]:
        layout = self.layout
        if self.archive:
            notes = notes_of(layout, self.archive.definition.columns, self.archive.rows())
        else:
            columns = columns_needed(layout, self.source.columns(layout.table))
            notes = notes_of(layout, columns, self.source.rows(layout.table, columns))
        with scratch_database() as database:
            working = WorkingCopy(database, f"{self.source.identity}#{id_of(str(layout.table))}")
            working.add_notes(notes, with_content=with_content)
            if layout.sessions:
                working.add_sessions(layout.read_sessions(self.source))
                if not self.archive and working.is_all_orphans():
                    raise all_orphans(layout, layout.sessions)
            yield working

    def _batches(self, working: WorkingCopy, *, of: int = 1, last: bool = False) -> Iterator[list[KeyedNote]]:
        """The notes, for the first or the last `of` so many passes."""
        done = working.count * (of - 1) if last else 0
        self.progress(done, working.count * of)
        for batch in working.batches():
            yield batch
            done += len(batch)
            self.progress(done, working.count * of)

    def _count(self, checked: Checked) -> None:
        keyed = checked.keyed
        folder = checked.entry.folder if self.archive and checked.entry else keyed.folder
        self.report.found += 1
        self.report.orphaned += keyed.session is None
        self.report.deleted += folder == DELETED_NOTES
        if keyed.note.warning:
            self.report.warn(keyed.note.id, keyed.note.warning)

    def _warn_of_all(self, working: WorkingCopy) -> None:
        for is_inward, links, notes in working.links():
            kind = "from one note to another" if is_inward else "to attachments or to notes that are gone"
            cause = f"Links {kind} stay as they are, and lead nowhere in Carrel"
            self.report.warn(self.report.table, f"{cause}: {links}, in {notes} of the notes.")
        if self.layout.marks and (odd := working.odd_statuses()[:_STATUSES_SHOWN]):
            counts = ", ".join(f"{status} ({count})" for status, count in odd)
            hint = (
                f"If one means deleted, list all values that do, as in --map deleted={odd[-1][0]},archived."
            )
            self.report.warn(self.report.table, f"Notes are taken as live with {counts}. {hint}")

    def _list(self, checked: Checked, result: str) -> None:
        if self.listing and checked.entry:
            self.listing(self._line(checked.keyed, checked.entry.workspace_id, checked.entry.path, result))
        elif self.listing:
            self.listing(self._line(checked.keyed, None, "", result))

    def _line(self, keyed: KeyedNote, workspace_id: str | None, path: str, result: str) -> Line:
        """With the workspace's owner and session as they are now, or else as they would be."""
        place = self._destinations.place(keyed)
        if home := workspace_id and self._destinations.home(workspace_id):
            return Line(keyed.note.id, home.owner, home.external_id or place.session.id, path, result)
        return Line(keyed.note.id, place.owner, place.session.id, path, result)


def _result_if_left(checked: Checked) -> str:
    return "unchanged" if checked.fate == "intact" else "changed_in_carrel"


def _advances(checks: list[Checked]) -> Iterator[tuple[str, ledger.Stage]]:
    """What the ledger should remember, since history does not last."""
    for checked in checks:
        if checked.entry and checked.fate == "intact" and checked.entry.stage == "written":
            yield checked.keyed.key, "verified"
        elif checked.entry and checked.fate in ("moved", "released") and checked.entry.stage != "released":
            yield checked.keyed.key, "released"
