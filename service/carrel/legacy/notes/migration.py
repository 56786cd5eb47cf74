"""The notes migration: each mode, put together from its steps."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from carrel.accounts.users import ADMIN
from carrel.errors import CarrelError
from carrel.legacy.locking import migrating
from carrel.legacy.notes import ledger
from carrel.legacy.notes.copying import Copier, needs_file
from carrel.legacy.notes.decommissioning import archive_and_drop, dialect_of, put_back
from carrel.legacy.notes.destinations import destinations_in
from carrel.legacy.notes.file_names import FileNames
from carrel.legacy.notes.rows import columns_needed, notes_of
from carrel.legacy.notes.verifying import Checked, check
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy, scratch_database
from carrel.legacy.owners import Owners
from carrel.legacy.reports import Finding, NotesReport, Progress, no_progress
from carrel.legacy.source import archives, mapping, relations
from carrel.legacy.source.archives import Archive
from carrel.legacy.source.connecting import Origin
from carrel.legacy.source.database import SourceDb, Table, open_source
from carrel.legacy.source.values import id_of
from carrel.store import Store


def migrate_notes(
    source: Origin,
    *,
    table: str | None = None,
    map: Mapping[str, str] | None = None,
    owner: str = ADMIN,
    dry_run: bool = False,
    verify: bool = False,
    decommission: bool = False,
    restore: bool = False,
    archive: str | os.PathLike[str] | None = None,
    store: Store | None = None,
    progress: Progress = no_progress,
) -> NotesReport:
    """Do what `carrel migrate notes` does with the flags of the same names.

    `source` is a URL, the path of a SQLite file, or a SQLAlchemy connection. If that connection is in
    a transaction, a drop or a restore is part of it. `store` defaults to the environment's settings.

    A row that fails is counted in the report's `failed`. Whatever stops the run raises `CarrelError`.
    """
    check_options(map or {}, dry_run, verify, decommission, restore)
    if archive is not None and not restore:
        raise CarrelError("invalid_argument", "--archive is only for --restore.", "Add --restore.")
    with migrating(store) as store, open_source(source, writable=decommission or restore) as opened:
        if restore:
            return _restore(store, opened, table, archive)
        run = _prepare(store, opened, table, map or {}, progress)
        if dry_run:
            run.rehearse()
        elif run.archive or verify:
            run.verify()
        elif decommission:
            run.decommission()
        else:
            run.migrate(owner)
        return run.report


def check_options(overrides: Mapping[str, str], *modes: bool) -> None:
    mapping.check_field_names(overrides)
    if sum(modes) > 1:
        raise CarrelError(
            "invalid_argument",
            "--dry-run, --verify, --decommission and --restore exclude each other.",
            "Choose one of them.",
        )


@dataclass
class _Run:
    store: Store
    source: SourceDb
    table: Table
    fields: mapping.Fields
    archive: Archive | None
    """Stands in for a table that has been dropped."""
    progress: Progress
    report: NotesReport = field(init=False)

    def __post_init__(self) -> None:
        self.report = NotesReport(table=str(self.table), mapping=mapping.described(self.fields))
        if self.archive:
            self.report.decommissioned, self.report.archive = True, self.archive.path.name

    def rehearse(self) -> None:
        self.report.dry_run = True
        with self._working_copy() as working:
            for batch in self._batches(working):
                for checked in check(self.store, batch):
                    self._count(working, checked.keyed)
                    if needs_file(checked):
                        self.report.written += 1
                    elif _is_sound(checked):
                        self.report.unchanged += 1
                    else:
                        self.report.fail(checked.keyed.note.id, checked.cause)

    def migrate(self, default_owner: str) -> None:
        owners = Owners(self.store, self.source.identity, self._user_names())
        with self._working_copy(with_content=True) as working, scratch_database() as scratch:
            destinations = destinations_in(self.store, owners, default_owner)
            copier = Copier(self.store, working, FileNames(scratch), destinations)
            for batch in self._batches(working, of=2):
                copier.copy(check(self.store, batch))
        self.report.written = copier.written
        self.verify(copier.failures)

    def verify(self, failures: Mapping[str, str] | None = None) -> None:
        """`failures` are those of the copying that went before, if any did."""
        with self._working_copy() as working:
            for batch in self._batches(working, of=1 if failures is None else 2, last=True):
                checks = check(self.store, batch)
                for checked in checks:
                    self._count(working, checked.keyed)
                    if _is_sound(checked):
                        self.report.verified += 1
                        self.report.changed_in_carrel += checked.fate != "intact"
                    else:
                        cause = (failures or {}).get(checked.keyed.key) or checked.cause
                        self.report.fail(checked.keyed.note.id, cause)
                ledger.mark(self.store, list(_advances(checks)))
        self.report.unchanged = max(self.report.verified - self.report.written, 0)

    def decommission(self) -> None:
        dialect_of(self.source).block_writers(self.source, self.table)
        self.verify()
        if not self.report.failed:
            archive_and_drop(self.store, self.source, self.table, self.fields, self.report)

    @contextmanager
    def _working_copy(self, *, with_content: bool = False) -> Iterator[WorkingCopy]:
        if self.archive:
            columns = self.archive.definition.columns
            notes = notes_of(self.fields, columns, self.archive.rows())
        else:
            columns = columns_needed(self.fields, self.source.columns(self.table))
            notes = notes_of(self.fields, columns, self.source.rows(self.table, columns))
        with scratch_database() as database:
            working = WorkingCopy(database, f"{self.source.identity}#{id_of(str(self.table))}")
            working.add_notes(notes, with_content=with_content)
            if sessions := self._sessions_table():
                working.add_sessions(relations.read_sessions(self.source, sessions))
            yield working

    def _batches(self, working: WorkingCopy, *, of: int = 1, last: bool = False) -> Iterator[list[KeyedNote]]:
        """The notes, for the first or the last `of` so many passes."""
        done = working.count * (of - 1) if last else 0
        self.progress(done, working.count * of)
        for batch in working.batches():
            yield batch
            done += len(batch)
            self.progress(done, working.count * of)

    def _count(self, working: WorkingCopy, keyed: KeyedNote) -> None:
        self.report.found += 1
        self.report.orphaned += working.session_of(keyed.note) is None
        if keyed.note.warning:
            self.report.warnings.append(Finding(id=keyed.note.id, cause=keyed.note.warning))

    def _sessions_table(self) -> relations.Target | None:
        return relations.sessions_table(self.source, self.table, self.fields.get("session"))

    def _user_names(self) -> dict[str, str]:
        if "user" in self.fields:
            users = relations.users_table(self.source, self.table, self.fields["user"])
        else:
            sessions = self._sessions_table()
            users = sessions and relations.users_table(self.source, sessions.table, None)
        return relations.read_users(self.source, users)


def _prepare(
    store: Store, source: SourceDb, asked: str | None, overrides: Mapping[str, str], progress: Progress
) -> _Run:
    if table := mapping.find_table(source, asked):
        return _Run(store, source, table, mapping.find_fields(source, table, overrides), None, progress)
    if archive := archives.newest(store, source.identity, asked):
        return _Run(store, source, archive.table, archive.fields, archive, progress)
    raise mapping.no_table(source, asked)


def _restore(
    store: Store, source: SourceDb, table: str | None, path: str | os.PathLike[str] | None
) -> NotesReport:
    if path is not None and not Path(path).is_file():
        raise CarrelError("not_found", "The archive does not exist.", "Check the path after --archive.")
    archive = archives.newest(store, source.identity, table) if path is None else archives.read(Path(path))
    if archive is None:
        raise CarrelError(
            "migration_failed",
            "This data directory has no archive of that source's table.",
            "Check --from, --table and --data-dir. If the database has moved, name the file with --archive.",
        )
    report = NotesReport(table=str(archive.table), mapping=mapping.described(archive.fields))
    put_back(source, archive, report)
    return report


def _is_sound(checked: Checked) -> bool:
    return checked.fate in ("intact", "moved", "released")


def _advances(checks: list[Checked]) -> Iterator[tuple[str, ledger.Stage]]:
    """What the ledger should remember, since history does not last."""
    for checked in filter(_is_sound, checks):
        if checked.entry and checked.fate == "intact" and checked.entry.stage == "written":
            yield checked.keyed.key, "verified"
        elif checked.entry and checked.fate != "intact" and checked.entry.stage != "released":
            yield checked.keyed.key, "released"
