"""Which chats a move or copy is about and where they go, or why it cannot start."""

from collections.abc import Sequence
from dataclasses import dataclass

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_text
from carrel.cursor.lookup import Session, all_chats_in, chats_in, find_chat, find_workspaces, seen_from
from carrel.cursor.storage.last_use import latest
from carrel.cursor.storage.store import StoredWorkspace
from carrel.errors import CarrelError, quoted


@dataclass
class Selection:
    chats: dict[str, Chat | CarrelError]  # by the id that the results will show
    destination: StoredWorkspace


def select(
    catalog: Catalog, sessions: Sequence[Session], source: str | None, destination: str, force: bool
) -> Selection:
    targets = find_workspaces(catalog, destination)
    target = _writable(catalog, targets, destination)
    if source is None:
        return Selection(_named(catalog, sessions, targets), target)
    origins = find_workspaces(catalog, source)
    if all(origin in targets for origin in origins):
        raise _same_workspace(f"{quoted(source)} and {quoted(destination)} are the same workspace.")
    for origin in origins:
        if fault := catalog.faults.get(origin.id):
            raise fault
    others = [origin for origin in origins if origin != target]
    chats = [seen_from(chat, others) for chat in all_chats_in(catalog, source)]
    chats = [chat for chat in chats if chat.workspace and chat.workspace.id != target.id]
    if not force and (present := chats_in(catalog, targets)):
        raise CarrelError(
            "destination_not_empty",
            f"The workspace {quoted(destination)} has chats already ({len(present)}).",
            "Use --force (`force` over HTTP) to add to them. None is replaced.",
            for_programs=True,
        )
    return Selection({chat.id: chat for chat in chats}, target)


def _writable(catalog: Catalog, targets: list[StoredWorkspace], typed: str) -> StoredWorkspace:
    """Of a folder's several workspaces, Cursor opens the one that it used last."""
    target = latest(catalog.store, targets)
    if target is None:
        hint = "Open the folder in Cursor once, then quit Cursor."
        raise CarrelError("workspace_not_found", f"Cursor has no database for {quoted(typed)}.", hint)
    # A workspace that is locked could not be read, and may be the one that lists these chats.
    locked = next((fault for fault in catalog.faults.values() if fault.code == "database_locked"), None)
    if fault := locked or catalog.faults.get(None) or catalog.faults.get(target.id):
        raise fault
    return target


def _named(
    catalog: Catalog, sessions: Sequence[Session], targets: list[StoredWorkspace]
) -> dict[str, Chat | CarrelError]:
    chats: dict[str, Chat | CarrelError] = {}
    for session in sessions:
        try:
            chat = find_chat(catalog, session)
        except CarrelError as error:
            chats[as_text(str(session))] = error
            continue
        elsewhere = [home for home in chat.homes if all(home.id != target.id for target in targets)]
        there = seen_from(chat, elsewhere).homes and not elsewhere
        chats[chat.id] = (
            _same_workspace(f"The chat {chat.id} is in the destination already.") if there else chat
        )
    errors = [found for found in chats.values() if isinstance(found, CarrelError)]
    if len(errors) == len(chats):
        raise errors[0]
    return chats


def _same_workspace(detail: str) -> CarrelError:
    hint = "Name another destination. Where one folder has several workspaces, name each by its id."
    return CarrelError("same_workspace", detail, hint, for_programs=True)
