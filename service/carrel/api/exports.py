"""The routes that take a case or lone session out of an installation, and into one."""

from functools import partial

from fastapi import Request, Response

from carrel.http import routing
from carrel.http.exports import export_response, receive_export
from carrel.http.idempotency_header import TAKES_KEY
from carrel.http.routing import BINARY_CONTENT, TAR_CONTENT, AUser, InWorkspace, caller_of
from carrel.results.exports import ImportedCase, ImportedSession

router = routing.router("Exports")


@router.get(
    "/workspaces/{workspace_id}/export", response_class=Response, responses={200: {"content": TAR_CONTENT}}
)
def export_workspace(workspace: InWorkspace) -> Response:
    """A case or lone session as a tar stream, with its history, checkpoints, sessions and messages."""
    return export_response(workspace)


@router.post(
    "/imports", status_code=201, openapi_extra={**TAKES_KEY, "requestBody": {"content": BINARY_CONTENT}}
)
async def import_workspace(request: Request, user: AUser) -> ImportedCase | ImportedSession:
    """Make a new case or lone session of the export in the raw body. It belongs to you."""
    return await receive_export(request, partial(caller_of, request))
