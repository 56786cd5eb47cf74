"""The notes migration: its options, and the table or archive that a run is about."""

import os
from collections.abc import Mapping
from pathlib import Path

from carrel.errors import CarrelError
from carrel.legacy.admin_answers import Answers
from carrel.legacy.migration_lock import migrating
from carrel.legacy.notes.csv_report import listing_in
from carrel.legacy.notes.detect_layout import archived_layout, find_layout
from carrel.legacy.notes.drop_table import put_back
from carrel.legacy.notes.run import Run
from carrel.legacy.reports import NotesReport, Progress, no_progress
from carrel.legacy.source import archives, column_mapping
from carrel.legacy.source.archives import Archive
from carrel.legacy.source.database import SourceDb, Table, open_source
from carrel.legacy.source.open_source import Origin
from carrel.store import Store


def migrate_notes(
    source: Origin,
    *,
    table: str | None = None,
    map: Mapping[str, str] | None = None,
    owner: str | None = None,
    users: Mapping[str, str] | None = None,
    trust_names: bool = False,
    dry_run: bool = False,
    verify: bool = False,
    decommission: bool = False,
    restore: bool = False,
    archive: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    store: Store | None = None,
    progress: Progress = no_progress,
) -> NotesReport:
    """Do what `carrel migrate notes` does with the flags of the same names. `users` is each `--user`.

    `source` is a URL, the path of a SQLite file, or a SQLAlchemy connection. If that connection is in
    a transaction, a drop or a restore is part of it. `store` defaults to the environment's settings.

    A row that fails is counted in the report's `failed`. Whatever stops the run raises `CarrelError`.
    """
    check_options(map or {}, dry_run, verify, decommission, restore)
    if archive is not None and not restore:
        raise CarrelError("invalid_argument", "--archive is only for --restore.", "Add --restore.")
    if report is not None and restore:
        raise CarrelError(
            "invalid_argument", "--restore writes no notes, so it has no --report.", "Leave it out."
        )
    answers = Answers(owner, users or {}, trust_names)
    with (
        listing_in(report) as listing,
        migrating(store) as store,
        open_source(source, writable=decommission or restore) as opened,
    ):
        if restore:
            return _restore(store, opened, table, archive)
        if isinstance(found := _find(store, opened, table), Archive):
            run = Run(store, opened, archived_layout(opened, found), found, answers, listing, progress)
        else:
            layout = find_layout(store, opened, found, map or {}, has_owner=owner is not None)
            run = Run(store, opened, layout, None, answers, listing, progress)
        if dry_run:
            run.rehearse()
        elif run.archive or verify:
            run.verify()
        elif decommission:
            run.decommission()
        else:
            run.migrate()
        return run.report


def check_options(overrides: Mapping[str, str], *modes: bool) -> None:
    column_mapping.check_field_names(overrides)
    if sum(modes) > 1:
        raise CarrelError(
            "invalid_argument",
            "--dry-run, --verify, --decommission and --restore exclude each other.",
            "Choose one of them.",
        )


def _find(store: Store, source: SourceDb, asked: str | None) -> Table | Archive:
    """Once a table is dropped, its archive is meant, and not another table with a name like it."""
    if table := column_mapping.find_table(source, asked):
        return table
    archive = archives.newest(store, source.identity, asked)
    table = column_mapping.find_prefixed_table(source) if asked is None else None
    if table and (archive is None or archive.table == table):
        return table
    if archive is None:
        raise column_mapping.no_table(source, asked)
    return archive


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
    report = NotesReport(table=str(archive.table), mapping=column_mapping.described(archive.fields))
    put_back(source, archive, report)
    return report
