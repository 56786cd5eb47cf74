"""Sending and receiving a pack of Cursor's chats, for the routes under `/v1/cursor` and for the web page."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from carrel import disk
from carrel.cursor.lookup import IdOrIndex
from carrel.cursor.packs.pack_file import Pack, pack_bytes
from carrel.cursor.packs.packing import gather
from carrel.cursor.results import PackReport
from carrel.errors import CarrelError
from carrel.http.downloads import INERT_HEADERS, content_disposition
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
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile(dir=store.data.uploads))
        file.writelines(pack_bytes(pack))
        headers = {
            **INERT_HEADERS,
            "Content-Disposition": content_disposition("cursor-chats.pack"),
            "Content-Length": str(file.tell()),
            "Carrel-Pack-Problems": str(len(pack.problems)),
        }
        return StreamingResponse(_chunks(file, stack.pop_all()), headers=headers, media_type=TAR)


def _require_all_packed(report: PackReport) -> None:
    errors = [result["error"] for result in report["results"] if result["error"]]
    if errors:
        detail = f"Some chats cannot be packed ({len(errors)}). {errors[0]['detail']}"
        raise CarrelError(errors[0]["code"], detail, "No pack was made. Leave those chats out.")


def _chunks(file: IO[bytes], stack: ExitStack) -> Iterator[bytes]:
    with stack:
        file.seek(0)
        while chunk := file.read(disk.CHUNK):
            yield chunk


async def receive_pack(request: Request, file: IO[bytes]) -> None:
    """Write a request's body into a file, within the limit of an upload, and rewind the file."""
    settings = store_of(request).settings
    check_upload_size(settings, whole_length(request) or 0)

    def write(chunk: bytes) -> None:
        check_upload_size(settings, file.tell() + len(chunk))
        file.write(chunk)

    await stream_into(write, request)
    file.seek(0)
