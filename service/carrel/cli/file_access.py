"""Opens the session that a `carrel files` command works on: on a server, or directly in the data directory.

It also declares the options that choose between the two.
"""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from carrel.cli.options import open_store
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.client.folder_copy import SessionFiles
    from carrel.client.local_files import Progress
    from carrel.workspaces.access import Workspace

SessionName = Annotated[
    str, typer.Option("--session", "-s", metavar="NAME", help="A session's id or external_id.")
]
Url = Annotated[
    str | None, typer.Option("--url", help="A server, with its token in CARREL_TOKEN. Default: CARREL_URL.")
]
DataDir = Annotated[
    Path | None,
    typer.Option(
        "--data-dir", parser=local_path, metavar="DIR", help="The data directory, even if CARREL_URL is set."
    ),
]
UserName = Annotated[
    str | None,
    typer.Option(
        "--user", metavar="NAME", help="Who to act as without a server. Default: an id's owner, else admin."
    ),
]


@contextmanager
def open_session(
    name: str, url: str | None, data_dir: Path | None, user: str | None, *, create: bool = False
) -> Iterator["SessionFiles"]:
    """The session's files: on the server that `--url` names, or that CARREL_URL does if no local option is given."""
    has_local_option = bool(data_dir or user)
    if url is not None and has_local_option:
        raise typer.BadParameter("--data-dir and --user are for use without a server.", param_hint="--url")
    if url is not None or (os.environ.get("CARREL_URL") and not has_local_option):
        from carrel.client import Client

        with Client(url) as client:
            yield client.session(name, create=create)
        return

    from carrel.accounts.tokens import Caller
    from carrel.cases.local_sessions import local_session
    from carrel.workspaces.access import reach_session

    with open_store(data_dir, create=create) as store:
        acting_user, session_id = local_session(store, name, user, create=create)
        yield _LocalSessionFiles(reach_session(store, Caller(acting_user), session_id))


class _LocalSessionFiles:
    """What a server's `Session` offers these commands, through the same core that its routes call."""

    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace

    def call_tool(self, name: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        from carrel.tools.registry import find_tool

        return find_tool(name).call(self._workspace, arguments)

    def iter_bytes(self, path: str) -> Generator[bytes, None, None]:
        from carrel import disk, documents

        with self._workspace.open() as jail, documents.open_file_or_part(jail, path) as (_, file):
            yield from disk.read_chunks(file.fd, 0, file.stat.st_size)

    def upload(self, path: str, source: BinaryIO, *, progress: "Progress | None" = None) -> Mapping[str, Any]:
        from carrel.client.local_files import UploadBody
        from carrel.workspaces import transfers

        body = UploadBody(source, progress)
        with transfers.begin_put(self._workspace, path, body.size) as incoming:
            for chunk in body.chunks():
                incoming.write(chunk)
            return transfers.finish_put(self._workspace, path, incoming)
