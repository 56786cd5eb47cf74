"""Layout C, from Cursor 3.0: one list in the global database, whose headers name their workspace.

Later builds replace the list with a table (`header_table.py`), and leave the list behind, stale.
"""

from carrel.cursor.json_values import Object, as_list, as_object
from carrel.cursor.layouts.interface import (
    ChatList,
    ChatTransfer,
    ListedChat,
    ListLayout,
    MigratingChat,
    Standing,
    header_id,
    headers_by_id,
)
from carrel.cursor.storage.database import CONTENT, ITEMS, StateDb
from carrel.cursor.storage.workspaces import IdentifierCache, StoredWorkspace

NAME = "C"
KEY = "composer.composerHeaders"
GATE_KEY = "composer.composerHeaders.tableGateEnabled"  # whether Cursor uses the table; some builds lack it
_MIGRATED_KEY = "composer.composerHeaders.migratedToTable"
_TRUE_VALUES = (True, "true", "1")


def was_copied_to_table(database: StateDb) -> bool:
    """Whether Cursor has filled the table from this list."""
    return any(database.json_or_none(_MIGRATED_KEY, table) in _TRUE_VALUES for table in (CONTENT, ITEMS))


def is_superseded(database: StateDb) -> bool:
    """Whether Cursor has switched to the table. The list then still parses, but is no longer written."""
    gate = database.json_or_none(GATE_KEY)
    if gate in _TRUE_VALUES:
        return True
    switched_back = gate is not None and database.raw(KEY) is not None
    return not switched_back and was_copied_to_table(database)


def header_in_destination(chat: MigratingChat, listed: Object | None, destination: StoredWorkspace) -> Object:
    """The chat's new header for a global list. It is made from `listed`, that list's present one, if it has one."""
    header = as_object(chat.rewrite(listed) if listed else chat.header)
    if as_object(header.get("workspaceIdentifier")).get("id") == destination.id:
        return header
    return header | {"workspaceIdentifier": destination.identifier()}


def _read(database: StateDb) -> ChatList | None:
    is_stale = is_superseded(database)
    document = database.json_or_none(KEY) if is_stale else database.document(KEY)
    if document is None:
        return None
    stored_headers = as_object(document).get("allComposers")
    headers = headers_by_id(stored_headers)
    is_understood = isinstance(stored_headers, list) and (headers or not any(stored_headers))
    if not is_stale and not is_understood:
        raise database.not_understood(f"The value of {KEY}")
    identifiers = IdentifierCache()
    entries = [
        ListedChat(chat_id, identifiers.workspace_of(header), header) for chat_id, header in headers.items()
    ]
    return ChatList(NAME, Standing.STALE if is_stale else Standing.LIVE, entries)


def _write(transfer: ChatTransfer) -> None:
    is_live = NAME in transfer.live_global_lists
    if not is_live and transfer.global_edits.database.json_or_none(KEY) is None:
        return
    # A stale list is kept true for the chats that it has, since Cursor can switch back to it.
    headers = as_list(as_object(transfer.global_edits.document(KEY)).get("allComposers"))
    present = headers_by_id(headers)
    replacements = {}
    for chat in transfer.chats:
        listed = present.get(chat.id)
        if listed and transfer.is_move:
            replacements[chat.id] = header_in_destination(chat, listed, transfer.destination)
        elif listed or (is_live and chat.header):
            headers.append(header_in_destination(chat, listed, transfer.destination))
    headers[:] = [replacements.get(header_id(header), header) for header in headers]


LAYOUT = ListLayout(is_global=True, read=_read, write=_write)
