"""Sends a workspace's export as a response, and imports one from a request's raw body."""

import os
from collections.abc import Callable, Generator
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from carrel.accounts.tokens import Caller
from carrel.errors import from_os_error
from carrel.http.downloads import INERT_HEADERS, ClosingStream, content_disposition
from carrel.http.idempotency_header import idempotency_key_of
from carrel.http.request_state import dispatcher_of, store_of
from carrel.http.routing import TAR
from carrel.http.uploads import stream_into, whole_length
from carrel.maintenance.exports.exporter import Export
from carrel.maintenance.exports.importer import IncomingExport
from carrel.results.exports import ImportedCase, ImportedSession
from carrel.workspaces.access import Workspace


def export_response(workspace: Workspace) -> Response:
    """The export as a download. Call this in a thread: it copies the workspace, while an error can still be sent."""
    export = Export(workspace)

    def chunks() -> Generator[bytes, None, None]:
        with export:
            yield b""
            yield from export.chunks()

    stream = chunks()
    next(stream)  # from here on, closing the stream closes the export
    headers = {
        **INERT_HEADERS,
        "Content-Disposition": content_disposition(f"{os.path.basename(workspace.root)}.tar"),
        "Carrel-Skipped": str(len(export.skipped)),
    }
    return ClosingStream(workspace, stream, 200, headers, TAR)


async def receive_export(request: Request, reach: Callable[[], Caller]) -> ImportedCase | ImportedSession:
    """Import a request's body. `reach` is asked again at the end, since access may end during an upload."""
    dispatcher = dispatcher_of(request)
    whole_length(request)
    begin = partial(IncomingExport, store_of(request), key=idempotency_key_of(request))
    try:
        incoming = await dispatcher.call("write", reach, begin)
        with incoming:
            await stream_into(incoming.write, request)
            return await dispatcher.call("write", reach, incoming.finish)
    except OSError as error:
        raise from_os_error(error) from error
