"""The routes for a workspace's past: its history, undo, checkpoints, usage, and the stream of its changes."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from carrel.change.change_log import NEWEST
from carrel.db.paged_lists import Page, Paging
from carrel.errors import bad_argument
from carrel.history import checkpoint_restore, checkpoints, log, undo
from carrel.history.checkpoint_snapshot import Snapshot
from carrel.history.usage import usage_of
from carrel.http import routing
from carrel.http.events import event_response
from carrel.http.idempotency_header import TAKES_KEY
from carrel.http.json import Json
from carrel.http.request_state import bearer_token, store_of
from carrel.http.routing import MAX_PAGE_SIZE, Body, InWorkspace, Paged, PageNumber, PageSize, WorkspaceQueue
from carrel.results.history import (
    ChangeInfo,
    Checkpoint,
    Difference,
    RestoredCheckpoint,
    Undone,
    WorkspaceUsage,
)
from carrel.results.scripts import KeptScript
from carrel.scripts.kept_code import code_of_change
from carrel.workspaces.access import Workspace, reach_workspace

router = routing.router("History", "/workspaces/{workspace_id}")


class NewCheckpoint(Body):
    name: str | None = None


class Undo(Body):
    force: bool | None = Field(False, description="Replace later work that is in the way. History keeps it.")
    skip_conflicts: bool | None = Field(
        False, description="Leave alone the paths where later work is in the way, and name them in `skipped`."
    )
    dry_run: bool | None = Field(False, description="Say what would change, and change nothing.")


class Restore(Undo):
    session_id: str | None = Field(None, description="Take back only this session's changes since.")


# What a request without a body means.
_DEFAULT_UNDO = Undo.model_validate({})
_DEFAULT_RESTORE = Restore.model_validate({})


@router.get("")
def get_usage(workspace: InWorkspace) -> WorkspaceUsage:
    """What the workspace's files and history take up, and their limits."""
    return usage_of(workspace)


@router.get("/history", response_model=Page[ChangeInfo])
def list_history(
    workspace: InWorkspace,
    paging: Paged,
    path: str | None = None,
    since: int | None = None,
    after: Annotated[int | None, Query(ge=0, lt=NEWEST)] = None,
) -> Response:
    """Who changed what, newest first. `path` keeps the changes to one file or folder, and `since` those after one.

    To poll, pass the last id that you have seen as `after`. The later changes then come oldest first, each as its
    event has it, or 410 `changes_missed` if some are gone.
    """
    if after is None:
        return Json(log.history_page(workspace, paging, path, since))
    if since is not None:
        raise bad_argument("since", "cannot go with `after`.", "Give one of them. `after` is for polling.")
    return Json(log.changes_after(workspace, paging, after, path))


@router.get("/history/{change_id}/script")
def get_script(workspace: InWorkspace, change_id: int) -> KeptScript:
    """The code of the script that made a change. 403 for a token that may read only some paths."""
    return KeptScript(code=code_of_change(workspace, change_id))


@router.post("/history/{change_id}/undo", response_model=Undone, openapi_extra=TAKES_KEY)
async def undo_change(queue: WorkspaceQueue, change_id: int, body: Undo = _DEFAULT_UNDO) -> Response:
    """Take back all that one call changed, and nothing else. 409 `later_changes` if later work is in the way."""
    work = partial(
        undo.undo_change,
        change_id=change_id,
        force=bool(body.force),
        skip_conflicts=bool(body.skip_conflicts),
        dry_run=bool(body.dry_run),
    )
    return Json(await queue.change_once(work))


@router.post("/checkpoints", status_code=201, openapi_extra=TAKES_KEY)
async def create_checkpoint(queue: WorkspaceQueue, body: NewCheckpoint) -> Checkpoint:
    """Remember the whole workspace as it is now."""

    def take(workspace: Workspace, ahead: Snapshot) -> Checkpoint:
        return checkpoints.create_checkpoint(workspace, body.name, ahead)

    return await queue.change_once(take, prepare=checkpoints.read_ahead)


@router.get("/checkpoints")
def list_checkpoints(workspace: InWorkspace, paging: Paged) -> Page[Checkpoint]:
    return checkpoints.list_checkpoints(workspace, paging)


@router.get("/checkpoints/{checkpoint_id}/diff", response_model=Page[Difference])
def diff_checkpoint(
    workspace: InWorkspace, checkpoint_id: str, page: PageNumber = 1, page_size: PageSize = MAX_PAGE_SIZE
) -> Response:
    """What was added, changed or deleted since the checkpoint, by path."""
    return Json(checkpoints.diff_checkpoint(workspace, checkpoint_id, Paging(page, page_size)))


@router.post(
    "/checkpoints/{checkpoint_id}/restore", response_model=RestoredCheckpoint, openapi_extra=TAKES_KEY
)
async def restore_checkpoint(
    queue: WorkspaceQueue, checkpoint_id: str, body: Restore = _DEFAULT_RESTORE
) -> Response:
    """Roll the workspace back, or one session's work. Restoring `undo_checkpoint_id` takes that back."""

    def restore(workspace: Workspace, ahead: Snapshot | None = None) -> RestoredCheckpoint:
        return checkpoint_restore.restore_checkpoint(
            workspace,
            checkpoint_id,
            session_id=body.session_id or None,
            force=bool(body.force),
            skip_conflicts=bool(body.skip_conflicts),
            dry_run=bool(body.dry_run),
            ahead=ahead,
        )

    prepare = None if body.dry_run else checkpoints.read_ahead
    return Json(await queue.change_once(restore, prepare=prepare))


@router.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_events(request: Request, workspace_id: str) -> Response:
    """Each `change` event is an item of the history. `Last-Event-ID` resumes.

    `reload` says that changes were missed, and `end`, with a problem, why the stream stops.
    """
    reach = partial(reach_workspace, store_of(request), bearer_token(request), workspace_id)
    return await event_response(request, reach)
