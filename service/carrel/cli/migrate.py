"""The commands `carrel migrate notes` and `carrel migrate cases`.

They parse the flags and call `carrel.legacy`, which does the work. `migration_reports.py` prints the result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.migration_reports import print_cases_report, print_notes_report
from carrel.cli.options import AsJson, DataDirOption, examples, group, open_store
from carrel.cli.output import print_json, printable, progress, say
from carrel.datadir import DataDir
from carrel.errors import CarrelError
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.store import Store

app = group("Bring in notes or cases from an older database.", "carrel migrate notes --from app.db --dry-run")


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
    report_file: Annotated[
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

    overrides = dict(map(_parse_map_pair, pairs or ()))
    names = _parse_user_pairs(users or [])
    try:
        check_options(overrides, dry_run, verify, decommission, restore)
    except CarrelError as error:
        raise typer.BadParameter(f"{error.detail} {error.hint}") from None
    with (
        _open_store_for_run(data_dir, dry_run, create=not verify) as store,
        _errors_naming(source),
        progress("Notes") as advance,
    ):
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
            report=report_file,
            store=store,
            progress=advance,
        )
    if as_json:
        print_json(asdict(report))
    else:
        print_notes_report(report, store.data.archives, restore=restore, decommission=decommission)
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

    names = _parse_user_pairs(users or [])
    with (
        _open_store_for_run(data_dir, dry_run, create=True) as store,
        _errors_naming(source),
        progress("Cases") as advance,
    ):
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
        print_cases_report(report, downgrade=downgrade)
    raise typer.Exit(1 if report.failed else 0)


@contextmanager
def _open_store_for_run(data_dir: Path | None, dry_run: bool, *, create: bool) -> Iterator["Store"]:
    """Open the store. A dry run leaves no data directory behind: if there is none, a temporary one stands in."""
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


def _parse_map_pair(text: str) -> tuple[str, str]:
    name, equals, column = text.partition("=")
    if not equals:
        raise typer.BadParameter("Write it as FIELD=COLUMN, as in content=body.", param_hint="--map")
    return name.strip().lower(), column.strip()


def _parse_user_pairs(pairs: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in pairs:
        legacy_id, _, name = pair.rpartition("=")
        if not (legacy_id and name):
            raise typer.BadParameter("Write it as ID=NAME, as in 7=john.", param_hint="--user")
        if names.setdefault(legacy_id, name) != name:
            raise typer.BadParameter(f"Give {printable(legacy_id)} only one name.", param_hint="--user")
    return names


@contextmanager
def _errors_naming(source: str) -> Iterator[None]:
    """Add the source's name to its errors. They lack it, because over HTTP they may hold no path."""
    from carrel.legacy.source.open_source import printable_origin

    try:
        yield
    except CarrelError as error:
        if error.code not in ("source_unavailable", "database_locked"):
            raise
        detail = printable(f"{printable_origin(source)}: {error.detail}")
        raise CarrelError(error.code, detail, error.hint) from None
