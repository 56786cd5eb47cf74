"""Sending and receiving a pack of Cursor's chats, for the routes under `/v1/cursor` and for the web page."""

import tempfile
from collections.abc import Generator, Sequence
from typing import IO

from starlette.requests import Request
from starlette.responses import Response

from carrel import disk
from carrel.cursor.lookup import IdOrIndex
from carrel.cursor.packs.pack_file import Pack, pack_bytes
from carrel.cursor.packs.packing import gather
from carrel.cursor.results import PackReport
from carrel.errors import CarrelError
from carrel.http.downloads import INERT_HEADERS, ClosingStream, content_disposition
from carrel.http.request_state import cursor_store_of, store_of
from carrel.http.routing import TAR
from carrel.http.uploads import stream_into, whole_length
from carrel.store import Store
from carrel.workspaces.pending_uploads import check_upload_size


def pack_response(
    store: Store,
    sessions: Sequence[IdOrIndex],
    workspace: str | None = None,
    everything: bool = False,
    skip_refused: bool = False,
) -> Response:
    """A pack as a download. That has no room for a report, so a chat that cannot go refuses the whole."""
    with gather(cursor_store_of(store), sessions, workspace, everything, store.data.root) as (pack, report):
        if not skip_refused:
            _require_all_packed(report)
        return download_of(store, pack)


def download_of(store: Store, pack: Pack) -> Response:
    headers = {
        **INERT_HEADERS,
        "Content-Disposition": content_disposition("cursor-chats.pack"),
        "Carrel-Pack-Problems": str(len(pack.problems)),
    }

    def chunks() -> Generator[bytes, None, None]:
        with tempfile.TemporaryFile(dir=store.data.uploads) as file:
            file.writelines(pack_bytes(pack))
            file.flush()
            headers["Content-Length"] = str(file.tell())
            yield b""
            yield from disk.read_chunks(file.fileno())

    stream = chunks()
    next(stream)  # this writes the file now, while the pack is open and an error can still be sent
    return ClosingStream(None, stream, 200, headers, TAR)


def _require_all_packed(report: PackReport) -> None:
    errors = [result["error"] for result in report["results"] if result["error"]]
    if errors:
        detail = f"Some chats cannot be packed ({len(errors)}). {errors[0]['detail']}"
        raise CarrelError(errors[0]["code"], detail, "No pack was made. Leave those chats out.")


async def receive_pack(request: Request, file: IO[bytes]) -> None:
    """Write a request's body into a file, within the limit of an upload, and rewind the file."""
    settings = store_of(request).settings
    check_upload_size(settings, whole_length(request) or 0)

    def write(chunk: bytes) -> None:
        check_upload_size(settings, file.tell() + len(chunk))
        file.write(chunk)

    await stream_into(write, request)
    file.seek(0)
