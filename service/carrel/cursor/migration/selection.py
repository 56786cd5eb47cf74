"""Turning the arguments of a move or copy into its chats and its destination, or refusing it before it starts."""

from collections.abc import Sequence
from typing import NamedTuple

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_text
from carrel.cursor.lookup import (
    IdOrIndex,
    chats_in,
    find_chat,
    find_chats_of_workspace,
    find_workspaces,
    require_readable,
)
from carrel.cursor.storage.last_use import latest_twin
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.errors import CarrelError, quoted


class ChatSelection(NamedTuple):
    """What a migration is asked to do."""

    # By the id that the results will show: each chat, or the reason why it cannot go.
    chats: dict[str, Chat | CarrelError]
    destination: StoredWorkspace


def select_chats(
    catalog: Catalog, sessions: Sequence[IdOrIndex], source: str | None, destination: str, force: bool
) -> ChatSelection:
    """Select the named `sessions`, or if there is a `source`, all of its chats."""
    destination_twins = find_workspaces(catalog, destination)
    target = workspace_to_write(catalog, destination_twins, destination)
    if source is None:
        return ChatSelection(_named_chats(catalog, sessions, destination_twins), target)

    source_twins = find_workspaces(catalog, source)
    if all(twin in destination_twins for twin in source_twins):
        raise _same_workspace_error(f"{quoted(source)} and {quoted(destination)} are the same workspace.")
    require_readable(catalog, source_twins)
    other_twins = [twin for twin in source_twins if twin != target]
    chats: dict[str, Chat | CarrelError] = {}
    for chat in find_chats_of_workspace(catalog, source):
        chat.prefer_workspaces(other_twins)
        if chat.workspace and chat.workspace.id != target.id:
            chats[chat.id] = chat
    if not force and (present := chats_in(catalog, destination_twins)):
        raise CarrelError(
            "destination_not_empty",
            f"The workspace {quoted(destination)} has chats already ({len(present)}).",
            "Use --force (`force` over HTTP) to add to them. None is replaced.",
            for_programs=True,
        )
    return ChatSelection(chats, target)


def workspace_to_write(catalog: Catalog, twins: list[StoredWorkspace], typed: str) -> StoredWorkspace:
    """Of the destination folder's workspaces, the one that Cursor opens. Raises if it cannot be written."""
    target = latest_twin(catalog.store, twins)
    if target is None:
        hint = "Open the folder in Cursor once, then quit Cursor."
        raise CarrelError("workspace_not_found", f"Cursor has no database for {quoted(typed)}.", hint)
    errors = catalog.database_errors
    # A workspace that is locked could not be read, and may be the one that lists these chats.
    locked = next((error for error in errors.values() if error.code == "database_locked"), None)
    if refusal := locked or errors.get(None) or errors.get(target.id):
        raise refusal
    return target


def _named_chats(
    catalog: Catalog, sessions: Sequence[IdOrIndex], destination_twins: list[StoredWorkspace]
) -> dict[str, Chat | CarrelError]:
    """Each named chat, or why it cannot go. If none can, this raises the first reason."""
    destination_ids = {twin.id for twin in destination_twins}
    chats: dict[str, Chat | CarrelError] = {}
    for session in sessions:
        try:
            chat = find_chat(catalog, session)
        except CarrelError as error:
            chats[as_text(str(session))] = error
            continue
        elsewhere = [workspace for workspace in chat.workspaces if workspace.id not in destination_ids]
        chat.prefer_workspaces(elsewhere)
        if chat.workspaces and not elsewhere:
            chats[chat.id] = _same_workspace_error(f"The chat {chat.id} is in the destination already.")
        else:
            chats[chat.id] = chat
    errors = [error for error in chats.values() if isinstance(error, CarrelError)]
    if len(errors) == len(chats):
        raise errors[0]
    return chats


def _same_workspace_error(detail: str) -> CarrelError:
    hint = "Name another destination. Where one folder has several workspaces, name each by its id."
    return CarrelError("same_workspace", detail, hint, for_programs=True)
