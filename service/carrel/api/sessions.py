"""The routes for sessions, their forks and messages, and the uploads that are staged for a session to start with."""

from functools import partial
from typing import Any

from fastapi import Request, Response
from pydantic import AwareDatetime, Field

from carrel.api.erasure_response import ERASING_RESPONSES, erasing_response
from carrel.cases import forks, messages, sessions, uploads
from carrel.db.paged_lists import Page
from carrel.http import routing
from carrel.http.bodies import hang_up_of
from carrel.http.idempotency_header import TAKES_KEY, idempotency_key_of
from carrel.http.request_state import bearer_token, dispatcher_of
from carrel.http.routing import (
    BINARY_CONTENT,
    AUser,
    Body,
    InSession,
    Paged,
    SessionQueue,
    TheStore,
    caller_of,
)
from carrel.http.uploads import stream_into, whole_length
from carrel.results.cases import Fork, Message, Session, StartedSession, Upload
from carrel.workspaces.access import reach_case

router = routing.router("Sessions")


class SessionChange(Body):
    model_config = routing.example_of_change(name="A new name")

    name: str | None = None
    type: str | None = None
    model: str | None = None
    extra: dict[str, Any] | None = None


class NewSession(SessionChange):
    case_id: str | None = None
    external_id: str | None = Field(None, description="Your own id for the conversation, unique among yours.")
    default_files: list[str] | None = Field(None, max_length=1000, description="Ids from `/v1/uploads`.")


class NewFork(Body):
    checkpoint_id: str | None = Field(None, description="Copy the files as they were at this checkpoint.")
    message_id: str | None = Field(None, description="The last message to copy. Default: all of them.")
    name: str | None = Field(None, description="Default: the source's.")
    external_id: str | None = Field(None, description="Your own id for the new conversation.")


class NewMessage(Body):
    role: str
    content: str | list[Any] | dict[str, Any]
    metadata: dict[str, Any] | None = None
    external_id: str | None = Field(None, description="Your own id. Posting it again updates that message.")
    created_at: AwareDatetime | None = None


@router.post(
    "/sessions",
    status_code=201,
    responses={200: {"model": StartedSession, "description": "It exists"}},
    openapi_extra=TAKES_KEY,
)
async def create_session(
    request: Request, store: TheStore, user: AUser, response: Response, body: NewSession
) -> StartedSession:
    """Start a session, in a case or with a workspace of its own. A known `external_id` gives that session.

    If that session is in another case than `case_id`, or only one of the two is in a case, the answer is 409.
    """
    fields = {name: value for name, value in vars(body).items() if name != "default_files"}
    dispatcher = dispatcher_of(request)
    hang_up = hang_up_of(request)

    def start(_: object) -> tuple[StartedSession, bool]:
        return uploads.start_session(
            store, user, body.default_files or [], idempotency_key_of(request), **fields
        )

    if body.case_id is not None and body.default_files:  # adding files to a case needs its lock
        reach = partial(reach_case, store, bearer_token(request), body.case_id)
        session, created = await dispatcher.change(reach, start, hang_up)
    else:
        session, created = await dispatcher.call("write", partial(caller_of, request), start, hang_up)
    response.status_code = 201 if created else 200
    return session


@router.get("/sessions")
def list_sessions(
    store: TheStore, user: AUser, paging: Paged, case_id: str | None = None, external_id: str | None = None
) -> Page[Session]:
    return sessions.list_sessions(store, user, paging, case_id=case_id, external_id=external_id)


@router.get("/sessions/{session_id}")
def get_session(workspace: InSession) -> Session:
    return sessions.get_session(workspace)


@router.patch("/sessions/{session_id}")
def update_session(workspace: InSession, body: SessionChange) -> Session:
    """Change the fields that are given."""
    return sessions.update_session(workspace, body.given_fields())


@router.delete("/sessions/{session_id}", status_code=204, responses=ERASING_RESPONSES)
async def delete_session(queue: SessionQueue) -> Response:
    """A lone session goes to the trash with its folder. One in a case is erased, and leaves the case's files."""
    if await queue.call(sessions.is_lone):  # its folder moves, which needs the lock
        is_scrubbed = await queue.change(sessions.delete_session)
    else:
        is_scrubbed = await queue.call(sessions.delete_session)
    return erasing_response(is_scrubbed)


@router.post(
    "/sessions/{session_id}/fork",
    status_code=201,
    responses={200: {"model": Fork, "description": "It exists"}},
    openapi_extra=TAKES_KEY,
)
async def fork_session(
    request: Request, queue: SessionQueue, response: Response, body: NewFork | None = None
) -> Fork:
    """Start a lone session with a copy of the files and messages. Its `external_id` again gives that fork."""
    given = {name: value for name, value in vars(body).items() if value} if body else {}
    fork, created = await queue.change(partial(forks.fork_session, key=idempotency_key_of(request), **given))
    response.status_code = 201 if created else 200
    return fork


@router.post("/sessions/{session_id}/messages", status_code=201, openapi_extra=TAKES_KEY)
def add_message(request: Request, workspace: InSession, body: NewMessage) -> Message:
    created_at = round(body.created_at.timestamp() * 1000) if body.created_at else None
    new = messages.MessageToAdd(body.role, body.content, body.metadata, body.external_id, created_at)
    return messages.add_message(workspace, new, idempotency_key_of(request))


@router.get("/sessions/{session_id}/messages")
def list_messages(workspace: InSession, paging: Paged) -> Page[Message]:
    """Oldest first."""
    return messages.list_messages(workspace, paging)


@router.post("/uploads", status_code=201, openapi_extra={"requestBody": {"content": BINARY_CONTENT}})
async def stage_upload(request: Request, store: TheStore, user: AUser, name: str) -> Upload:
    """Stage the raw body, for `default_files`."""
    dispatcher = dispatcher_of(request)
    reach = partial(caller_of, request)
    size = whole_length(request)

    def finish(_: object) -> Upload:
        incoming.sync()
        return uploads.stage_upload(store, user, name, incoming.draft)

    incoming = await dispatcher.call("write", reach, lambda _: uploads.begin_upload(store, user, name, size))
    with incoming:
        await stream_into(incoming.write, request)
        return await dispatcher.call("write", reach, finish)
