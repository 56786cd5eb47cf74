"""The commands of `carrel files`: `ls`, `cat`, `grep`, `find`, `put` and `get`.

Each is written once, and works alike on a server's session and on one in the data directory (see `file_access.py`).
The client is imported inside the functions, so that other commands start without it.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from carrel.cli.file_access import DataDir, SessionName, Url, UserName, open_session
from carrel.cli.options import AsJson, examples, group
from carrel.cli.output import print_json, print_table, printable, progress, say
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.client.folder_copy import TransferReport

app = group(
    "List, read, search and transfer a session's files: in the data directory, or on the server at --url.",
    "carrel files put --session brief exhibits/",
)

FileGlob = Annotated[str | None, typer.Option("--glob", "-g", help="Only files like this.")]
Paths = Annotated[list[str], typer.Argument(metavar="SOURCE... [DESTINATION]", show_default=False)]


@app.command(epilog=examples("carrel files ls --session brief Notes"))
def ls(
    session: SessionName,
    path: Annotated[str, typer.Argument(metavar="[PATH]")] = ".",
    recursive: Annotated[bool, typer.Option("--recursive", "-r", "-R", help="List subfolders too.")] = False,
    glob: Annotated[str | None, typer.Option("--glob", "-g", help="Only names like this.")] = None,
    line_counts: Annotated[
        bool, typer.Option("--line-counts", help="Count the lines of text files.")
    ] = False,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """List a folder, with the description of each note."""
    from carrel.client.folder_copy import tool_pages

    with open_session(session, url, data_dir, user) as files:
        pages = tool_pages(
            files, "list_files", path=path, pattern=glob, recursive=recursive, line_counts=line_counts
        )
        found = _join_pages(pages, "entries", path)
    if as_json:
        print_json(found)
        return
    marks = {"directory": "/", "symlink": "@"}
    rows = ({**entry, "path": entry["path"] + marks.get(entry["type"], "")} for entry in found["entries"])
    columns = ["path", "size"]
    if line_counts:
        columns.append("lines")
    columns += ["modified_at", "description"]
    print_table(columns, rows)
    _say_remarks(found, path)


@app.command(epilog=examples("carrel files cat --session brief --text documents/lease.pdf"))
def cat(
    session: SessionName,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", show_default=False)],
    text: Annotated[bool, typer.Option("--text", help="Print as UTF-8 text. Reads documents.")] = False,
    view: Annotated[
        Literal["auto", "text", "source", "outline"] | None, typer.Option(help="As what. Implies --text.")
    ] = None,
    page_range: Annotated[
        str | None, typer.Option("--pages", metavar="N[-M]", help="Only these pages. Implies --text.")
    ] = None,
    offset: Annotated[
        int | None, typer.Option(metavar="LINE", help="From this line; -20 is the last 20. Implies --text.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of a guess. Implies --text.")
    ] = None,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Print files, byte for byte."""
    from carrel.client.folder_copy import tool_pages

    options = {"view": view, "pages": page_range, "offset": offset, "encoding": encoding}
    as_text = text or any(value is not None for value in options.values())
    with open_session(session, url, data_dir, user) as files:
        for path in paths:
            if as_text:
                for page in tool_pages(files, "read_file", path=path, limit=sys.maxsize, **options):
                    sys.stdout.buffer.write(page["content"].encode(errors="replace"))
                _say_remarks(page, path)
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
    phrase: Annotated[
        bool, typer.Option("--phrase", help="PATTERN is plain words, however spaced, quoted or wrapped.")
    ] = False,
    count: Annotated[bool, typer.Option("--count", "-c", help="Print path:count for each file.")] = False,
    glob: FileGlob = None,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Print matching lines as path:line:text. Searches documents too. No match is not a failure."""
    from carrel.client.folder_copy import tool_pages

    output = "files" if count else "matches"  # which is also the result's key for its items
    options = {
        "glob": glob,
        "literal": literal,
        "phrase": phrase,
        "ignore_case": ignore_case,
        "output": output,
    }
    with open_session(session, url, data_dir, user) as files:
        pages = tool_pages(files, "search_files", pattern=pattern, path=path, limit=1000, **options)
        if count:
            one_page = _sum_counts_by_path(_join_pages(pages, "files", path))
            pages = iter([one_page])
        if as_json:
            print_json(_join_pages(pages, output, path))
            return
        for page in pages:
            for file in page.get("files", ()):
                print(f"{printable(file['path'])}:{file['count']}")
            for match in page.get("matches", ()):
                print(f"{printable(match['path'])}:{match['line']}:{_printable_line(match['text'])}")
            _say_remarks(page, path)


@app.command(epilog=examples("carrel files find --session brief 'How long is the notice period?'"))
def find(
    session: SessionName,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A question, or some words.")],
    path: Annotated[str, typer.Argument(metavar="[PATH]")] = ".",
    glob: FileGlob = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="The most passages.")] = 8,
    offset: Annotated[int, typer.Option(help="How many passages to skip.")] = 0,
    as_json: AsJson = False,
    url: Url = None,
    data_dir: DataDir = None,
    user: UserName = None,
) -> None:
    """Print the passages that best answer a question, best first, each under its path and lines."""
    with open_session(session, url, data_dir, user) as files:
        arguments = {"query": query, "path": path, "glob": glob, "limit": limit, "offset": offset}
        found = files.call_tool("find_passages", arguments)
    if as_json:
        print_json(found)
        return
    for passage in found["passages"]:
        _print_passage(passage)
    _say_remarks(found, path)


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
    from carrel.client import folder_copy

    sources, destination = _sources_and_destination(paths)
    for source in sources:
        os.stat(local_path(source))  # a mistyped name must not leave a new session behind
    with (
        open_session(session, url, data_dir, user, create=True) as files,
        progress("Uploading") as on_progress,
    ):
        report = folder_copy.put(files, sources, destination, on_progress)
    _report_transfer(report, as_json)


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
    from carrel.client import folder_copy

    sources, destination = _sources_and_destination(paths)
    local_path(destination)
    with open_session(session, url, data_dir, user) as files, progress("Downloading") as on_progress:
        report = folder_copy.get(files, sources, destination, on_progress, overwrite=overwrite)
    _report_transfer(report, as_json)


def _print_passage(passage: Mapping[str, Any]) -> None:
    heading = f"{passage['path']}:{passage['start_line']}-{passage['end_line']}"
    if "page" in passage:
        heading += f" (page {passage['page']})"
    if "guessed_encoding" in passage:
        heading += f" (encoding guessed as {passage['guessed_encoding']})"
    if "copies" in passage:
        heading += f" (and in {passage['copies']} more)"
    print(printable(heading))
    for line in passage["text"].splitlines():
        print(_printable_line(line))
    print()


def _sources_and_destination(paths: list[str]) -> tuple[list[str], str]:
    """The last of several paths is the destination. A single one is copied to `.`."""
    if len(paths) == 1:
        return paths, "."
    *sources, destination = paths
    return sources, destination or "."


def _join_pages(pages: Iterator[Mapping[str, Any]], key: str, top: str) -> dict[str, Any]:
    """All the pages of a result as one: the items under `key`, the skipped files, and the last hint."""
    from carrel.client.remarks import skipped_in

    whole: dict[str, Any] = {key: [], "skipped": []}
    for page in pages:
        whole[key] += page[key]
        whole["skipped"] += skipped_in(page, top)
        if hint := _hint_in(page):
            whole["hint"] = hint
    return whole


def _sum_counts_by_path(found: dict[str, Any]) -> dict[str, Any]:
    """One count for each file. A search that runs out of time within a file counts the rest on the next page."""
    totals = Counter[str]()
    for file in found["files"]:
        totals[file["path"]] += file["count"]
    return found | {"files": [{"path": path, "count": count} for path, count in totals.items()]}


def _hint_in(page: Mapping[str, Any]) -> str | None:
    """A page's hint. That of a truncated page is left out, since these commands go on to the end."""
    return None if page.get("truncated") else page.get("hint")


def _printable_line(line: str) -> str:
    """A line of a file that is safe for a terminal, with its tabs kept."""
    return "\t".join(map(printable, line.split("\t")))


def _say_remarks(result: Mapping[str, Any], top: str) -> None:
    """Print on stderr all that a result says beside what was asked for."""
    from carrel.client.remarks import skipped_in
    from carrel.results.search import skip_label

    remarks = [f"{skip_label(file)}{file['path']}: {file['reason']}" for file in skipped_in(result, top)]
    if hint := _hint_in(result):
        remarks.append(hint)
    if result.get("pending"):
        remarks.append(f"Files not indexed yet: {result['pending']}. Run this again to search them too.")
    if "encoding_guessed" in result and "encoding" in result:  # a search has it in its hint
        remarks.append(f"{top} was read as {result['encoding']}, which is a guess. --encoding overrides it.")
    for remark in remarks:
        say(printable(remark))


def _report_transfer(report: "TransferReport", as_json: bool) -> None:
    """Print what was copied and what failed, and exit with 1 if anything did."""
    if as_json:
        print_json(asdict(report))
    for failure in report.failed:
        say(printable("{path}: {detail} {hint}".format(**failure)))
    failed = f" {len(report.failed)} failed." if report.failed else ""
    noun = "file" if report.files == 1 else "files"
    say(f"Copied {report.files} {noun}, {report.bytes:,} bytes.{failed}")
    if report.failed:
        raise typer.Exit(1)
