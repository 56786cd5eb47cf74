"""A stored file or folder as an HTTP response: conditions, ranges, and headers that keep a browser from running it."""

import os
import re
from collections.abc import Generator, Mapping
from contextlib import closing
from email.utils import formatdate
from functools import partial
from typing import BinaryIO
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from carrel import disk
from carrel.errors import CarrelError
from carrel.files.archive import zip_folder
from carrel.files.changing.journal import State
from carrel.files.changing.writing import Precondition
from carrel.files.versions import version_of
from carrel.http.problems import problem_response
from carrel.jail import Entry
from carrel.workspaces.access import Workspace

_RANGE = re.compile(r"bytes=(\d{0,19})-(\d{0,19})")
_ENTITY_TAG = re.compile(r'(W/)?"?([^",\s]+)"?')
ZIP = "application/zip"
INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cache-Control": "private, no-cache",
}


class ClosingStream(StreamingResponse):
    """Streams a generator from threads, and closes it even if the client goes away."""

    def __init__(
        self, chunks: Generator[bytes, None, None], status: int, headers: Mapping[str, str], media_type: str
    ) -> None:
        super().__init__(chunks, status, headers, media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks):
            await super().__call__(scope, receive, send)


def file_response(request: Request, entry: Entry, *, inline_as: str | None = None) -> Response:
    """Call this in a thread. `inline_as` is a media type that the caller knows a browser cannot run."""
    with entry.open_file() as file:
        data = file.read() if file.stat.st_size <= disk.CHUNK else None
        size = file.stat.st_size if data is None else len(data)
        state = State("file", version_of(file, data), size)
        headers = {
            **INERT,
            "ETag": f'"{state.version}"',
            "Last-Modified": formatdate(min(max(file.stat.st_mtime, 0), 2**33), usegmt=True),
            "Accept-Ranges": "bytes",
            "Content-Disposition": disposition(entry.name, inline=inline_as is not None),
        }
        _check_if_match(request.headers, state)
        if _lists(request.headers.get("if-none-match"), state, weak=True):
            return Response(status_code=304, headers=headers)
        part = _wanted_range(request.headers, state)
        start, end = part or (0, size)
        if part and start >= end:
            return _unsatisfiable(size)
        if part:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        headers["Content-Length"] = str(end - start)
        status, media_type = 206 if part else 200, inline_as or "application/octet-stream"
        if data is not None or request.method == "HEAD":
            return Response(
                b"" if request.method == "HEAD" or not data else data[start:end], status, headers, media_type
            )
        return ClosingStream(
            _stream(os.fdopen(os.dup(file.fd), "rb"), start, end), status, headers, media_type
        )


def disposition(name: str, *, inline: bool = False) -> str:
    return (
        f"{'inline' if inline else 'attachment'}; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    )


def precondition_of(headers: Mapping[str, str]) -> Precondition:
    """`If-Match` and `If-None-Match` of a PUT or DELETE, to be checked under the workspace's lock."""
    return partial(_check_for_change, headers)


def _check_for_change(headers: Mapping[str, str], current: State | None) -> None:
    _check_if_match(headers, current)
    if _lists(headers.get("if-none-match"), current, weak=True):
        raise CarrelError(
            "already_exists",
            "The file exists, and If-None-Match refuses that.",
            "Choose another name.",
            status=412,
        )


def _check_if_match(headers: Mapping[str, str], current: State | None) -> None:
    if "if-match" in headers and not _lists(headers["if-match"], current, weak=False):
        raise CarrelError(
            "version_conflict",
            "The file is not at the version in If-Match.",
            "GET it again for its content and ETag.",
            status=412,
        )


def _lists(header: str | None, current: State | None, *, weak: bool) -> bool:
    if header is None or current is None:
        return False
    return any(
        tag in ("*", current.version) and (weak or not marker) for marker, tag in _ENTITY_TAG.findall(header)
    )


def _wanted_range(headers: Mapping[str, str], state: State) -> tuple[int, int] | None:
    """Start and end of a single range. Any other `Range` may be ignored (RFC 9110, 14.2), and is."""
    found = _RANGE.fullmatch(headers.get("range", "").strip())
    if not found or not any(found.groups()):
        return None
    if "if-range" in headers and not _lists(headers["if-range"], state, weak=False):
        return None
    first, last = found.groups()
    if not first:
        return max(state.size - int(last), 0), state.size
    if last and int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, state.size) if last else state.size


def _unsatisfiable(size: int) -> Response:
    error = CarrelError("range_not_satisfiable", f"The file has {size} bytes.", "Ask for a range inside it.")
    response = problem_response(error)
    response.headers["Content-Range"] = f"bytes */{size}"
    return response


def _stream(file: BinaryIO, start: int, end: int) -> Generator[bytes, None, None]:
    with file:
        yield from disk.read_chunks(file.fileno(), start, end)


def archive_response(workspace: Workspace, path: str = ".") -> Response:
    """Call this in a thread."""
    chunks = _zipped(workspace, path)
    name = os.fsdecode(next(chunks))  # this opens the folder now, while an error can still be sent
    return ClosingStream(chunks, 200, {**INERT, "Content-Disposition": disposition(f"{name}.zip")}, ZIP)


def _zipped(workspace: Workspace, path: str) -> Generator[bytes, None, None]:
    """The folder's name, and then the zip."""
    with workspace.open() as jail, jail.locate(path) as location:
        folder = location.open_folder()
        try:
            yield os.fsencode(os.path.basename(workspace.root if location.path == "." else location.path))
            yield from zip_folder(Entry(folder, ".", location.path, "directory"))
        finally:
            os.close(folder)
