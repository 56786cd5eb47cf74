"""A case database's conversations and messages, as Carrel's sessions and messages."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import select, update

from carrel.cases.messages import MessageToAdd, add_messages
from carrel.db.schema import messages, sessions
from carrel.errors import CarrelError
from carrel.legacy.source.column_mapping import first_named
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.json_columns import MISSING, at_path, parse
from carrel.legacy.source.values import id_of, label_of, milliseconds_of, text_of
from carrel.store import Store
from carrel.workspaces.access import Workspace

Record = Mapping[str, Any]

CONVERSATIONS, MESSAGES = Table("conversations"), Table("messages")

_ROLES = {"right": "user", "left": "assistant"}
_MESSAGES_AT_ONCE = 500


def records(source: SourceDb, table: Table, *order: str) -> Iterator[Record]:
    """The rows by column name, oldest first. A table that is not there has none."""
    if table.name in source.tables():
        columns = list(source.columns(table))
        sorted_by = [name for name in (*order, "created_at") if name in columns]
        for row in source.rows(table, columns, [*sorted_by, "rowid"]):
            yield dict(zip(columns, row, strict=True))


def case_column(source: SourceDb) -> str:
    """The column that links a conversation to its case."""
    if CONVERSATIONS.name not in source.tables():
        return ""
    declared = [name for name, (to, _) in source.references(CONVERSATIONS).items() if to.name == "case_files"]
    named = first_named(declared or source.columns(CONVERSATIONS), "casefileid caseid casefile case")
    if link := named or next(iter(declared), None):
        return link
    raise CarrelError(
        "source_not_understood",
        "No column of conversations links to case_files.",
        "Check --from. The link must be a foreign key, or be named case_file_id or case_id.",
    )


def session_fields(conversation: Record) -> dict[str, Any]:
    extra, model = parse(conversation.get("extra")), parse(conversation.get("model"))
    if not isinstance(extra, dict | None):
        extra = {"unparsed": text_of(conversation["extra"])}
    # A model can be a provider's whole settings. Its API key must not reach the session's readers.
    name = (
        model.get("useModel") or model.get("name") if isinstance(model, dict) else conversation.get("model")
    )
    return {
        "name": label_of(conversation.get("name")),
        "type": label_of(conversation.get("type")),
        "model": label_of(name),
        "extra": _storable(extra),
        "created_at": milliseconds_of(conversation.get("created_at")),
    }


def old_folder(conversation: Record) -> str | None:
    folder = at_path(parse(conversation.get("extra")), ["workspace"])
    return text_of(folder) if folder and isinstance(folder, str) else None


def new_messages(
    store: Store, session_id: str | None, rows: Iterator[Record]
) -> Iterator[list[MessageToAdd]]:
    """Those that the session does not have yet, in parts."""
    with store.db.read() as connection:
        query = select(messages.c.external_id).where(messages.c.session_id == session_id)
        known = set(connection.scalars(query))
    numbered = ((id_of(row.get("id")) or f"#{number}", row) for number, row in enumerate(rows))
    new = (_message(external_id, row) for external_id, row in numbered if external_id not in known)
    while part := list(itertools.islice(new, _MESSAGES_AT_ONCE)):
        yield part


def add_old_messages(workspace: Workspace, part: list[MessageToAdd], updated_at: int | None) -> None:
    add_messages(workspace, part)
    if updated_at:  # the conversation is no more recent for having been migrated
        with workspace.store.db.write() as connection:
            this_session = update(sessions).where(sessions.c.id == workspace.session_id)
            connection.execute(this_session.values(updated_at=updated_at))


def _message(external_id: str, row: Record) -> MessageToAdd:
    document = parse(row.get("content"))
    kept = ("type", "position", "status")
    metadata = {name: text_of(row[name]) for name in kept if row.get(name) is not None}
    if isinstance(text := at_path(document, ["content"]), str):
        content, rest = text, {name: value for name, value in document.items() if name != "content"}
        metadata = rest | metadata
    else:  # a tool call, or JSON that is broken
        content = text_of(row["content"]) if document is MISSING else document
    return MessageToAdd(
        role=_ROLES.get(text_of(row.get("position")), "system"),
        content=_storable("" if content is None else content),
        metadata=_storable(metadata),
        external_id=external_id,
        created_at=milliseconds_of(row.get("created_at")),
    )


def _storable(value: Any) -> Any:
    """Without what strict JSON lacks: half a character becomes `?`, and NaN a string."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"), parse_constant=str)
