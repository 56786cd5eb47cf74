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
from carrel.change.plan_nodes import Content
from carrel.errors import CarrelError, from_os_error
from carrel.files.states import Change, State, state_at
from carrel.jail.locations import not_a_folder
from carrel.legacy.notes import ledger
from carrel.legacy.notes.destinations import Destinations
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.verification import Checked, was_recorded
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace

_DRAFT = f"{disk.TEMPORARY_PREFIX}migration"  # what a killed run of release 0.2.0 left
_QUOTA = "Raise CARREL_MAX_WORKSPACE_BYTES or CARREL_MAX_WORKSPACE_FILES, and run again."


class _Job(NamedTuple):
    keyed: KeyedNote
    entry: LedgerEntry


def needs_file(checked: Checked) -> bool:
    """A damaged file may be someone's edit, so it stays. A name that was only planned may be another's."""
    if checked.keyed.note.refusal:
        return False
    return checked.fate in ("new", "missing") or (checked.fate == "damaged" and _is_planned(checked))


@dataclass
class Copier:
    store: Store
    working: WorkingCopy
    names: FileNames
    destinations: Destinations
    failures: dict[str, str] = field(default_factory=dict)
    """Why a note could not be written, by its key."""

    def copy(self, batch: Sequence[Checked]) -> list[str]:
        """Returns the keys of the notes that it wrote."""
        for checked in batch:
            if checked.entry and checked.fate == "intact" and _is_planned(checked):
                self._take_up(checked.entry)
        finished = [one.keyed.key for one in batch if _is_planned(one) and one.fate in ("intact", "moved")]
        ledger.mark(self.store, [(key, "written") for key in finished])
        waiting, written = list(filter(needs_file, batch)), list[str]()
        while waiting:
            waiting = self._attempt(waiting, written)
        return written

    def _attempt(self, waiting: Sequence[Checked], written: list[str]) -> list[Checked]:
        """Returns those whose name someone else took in the meantime."""
        jobs, workspaces = defaultdict[tuple[str, str], list[_Job]](list), dict[str, Workspace]()
        for checked in waiting:
            with self._failing([checked.keyed]):
                entry = self._place(checked, workspaces)
                jobs[entry.workspace_id, entry.folder].append(_Job(checked.keyed, entry))
        ledger.record(
            self.store, self.working.source_name, [job.entry for part in jobs.values() for job in part]
        )
        done, beaten = list[str](), list[Checked]()
        for (workspace_id, _), part in jobs.items():
            with self._failing([job.keyed for job in part]):
                made = self._write(workspaces[workspace_id], part)
                done += [job.keyed.key for job in part if job.entry.name in made]
                beaten += [Checked(job.keyed, None, "new") for job in part if job.entry.name not in made]
        ledger.mark(self.store, [(key, "written") for key in done])
        written += done
        return beaten

    def _place(self, checked: Checked, workspaces: dict[str, Workspace]) -> LedgerEntry:
        if checked.entry and checked.fate == "missing":
            if (workspace_id := checked.entry.workspace_id) not in workspaces:
                workspaces[workspace_id] = owners_workspace(self.store, workspace_id)
            return checked.entry._replace(stage="planned")
        keyed, note = checked.keyed, checked.keyed.note
        workspace, placing = self.destinations.make(keyed)
        workspaces[workspace.id] = workspace
        name = self.names.take(workspace, keyed.folder, note.title)
        return LedgerEntry(
            keyed.key, note.id, note.digest, workspace.id, keyed.folder, name, placing, "planned"
        )

    def _write(self, workspace: Workspace, jobs: Sequence[_Job]) -> set[str]:
        """The jobs are of one folder. Returns the names that were free."""

        def work(plan: Plan) -> set[str]:
            folder = plan.node(jobs[0].entry.folder)
            if blocking := plan.blocking(jobs[0].entry.path):
                raise not_a_folder(blocking)
            if folder:
                plan.children(folder)  # one listing, and no look for each name
            free = [job for job in jobs if plan.node(job.entry.path) is None]
            missing_folders = plan.count_missing_folders(jobs[0].entry.path)
            plan.admit(sum(job.keyed.note.size for job in free), len(free), missing_folders)
            for keyed, entry in free:
                pieces = partial(self._pieces_of, keyed)
                content = Content(pieces, modified_ns=keyed.note.updated_ns, is_kept_elsewhere=True)
                plan.put(entry.path, State("file", size=keyed.note.size), content)
            return {job.entry.name for job in free}

        return workspace.change("migrate", work)

    def _pieces_of(self, keyed: KeyedNote) -> list[bytes]:
        return [self.working.content(keyed)]

    def _take_up(self, entry: LedgerEntry) -> None:
        """A run made this file and was stopped. Release 0.2.0 may then not have told history."""
        workspace = owners_workspace(self.store, entry.workspace_id)

        def work(plan: Plan) -> None:
            with plan.jail.locate_exactly(entry.path) as location:
                _remove_draft(location.folder)
                disk.sync(location.folder)
                if location.kind and not was_recorded(workspace, entry):
                    plan.journal.record(Change(entry.path, None, state_at(plan.jail, entry.path)))

        workspace.change("migrate", work)

    @contextmanager
    def _failing(self, notes: Sequence[KeyedNote]) -> Iterator[None]:
        """Trouble in one workspace is its notes' alone. A full disk is everyone's."""
        try:
            yield
        except (CarrelError, OSError) as raised:
            error = from_os_error(raised) if isinstance(raised, OSError) else raised
            if error.code == "disk_full":
                raise error from None
            cause = f"{error.detail} {_QUOTA if error.code == 'quota_exceeded' else error.hint}"
            self.failures |= {keyed.key: cause for keyed in notes}


def _is_planned(checked: Checked) -> bool:
    return checked.entry is not None and checked.entry.stage == "planned"


def _remove_draft(folder: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_DRAFT, dir_fd=folder)
