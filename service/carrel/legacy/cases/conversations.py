"""Converting a case database's conversations and messages into Carrel's sessions and messages, for `case_import.py`."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import select, update

from carrel.cases.messages import MessageToAdd, add_messages
from carrel.db.schema import messages, sessions
from carrel.errors import CarrelError
from carrel.legacy.source.column_mapping import first_named
from carrel.legacy.source.database import SourceDb, SourceRecord, SourceTable
from carrel.legacy.source.json_columns import MISSING, at_path, parse
from carrel.legacy.source.values import id_of, label_of, milliseconds_of, text_of
from carrel.store import Store
from carrel.workspaces.access import Workspace

CONVERSATIONS = SourceTable("conversations")
MESSAGES = SourceTable("messages")

_ROLES = {"right": "user", "left": "assistant"}
_METADATA_COLUMNS = ("type", "position", "status")
_MESSAGES_AT_ONCE = 500


def records(source: SourceDb, table: SourceTable, *order: str) -> Iterator[SourceRecord]:
    """The rows by column name, sorted by `order` and then oldest first. A table that is not there has none."""
    if table.name in source.tables():
        columns = list(source.columns(table))
        sorted_by = [name for name in (*order, "created_at") if name in columns]
        for row in source.rows(table, columns, [*sorted_by, "rowid"]):
            yield dict(zip(columns, row, strict=True))


def case_column(source: SourceDb) -> str:
    """The column that links a conversation to its case. It is empty if there is no table of conversations."""
    if CONVERSATIONS.name not in source.tables():
        return ""
    foreign_keys = source.references(CONVERSATIONS)
    declared = [name for name, key in foreign_keys.items() if key.table.name == "case_files"]
    named = first_named(declared or source.columns(CONVERSATIONS), "casefileid caseid casefile case")
    if named:
        return named
    if declared:
        return declared[0]
    raise CarrelError(
        "source_not_understood",
        "No column of conversations links to case_files.",
        "Check --from. The link must be a foreign key, or be named case_file_id or case_id.",
    )


def session_fields(conversation: SourceRecord) -> dict[str, Any]:
    """The arguments with which to create a conversation's session."""
    extra = parse(conversation.get("extra"))
    if not isinstance(extra, dict | None):
        extra = {"unparsed": text_of(conversation["extra"])}
    return {
        "name": label_of(conversation.get("name")),
        "type": label_of(conversation.get("type")),
        "model": _model_name(conversation.get("model")),
        "extra": _storable(extra),
        "created_at": milliseconds_of(conversation.get("created_at")),
    }


def _model_name(stored: Any) -> str | None:
    """The column can hold a provider's whole settings, whose API key must not reach the session's readers."""
    settings = parse(stored)
    if isinstance(settings, dict):
        return label_of(settings.get("useModel") or settings.get("name"))
    return label_of(stored)


def old_folder(conversation: SourceRecord) -> str | None:
    """The folder that the conversation had before cases had folders, if it names one."""
    folder = at_path(parse(conversation.get("extra")), ["workspace"])
    return text_of(folder) if folder and isinstance(folder, str) else None


def new_messages(
    store: Store, session_id: str | None, rows: Iterator[SourceRecord]
) -> Iterator[list[MessageToAdd]]:
    """The messages that the session does not have yet, in batches."""
    with store.db.read() as connection:
        query = select(messages.c.external_id).where(messages.c.session_id == session_id)
        known = set(connection.scalars(query))
    numbered = ((id_of(row.get("id")) or f"#{number}", row) for number, row in enumerate(rows))
    new = (_message(external_id, row) for external_id, row in numbered if external_id not in known)
    while batch := list(itertools.islice(new, _MESSAGES_AT_ONCE)):
        yield batch


def add_old_messages(workspace: Workspace, batch: list[MessageToAdd], updated_at: int | None) -> None:
    """Add messages to a session, and leave its time of update as the source has it."""
    add_messages(workspace, batch)
    if updated_at:  # the conversation is no more recent for having been migrated
        with workspace.store.db.write() as connection:
            this_session = update(sessions).where(sessions.c.id == workspace.session_id)
            connection.execute(this_session.values(updated_at=updated_at))


def _message(external_id: str, row: SourceRecord) -> MessageToAdd:
    document = parse(row.get("content"))
    metadata = {name: text_of(row[name]) for name in _METADATA_COLUMNS if row.get(name) is not None}
    text = at_path(document, ["content"])
    if isinstance(text, str):
        content = text
        other_keys = {name: value for name, value in document.items() if name != "content"}
        metadata = other_keys | metadata
    elif document is MISSING:  # the JSON is broken
        content = text_of(row["content"])
    else:  # such as a tool call
        content = document
    return MessageToAdd(
        role=_ROLES.get(text_of(row.get("position")), "system"),
        content=_storable("" if content is None else content),
        metadata=_storable(metadata),
        external_id=external_id,
        created_at=milliseconds_of(row.get("created_at")),
    )


def _storable(value: Any) -> Any:
    """The value without what strict JSON lacks: half a character becomes `?`, and NaN a string."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"), parse_constant=str)
