"""`carrel files`. Each command is written once, for a server's session and for the data directory's."""

import os
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from carrel.cli.options import AsJson, examples, group, open_store
from carrel.cli.output import print_json, print_table, printable, progress, say

if TYPE_CHECKING:
    from carrel.client.copying import Files, TransferReport
    from carrel.client.local import Progress
    from carrel.workspaces.access import Workspace

app = group(
    "List, read, search and transfer a session's files: in the data directory, or on the server at --url.",
    "carrel files put --session brief exhibits/",
)

SessionName = Annotated[
    str, typer.Option("--session", "-s", metavar="NAME", help="A session's id or external_id.")
]
Url = Annotated[
    str | None, typer.Option("--url", help="A server, with its token in CARREL_TOKEN. Default: CARREL_URL.")
]
DataDir = Annotated[
    Path | None, typer.Option("--data-dir", help="The data directory, even if CARREL_URL is set.")
]
UserName = Annotated[
    str | None,
    typer.Option(
        "--user", metavar="NAME", help="Who to act as without a server. Default: an id's owner, else admin."
    ),
]
Paths = Annotated[list[str], typer.Argument(metavar="SOURCE... [DESTINATION]", show_default=False)]


@app.command(epilog=examples("carrel files ls --session brief Notes"))
def ls(
    session: SessionName,
    path: Annotated[str, typer.Argument(metavar="[PATH]")] = ".",
    recursive: Annotated[bool, typer.Option("--recursive", "-r", "-R", help="List subfolders too.")] = False,
    glob: Annotated[str | None, typer.Option("--glob", "-g", help="Only names like this.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """List a folder, with the description of each note."""
    from carrel.client.copying import pages

    with _open(session, url, data_dir, user) as files:
        found = _joined(pages(files, "list_files", path=path, pattern=glob, recursive=recursive), "entries")
    if as_json:
        print_json(found)
        return
    marks = {"directory": "/", "symlink": "@"}
    rows = ({**entry, "path": entry["path"] + marks.get(entry["type"], "")} for entry in found["entries"])
    print_table(("path", "size", "modified_at", "description"), rows)
    _say_skipped(found)


@app.command(epilog=examples("carrel files cat --session brief --text documents/lease.pdf"))
def cat(
    session: SessionName,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", show_default=False)],
    text: Annotated[bool, typer.Option("--text", help="Print as UTF-8 text. Reads PDF and DOCX.")] = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Print files, byte for byte."""
    from carrel.client.copying import pages

    with _open(session, url, data_dir, user) as files:
        for path in paths:
            if text:
                read = pages(files, "read_file", path=path, limit=sys.maxsize)
                sys.stdout.buffer.writelines(page["content"].encode(errors="replace") for page in read)
            else:
                with closing(files.iter_bytes(path)) as chunks:
                    sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()


@app.command(epilog=examples("carrel files grep --session brief -i 'notice period' documents"))
def grep(
    session: SessionName,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="A regular expression.")],
    path: Annotated[str, typer.Argument(metavar="[PATH]")] = ".",
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Match either case.")] = False,
    literal: Annotated[bool, typer.Option("--literal", "-F", help="PATTERN is plain text.")] = False,
    glob: Annotated[str | None, typer.Option("--glob", "-g", help="Only files like this.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Print matching lines as path:line:text. Searches PDF and DOCX too. No match is not a failure."""
    from carrel.client.copying import pages

    options = {"glob": glob, "literal": literal, "ignore_case": ignore_case, "limit": 1000}
    with _open(session, url, data_dir, user) as files:
        found = pages(files, "search_files", pattern=pattern, path=path, **options)
        if as_json:
            print_json(_joined(found, "matches"))
            return
        for page in found:
            for match in page["matches"]:
                line = "\t".join(map(printable, match["text"].split("\t")))
                print(f"{printable(match['path'])}:{match['line']}:{line}")
            _say_skipped(page)


@app.command(
    epilog=examples("carrel files put --session brief exhibits", "carrel files put -s brief *.pdf documents/")
)
def put(
    session: SessionName,
    paths: Paths,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Copy local files and folders in, as `cp -r` would. An unknown session is created."""
    from carrel.client import copying

    sources, destination = _split(paths)
    for source in sources:
        os.stat(source)  # a mistyped name must not leave a new session behind
    with _open(session, url, data_dir, user, create=True) as files, progress("Uploading") as on_progress:
        report = copying.put(files, sources, destination, on_progress)
    _finish(report, as_json)


@app.command(
    epilog=examples("carrel files get --session brief final/brief.docx", "carrel files get -s brief . out")
)
def get(
    session: SessionName,
    paths: Paths,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace local files that differ.")] = False,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Copy files and folders out, as `cp -r` would."""
    from carrel.client import copying

    with _open(session, url, data_dir, user) as files, progress("Downloading") as on_progress:
        report = copying.get(files, *_split(paths), on_progress, overwrite=overwrite)
    _finish(report, as_json)


@contextmanager
def _open(
    name: str, url: str | None, data_dir: Path | None, user: str | None, *, create: bool = False
) -> Iterator["Files"]:
    if url is not None and (data_dir or user):
        raise typer.BadParameter("--data-dir and --user are for use without a server.", param_hint="--url")
    if url is not None or (os.environ.get("CARREL_URL") and not (data_dir or user)):
        from carrel.client import Client

        with Client(url) as client:
            yield client.session(name, create=create)
        return

    from carrel.accounts.tokens import Caller
    from carrel.cases.local_sessions import local_session
    from carrel.workspaces.access import reach_session

    with open_store(data_dir) as store:
        acting, session_id = local_session(store, name, user, create=create)
        yield _InDataDirectory(reach_session(store, Caller(acting), session_id))


class _InDataDirectory:
    """What a server's `Session` offers these commands, through the same core that its routes call."""

    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace

    def call_tool(self, name: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        from carrel.tools.registry import find_tool

        return find_tool(name).call(self._workspace, arguments)

    def iter_bytes(self, path: str) -> Generator[bytes, None, None]:
        from carrel import disk

        with self._workspace.open() as jail, jail.locate(path) as location, location.open_file() as file:
            yield from disk.read_chunks(file.fd, 0, file.stat.st_size)

    def upload(self, path: str, source: BinaryIO, *, progress: "Progress | None" = None) -> object:
        from carrel.client.local import Source
        from carrel.workspaces import transfers

        body = Source(source, progress)
        with transfers.begin_put(self._workspace, path, body.size) as incoming:
            for chunk in body.chunks():
                incoming.write(chunk)
            return transfers.finish_put(self._workspace, path, incoming)


def _split(paths: list[str]) -> tuple[list[str], str]:
    return (paths[:-1], paths[-1] or ".") if len(paths) > 1 else (paths, ".")


def _joined(pages: Iterator[Mapping[str, Any]], key: str) -> dict[str, Any]:
    whole: dict[str, Any] = {key: [], "skipped": []}
    for page in pages:
        whole[key] += page[key]
        whole["skipped"] += page.get("skipped", ())
    return whole


def _say_skipped(result: Mapping[str, Any]) -> None:
    for file in result["skipped"]:
        say(printable(f"Skipped {file['path']}: {file['reason']}"))


def _finish(report: "TransferReport", as_json: bool) -> None:
    if as_json:
        print_json(asdict(report))
    for failure in report.failed:
        say(printable("{path}: {detail} {hint}".format(**failure)))
    failed = f" {len(report.failed)} failed." if report.failed else ""
    say(f"Copied {report.files} file{'s' * (report.files != 1)}, {report.bytes:,} bytes.{failed}")
    if report.failed:
        raise typer.Exit(1)
