"""The routes that download, upload and delete a workspace's files as exact bytes, and that zip a folder.

They need no session. Reading and editing text is done by the tools, in `tools.py`.
"""

import os
from functools import partial
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from carrel.errors import CarrelError, bad_argument
from carrel.files.list_entries import list_files
from carrel.history.checkpoint_files import PathAtCheckpoint
from carrel.http import routing
from carrel.http.bodies import hang_up_of
from carrel.http.conditions import CONDITION_PARAMETERS, precondition_of
from carrel.http.downloads import INERT_HEADERS, ZIP, archive_response, checkpoint_response, file_response
from carrel.http.idempotency_header import KEY_PARAMETER, idempotency_key_of, with_key
from carrel.http.json import Json
from carrel.http.request_state import bearer_token, dispatcher_of, store_of
from carrel.http.routing import BINARY_CONTENT, InWorkspace
from carrel.http.uploads import receive_file, upload_response
from carrel.results.changes import WriteResult
from carrel.results.files import ListResult
from carrel.workspaces.access import Workspace, reach_workspace
from carrel.workspaces.transfers import delete_exactly


class _AnyPath(PathConvertor):
    regex = r"[\s\S]*"  # a name that another program made may hold a line break


register_url_convertor("anypath", _AnyPath())
router = routing.router("Files", "/workspaces/{workspace_id}")
_FILE = "/files/{path:anypath}"
_CHANGE_HEADERS = [KEY_PARAMETER, *CONDITION_PARAMETERS]
_Limit = Annotated[int, Query(ge=1, le=10**9)]


@router.head(_FILE, response_class=Response, summary="Get File Headers", operation_id="head_file")
@router.get(
    _FILE,
    responses={
        200: {
            "model": ListResult,
            "content": BINARY_CONTENT,
            "description": "A file's bytes, or a folder's listing",
        },
        206: {"content": BINARY_CONTENT, "description": "The range that was asked for"},
        304: {"description": "It still has the version in If-None-Match"},
    },
)
async def get_file(
    request: Request,
    workspace_id: str,
    path: str,
    limit: _Limit = 1000,
    cursor: str | None = None,
    version: str | None = None,
    checkpoint: str | None = None,
) -> Response:
    """Takes `Range`, `If-Range`, `If-Match`, `If-Unmodified-Since` and `If-None-Match`.

    The path may lead into a mail or a ZIP, as `a.zip/b.pdf` does. `limit` and `cursor` page a folder.
    `version` gives an earlier version of the file, and `checkpoint` the file or folder as it was then.
    """
    reach = partial(_reach, request, workspace_id)
    respond = partial(_download, request, limit, cursor, version, checkpoint)
    return await dispatcher_of(request).call("read", reach, respond, hang_up_of(request))


def _download(
    request: Request,
    limit: int,
    cursor: str | None,
    version: str | None,
    checkpoint: str | None,
    workspace: Workspace,
) -> Response:
    """The answer to a GET: a file's bytes or a folder's listing, now or in the past. This runs in a thread."""
    path = _path_of(request)
    if version and checkpoint:
        raise bad_argument("version", "and `checkpoint` were both given.", "Give one of them.")
    if checkpoint:
        at_checkpoint = PathAtCheckpoint(workspace, checkpoint, path)
        if at_checkpoint.state.kind == "directory":
            return Json(at_checkpoint.listing(limit, cursor), headers=INERT_HEADERS)
        return checkpoint_response(request, workspace, at_checkpoint)
    try:
        return file_response(request, workspace, path, version)
    except CarrelError as error:
        if error.code != "is_directory" or version:
            raise
    with workspace.open() as jail:
        return Json(list_files(jail, path, limit=limit, cursor=cursor), headers=INERT_HEADERS)


@router.get("/files", include_in_schema=False)
async def get_root(
    request: Request,
    workspace_id: str,
    limit: _Limit = 1000,
    cursor: str | None = None,
    checkpoint: str | None = None,
) -> Response:
    return await get_file(request, workspace_id, ".", limit, cursor=cursor, checkpoint=checkpoint)


@router.put(
    _FILE,
    openapi_extra={"requestBody": {"content": BINARY_CONTENT}, "parameters": _CHANGE_HEADERS},
    responses={
        200: {"model": WriteResult, "description": "Replaced"},
        201: {"model": WriteResult, "description": "Created"},
    },
)
async def put_file(request: Request, workspace_id: str, path: str) -> Response:
    """Store the body, whole or not at all. Takes `If-Match`, `If-Unmodified-Since` and `If-None-Match: *`."""
    result = await receive_file(request, partial(_reach, request, workspace_id), _path_of(request))
    return upload_response(result)


@router.delete(_FILE, status_code=204, openapi_extra={"parameters": _CHANGE_HEADERS})
async def delete_file(request: Request, workspace_id: str, path: str, recursive: bool = False) -> None:
    """Takes `If-Match` and `If-Unmodified-Since`."""
    precondition = precondition_of(request.headers)
    delete = partial(delete_exactly, path=_path_of(request), recursive=recursive, precondition=precondition)
    reach = with_key(partial(_reach, request, workspace_id), idempotency_key_of(request))
    await dispatcher_of(request).change(reach, delete, hang_up_of(request))


@router.get(
    "/archive",
    response_class=Response,
    responses={200: {"content": {ZIP: {"schema": {"type": "string", "format": "binary"}}}}},
)
def get_archive(workspace: InWorkspace, path: str = ".", checkpoint: str | None = None) -> Response:
    """A zip of the workspace or of the folder `path`, as it is now or as it was at a checkpoint."""
    return archive_response(workspace, path, checkpoint)


def _reach(request: Request, workspace_id: str) -> Workspace:
    return reach_workspace(store_of(request), bearer_token(request), workspace_id)


def _path_of(request: Request) -> str:
    """The file's path, from the URL as it was sent. The route's own `path` has lost any name that is not UTF-8."""
    _, _, encoded_path = request.scope["raw_path"].partition(b"/files/")
    return os.fsdecode(unquote_to_bytes(encoded_path))
