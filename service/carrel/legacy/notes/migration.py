"""`migrate_notes`, the entry point of the notes migration.

It checks the options, finds the table (or the archive of one that was dropped) and detects its layout. The
passes over the rows are then in `run.py`.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from carrel.errors import CarrelError
from carrel.legacy.admin_answers import AdminAnswers
from carrel.legacy.migration_lock import migrating
from carrel.legacy.notes.csv_report import open_csv_report
from carrel.legacy.notes.detect_layout import archived_layout, find_layout
from carrel.legacy.notes.drop_table import put_back
from carrel.legacy.notes.run import NotesRun
from carrel.legacy.reports import NotesReport, Progress, no_progress
from carrel.legacy.source import archives, column_mapping
from carrel.legacy.source.archives import TableArchive
from carrel.legacy.source.database import SourceDb, SourceTable, open_source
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
    answers = AdminAnswers(owner, users or {}, trust_names)
    with (
        open_csv_report(report) as write_line,
        migrating(store) as store,
        open_source(source, writable=decommission or restore) as opened,
    ):
        if restore:
            return _restore(store, opened, table, archive)
        found = _find_table_or_archive(store, opened, table)
        if isinstance(found, TableArchive):
            run = NotesRun(
                store, opened, archived_layout(opened, found), found, answers, write_line, progress
            )
        else:
            layout = find_layout(store, opened, found, map or {}, has_owner=owner is not None)
            run = NotesRun(store, opened, layout, None, answers, write_line, progress)
        if dry_run:
            run.dry_run()
        elif run.archive or verify:
            run.verify()
        elif decommission:
            run.decommission()
        else:
            run.migrate()
        return run.report


def check_options(overrides: Mapping[str, str], *modes: bool) -> None:
    """Refuse a `--map` with an unknown field, and more than one of the flags that choose a mode."""
    column_mapping.check_field_names(overrides)
    if modes.count(True) > 1:
        raise CarrelError(
            "invalid_argument",
            "--dry-run, --verify, --decommission and --restore exclude each other.",
            "Choose one of them.",
        )


def _find_table_or_archive(store: Store, source: SourceDb, asked: str | None) -> SourceTable | TableArchive:
    """The notes table or, once that is dropped, its archive, and not another table with a like name."""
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
