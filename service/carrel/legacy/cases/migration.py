"""`migrate_cases`, the entry point of the case migration: from version 9 to 10, and back.

An upgrade asks its questions, backs the source up, imports it (`case_import.py`), and only then changes the
source's schema (`schema.py`).
"""

import os
from collections.abc import Mapping

from carrel.legacy.admin_answers import AdminAnswers
from carrel.legacy.cases import schema
from carrel.legacy.cases.case_import import CaseImporter
from carrel.legacy.migration_lock import migrating
from carrel.legacy.reports import CasesReport, Progress, no_progress
from carrel.legacy.source.database import open_source
from carrel.store import Store


def migrate_cases(
    source: str | os.PathLike[str],
    *,
    owner: str | None = None,
    users: Mapping[str, str] | None = None,
    trust_names: bool = False,
    dry_run: bool = False,
    downgrade: bool = False,
    store: Store | None = None,
    progress: Progress = no_progress,
) -> CasesReport:
    """Do what `carrel migrate cases` does with the flags of the same names. `users` is each `--user`.

    A case or conversation that fails is counted in the report's `failed`, and the version then stays.
    Whatever stops the run raises `CarrelError`.
    """
    answers = AdminAnswers(owner, users or {}, trust_names)
    with migrating(store) as store, open_source(os.fspath(source), writable=not dry_run) as opened:
        if not dry_run and opened.dialect == "sqlite":
            opened.begin_writing()
        version = schema.version_of(opened)
        wanted_version = schema.OLD_VERSION if downgrade else schema.NEW_VERSION
        report = CasesReport(version, wanted_version, dry_run)
        importer = None if downgrade else CaseImporter(store, opened, answers, report)
        if importer:
            importer.ask_about_owners()
        changes_source = version != report.to_version and not dry_run
        if changes_source:
            report.backup = str(schema.back_up(store, opened, version))
        folders = importer.run(progress) if importer else {}
        if report.failed:
            report.to_version = version
        elif changes_source and downgrade:
            schema.downgrade(opened)
        elif changes_source:
            schema.upgrade(opened, folders)
        return report
