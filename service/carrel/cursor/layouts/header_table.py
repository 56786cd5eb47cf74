"""Layout D, from about Cursor 3.12: a table in the global database, with a row for each header."""

from collections.abc import Iterable

from carrel.cursor.json_values import Object, as_id, as_ms, as_object, dump, parse
from carrel.cursor.layouts import global_list
from carrel.cursor.layouts.interface import ChatList, Layout, ListedChat, Standing, Transfer, Traveller
from carrel.cursor.storage import records
from carrel.cursor.storage.database import Row, StateDb
from carrel.cursor.storage.store import Identifiers, StoredWorkspace

TABLE, ID = "composerHeaders", "composerId"


def _read(database: StateDb) -> ChatList | None:
    gated = global_list.superseded(database)
    if TABLE not in database.tables and not gated:
        return None
    columns = database.columns(TABLE)
    if not {ID, "workspaceId", "value"} <= set(columns):
        raise database.not_understood(f"The table {TABLE}", "is missing, or lacks a column that Carrel needs")
    rows = (dict(zip(columns, values, strict=True)) for values in database.stream(f"SELECT * FROM {TABLE}"))
    identifiers = Identifiers()
    entries = [_entry(row, identifiers) for row in rows if as_id(row[ID])]
    alone = database.raw(global_list.GATE) is None and database.raw(global_list.KEY) is None and bool(entries)
    return ChatList("D", Standing.LIVE if gated or alone else Standing.STALE, entries)


def _entry(row: Row, identifiers: Identifiers) -> ListedChat:
    header = as_object(parse(row["value"]))
    for column in (ID, "createdAt", "lastUpdatedAt"):
        if column not in header and isinstance(row.get(column), str | int):
            header[column] = row[column]
    if row.get("isArchived"):
        header["isArchived"] = True
    workspace = identifiers.workspace_of(header)
    # The sidebar filters on the column, so where the two disagree the column is right.
    if (column_id := as_id(row["workspaceId"])) and (workspace is None or workspace.id != column_id):
        workspace = StoredWorkspace(column_id, None, on_disk=False)
    return ListedChat(row[ID], workspace, header)


def _write(transfer: Transfer) -> None:
    database = transfer.shared.database
    # A table that Cursor has filled and then switched off is kept whole, for when it switches back.
    wanted = "D" in transfer.live_globally or (TABLE in database.tables and global_list.migrated(database))
    for traveller in transfer.travellers:
        row = database.row(TABLE, ID, traveller.id)
        if row is None and not (wanted and traveller.header):
            continue
        own = as_object(parse(row["value"])) if row else None
        header = global_list.placed(traveller, own, transfer.destination)
        row = row or _new_row(database, traveller, header)
        changed = {ID: traveller.new_id, "workspaceId": transfer.destination.id}
        value = dump(header, like=row["value"])
        transfer.shared.put(TABLE, ID, traveller.new_id, row | changed | {"value": value})


def _new_row(database: StateDb, traveller: Traveller, header: Object) -> Row:
    """The columns that Cursor derives from a header. Those that Carrel does not know get their default."""
    created, updated = as_ms(header.get("createdAt")), as_ms(header.get("lastUpdatedAt"))
    derived = {
        "createdAt": created,
        "lastUpdatedAt": updated,
        "isArchived": int(bool(header.get("isArchived"))),
        "isSubagent": int(traveller.is_subagent or bool(records.parent(header))),
        "recency": updated or created or 0,
        "checkpointAt": as_ms(header.get("conversationCheckpointLastUpdatedAt")),
        "value": "",
    }
    return {column: value for column, value in derived.items() if column in database.columns(TABLE)}


def rows_of(database: StateDb, chat_ids: Iterable[str]) -> set[str]:
    return {chat_id for chat_id in chat_ids if database.row(TABLE, ID, chat_id)}


LAYOUT = Layout(is_global=True, read=_read, write=_write, tables=(TABLE,))
