"""A stored file or folder as an HTTP response: conditions, ranges, and headers that keep a browser from running it."""

import os
import re
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from email.utils import formatdate
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from carrel import disk, queues
from carrel.change.change_log import is_within
from carrel.errors import CarrelError
from carrel.files.folder_zip import members_of, zip_of
from carrel.files.states import State
from carrel.files.versions import version_of
from carrel.history.checkpoint_files import AtCheckpoint
from carrel.history.earlier_versions import open_version
from carrel.http.conditions import as_http_second, check_unchanged, lists
from carrel.http.problems import problem_response
from carrel.jail import Entry
from carrel.workspaces.access import Workspace

_RANGE = re.compile(r"bytes=(\d{0,19})-(\d{0,19})")
ZIP = "application/zip"
_RECHECK_SECONDS = 0.02
INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cache-Control": "private, no-cache",
}


class ClosingStream(StreamingResponse):
    """Streams a generator from threads while its caller has access, and closes it even if the client goes away."""

    def __init__(
        self,
        workspace: Workspace,
        chunks: Generator[bytes, None, None],
        status: int,
        headers: Mapping[str, str],
        media_type: str,
    ) -> None:
        super().__init__(_while_allowed(workspace, chunks), status, headers, media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks):
            await super().__call__(scope, receive, send)


def _while_allowed(workspace: Workspace, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A refusal breaks the connection off, so the caller cannot take a part for the whole."""
    checked_at = time.monotonic()
    for chunk in chunks:
        if time.monotonic() - checked_at > _RECHECK_SECONDS:
            with queues.Call(0):
                workspace.require_access()
            checked_at = time.monotonic()
        yield chunk


class _Served(NamedTuple):
    name: str
    version: str
    size: int
    modified: float | None
    read: Callable[[int, int], bytes | Generator[bytes, None, None]]
    """From one byte up to another."""


def file_response(
    request: Request, workspace: Workspace, entry: Entry, *, inline_as: str | None = None
) -> Response:
    """Call this in a thread. `inline_as` is a media type that the caller knows a browser cannot run."""
    with entry.open_file() as file:
        data = file.read() if file.stat.st_size <= disk.CHUNK else None

        def read(start: int, end: int) -> bytes | Generator[bytes, None, None]:
            return _stream(os.fdopen(os.dup(file.fd), "rb"), start, end) if data is None else data[start:end]

        size = file.stat.st_size if data is None else len(data)
        return _respond(
            request,
            workspace,
            _Served(entry.name, version_of(file, data), size, file.stat.st_mtime, read),
            inline_as,
        )


def version_response(
    request: Request, workspace: Workspace, path: str, version: str, *, inline_as: str | None = None
) -> Response:
    """Call this in a thread."""

    def content() -> Iterator[bytes]:
        with open_version(workspace, path, version) as (_, _, pieces):
            yield from pieces

    with open_version(workspace, path, version) as (path, state, _):
        return _past_response(request, workspace, path, state, None, content(), inline_as)


def checkpoint_response(request: Request, workspace: Workspace, then: AtCheckpoint) -> Response:
    """Call this in a thread."""
    content = then.content()
    return _past_response(
        request, workspace, then.path, then.state, then.modified_ms(then.path) / 1000, content
    )


def _past_response(
    request: Request,
    workspace: Workspace,
    path: str,
    state: State,
    modified: float | None,
    content: Iterable[bytes],
    inline_as: str | None = None,
) -> Response:
    def read(start: int, end: int) -> bytes | Generator[bytes, None, None]:
        return b"".join(content)[start:end] if state.size <= disk.CHUNK else _between(content, start, end)

    served = _Served(os.path.basename(path), state.version or "", state.size, modified, read)
    return _respond(request, workspace, served, inline_as)


def _respond(request: Request, workspace: Workspace, file: _Served, inline_as: str | None = None) -> Response:
    headers = {
        **INERT,
        "ETag": f'"{file.version}"',
        "Accept-Ranges": "bytes",
        "Content-Disposition": disposition(file.name, inline=inline_as is not None),
    }
    if file.modified is not None:
        headers["Last-Modified"] = formatdate(as_http_second(file.modified), usegmt=True)
    check_unchanged(request.headers, file.version, lambda: file.modified)
    if lists(request.headers, "if-none-match", file.version, weak=True):
        return Response(status_code=304, headers=headers)
    part = _wanted_range(request.headers, file)
    start, end = part or (0, file.size)
    if part and start >= end:
        return _unsatisfiable(file.size)
    if part:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{file.size}"
    headers["Content-Length"] = str(end - start)
    status, media_type = 206 if part else 200, inline_as or "application/octet-stream"
    body = b"" if request.method == "HEAD" else file.read(start, end)
    if isinstance(body, bytes):
        return Response(body, status, headers, media_type)
    return ClosingStream(workspace, body, status, headers, media_type)


def disposition(name: str, *, inline: bool = False) -> str:
    return (
        f"{'inline' if inline else 'attachment'}; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    )


def _wanted_range(headers: Headers, file: _Served) -> tuple[int, int] | None:
    """Start and end of a single range. Any other `Range` may be ignored (RFC 9110, 14.2), and is."""
    found = _RANGE.fullmatch(headers.get("range", "").strip())
    if not found or not any(found.groups()):
        return None
    if "if-range" in headers and not lists(headers, "if-range", file.version, weak=False):
        return None
    first, last = found.groups()
    if not first:
        return max(file.size - int(last), 0), file.size
    if last and int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, file.size) if last else file.size


def _unsatisfiable(size: int) -> Response:
    error = CarrelError("range_not_satisfiable", f"The file has {size} bytes.", "Ask for a range inside it.")
    response = problem_response(error)
    response.headers["Content-Range"] = f"bytes */{size}"
    return response


def _stream(file: BinaryIO, start: int, end: int) -> Generator[bytes, None, None]:
    with file:
        yield from disk.read_chunks(file.fileno(), start, end)


def _between(pieces: Iterable[bytes], start: int, end: int) -> Generator[bytes, None, None]:
    at = 0
    for piece in pieces:
        if at + len(piece) > start:
            yield piece[max(start - at, 0) : end - at]
        if (at := at + len(piece)) >= end:
            return


def archive_response(
    workspace: Workspace, path: str = ".", checkpoint_id: str | None = None, *, only: Collection[str] = ()
) -> Response:
    """Call this in a thread. `only` chooses among the folder's entries, by path."""
    chunks = _zipped_then(workspace, path, checkpoint_id) if checkpoint_id else _zipped(workspace, path, only)
    top = os.fsdecode(next(chunks))  # this opens the folder now, while an error can still be sent
    name = os.path.basename(workspace.root if top == "." else top)
    return ClosingStream(
        workspace, chunks, 200, {**INERT, "Content-Disposition": disposition(f"{name}.zip")}, ZIP
    )


def _zipped(workspace: Workspace, path: str, only: Collection[str]) -> Generator[bytes, None, None]:
    """The folder's path, and then the zip."""
    with workspace.open() as jail, jail.locate(path) as location:
        folder = location.open_folder()
        try:
            yield os.fsencode(location.path)
            members = members_of(Entry(folder, ".", location.path, "directory", jail.scope))
            chosen = (each for each in members if not only or any(is_within(each.path, top) for top in only))
            yield from zip_of(chosen, location.path)
        finally:
            os.close(folder)


def _zipped_then(workspace: Workspace, path: str, checkpoint_id: str) -> Generator[bytes, None, None]:
    then = AtCheckpoint(workspace, checkpoint_id, path)
    members = then.members()
    yield os.fsencode(then.path)
    yield from zip_of(members, then.path)
