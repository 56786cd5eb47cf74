"""Layout D, from about Cursor 3.12: a table in the global database, with a row for each chat's header.

The column `value` holds the header as JSON, and other columns repeat some of its fields.
"""

from carrel.cursor.json_values import Object, as_id, as_ms, as_object, dump_json, parse_json
from carrel.cursor.layouts import global_list
from carrel.cursor.layouts.interface import (
    ChatList,
    ChatTransfer,
    ListedChat,
    ListLayout,
    MigratingChat,
    Standing,
)
from carrel.cursor.storage import records
from carrel.cursor.storage.database import RowAddress, StateDb, StoredRow
from carrel.cursor.storage.workspaces import IdentifierCache, StoredWorkspace

NAME = "D"
TABLE = "composerHeaders"
_ID_COLUMN = "composerId"
_NEEDED_COLUMNS = {_ID_COLUMN, "workspaceId", "value"}


def header_address(chat_id: str) -> RowAddress:
    return RowAddress(TABLE, _ID_COLUMN, chat_id)


def _read(database: StateDb) -> ChatList | None:
    replaces_list = global_list.is_superseded(database)
    if TABLE not in database.tables and not replaces_list:
        return None
    if not _NEEDED_COLUMNS.issubset(database.columns(TABLE)):
        raise database.not_understood(f"The table {TABLE}", "is missing, or lacks a column that Carrel needs")
    identifiers = IdentifierCache()
    entries = [_entry(row, identifiers) for row in database.all_rows(TABLE) if as_id(row[_ID_COLUMN])]
    never_had_list = database.raw(global_list.GATE_KEY) is None and database.raw(global_list.KEY) is None
    is_live = replaces_list or (never_had_list and bool(entries))
    return ChatList(NAME, Standing.LIVE if is_live else Standing.STALE, entries)


def _entry(row: StoredRow, identifiers: IdentifierCache) -> ListedChat:
    header = as_object(parse_json(row["value"]))
    for column in (_ID_COLUMN, "createdAt", "lastUpdatedAt"):
        if column not in header and isinstance(row.get(column), str | int):
            header[column] = row[column]
    if row.get("isArchived"):
        header["isArchived"] = True
    workspace = identifiers.workspace_of(header)
    # The sidebar filters on the column, so where the two disagree the column is right.
    id_in_column = as_id(row["workspaceId"])
    if id_in_column and (workspace is None or workspace.id != id_in_column):
        workspace = StoredWorkspace(id_in_column, None, on_disk=False)
    return ListedChat(row[_ID_COLUMN], workspace, header)


def _write(transfer: ChatTransfer) -> None:
    database = transfer.global_edits.database
    # A table that Cursor has filled and then switched off is kept whole, for when it switches back.
    was_filled = TABLE in database.tables and global_list.was_copied_to_table(database)
    adds_rows = NAME in transfer.live_global_lists or was_filled
    for chat in transfer.chats:
        row = database.row(header_address(chat.id))
        if row is None and not (adds_rows and chat.header):
            continue
        listed = as_object(parse_json(row["value"])) if row else None
        header = global_list.header_in_destination(chat, listed, transfer.destination)
        if row is None:
            row = _derived_columns(database, chat, header) | {"value": ""}
        elif chat.replaces_header:
            row |= _derived_columns(database, chat, header)
        changed_columns = {
            _ID_COLUMN: chat.new_id,
            "workspaceId": transfer.destination.id,
            "value": dump_json(header, like=row["value"]),
        }
        transfer.global_edits.put(header_address(chat.new_id), row | changed_columns)


def _derived_columns(database: StateDb, chat: MigratingChat, header: Object) -> StoredRow:
    """The columns that Cursor derives from a header. Those that Carrel does not know get their default."""
    created = as_ms(header.get("createdAt"))
    updated = as_ms(header.get("lastUpdatedAt"))
    derived = {
        "createdAt": created,
        "lastUpdatedAt": updated,
        "isArchived": 1 if header.get("isArchived") else 0,
        "isSubagent": 1 if chat.is_subagent or records.parent_id(header) else 0,
        "recency": updated or created or 0,
        "checkpointAt": as_ms(header.get("conversationCheckpointLastUpdatedAt")),
    }
    return {column: value for column, value in derived.items() if column in database.columns(TABLE)}


LAYOUT = ListLayout(is_global=True, read=_read, write=_write, tables=(TABLE,))
