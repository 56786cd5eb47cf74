"""The command `carrel doctor`, which prints the faults of the data directory and, with `--fix`, mends them."""

from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, command, examples, open_store
from carrel.cli.output import print_json, printable, progress, say

if TYPE_CHECKING:
    from carrel.maintenance.doctor import DoctorReport

app = command()

_REMOVED = (
    "Removed as expired or past a limit: history's changes: {changes:,}, checkpoints: {checkpoints:,}, "
    "staged uploads: {uploads:,}, tokens: {tokens:,}. Bytes freed: {bytes:,}."
)


@app.command(epilog=examples("carrel doctor", "carrel doctor --fix"))
def doctor(
    fix: Annotated[
        bool, typer.Option("--fix", help="Mend what can be, and remove what has expired.")
    ] = False,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Find faults in the data directory, while serving. Exit 1 if any is left. No user's file is deleted."""
    from carrel.maintenance.cleanup import clean_up
    from carrel.maintenance.doctor import run_doctor

    with open_store(data_dir) as store, progress("Checking") as advance:
        report = run_doctor(store, fix=fix, progress=advance)
        is_damaged = any(finding["kind"] == "damaged_database" for finding in report["findings"])
        removed = clean_up(store) if fix and not is_damaged else None
    for warning in report["warnings"]:
        say(f"Warning: {warning}")
    if as_json:
        print_json({**report, "removed": removed})
    else:
        _print_report(report)
        if removed:
            print(_REMOVED.format_map(removed))
    raise typer.Exit(0 if report["ok"] else 1)


def _print_report(report: "DoctorReport") -> None:
    findings = report["findings"]
    for finding in findings:
        if finding["fixed"]:
            state = "Fixed"
        elif finding["fixable"]:
            state = "With --fix"
        else:
            state = "To do"
        print(f"{finding['kind']}: {printable(finding['path'])}")
        print(f"  {printable(finding['detail'])} {state}: {finding['remedy']}")
    summary = f"Workspaces checked: {report['workspaces']}. Faults: {len(findings)}"
    if fixed := [finding for finding in findings if finding["fixed"]]:
        summary += f", fixed: {len(fixed)}"
    print(f"{summary}.")
