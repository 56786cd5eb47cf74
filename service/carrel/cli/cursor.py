"""`carrel cursor`. It runs on Windows too, so only `import` without `--url` touches the server's code."""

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
from carrel.cursor.browse import overview
from carrel.cursor.chat_export import export_text
from carrel.cursor.chat_import import ImportTarget
from carrel.cursor.results import CursorProblem, MigrationReport, Mode, abridged, is_not_understood
from carrel.datadir import default_data_dir
from carrel.local_paths import local_path

app = group(
    "List, export, import, move and copy Cursor chats. A SESSION is a chat's id, or its index in `sessions`.",
    "carrel cursor move --from ~/old-name --to ~/new-name",
)


class Format(StrEnum):
    md = "md"
    json = "json"


def _folder(flag: str, variable: str, meaning: str) -> Any:
    return typer.Option(
        flag, envvar=variable, metavar="DIR", parser=local_path, help=meaning, show_default=False
    )


CursorDir = Annotated[Path | None, _folder("--cursor-dir", "CARREL_CURSOR_DIR", "Cursor's User folder.")]
CursorHome = Annotated[
    Path | None,
    _folder(
        "--cursor-home", "CARREL_CURSOR_HOME", "The ~/.cursor folder: transcripts and command-line chats."
    ),
]
Sessions = Annotated[list[str] | None, typer.Argument(metavar="SESSION", help="Ids or indexes.")]
InWorkspace = Annotated[str | None, typer.Option(metavar="PATH", help="A workspace's path, URI or id.")]

_KEEP_CLOSED = "Keep Cursor closed until this command ends."
_TERMINAL_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


@app.callback()
def _any_text_prints() -> None:
    # On Windows a pipe's encoding is a legacy one, which cannot hold every chat's name.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


@app.command(epilog=examples("carrel cursor check"))
def check(cursor_dir: CursorDir = None, cursor_home: CursorHome = None, as_json: AsJson = False) -> None:
    """Show the layouts, keys and counts that are present. It prints no chat text and no path."""
    report = cursor.check(cursor.locate(cursor_dir, cursor_home))
    if as_json:
        print_json(report)
        return
    print_table(("layout", "standing", "databases", "entries"), report.pop("layouts"))
    problems = report.pop("problems")
    for name, value in report.items():
        if isinstance(value, dict):
            value = [f"{key}={inner}" for key, inner in value.items()]
        if isinstance(value, list):
            print(f"\n{name}:", *map(printable, value or ["none"]), sep="\n  ")
        else:
            print(f"{name}: {value}")
    print("\nproblems:", *([_sentence(found) for found in problems] or ["none"]), sep="\n  ")


@app.command(epilog=examples("carrel cursor workspaces"))
def workspaces(cursor_dir: CursorDir = None, cursor_home: CursorHome = None, as_json: AsJson = False) -> None:
    """List Cursor's workspaces, with the number of chats in each."""
    listing, labels, *_ = overview(cursor.locate(cursor_dir, cursor_home))
    for item in () if as_json else listing["items"]:
        item["path"] = item["path"] and labels[item["id"]]
    _show(listing, as_json, "id", "sessions", "path")


@app.command(epilog=examples("carrel cursor sessions --workspace ~/app"))
def sessions(
    workspace: InWorkspace = None,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    as_json: AsJson = False,
) -> None:
    """List the chats, newest first."""
    listing = cursor.list_sessions(cursor.locate(cursor_dir, cursor_home), workspace)
    _show(listing, as_json, "index", "id", "updated_at", "workspace", "name")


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
    found = cursor.search(cursor.locate(cursor_dir, cursor_home), text, workspace=workspace, limit=limit)
    _show(found, as_json, "index", "name", "role", "text")
    if found["truncated"]:
        say("There are more. Raise --limit to see them.")


@app.command(
    epilog=examples("carrel cursor export 1", "carrel cursor export --all --format json --out chats")
)
def export(
    sessions: Sessions = None,
    everything: Annotated[bool, typer.Option("--all", help="Every chat.")] = False,
    format: Annotated[Format | None, typer.Option(help="Default: md, or json for --json on stdout.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", parser=local_path, help="Write DIR/<id>.<format>.")
    ] = None,
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Write chats as Markdown or JSON, to stdout or into a folder."""
    _one_of(bool(sessions), everything, "--all")
    store, chosen = cursor.locate(cursor_dir, cursor_home), sessions or None
    if out:
        listing = cursor.export(
            store, out, chosen, format="json" if format == "json" else "md", data_dir=data_dir
        )
        _show(listing, as_json, "id", "path")
        problems = listing["problems"]
    elif as_json and format == "md":
        raise typer.BadParameter("--json prints JSON on stdout. For Markdown, add --out or drop --json.")
    else:
        problems = export_text(
            store, _write, chosen, "json" if as_json or format == "json" else "md", data_dir
        )
        _warn(problems)
    if unread := {found["session_id"] for found in problems if is_not_understood(found)}:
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
    _one_of(bool(sessions), workspace is not None, "--workspace")
    if url and user:
        raise typer.BadParameter("With --url, the token says who owns them. Drop --user.")
    store = cursor.locate(cursor_dir, cursor_home)
    with (
        _remote(url, token) if url else _local(data_dir, user, case) as into,
        progress("Importing") as advance,
    ):
        report = cursor.import_sessions(
            store,
            into,
            sessions=sessions or (),
            workspace=workspace,
            case_id=case,
            progress=advance,
            data_dir=data_dir,
        )
    _conclude(report, as_json, "session_id", "carrel_session_id", "messages", "artifacts", "note")


@contextmanager
def _remote(url: str, token: str | None) -> Iterator[ImportTarget]:
    from carrel.client import Client

    with Client(url, token) as client:
        yield cursor.Remote(client)


@contextmanager
def _local(data_dir: Path | None, user: str | None, case_id: str | None) -> Iterator[ImportTarget]:
    if sys.platform == "win32":
        raise typer.BadParameter("Carrel's server does not run on Windows. Name one with --url.")
    from carrel.accounts.users import get_user
    from carrel.cursor.import_targets import default_owner

    with open_store(data_dir, create=not (user or case_id)) as store:
        yield cursor.Local(store, get_user(store, user) if user else default_owner(store, case_id))


def _add_migration(mode: Mode, summary: str) -> None:
    lines = (
        f"carrel cursor {mode} --from ~/old-name --to ~/new-name --dry-run",
        f"carrel cursor {mode} 1 4 --to ~/app",
    )

    @app.command(mode, help=summary, epilog=examples(*lines))
    def migrate(
        destination: Annotated[
            str, typer.Option("--to", metavar="PATH", help="A workspace's path, URI or id.")
        ],
        sessions: Sessions = None,
        source: Annotated[
            str | None, typer.Option("--from", metavar="PATH", help="Take all its chats.")
        ] = None,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen.")] = False,
        force: Annotated[
            bool, typer.Option("--force", help="With --from: add to chats that are there.")
        ] = False,
        cursor_dir: CursorDir = None,
        cursor_home: CursorHome = None,
        data_dir: DataDirOption = None,
        as_json: AsJson = False,
    ) -> None:
        _one_of(bool(sessions), source is not None, "--from")
        journals_in = (data_dir or default_data_dir()).expanduser()
        is_new = not journals_in.exists()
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
        if is_new and journals_in.exists():
            say(f"Made a new data directory, for the journal: {printable(journals_in.resolve())}")
        if dry_run:
            _conclude_migration(report, as_json, f"Nothing was changed. Chats to {mode}")
        else:
            undo_with = f"To take it back: carrel cursor undo {report['migration_id']}"
            _conclude_migration(
                report, as_json, "Chats moved" if mode == "move" else "Chats copied", undo_with
            )


_add_migration("move", "Move chats to another workspace. Quit Cursor first.")
_add_migration("copy", "Copy chats to another workspace, under new ids. Quit Cursor first.")


@app.command(epilog=examples("carrel cursor undo migration_1766650000000_1a2b3c4d"))
def undo(
    migration_id: Annotated[str, typer.Argument(metavar="MIGRATION_ID", help="As `migrations` lists it.")],
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """Put back what a move or copy changed, and keep what Cursor wrote since. Quit Cursor first."""
    say(_KEEP_CLOSED)
    report = cursor.undo(cursor.locate(cursor_dir, cursor_home), migration_id, data_dir=data_dir)
    _conclude_migration(report, as_json, "Chats put back" if report["mode"] == "move" else "Copies removed")


@app.command(epilog=examples("carrel cursor migrations"))
def migrations(
    cursor_dir: CursorDir = None,
    cursor_home: CursorHome = None,
    data_dir: DataDirOption = None,
    as_json: AsJson = False,
) -> None:
    """List earlier moves and copies, newest first."""
    listing = cursor.list_migrations(cursor.locate(cursor_dir, cursor_home), data_dir=data_dir)
    rows = [
        {
            **item,
            "source": ", ".join(s["name"] for s in item["sources"]),
            "destination": item["target"]["name"],
        }
        for item in listing["items"]
    ]
    shown = listing if as_json else {**listing, "items": rows}
    _show(shown, as_json, "id", "mode", "state", "sessions", "created_at", "source", "destination")


def _one_of(has_sessions: bool, has_other: bool, other: str) -> None:
    if has_sessions == has_other:
        raise typer.BadParameter(f"Give either SESSION or {other}.")


def _write(text: str) -> None:
    """An export is UTF-8 on every system. A terminal is not given a chat's escape sequences to obey."""
    if sys.stdout.isatty():
        sys.stdout.write(_TERMINAL_CONTROLS.sub(lambda found: printable(found[0]), text))
    else:
        sys.stdout.buffer.write(text.encode())


def _show(listing: Mapping[str, Any], as_json: bool, *columns: str) -> None:
    if as_json:
        print_json(listing)
    else:
        print_table(columns, listing["items"])
    _warn(listing["problems"])


def _conclude_migration(report: MigrationReport, as_json: bool, counted: str, next_step: str = "") -> None:
    done = sum(result["ok"] for result in report["results"])
    closing = f"{counted}: {done} of {len(report['results'])}. {next_step if done else ''}".rstrip()
    columns = (
        ("session_id", "new_session_id")
        if report["mode"] == "copy" and not report["dry_run"]
        else ("session_id",)
    )
    _conclude(report, as_json, *columns, closing=closing)


def _conclude(report: Mapping[str, Any], as_json: bool, *columns: str, closing: str = "") -> None:
    failures = [result["error"] for result in report["results"] if not result["ok"]]
    if as_json:
        print_json(report)
    else:
        rows = ({**r, "result": "ok" if r["ok"] else r["error"]["code"]} for r in report["results"])
        print_table((*columns, "result"), rows)
    _warn([found for found in report["problems"] if found not in failures])
    for failure in failures:
        say(f"Error {_sentence(failure)}")
    if closing and not as_json:
        say(closing)
    if failures:
        raise typer.Exit(1)


def _warn(problems: list[CursorProblem]) -> None:
    for found in abridged(problems):
        say(f"Warning {_sentence(found)}")


def _sentence(found: CursorProblem) -> str:
    return printable(f"({found['code']}): {found['detail']} {found['hint']}")
