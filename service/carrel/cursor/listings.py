"""Listing a store's workspaces and chats. Nothing here writes."""

from collections import Counter
from typing import NamedTuple

from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chat_checks import spot_check_chats
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import format_time
from carrel.cursor.lookup import chats_in, find_workspaces
from carrel.cursor.results import CursorSession, CursorWorkspace, Listing
from carrel.cursor.storage.store import CursorStore
from carrel.cursor.workspace_labels import workspace_labels


class StoreOverview(NamedTuple):
    """What the command line and the web page need to show workspaces and chats by name."""

    workspaces: Listing[CursorWorkspace]
    labels: dict[str, str]  # by the workspace's id
    destination_ids: set[str]  # the workspaces that can receive chats
    chat_names: dict[str, str]  # by the chat's id
    chat_workspaces: dict[str, str]  # the label of each chat's workspace, by the chat's id


def list_workspaces(store: CursorStore) -> Listing[CursorWorkspace]:
    """Every workspace, by path, with its number of chats."""
    with open_catalog(store) as catalog:
        spot_check_chats(catalog, catalog.sessions)
        return _workspace_listing(catalog)


def list_sessions(store: CursorStore, workspace: str | None = None) -> Listing[CursorSession]:
    """The chats, newest first. Filtering by workspace does not change a chat's `index`."""
    with open_catalog(store) as catalog:
        return _session_listing(catalog, workspace)


def read_overview(store: CursorStore) -> StoreOverview:
    """What `list_workspaces` gives, and the names of all workspaces and chats."""
    with open_catalog(store) as catalog:
        spot_check_chats(catalog, catalog.sessions)
        return _overview(catalog)


def list_sessions_with_overview(
    store: CursorStore, workspace: str | None
) -> tuple[Listing[CursorSession], StoreOverview]:
    """What `list_sessions` and `read_overview` give, from one reading of the store."""
    with open_catalog(store) as catalog:
        sessions = _session_listing(catalog, workspace)
        return sessions, _overview(catalog)


def indexed_chats(catalog: Catalog, workspace: str | None) -> dict[int, Chat]:
    """The chats of a workspace, or with None all of them, by their index in the list of all."""
    by_index = dict(enumerate(catalog.sessions, 1))
    if workspace is None:
        return by_index
    workspaces = find_workspaces(catalog, workspace)
    wanted = set(chats_in(catalog, workspaces))
    for chat in wanted:
        chat.prefer_workspaces(workspaces)
    return {index: chat for index, chat in by_index.items() if chat in wanted}


def _session_listing(catalog: Catalog, workspace: str | None) -> Listing[CursorSession]:
    chats = indexed_chats(catalog, workspace)
    spot_check_chats(catalog, list(chats.values()))
    items: list[CursorSession] = [
        {
            "index": index,
            "id": chat.id,
            "name": chat.name,
            "workspace": chat.workspace_path,
            "created_at": format_time(chat.created_ms),
            "updated_at": format_time(chat.updated_ms),
        }
        for index, chat in chats.items()
    ]
    return {"items": items, "problems": catalog.problems()}


def _workspace_listing(catalog: Catalog) -> Listing[CursorWorkspace]:
    chat_counts = Counter(workspace.id for chat in catalog.sessions for workspace in chat.workspaces)
    items: list[CursorWorkspace] = [
        {
            "id": workspace.id,
            "path": workspace.path,
            "uri": workspace.location.uri if workspace.location else None,
            "sessions": chat_counts[workspace.id],
        }
        for workspace in catalog.workspaces.values()
        if workspace.on_disk or chat_counts[workspace.id]
    ]
    items.sort(key=lambda item: (item["path"] is None, item["path"] or "", item["id"]))
    return {"items": items, "problems": catalog.problems()}


def _overview(catalog: Catalog) -> StoreOverview:
    labels = workspace_labels(catalog)
    workspaces = catalog.workspaces.values()
    chats = catalog.chats.values()
    return StoreOverview(
        workspaces=_workspace_listing(catalog),
        labels=labels,
        destination_ids={
            workspace.id for workspace in workspaces if workspace.on_disk and workspace.location
        },
        chat_names={chat.id: chat.name for chat in chats},
        chat_workspaces={chat.id: labels[chat.workspace.id] for chat in chats if chat.workspace},
    )
