"""The routes under `/v1/trash`, which list, restore and erase deleted cases and sessions."""

from fastapi import Response

from carrel.api.erasure_response import ERASING_RESPONSES, erasing_response
from carrel.db.paged_lists import Page
from carrel.http import routing
from carrel.http.routing import AUser, Paged, TheStore
from carrel.results.cases import TrashItem
from carrel.workspaces import trash

router = routing.router("Trash", "/trash")


@router.get("")
def list_trash(store: TheStore, user: AUser, paging: Paged) -> Page[TrashItem]:
    """Your deleted cases and lone sessions, newest first."""
    page = trash.page_of_trash(store, user, paging)
    return paging.of(list(page["items"]), page["total"])


@router.post("/{item_id}/restore")
def restore_from_trash(store: TheStore, user: AUser, item_id: str) -> TrashItem:
    """Bring back a case or a session, with its files, history and messages. Agents need new tokens."""
    return trash.restore(store, item_id, user)


@router.delete("/{item_id}", status_code=204, responses=ERASING_RESPONSES)
def purge_from_trash(store: TheStore, user: AUser, item_id: str) -> Response:
    """Erase a case or a session for good: files, history, sessions and messages."""
    return erasing_response(trash.purge(store, item_id, user))
