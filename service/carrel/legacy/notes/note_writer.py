"""Writing notes into their workspaces, so that a run can be killed at any point and run again.

For each batch: commit the names to the ledger, make the files, record them in history, and mark
them as written. A rerun compares the files that were planned with their rows, and goes on from there.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from carrel import disk
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent
from carrel.errors import CarrelError
from carrel.files.states import Change, State, state_at
from carrel.jail.locations import not_a_folder
from carrel.legacy.notes import ledger
from carrel.legacy.notes.destinations import Destinations
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.verification import CheckedNote, was_recorded
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy
from carrel.legacy.reports import as_carrel_error
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace

_DRAFT = f"{disk.TEMPORARY_PREFIX}migration"  # what a killed run of release 0.2.0 left
_QUOTA_HINT = "Raise CARREL_MAX_WORKSPACE_BYTES or CARREL_MAX_WORKSPACE_FILES, and run again."


class _PlannedFile(NamedTuple):
    keyed: KeyedNote
    entry: LedgerEntry


def needs_file(checked: CheckedNote) -> bool:
    """Whether a run should write this note.

    A damaged file may be someone's edit, so it stays. But if the name was only planned, the file is another's.
    """
    if checked.keyed.note.refusal:
        return False
    if checked.status == "damaged":
        return _is_planned(checked)
    return checked.status in ("new", "missing")


@dataclass
class NoteWriter:
    """Writes the files of one run, a batch at a time, and collects the failures."""

    store: Store
    working: WorkingCopy
    names: FileNames
    destinations: Destinations
    failures: dict[str, str] = field(default_factory=dict)
    """Why a note could not be written, by its key."""

    def write(self, batch: Sequence[CheckedNote]) -> list[str]:
        """Write those notes of a batch that need a file, and return their keys."""
        self._finish_interrupted(batch)
        waiting = list(filter(needs_file, batch))
        written: list[str] = []
        while waiting:
            waiting = self._attempt(waiting, written)
        return written

    def _finish_interrupted(self, batch: Sequence[CheckedNote]) -> None:
        """Mark as written the files that a stopped run made, and had no time to mark."""
        finished = []
        for checked in filter(_is_planned, batch):
            if checked.entry and checked.status == "intact":
                self._record_in_history(checked.entry)
            if checked.status in ("intact", "moved"):
                finished.append(checked.keyed.key)
        ledger.set_stages(self.store, [(key, "written") for key in finished])

    def _attempt(self, waiting: Sequence[CheckedNote], written: list[str]) -> list[CheckedNote]:
        """Plan and write the notes, and add their keys to `written`.

        Returns those whose name someone else took in the meantime, which need another attempt.
        """
        by_folder = defaultdict[tuple[str, str], list[_PlannedFile]](list)
        workspaces: dict[str, Workspace] = {}
        for checked in waiting:
            with self._recording_failure([checked.keyed]):
                entry = self._plan_entry(checked, workspaces)
                by_folder[entry.workspace_id, entry.folder].append(_PlannedFile(checked.keyed, entry))
        planned = [file.entry for files in by_folder.values() for file in files]
        ledger.record(self.store, self.working.source_name, planned)
        done: list[str] = []
        to_retry: list[CheckedNote] = []
        for (workspace_id, _), files in by_folder.items():
            with self._recording_failure([file.keyed for file in files]):
                names_written = self._write_folder(workspaces[workspace_id], files)
                for keyed, entry in files:
                    if entry.name in names_written:
                        done.append(keyed.key)
                    else:
                        to_retry.append(CheckedNote(keyed, None, "new"))
        ledger.set_stages(self.store, [(key, "written") for key in done])
        written.extend(done)
        return to_retry

    def _plan_entry(self, checked: CheckedNote, workspaces: dict[str, Workspace]) -> LedgerEntry:
        """Choose the note's path, and add its workspace to `workspaces`. A missing file gets its old path."""
        if checked.entry and checked.status == "missing":
            workspace_id = checked.entry.workspace_id
            if workspace_id not in workspaces:
                workspaces[workspace_id] = owners_workspace(self.store, workspace_id)
            return checked.entry._replace(stage="planned")
        keyed = checked.keyed
        workspace, placing = self.destinations.make(keyed)
        workspaces[workspace.id] = workspace
        return LedgerEntry(
            key=keyed.key,
            row_id=keyed.note.id,
            digest=keyed.note.digest,
            workspace_id=workspace.id,
            folder=keyed.folder,
            name=self.names.take(workspace, keyed.folder, keyed.note.title),
            placing=placing,
            stage="planned",
        )

    def _write_folder(self, workspace: Workspace, files: Sequence[_PlannedFile]) -> set[str]:
        """Write files of one folder as one change, and return the names that were still free."""

        def work(plan: Plan) -> set[str]:
            folder = plan.node(files[0].entry.folder)
            if blocking := plan.blocking(files[0].entry.path):
                raise not_a_folder(blocking)
            if folder:
                plan.children(folder)  # one listing, instead of a lookup for each name
            free = [file for file in files if plan.node(file.entry.path) is None]
            missing_folders = plan.count_missing_folders(files[0].entry.path)
            plan.admit(sum(file.keyed.note.size for file in free), len(free), missing_folders)
            for keyed, entry in free:
                pieces = partial(self._pieces_of, keyed)
                content = NewContent(pieces, modified_ns=keyed.note.updated_ns, is_kept_elsewhere=True)
                plan.put(entry.path, State("file", size=keyed.note.size), content)
            return {file.entry.name for file in free}

        return workspace.change("migrate", work)

    def _pieces_of(self, keyed: KeyedNote) -> list[bytes]:
        return [self.working.content(keyed)]

    def _record_in_history(self, entry: LedgerEntry) -> None:
        """Make sure that history has a file which a stopped run made. Release 0.2.0 recorded it afterwards."""
        workspace = owners_workspace(self.store, entry.workspace_id)

        def work(plan: Plan) -> None:
            with plan.jail.locate_exactly(entry.path) as location:
                _remove_draft(location.folder)
                disk.sync(location.folder)
                if location.kind and not was_recorded(workspace, entry):
                    plan.recorder.record(Change(entry.path, None, state_at(plan.jail, entry.path)))

        workspace.change("migrate", work)

    @contextmanager
    def _recording_failure(self, notes: Sequence[KeyedNote]) -> Iterator[None]:
        """Record an error in the block as the failure of these notes, and go on. A full disk stops the run."""
        try:
            yield
        except (CarrelError, OSError) as raised:
            error = as_carrel_error(raised)
            if error.code == "disk_full":
                raise error from None
            hint = _QUOTA_HINT if error.code == "quota_exceeded" else error.hint
            cause = f"{error.detail} {hint}"
            self.failures |= {keyed.key: cause for keyed in notes}


def _is_planned(checked: CheckedNote) -> bool:
    return checked.entry is not None and checked.entry.stage == "planned"


def _remove_draft(folder: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_DRAFT, dir_fd=folder)
