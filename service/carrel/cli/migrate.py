"""`carrel migrate`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, examples, group, open_store
from carrel.cli.output import print_json, printable, progress, say
from carrel.datadir import DataDir
from carrel.errors import CarrelError
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.legacy.reports import CasesReport, Finding, NotesReport
    from carrel.store import Store

app = group("Bring in notes or cases from an older database.", "carrel migrate notes --from app.db --dry-run")

_FINDINGS_SHOWN = 20

From = Annotated[
    str, typer.Option("--from", metavar="URL", help="A SQLAlchemy URL, or the path of a SQLite file.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report what would be done, and change nothing.")]
Owner = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who gets whatever has no user. Default: admin.")
]
Users = Annotated[
    list[str] | None,
    typer.Option(
        "--user", metavar="ID=NAME", help="Who a legacy user is in Carrel, or is to be. Repeatable."
    ),
]
TrustNames = Annotated[
    bool, typer.Option("--trust-names", help="Take a legacy user for Carrel's user of that name, unasked.")
]


@app.command(
    epilog=examples(
        "carrel migrate notes --from app.db --dry-run",
        "carrel migrate notes --from postgresql://app@localhost/app --map content=data.content.md",
    )
)
def notes(
    source: From,
    table: Annotated[
        str | None, typer.Option(metavar="T", help="The notes table. Default: detected.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="Where id, session, user, title, description, content, created, updated, deleted, "
            "session_table, session_user, user_name or user_email is. Repeatable.",
        ),
    ] = None,
    owner: Owner = None,
    users: Users = None,
    trust_names: TrustNames = False,
    dry_run: DryRun = False,
    verify: Annotated[bool, typer.Option("--verify", help="Compare every row with its file.")] = False,
    decommission: Annotated[
        bool, typer.Option("--decommission", help="Verify, archive and drop the table.")
    ] = False,
    restore: Annotated[bool, typer.Option("--restore", help="Put the table back from its archive.")] = False,
    archive: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", parser=local_path, help="With --restore: the archive, if the database has moved."
        ),
    ] = None,
    listing: Annotated[
        Path | None,
        typer.Option(
            "--report",
            metavar="FILE",
            parser=local_path,
            help="Write a CSV line for each row: where it went, and how.",
        ),
    ] = None,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Turn each row of a notes table into a file in its session's Notes/, and verify it."""
    from carrel.legacy.notes.migration import check_options, migrate_notes

    overrides = dict(map(_pair, pairs or ()))
    names = _names_by_id(users or [])
    try:
        check_options(overrides, dry_run, verify, decommission, restore)
    except CarrelError as error:
        raise typer.BadParameter(f"{error.detail} {error.hint}") from None
    with _store(data_dir, dry_run, create=not verify) as store, _naming(source), progress("Notes") as advance:
        report = migrate_notes(
            source,
            table=table,
            map=overrides,
            owner=owner,
            users=names,
            trust_names=trust_names,
            dry_run=dry_run,
            verify=verify,
            decommission=decommission,
            restore=restore,
            archive=archive,
            report=listing,
            store=store,
            progress=advance,
        )
    if as_json:
        print_json(asdict(report))
    else:
        _print_notes(report, store.data.archives, restore=restore, decommission=decommission)
    raise typer.Exit(1 if report.failed else 0)


@app.command(epilog=examples("carrel migrate cases --from aionui.db --dry-run"))
def cases(
    source: From,
    owner: Owner = None,
    users: Users = None,
    trust_names: TrustNames = False,
    dry_run: DryRun = False,
    downgrade: Annotated[
        bool, typer.Option("--downgrade", help="Go back to version 9. Folders stay.")
    ] = False,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Upgrade a case database from version 9 to 10, and bring in its users, cases and conversations."""
    from carrel.legacy.cases.migration import migrate_cases

    names = _names_by_id(users or [])
    with _store(data_dir, dry_run, create=True) as store, _naming(source), progress("Cases") as advance:
        report = migrate_cases(
            source,
            owner=owner,
            users=names,
            trust_names=trust_names,
            dry_run=dry_run,
            downgrade=downgrade,
            store=store,
            progress=advance,
        )
    if as_json:
        print_json(asdict(report))
    else:
        _print_cases(report, downgrade=downgrade)
    raise typer.Exit(1 if report.failed else 0)


@contextmanager
def _store(data_dir: Path | None, dry_run: bool, *, create: bool) -> Iterator["Store"]:
    """A dry run leaves no data directory behind. Where there is none yet, a temporary one stands in."""
    from carrel.settings import load_settings
    from carrel.store import Store

    root = load_settings(data_dir=data_dir).data_dir
    if dry_run and not DataDir(root).exists():
        say(f"There is no data directory at {printable(root)}. A real run would make it.")
        with TemporaryDirectory() as empty, Store(load_settings(data_dir=empty)) as store:
            yield store
    else:
        with open_store(data_dir, create=create) as store:
            yield store


def _pair(text: str) -> tuple[str, str]:
    name, equals, column = text.partition("=")
    if not equals:
        raise typer.BadParameter("Write it as FIELD=COLUMN, as in content=body.", param_hint="--map")
    return name.strip().lower(), column.strip()


def _names_by_id(pairs: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in pairs:
        legacy_id, _, name = pair.rpartition("=")
        if not (legacy_id and name):
            raise typer.BadParameter("Write it as ID=NAME, as in 7=john.", param_hint="--user")
        if names.setdefault(legacy_id, name) != name:
            raise typer.BadParameter(f"Give {printable(legacy_id)} only one name.", param_hint="--user")
    return names


@contextmanager
def _naming(source: str) -> Iterator[None]:
    """Say which source failed. The error itself does not, because over HTTP it may hold no path."""
    from carrel.legacy.source.open_source import printable_origin

    try:
        yield
    except CarrelError as error:
        if error.code not in ("source_unavailable", "database_locked"):
            raise
        raise CarrelError(
            error.code, printable(f"{printable_origin(source)}: {error.detail}"), error.hint
        ) from None


def _print_notes(report: "NotesReport", archives: Path, *, restore: bool, decommission: bool) -> None:
    print(f"Table {printable(report.table)}:")
    width = max(map(len, report.mapping))
    for name, column in report.mapping.items():
        print(f"  {name:<{width}} {printable(column or '(none)')}")
    if restore:
        print(f"Restored {report.restored} rows; {report.unchanged} were there already.")
    else:
        print(
            f"Found {report.found}, {'would write' if report.dry_run else 'written'} {report.written}, "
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


def _print_cases(report: "CasesReport", *, downgrade: bool) -> None:
    if report.from_version == report.to_version:
        print(f"Version {report.to_version}.")
    elif report.dry_run:
        print(f"Would go from version {report.from_version} to {report.to_version}.")
    else:
        print(f"Version {report.from_version} to {report.to_version}.")
    if not downgrade:
        new, adopted, failed = "New to Carrel", "adopted", "Failed"
        if report.dry_run:
            new, adopted, failed = "Would add", "would adopt", "Would fail"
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
