"""Sends a file, a part or an earlier version of one, or a folder's zip as an HTTP response.

Each `*_response` function honours conditions and ranges where they apply, and sets headers that keep a browser from
running the content. Call them in a thread, since they open files.
"""

import os
import re
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from email.utils import formatdate
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from carrel import audit, disk, queues
from carrel.change.paths import is_within
from carrel.errors import CarrelError
from carrel.files.folder_zip import members_of, zip_of
from carrel.files.states import State, first_bytes
from carrel.files.versions import version_of
from carrel.history.checkpoint_files import PathAtCheckpoint
from carrel.history.earlier_versions import open_file, open_version
from carrel.http.conditions import as_http_second, check_unchanged, names_version
from carrel.http.problems import problem_response
from carrel.jail import Entry, OpenFile, WithinFileError
from carrel.text.encodings import HEAD
from carrel.workspaces.access import Workspace

_RANGE = re.compile(r"bytes=(\d{0,19})-(\d{0,19})")
ZIP = "application/zip"
_RECHECK_SECONDS = 0.02
# These keep a browser from running a file, and a shared cache from keeping it.
INERT_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cache-Control": "private, no-cache",
}


class ClosingStream(StreamingResponse):
    """Streams a generator from threads while its caller has access, and closes it even if the client goes away.

    `workspace` is None for content that belongs to none.
    """

    def __init__(
        self,
        workspace: Workspace | None,
        chunks: Generator[bytes, None, None],
        status: int,
        headers: Mapping[str, str],
        media_type: str,
    ) -> None:
        allowed = chunks if workspace is None else _while_allowed(workspace, chunks)
        super().__init__(allowed, status, headers, media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks):
            await super().__call__(scope, receive, send)


def _while_allowed(workspace: Workspace, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Pass chunks on, checking access as it goes.

    A refusal breaks the connection off, so the caller cannot take a part for the whole.
    """
    checked_at = time.monotonic()
    for chunk in chunks:
        if time.monotonic() - checked_at > _RECHECK_SECONDS:
            with queues.Call(0):
                workspace.require_access()
            checked_at = time.monotonic()
        yield chunk


InlineType = Callable[[bytes, str], str | None]
"""Given a file's first bytes and its name: a media type that cannot run, to show it as. None makes it a download."""


class _ServedFile(NamedTuple):
    """What a response needs of a file, whether that is on disk or in the history."""

    name: str
    version: str
    size: int
    modified: float | None
    read: Callable[[int, int], bytes | Generator[bytes, None, None]]
    """Gives the bytes from one offset up to another: at once if the file is small, and else in chunks."""


def file_response(
    request: Request,
    workspace: Workspace,
    path: str,
    version: str | None = None,
    *,
    inline_type: InlineType | None = None,
    follow_references: bool = True,
) -> Response:
    """A file, or a part of a mail or a ZIP, as it is now or was in an earlier version.

    It is a download, unless `inline_type` finds that a browser may show it. A folder is refused as `is_directory`.
    """
    with suppress(WithinFileError):
        if version:
            return _version_response(request, workspace, path, version, inline_type)
        with workspace.open() as own_jail:
            jail = own_jail.route(path) if follow_references else own_jail
            with jail.locate(path) as location, location.open_file() as file:
                audit.note_read(location.path)
                return _open_file_response(request, workspace, location.name, file, inline_type)
    with open_file(workspace, path, version) as (part_path, part):
        return _open_file_response(request, workspace, os.path.basename(part_path), part, inline_type)


def _open_file_response(
    request: Request, workspace: Workspace, name: str, file: OpenFile, inline_type: InlineType | None
) -> Response:
    data = file.read() if file.stat.st_size <= disk.CHUNK else None

    def read(start: int, end: int) -> bytes | Generator[bytes, None, None]:
        if data is not None:
            return data[start:end]
        own_file = os.fdopen(os.dup(file.fd), "rb")  # the stream outlives the caller's descriptor
        return _file_chunks(own_file, start, end)

    size = file.stat.st_size if data is None else len(data)
    served = _ServedFile(name, version_of(file, data), size, file.stat.st_mtime, read)
    inline_as = inline_type(os.pread(file.fd, HEAD, 0), name) if inline_type else None
    return _respond(request, workspace, served, inline_as)


def _version_response(
    request: Request, workspace: Workspace, path: str, version: str, inline_type: InlineType | None
) -> Response:
    """An earlier version of a file, from the history."""

    def content() -> Iterator[bytes]:
        with open_version(workspace, path, version) as (_, _, pieces):
            yield from pieces

    with open_version(workspace, path, version) as (path, state, pieces):
        inline_as = inline_type(first_bytes(pieces, HEAD), path) if inline_type else None
        return _stored_response(request, workspace, path, state, None, content(), inline_as)


def checkpoint_response(request: Request, workspace: Workspace, at_checkpoint: PathAtCheckpoint) -> Response:
    """A file as it was at a checkpoint."""
    content = at_checkpoint.content()
    modified = at_checkpoint.modified_ms(at_checkpoint.path) / 1000
    return _stored_response(request, workspace, at_checkpoint.path, at_checkpoint.state, modified, content)


def _stored_response(
    request: Request,
    workspace: Workspace,
    path: str,
    state: State,
    modified: float | None,
    content: Iterable[bytes],
    inline_as: str | None = None,
) -> Response:
    def read(start: int, end: int) -> bytes | Generator[bytes, None, None]:
        if state.size <= disk.CHUNK:
            return b"".join(content)[start:end]
        return _byte_range(content, start, end)

    served = _ServedFile(os.path.basename(path), state.version or "", state.size, modified, read)
    return _respond(request, workspace, served, inline_as)


def _respond(
    request: Request, workspace: Workspace, file: _ServedFile, inline_as: str | None = None
) -> Response:
    headers = {
        **INERT_HEADERS,
        "ETag": f'"{file.version}"',
        "Accept-Ranges": "bytes",
        "Content-Disposition": content_disposition(file.name, inline=inline_as is not None),
    }
    if file.modified is not None:
        headers["Last-Modified"] = formatdate(as_http_second(file.modified), usegmt=True)
    check_unchanged(request.headers, file.version, lambda: file.modified)
    if names_version(request.headers, "if-none-match", file.version, weak=True):
        return Response(status_code=304, headers=headers)
    wanted_range = _wanted_range(request.headers, file)
    start, end = wanted_range or (0, file.size)
    status = 200
    if wanted_range:
        if start >= end:
            return _unsatisfiable(file.size)
        status = 206
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{file.size}"
    headers["Content-Length"] = str(end - start)
    media_type = inline_as or "application/octet-stream"
    body = b"" if request.method == "HEAD" else file.read(start, end)
    if isinstance(body, bytes):
        return Response(body, status, headers, media_type)
    return ClosingStream(workspace, body, status, headers, media_type)


def content_disposition(name: str, *, inline: bool = False) -> str:
    """The value of `Content-Disposition` for a file of this name."""
    kind = "inline" if inline else "attachment"
    encoded_name = quote(name, safe="", errors="replace")
    return f"{kind}; filename*=UTF-8''{encoded_name}"


def _wanted_range(headers: Headers, file: _ServedFile) -> tuple[int, int] | None:
    """Start and end of a single range. Any other `Range` may be ignored (RFC 9110, 14.2), and is."""
    found = _RANGE.fullmatch(headers.get("range", "").strip())
    if not found or not any(found.groups()):
        return None
    if "if-range" in headers and not names_version(headers, "if-range", file.version, weak=False):
        return None
    first, last = found.groups()
    if not first:  # `bytes=-20` is the last 20
        return max(file.size - int(last), 0), file.size
    if not last:
        return int(first), file.size
    if int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, file.size)


def _unsatisfiable(size: int) -> Response:
    error = CarrelError("range_not_satisfiable", f"The file has {size} bytes.", "Ask for a range inside it.")
    response = problem_response(error)
    response.headers["Content-Range"] = f"bytes */{size}"
    return response


def _file_chunks(file: BinaryIO, start: int, end: int) -> Generator[bytes, None, None]:
    with file:
        yield from disk.read_chunks(file.fileno(), start, end)


def _byte_range(pieces: Iterable[bytes], start: int, end: int) -> Generator[bytes, None, None]:
    """The bytes from `start` up to `end` of content that comes in pieces."""
    offset = 0
    for piece in pieces:
        if offset + len(piece) > start:
            yield piece[max(start - offset, 0) : end - offset]
        offset += len(piece)
        if offset >= end:
            return


def archive_response(
    workspace: Workspace, path: str = ".", checkpoint_id: str | None = None, *, only: Collection[str] = ()
) -> Response:
    """A folder as a zip, as it is now or was at a checkpoint. `only` chooses among its entries, by path."""
    if checkpoint_id:
        chunks = _checkpoint_zip_chunks(workspace, path, checkpoint_id)
    else:
        chunks = _zip_chunks(workspace, path, only)
    folder_path = os.fsdecode(next(chunks))  # this opens the folder now, while an error can still be sent
    name = os.path.basename(workspace.root if folder_path == "." else folder_path)
    headers = {**INERT_HEADERS, "Content-Disposition": content_disposition(f"{name}.zip")}
    return ClosingStream(workspace, chunks, 200, headers, ZIP)


def _zip_chunks(workspace: Workspace, path: str, only: Collection[str]) -> Generator[bytes, None, None]:
    """Yields the folder's path, and then the zip."""

    def is_chosen(member_path: str) -> bool:
        return not only or any(is_within(member_path, top) for top in only)

    with workspace.open() as jail, jail.route(path).locate(path) as location:
        folder = location.open_folder()
        try:
            reference = location.scope.prefix
            yield os.fsencode(location.path.removeprefix(reference) or reference.removesuffix(":"))
            members = members_of(Entry(folder, ".", location.path, "directory", location.scope))
            chosen = (member for member in members if is_chosen(member.path))
            yield from zip_of(chosen, location.prefix)
        finally:
            os.close(folder)


def _checkpoint_zip_chunks(
    workspace: Workspace, path: str, checkpoint_id: str
) -> Generator[bytes, None, None]:
    """Yields the folder's path, and then the zip of what it held at the checkpoint."""
    at_checkpoint = PathAtCheckpoint(workspace, checkpoint_id, path)
    members = at_checkpoint.members()
    yield os.fsencode(at_checkpoint.path)
    yield from zip_of(members, workspace.caller.scope.prefix_of(at_checkpoint.path))
