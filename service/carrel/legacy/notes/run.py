"""One run over a notes table, in any of its modes: `dry_run`, `migrate`, `verify` or `decommission`.

Each mode reads the table into a working copy, and goes through that in batches. For a batch, the corrector
finds what earlier runs made, `check_files` compares those files with the rows, and the writer adds what is missing.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

from carrel.errors import CarrelError
from carrel.legacy.admin_answers import AdminAnswers
from carrel.legacy.notes import ledger
from carrel.legacy.notes.corrections import BatchReview, Corrector
from carrel.legacy.notes.csv_report import LineWriter, ReportLine
from carrel.legacy.notes.destinations import Destinations
from carrel.legacy.notes.drop_table import archive_and_drop, dialect_of
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.layout import NotesLayout
from carrel.legacy.notes.layout_questions import all_orphans
from carrel.legacy.notes.note_writer import NoteWriter, needs_file
from carrel.legacy.notes.owner_questions import ask_about_owners
from carrel.legacy.notes.rows import columns_needed, notes_of
from carrel.legacy.notes.verification import CheckedNote, check_files
from carrel.legacy.notes.working_copy import DELETED_NOTES, KeyedNote, WorkingCopy, scratch_database
from carrel.legacy.reports import NotesReport, Progress
from carrel.legacy.source.archives import TableArchive
from carrel.legacy.source.database import SourceDb
from carrel.legacy.source.values import id_of
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace

_STATUSES_SHOWN = 10
_MISPLACED = "is not where this note belongs. Run the migration again to move it."


@dataclass
class NotesRun:
    """One run of the notes migration. Call the method for its mode, and then read `report`."""

    store: Store
    source: SourceDb
    layout: NotesLayout
    archive: TableArchive | None
    """Stands in for a table that has been dropped."""
    answers: AdminAnswers
    write_line: LineWriter | None
    """Adds a line to the CSV file of `--report`, if one was asked for."""
    progress: Progress
    report: NotesReport = field(init=False)

    def __post_init__(self) -> None:
        self.report = NotesReport(table=str(self.layout.table), mapping=self.layout.described())
        if self.archive:
            self.report.decommissioned = True
            self.report.archive = self.archive.path.name

    def dry_run(self) -> None:
        """Report what `migrate` would do, and change nothing."""
        self.report.dry_run = True
        with self._working_copy() as working, scratch_database() as scratch:
            corrector = None if self.archive else self._ask_and_begin(working)
            names = FileNames(scratch)
            for batch in self._batches(working):
                review = corrector.review(batch) if corrector else self._without_corrections(batch)
                self.report.warnings += review.warnings
                moving = review.moving()
                for checked in check_files(self.store, batch, review.entries):
                    key = checked.keyed.key
                    self._predict(checked, review.failures.get(key), key in moving, names)
            self._warn_of_links_and_statuses(working)

    def migrate(self) -> None:
        """Correct and write the files. Then read the source again, and verify every file against it."""
        results: dict[str, str] = {}
        uncorrected: dict[str, str] = {}
        with self._working_copy(with_content=True) as working, scratch_database() as scratch:
            corrector = self._ask_and_begin(working)
            names = FileNames(scratch)
            writer = NoteWriter(self.store, working, names, self._destinations)
            for batch in self._batches(working, passes=2):
                review = corrector.review(batch)
                corrector.correct(review, names)
                writable = [keyed for keyed in batch if keyed.key not in review.failures]
                written = set(writer.write(check_files(self.store, writable, review.entries)))
                moved = review.moving() - {*review.failures, *writer.failures}
                self.report.written += len(written - moved)
                self.report.moved += len(moved)
                self.report.warnings += review.warnings
                uncorrected |= review.failures
                if self.write_line:
                    results |= dict.fromkeys(written, "written")
                    results |= dict.fromkeys(moved, "moved")
        with self._working_copy() as working:
            for batch in self._batches(working, passes=2, passes_done=1):
                review = self._without_corrections(batch)
                review.failures = uncorrected
                self._verify_batch(batch, review, writer.failures, results)
            self._warn_of_links_and_statuses(working)

    def verify(self) -> None:
        """Compare every row with its file. An archive's notes are only compared, wherever they lie."""
        with self._working_copy() as working:
            corrector = None if self.archive else self._ask_and_begin(working)
            for batch in self._batches(working):
                if corrector:
                    review = corrector.review(batch)
                    corrector.remember(review)
                else:
                    review = self._without_corrections(batch)
                for copy in (*review.astray, *review.misfiled):
                    review.failures[copy.keyed.key] = f"{copy.where} {_MISPLACED}"
                self.report.warnings += review.warnings
                self._verify_batch(batch, review, write_failures={}, results={})
            self._warn_of_links_and_statuses(working)

    def decommission(self) -> None:
        """Block writers and verify. If no row fails, archive the table and drop it."""
        dialect_of(self.source).block_writers(self.source, self.layout.table)
        self.verify()
        if not self.report.failed:
            archive_and_drop(self.store, self.source, self.layout.table, self.layout.fields, self.report)

    def _predict(self, checked: CheckedNote, failure: str | None, is_moving: bool, names: FileNames) -> None:
        """Report what a real run would do with one note."""
        self._count(checked)
        would_write = needs_file(checked) and not self.archive  # a run only verifies an archive's notes
        if failure or not (would_write or checked.is_sound):
            self.report.fail(checked.keyed.note.id, failure or checked.cause)
            self._report_line(checked, "failed")
        elif is_moving:
            self.report.moved += 1
            self._predict_path(checked, "would_move", names)
        elif would_write:
            self.report.written += 1
            self._predict_path(checked, "would_write", names)
        else:
            self.report.unchanged += 1
            self._report_line(checked, _result_if_left(checked))

    def _predict_path(self, checked: CheckedNote, result: str, names: FileNames) -> None:
        """Report the user that a real run would make for a note, and the path that it would give it."""
        keyed = checked.keyed
        entry = checked.entry
        if entry and entry.folder == keyed.folder and checked.status != "damaged":  # it has its path already
            self._report_line(checked, result)
            return
        destination = self._destinations.destination_of(keyed)
        if entry and checked.status == "intact":  # it only changes folders
            workspace: Workspace | None = owners_workspace(self.store, entry.workspace_id)
        else:
            workspace = self._destinations.foresee(destination)
        if not self.write_line:
            return
        future_workspace = f"{destination.owner}\0{destination.session.id}"
        name = ""
        with suppress(CarrelError):  # a real run would say what is wrong with the workspace
            name = names.take(workspace or future_workspace, keyed.folder, keyed.note.title)
        workspace_id = workspace.id if workspace else None
        self.write_line(self._line(keyed, workspace_id, f"{keyed.folder}/{name}", result))

    def _verify_batch(
        self,
        batch: list[KeyedNote],
        review: BatchReview,
        write_failures: Mapping[str, str],
        results: Mapping[str, str],
    ) -> None:
        """Check and count a batch. `write_failures` and `results` are from the writing before, if there was any."""
        report = self.report
        checks = check_files(self.store, batch, review.entries)
        for checked in checks:
            key = checked.keyed.key
            self._count(checked)
            if checked.is_sound and key not in review.failures:
                report.verified += 1
                if checked.status != "intact":
                    report.changed_in_carrel += 1
                self._report_line(checked, results.get(key) or _result_if_left(checked))
            else:
                cause = review.failures.get(key) or write_failures.get(key) or checked.cause
                report.fail(checked.keyed.note.id, cause)
                self._report_line(checked, "failed")
        ledger.set_stages(self.store, list(_new_stages(checks)))
        report.unchanged = max(report.verified - report.written - report.moved, 0)

    @cached_property
    def _destinations(self) -> Destinations:
        return Destinations(self.store, self.source, self.layout, self.answers, self.report)

    def _ask_and_begin(self, working: WorkingCopy) -> Corrector:
        """Raise any question about owners, and then load what earlier runs did."""
        ask_about_owners(self._destinations, working)
        return Corrector(self.store, working, self._destinations)

    def _without_corrections(self, batch: list[KeyedNote]) -> BatchReview:
        """A review that takes the ledger's entries as they are."""
        return BatchReview(ledger.entries(self.store, (keyed.key for keyed in batch)))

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

    def _batches(
        self, working: WorkingCopy, *, passes: int = 1, passes_done: int = 0
    ) -> Iterator[list[KeyedNote]]:
        """Yield the notes in batches, and report progress through one of the run's `passes` over them."""
        total = working.count * passes
        done = working.count * passes_done
        self.progress(done, total)
        for batch in working.batches():
            yield batch
            done += len(batch)
            self.progress(done, total)

    def _count(self, checked: CheckedNote) -> None:
        keyed = checked.keyed
        folder = checked.entry.folder if self.archive and checked.entry else keyed.folder
        self.report.found += 1
        if keyed.session is None:
            self.report.orphaned += 1
        if folder == DELETED_NOTES:
            self.report.deleted += 1
        if keyed.note.warning:
            self.report.warn(keyed.note.id, keyed.note.warning)

    def _warn_of_links_and_statuses(self, working: WorkingCopy) -> None:
        for count in working.link_counts():
            kind = (
                "from one note to another"
                if count.is_to_a_note
                else "to attachments or to notes that are gone"
            )
            cause = f"Links {kind} stay as they are, and lead nowhere in Carrel"
            self.report.warn(self.report.table, f"{cause}: {count.links}, in {count.notes} of the notes.")
        if not self.layout.marks:
            return
        if statuses := working.unclear_statuses()[:_STATUSES_SHOWN]:
            counts = ", ".join(f"{row.status} ({row.notes})" for row in statuses)
            example = statuses[-1].status
            hint = f"If one means deleted, list all values that do, as in --map deleted={example},archived."
            self.report.warn(self.report.table, f"Notes are taken as live with {counts}. {hint}")

    def _report_line(self, checked: CheckedNote, result: str) -> None:
        if not self.write_line:
            return
        if checked.entry:
            self.write_line(self._line(checked.keyed, checked.entry.workspace_id, checked.entry.path, result))
        else:
            self.write_line(self._line(checked.keyed, None, "", result))

    def _line(self, keyed: KeyedNote, workspace_id: str | None, path: str, result: str) -> ReportLine:
        """A note's CSV line, with its workspace's owner and session as they are now, or else as they would be."""
        destination = self._destinations.destination_of(keyed)
        workspace = self._destinations.workspace_row(workspace_id) if workspace_id else None
        if workspace is None:
            return ReportLine(keyed.note.id, destination.owner, destination.session.id, path, result)
        session = workspace.external_id or destination.session.id
        return ReportLine(keyed.note.id, workspace.owner, session, path, result)


def _result_if_left(checked: CheckedNote) -> str:
    return "unchanged" if checked.status == "intact" else "changed_in_carrel"


def _new_stages(checks: list[CheckedNote]) -> Iterator[tuple[str, ledger.Stage]]:
    """What a verification has seen that the ledger should remember, since history does not last."""
    for checked in checks:
        if checked.entry is None:
            continue
        if checked.status == "intact" and checked.entry.stage == "written":
            yield checked.keyed.key, "verified"
        elif checked.status in ("moved", "released") and checked.entry.stage != "released":
            yield checked.keyed.key, "released"
