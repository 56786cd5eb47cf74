"""The REST routes under `/v1/cursor`, which list, read, move, copy, pack and import Cursor's chats.

Each calls a function of `carrel.cursor`. They are for admins, and reach only the folders that the settings name.
"""

import tempfile
from functools import partial
from typing import Annotated, Generic

from fastapi import Depends, Query, Request, Response
from pydantic import Field, StrictInt

from carrel import cursor
from carrel.accounts.tokens import Caller
from carrel.cursor import CursorStore
from carrel.cursor.packs.destinations import parse_folder_pairs
from carrel.cursor.packs.packing import gather
from carrel.cursor.results import (
    CursorChat,
    CursorProblem,
    CursorSession,
    CursorWorkspace,
    ImportReport,
    Listing,
    MigrationReport,
    Mode,
    PackReport,
    PastMigration,
    UnpackReport,
)
from carrel.db.paged_lists import Item, Page, Paging
from carrel.http import routing
from carrel.http.bodies import hang_up_of
from carrel.http.cursor_packs import pack_response, receive_pack
from carrel.http.json import Json
from carrel.http.request_state import cursor_store_of, dispatcher_of
from carrel.http.routing import BINARY_CONTENT, TAR_CONTENT, AnAdmin, Body, Paged, TheStore

router = routing.router("Cursor", "/cursor")

_MOST_SESSIONS = 10_000


def _cursor_store_for_admin(store: TheStore, admin: AnAdmin) -> CursorStore:
    return cursor_store_of(store)


TheCursor = Annotated[CursorStore, Depends(_cursor_store_for_admin)]
Sessions = Annotated[
    list[str | StrictInt] | None, Field(max_length=_MOST_SESSIONS, description="Ids or indexes.")
]


class CursorPage(Page[Item], Generic[Item]):
    problems: list[CursorProblem]


class NewCursorMigration(Body):
    mode: Mode
    sessions: Sessions = None
    source: str | None = Field(None, description="Instead of `sessions`: a workspace's path, URI or id.")
    destination: str = Field(description="A workspace's path, URI or id. It is looked up, never opened.")
    dry_run: bool | None = False
    force: bool | None = Field(False, description="With `source`: add to a destination that has chats.")


class NewCursorImport(Body):
    sessions: Sessions = None
    workspace: str | None = Field(None, description="Instead of `sessions`: a workspace's path, URI or id.")
    case_id: str | None = None


class NewCursorPack(Body):
    sessions: Sessions = None
    workspace: str | None = Field(None, description="Instead of `sessions`: a workspace's path, URI or id.")
    all: bool | None = Field(False, description="Instead of either: every chat.")
    skip_refused: bool | None = Field(False, description="Make the pack even if some chats cannot go.")
    dry_run: bool | None = Field(False, description="Answer in JSON with what would be packed.")


def _page(listing: Listing[Item], paging: Paging) -> CursorPage[Item]:
    page = paging.cut(listing["items"])
    return {**page, "problems": listing["problems"]}


@router.get("/workspaces")
def list_cursor_workspaces(cursor_store: TheCursor, paging: Paged) -> CursorPage[CursorWorkspace]:
    """Cursor's workspaces, by path."""
    return _page(cursor.list_workspaces(cursor_store), paging)


@router.get("/sessions")
def list_cursor_sessions(
    cursor_store: TheCursor, paging: Paged, workspace: str | None = None
) -> CursorPage[CursorSession]:
    """Cursor's chats, newest first."""
    return _page(cursor.list_sessions(cursor_store, workspace), paging)


@router.get("/sessions/{chat_id}")
def get_cursor_session(cursor_store: TheCursor, store: TheStore, chat_id: str) -> CursorChat:
    """One chat, by id or index, as its JSON export."""
    return cursor.read_session(cursor_store, chat_id, data_dir=store.data.root)


@router.get("/migrations")
def list_cursor_migrations(
    cursor_store: TheCursor, store: TheStore, paging: Paged
) -> CursorPage[PastMigration]:
    """Earlier moves, copies and unpacks."""
    return _page(cursor.list_migrations(cursor_store, data_dir=store.data.root), paging)


@router.post("/migrations")
def migrate_cursor_sessions(
    cursor_store: TheCursor, store: TheStore, body: NewCursorMigration
) -> MigrationReport:
    """Move or copy chats to another workspace. Each result says whether its chat made it."""
    return cursor.migrate(
        cursor_store,
        body.mode,
        body.destination,
        sessions=body.sessions or (),
        source=body.source,
        dry_run=bool(body.dry_run),
        force=bool(body.force),
        data_dir=store.data.root,
    )


@router.post("/migrations/{migration_id}/undo")
def undo_cursor_migration(cursor_store: TheCursor, store: TheStore, migration_id: str) -> MigrationReport:
    """Put back what a migration changed, and keep what Cursor wrote since."""
    return cursor.undo(cursor_store, migration_id, data_dir=store.data.root)


@router.post("/packs", response_model=PackReport, responses={200: {"content": TAR_CONTENT}})
def pack_cursor_sessions(cursor_store: TheCursor, store: TheStore, body: NewCursorPack) -> Response:
    """Download chats as a pack, for another machine."""
    sessions = body.sessions or ()
    if body.dry_run:
        with gather(cursor_store, sessions, body.workspace, bool(body.all), store.data.root) as (_, report):
            return Json(report)
    return pack_response(store, sessions, body.workspace, bool(body.all), bool(body.skip_refused))


@router.post("/unpacks", openapi_extra={"requestBody": {"required": True, "content": BINARY_CONTENT}})
async def unpack_cursor_sessions(
    request: Request,
    cursor_store: TheCursor,
    store: TheStore,
    destination: Annotated[str | None, Query(description="A workspace's path, URI or id.")] = None,
    pairs: Annotated[
        list[str] | None, Query(alias="map", description="`OLD=NEW`: where a packed folder is here.")
    ] = None,
    dry_run: bool = False,
) -> UnpackReport:
    """Put the chats of the pack in the body into Cursor, or bring them up to date. It is undone as a migration."""
    folders = parse_folder_pairs(pairs or ())
    with tempfile.TemporaryFile(dir=store.data.uploads) as file:
        await receive_pack(request, file)

        def unpack(admin: Caller) -> UnpackReport:
            data_dir = store.data.root
            return cursor.unpack(
                cursor_store, file, destination, folders=folders, dry_run=dry_run, data_dir=data_dir
            )

        return await dispatcher_of(request).call(
            "write", partial(_admin_now, request), unpack, hang_up_of(request)
        )


def _admin_now(request: Request) -> Caller:
    """Check the token again, since it may have ended during the upload."""
    caller = routing.caller_of(request)
    caller.require_admin()
    return caller


@router.post("/imports")
def import_cursor_sessions(
    cursor_store: TheCursor, store: TheStore, admin: AnAdmin, body: NewCursorImport
) -> ImportReport:
    """Make each chat a session of yours. Importing again updates it."""
    return cursor.import_sessions(
        cursor_store,
        cursor.Local(store, admin),
        sessions=body.sessions or (),
        workspace=body.workspace,
        case_id=body.case_id,
        data_dir=store.data.root,
    )
