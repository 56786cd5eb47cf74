"""Layout C, from Cursor 3.0: one list in the global database, whose headers name their workspace."""

from carrel.cursor.json_values import Object, as_list, as_object, parse
from carrel.cursor.layouts.interface import (
    ChatList,
    Layout,
    ListedChat,
    Standing,
    Transfer,
    Traveller,
    header_id,
    headers_by_id,
)
from carrel.cursor.storage.database import CONTENT, ITEMS, StateDb
from carrel.cursor.storage.store import Identifiers, StoredWorkspace

KEY = "composer.composerHeaders"
GATE = "composer.composerHeaders.tableGateEnabled"
_MIGRATED = "composer.composerHeaders.migratedToTable"
_YES = (True, "true", "1")


def migrated(database: StateDb) -> bool:
    """Whether Cursor has filled the table from this list."""
    return any(parse(database.raw(_MIGRATED, table)) in _YES for table in (CONTENT, ITEMS))


def superseded(database: StateDb) -> bool:
    """Whether Cursor has switched to the table. The key then still parses, but is no longer written."""
    gate = parse(database.raw(GATE))
    switched_back = gate is not None and database.raw(KEY) is not None
    return gate in _YES or (not switched_back and migrated(database))


def placed(traveller: Traveller, own: Object | None, destination: StoredWorkspace) -> Object:
    """The header for a global list: the list's `own` if it has one, else the best that is known."""
    header = as_object(traveller.rewrite(own) if own else traveller.header)
    if as_object(header.get("workspaceIdentifier")).get("id") == destination.id:
        return header
    return header | {"workspaceIdentifier": destination.identifier()}


def _read(database: StateDb) -> ChatList | None:
    stale = superseded(database)
    document = parse(database.raw(KEY)) if stale else database.document(KEY)
    if document is None:
        return None
    listed = as_object(document).get("allComposers")
    headers = headers_by_id(listed)
    if not stale and not (isinstance(listed, list) and (headers or not any(listed))):
        raise database.not_understood(f"The value of {KEY}")
    identifiers = Identifiers()
    entries = [ListedChat(key, identifiers.workspace_of(header), header) for key, header in headers.items()]
    return ChatList("C", Standing.STALE if stale else Standing.LIVE, entries)


def _write(transfer: Transfer) -> None:
    live = "C" in transfer.live_globally
    if not live and parse(transfer.shared.database.raw(KEY)) is None:
        return
    # A stale list is kept true for the chats that it has, since Cursor can switch back to it.
    listed = as_list(as_object(transfer.shared.document(KEY)).get("allComposers"))
    present = headers_by_id(listed)
    moved = {}
    for traveller in transfer.travellers:
        own = present.get(traveller.id)
        if own and transfer.moving:
            moved[traveller.id] = placed(traveller, own, transfer.destination)
        elif own or (live and traveller.header):
            listed.append(placed(traveller, own, transfer.destination))
    listed[:] = [moved.get(header_id(header), header) for header in listed]


LAYOUT = Layout(is_global=True, read=_read, write=_write)
