"""Printing the report of `carrel migrate notes` or `carrel migrate cases` as text, when `--json` is not given."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from carrel.cli.output import printable

if TYPE_CHECKING:
    from carrel.legacy.reports import CasesReport, Finding, NotesReport

_FINDINGS_SHOWN = 20


def print_notes_report(report: "NotesReport", archives: Path, *, restore: bool, decommission: bool) -> None:
    """Print the mapping, the counts and the findings. `restore` and `decommission` are the flags that were given."""
    print(f"Table {printable(report.table)}:")
    width = max(map(len, report.mapping))
    for name, column in report.mapping.items():
        print(f"  {name:<{width}} {printable(column or '(none)')}")
    if restore:
        print(f"Restored {report.restored} rows; {report.unchanged} were there already.")
    else:
        verb = "would write" if report.dry_run else "written"
        print(
            f"Found {report.found}, {verb} {report.written}, "
            f"unchanged {report.unchanged}, orphaned {report.orphaned}, failed {report.failed}, "
            f"verified {report.verified}."
        )
    if report.deleted:
        print(f"Deleted or hidden in the source, so meant for Deleted notes/: {report.deleted}.")
    if report.moved:
        verb = "Would move" if report.dry_run else "Moved"
        print(f"{verb} from where an earlier run put them: {report.moved}.")
    if report.users_created:
        verb = "Would create" if report.dry_run else "Created"
        print(f"{verb} users: {printable(', '.join(report.users_created))}.")
    if report.changed_in_carrel:
        print(f"Edited, moved or deleted through Carrel since: {report.changed_in_carrel}.")
    _print_findings(report.warnings, report.problems)
    if report.decommissioned:
        print(f"The table is dropped. --restore brings it back from {archives / str(report.archive)}")
    elif decommission:
        print("The table stays.")
    if report.dry_run:
        print("This was a dry run: nothing was changed.")


def print_cases_report(report: "CasesReport", *, downgrade: bool) -> None:
    """Print the versions, what was imported and the findings."""
    if report.from_version == report.to_version:
        print(f"Version {report.to_version}.")
    elif report.dry_run:
        print(f"Would go from version {report.from_version} to {report.to_version}.")
    else:
        print(f"Version {report.from_version} to {report.to_version}.")
    if not downgrade:
        new = "Would add" if report.dry_run else "New to Carrel"
        adopted = "would adopt" if report.dry_run else "adopted"
        failed = "Would fail" if report.dry_run else "Failed"
        print(
            f"{new}: users {report.users}, cases {report.cases} ({adopted} {report.adopted}), "
            f"sessions {report.sessions}, messages {report.messages}. {failed} {report.failed}."
        )
    if report.backup:
        print(f"Backup: {report.backup}")
    if report.old_folders:
        print("The conversations' old folders, whose files stay where they are:")
        print("\n".join(f"  {printable(folder)}" for folder in report.old_folders))
    _print_findings(report.warnings, report.problems)
    if report.dry_run:
        print("This was a dry run: nothing was changed.")
    elif report.users:
        print("New users have no credentials. Issue some with `carrel users token NAME`.")


def _print_findings(warnings: Sequence["Finding"], problems: Sequence["Finding"]) -> None:
    for kind, findings in (("Warning", warnings), ("Problem", problems)):
        for finding in findings[:_FINDINGS_SHOWN]:
            print(printable(f"{kind} with {finding['id'] or 'a row with no id'}: {finding['cause']}"))
        if len(findings) > _FINDINGS_SHOWN:
            print(f"… and {len(findings) - _FINDINGS_SHOWN} more. --json lists them all.")
