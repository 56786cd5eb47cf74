"""The `carrel cursor` commands. Each calls a function of `carrel.cursor` and prints the result.

They run on Windows too, and must start quickly. So only `import` without `--url` loads the server's code.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from carrel import cursor
from carrel.cli.options import AsJson, DataDirOption, examples, group, open_store
from carrel.cli.output import print_json, print_table, printable, progress, say
from carrel.cursor.chat_export import ExportFormat, export_text
from carrel.cursor.import_targets import ImportTarget, default_owner
from carrel.cursor.listings import read_overview
from carrel.cursor.packs.destinations import parse_folder_pairs
from carrel.cursor.problems import abridge_problems, is_not_understood
from carrel.cursor.results import CursorProblem, MigrationReport, Mode
from carrel.datadir import default_data_dir
from carrel.local_paths import local_path

app = group(
    "List, export, import, move, copy and pack Cursor chats. A SESSION is a chat's id, or its index in `sessions`.",
    "carrel cursor move --from ~/old-name --to ~/new-name",
)


class FormatOption(StrEnum):
    md = "md"
    json = "json"


def _folder_option(flag: str, variable: str, meaning: str) -> Any:
    return typer.Option(
        flag, envvar=variable, metavar="DIR", parser=local_path, help=meaning, show_default=False
    )


CursorDir = Annotated[
    Path | None, _folder_option("--cursor-dir", "CARREL_CURSOR_DIR", "Cursor's User folder.")
]
CursorHome = Annotated[
    Path | None,
    _folder_option(
        "--cursor-home", "CARREL_CURSOR_HOME", "The ~/.cursor folder: transcripts and command-line chats."
    ),
]
Sessions = Annotated[list[str] | None, typer.Argument(metavar="SESSION", help="Ids or indexes.")]
InWorkspace = Annotated[str | None, typer.Option(metavar="PATH", help="A workspace's path, URI or id.")]
Everything = Annotated[bool, typer.Option("--all", help="Every chat.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen.")]
_TO = typer.Option("--to", metavar="PATH", help="A workspace's path, URI or id.")

_KEEP_CLOSED = "Keep Cursor closed until this command ends."
_UNDONE_LABELS = {"move": "Chats put back", "copy": "Copies removed", "unpack": "Chats taken back"}
_TERMINAL_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


@app.callback()
def _let_stdout_print_any_text() -> None:
    # On Windows a pipe's encoding is a legacy one, which cannot hold every chat's name.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


@app.command(epilog=examples("carrel cursor check"))
def check(cursor_dir: CursorDir = None, cursor_home: CursorHome = None, as_json: AsJson = False) -> None:
    """Show the layouts, keys and counts that are present. It prints no chat text and no path."""
    report = cursor.check(cursor.locate(cursor_dir, cursor_home))
    if as_json:
        print_json(report)
    else:
        _print_check_report(report)
    if report["problems"]:
        raise typer.Exit(1)


def _print_check_report(report: dict[str, Any]) -> None:
    print_table(("layout", "standing", "databases", "entries"), report["layouts"])
    for name, value in report.items():
        if name in ("layouts", "problems"):
            continue
        if isinstance(value, dict):
            _print_section(name, [printable(f"{key}={inner}") for key, inner in value.items()])
        elif isinstance(value, list):
            _print_section(name, [printable(item) for item in value])
        else:
            print(f"{name}: {value}")
    _print_section("problems", [_describe(problem) for problem in report["problems"]])


def _print_section(name: str, lines: list[str]) -> None:
    print(f"\n{name}:")
    for line in lines or ["none"]:
        print(f"  {line}")


@app.command(epilog=examples("carrel cursor workspaces"))
def workspaces(cursor_dir: CursorDir = None, cursor_home: CursorHome = None, as_json: AsJson = False) -> None:
    """List Cursor's workspaces, with the number of chats in each."""
    overview = read_overview(cursor.locate(cursor_dir, cursor_home))
    if not as_json:  # a person gets the label, which tells two workspaces of one path apart
        for item in overview.workspaces["items"]:
            if item["path"]:
                item["path"] = overview.labels[item["id"]]
    _print_listing(overview.workspaces, as_json, "id", "sessions", "path")


@app.command(epilog=examples("carrel cursor sessions --workspace ~/app"))
def sessions(
    workspace: InWorkspace = None,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    as_json: AsJson = False,
) -> None:
    """List the chats, newest first."""
    listing = cursor.list_sessions(cursor.locate(cursor_dir, cursor_home), workspace)
    _print_listing(listing, as_json, "index", "id", "updated_at", "workspace", "name")


@app.command(epilog=examples('carrel cursor search "rate limit"'))
def search(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Literal text, in any case.")],
    workspace: InWorkspace = None,
    limit: Annotated[int, typer.Option(min=1, help="The most messages to show.")] = 100,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    as_json: AsJson = False,
) -> None:
    """Find messages by their text, thinking, code or tool calls."""
    matches = cursor.search(cursor.locate(cursor_dir, cursor_home), text, workspace=workspace, limit=limit)
    _print_listing(matches, as_json, "index", "name", "role", "text")
    if matches["truncated"]:
        say("There are more. Raise --limit to see them.")


@app.command(
    epilog=examples("carrel cursor export 1", "carrel cursor export --all --format json --out chats")
)
def export(
    sessions: Sessions = None,
    everything: Everything = False,
    format: Annotated[
        FormatOption | None, typer.Option(help="Default: md, or json for --json on stdout.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", parser=local_path, help="Write DIR/<id>.<format>.")
    ] = None,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Write chats as Markdown or JSON, to stdout or into a folder."""
    _require_sessions_or("--all", everything, sessions)
    store = cursor.locate(cursor_dir, cursor_home)
    chosen = None if everything else sessions
    if out:
        file_format: ExportFormat = "json" if format == "json" else "md"
        listing = cursor.export(store, out, chosen, format=file_format, data_dir=data_dir)
        _print_listing(listing, as_json, "id", "path")
        problems = listing["problems"]
    elif as_json and format == "md":
        raise typer.BadParameter("--json prints JSON on stdout. For Markdown, add --out or drop --json.")
    else:
        text_format: ExportFormat = "json" if as_json or format == "json" else "md"
        problems = export_text(store, _write_export, chosen, text_format, data_dir)
        _warn(problems)
    if unread := {problem["session_id"] for problem in problems if is_not_understood(problem)}:
        say(f"The export is incomplete. Chats that Carrel does not understand: {len(unread)}.")
        raise typer.Exit(1)


@app.command(
    "import",
    epilog=examples("carrel cursor import 1 2", "carrel cursor import --workspace ~/app --case CASE_ID"),
)
def import_(
    sessions: Sessions = None,
    workspace: InWorkspace = None,
    case: Annotated[str | None, typer.Option(metavar="ID", help="The case to put them in.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Send them to this server.")] = None,
    token: Annotated[
        str | None, typer.Option("--token", envvar="CARREL_TOKEN", help="A user's token, for --url.")
    ] = None,
    user: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Without --url: who owns them. Default: the case's owner, or admin."
        ),
    ] = None,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Make each chat a Carrel session, with its messages, a transcript note, its images and its artifacts."""
    _require_sessions_or("--workspace", workspace is not None, sessions)
    if url and user:
        raise typer.BadParameter("With --url, the token says who owns them. Drop --user.")
    store = cursor.locate(cursor_dir, cursor_home)
    target = _remote_target(url, token) if url else _local_target(data_dir, user, case)
    with target as into, progress("Importing") as advance:
        report = cursor.import_sessions(
            store,
            into,
            sessions=sessions or (),
            workspace=workspace,
            case_id=case,
            progress=advance,
            data_dir=data_dir,
        )
    _print_results(report, as_json, "session_id", "carrel_session_id", "messages", "artifacts", "note")


@contextmanager
def _remote_target(url: str, token: str | None) -> Iterator[ImportTarget]:
    from carrel.client import Client

    with Client(url, token) as client:
        yield cursor.Remote(client)


@contextmanager
def _local_target(data_dir: Path | None, user: str | None, case_id: str | None) -> Iterator[ImportTarget]:
    if sys.platform == "win32":
        raise typer.BadParameter("Carrel's server does not run on Windows. Name one with --url.")
    from carrel.accounts.users import get_user

    with open_store(data_dir, create=not (user or case_id)) as store:
        yield cursor.Local(store, get_user(store, user) if user else default_owner(store, case_id))


def _add_migration_command(mode: Mode, summary: str) -> None:
    """Add the command `move` or `copy`. The two take the same options."""
    example_lines = (
        f"carrel cursor {mode} --from ~/old-name --to ~/new-name --dry-run",
        f"carrel cursor {mode} 1 4 --to ~/app",
    )

    @app.command(mode, help=summary, epilog=examples(*example_lines))
    def migrate(
        destination: Annotated[str, _TO],
        sessions: Sessions = None,
        source: Annotated[
            str | None, typer.Option("--from", metavar="PATH", help="Take all its chats.")
        ] = None,
        dry_run: DryRun = False,
        force: Annotated[
            bool, typer.Option("--force", help="With --from: add to chats that are there.")
        ] = False,
        cursor_dir: CursorDir = None,
        cursor_home: CursorHome = None,
        data_dir: DataDirOption = None,
        as_json: AsJson = False,
    ) -> None:
        _require_sessions_or("--from", source is not None, sessions)
        data_root = (data_dir or default_data_dir()).expanduser()
        is_new_data_dir = not data_root.exists()
        if not dry_run:
            say(_KEEP_CLOSED)
        report = cursor.migrate(
            cursor.locate(cursor_dir, cursor_home),
            mode,
            destination,
            sessions=sessions or (),
            source=source,
            dry_run=dry_run,
            force=force,
            data_dir=data_dir,
        )
        if is_new_data_dir and data_root.exists():
            say(f"Made a new data directory, for the journal: {printable(data_root.resolve())}")
        if dry_run:
            _print_migration(report, as_json, f"Nothing was changed. Chats to {mode}")
        else:
            count_label = "Chats moved" if mode == "move" else "Chats copied"
            how_to_undo = f"To take it back: carrel cursor undo {report['migration_id']}"
            _print_migration(report, as_json, count_label, how_to_undo)


_add_migration_command("move", "Move chats to another workspace. Quit Cursor first.")
_add_migration_command("copy", "Copy chats to another workspace, under new ids. Quit Cursor first.")


@app.command(
    epilog=examples(
        "carrel cursor pack --workspace ~/app --out app.pack", "carrel cursor pack 1 4 --out two.pack"
    )
)
def pack(
    out: Annotated[Path, typer.Option(metavar="FILE", parser=local_path, help="The pack to write.")],
    sessions: Sessions = None,
    workspace: InWorkspace = None,
    everything: Everything = False,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Write chats, with all that they need to be continued, into a file for another machine."""
    if [bool(sessions), workspace is not None, everything].count(True) != 1:
        raise typer.BadParameter("Give one of SESSION, --workspace and --all.")
    report = cursor.pack(
        cursor.locate(cursor_dir, cursor_home),
        out,
        sessions=sessions or (),
        workspace=workspace,
        everything=everything,
        data_dir=data_dir,
    )
    last_line = _count_line(
        report, "Chats packed", "On the other machine: carrel cursor unpack FILE --to PATH"
    )
    _print_results(report, as_json, "session_id", "workspace", "name", last_line=last_line)


@app.command(
    epilog=examples(
        "carrel cursor unpack app.pack --to ~/app", "carrel cursor unpack all.pack --map /Users/me=/home/me"
    )
)
def unpack(
    file: Annotated[Path, typer.Argument(metavar="FILE", parser=local_path, help="A file from `pack`.")],
    destination: Annotated[str | None, _TO] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="Where a packed folder, and each below it, is here."),
    ] = None,
    dry_run: DryRun = False,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Put a pack's chats into this machine's Cursor, or bring them up to date. Quit Cursor first."""
    folders = parse_folder_pairs(pairs or ())
    if not dry_run:
        say(_KEEP_CLOSED)
    store = cursor.locate(cursor_dir, cursor_home)
    report = cursor.unpack(store, file, destination, folders=folders, dry_run=dry_run, data_dir=data_dir)
    if not as_json and any(result["action"] == "kept_twice" for result in report["results"]):
        say("A chat that was continued on both machines is kept twice. The packed one gets a new id.")
    label = "Nothing was changed. Chats that can be unpacked" if dry_run else "Chats that are here now"
    how_to_undo = f"To take it back: carrel cursor undo {report['migration_id']}"
    last_line = _count_line(report, label, how_to_undo if report["migration_id"] else "")
    columns = ("session_id", "name", "source", "workspace", "action")
    _print_results(report, as_json, *columns, last_line=last_line)


@app.command(epilog=examples("carrel cursor undo migration_1766650000000_1a2b3c4d"))
def undo(
    migration_id: Annotated[str, typer.Argument(metavar="MIGRATION_ID", help="As `migrations` lists it.")],
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Put back what a move, copy or unpack changed, and keep what Cursor wrote since. Quit Cursor first."""
    say(_KEEP_CLOSED)
    report = cursor.undo(cursor.locate(cursor_dir, cursor_home), migration_id, data_dir=data_dir)
    _print_migration(report, as_json, _UNDONE_LABELS[report["mode"]])


@app.command(epilog=examples("carrel cursor migrations"))
def migrations(
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """List earlier moves, copies and unpacks, newest first."""
    listing = cursor.list_migrations(cursor.locate(cursor_dir, cursor_home), data_dir=data_dir)
    if as_json:
        print_json(listing)
        return
    rows = [
        {
            **migration,
            "chats": len(migration["chats"]),
            "sources": ", ".join(source["name"] for source in migration["sources"]),
            "target": migration["target"]["name"],
        }
        for migration in listing["items"]
    ]
    print_table(("id", "mode", "state", "chats", "created_at", "sources", "target"), rows)


def _require_sessions_or(option: str, has_option: bool, sessions: list[str] | None) -> None:
    if bool(sessions) == has_option:
        raise typer.BadParameter(f"Give either SESSION or {option}.")


def _write_export(text: str) -> None:
    """Write to stdout: to a pipe in UTF-8 on every system, and to a terminal without a chat's escape sequences."""
    if sys.stdout.isatty():
        sys.stdout.write(_TERMINAL_CONTROLS.sub(lambda match: printable(match.group()), text))
    else:
        sys.stdout.buffer.write(text.encode())


def _print_listing(listing: Mapping[str, Any], as_json: bool, *columns: str) -> None:
    """Print a listing as JSON or as a table with these columns, and warn of its problems."""
    if as_json:
        print_json(listing)
    else:
        print_table(columns, listing["items"])
    _warn(listing["problems"])


def _print_migration(report: MigrationReport, as_json: bool, count_label: str, next_step: str = "") -> None:
    """`_print_results` for a move, copy or undo, with a last line that counts the chats."""
    last_line = _count_line(report, count_label, next_step)
    columns = ["session_id"]
    if report["mode"] == "copy" and not report["dry_run"]:
        columns.append("new_session_id")
    _print_results(report, as_json, *columns, last_line=last_line)


def _count_line(report: Mapping[str, Any], label: str, next_step: str) -> str:
    succeeded = sum(1 for result in report["results"] if result["ok"])
    line = f"{label}: {succeeded} of {len(report['results'])}."
    return f"{line} {next_step}" if succeeded and next_step else line


def _print_results(report: Mapping[str, Any], as_json: bool, *columns: str, last_line: str = "") -> None:
    """Print a report that has a result for each chat, and exit with 1 if any of them failed."""
    failures = [result["error"] for result in report["results"] if not result["ok"]]
    if as_json:
        print_json(report)
    else:
        rows = [
            {**result, "result": "ok" if result["ok"] else result["error"]["code"]}
            for result in report["results"]
        ]
        print_table((*columns, "result"), rows)
    _warn([problem for problem in report["problems"] if problem not in failures])
    for failure in failures:
        say(f"Error {_describe(failure)}")
    if last_line and not as_json:
        say(last_line)
    if failures:
        raise typer.Exit(1)


def _warn(problems: list[CursorProblem]) -> None:
    for problem in abridge_problems(problems):
        say(f"Warning {_describe(problem)}")


def _describe(problem: CursorProblem) -> str:
    return printable(f"({problem['code']}): {problem['detail']} {problem['hint']}")
