"""A session's messages, in the order in which they were added."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select, update
from typing_extensions import TypedDict

from carrel.clock import now_ms, rfc3339
from carrel.db.paging import Page, Paging
from carrel.db.schema import messages, sessions
from carrel.db.values import check_label, new_id, to_json
from carrel.workspaces.access import Workspace


class Message(TypedDict):
    id: str
    role: str
    content: Any
    metadata: dict[str, Any]
    external_id: str | None
    created_at: str


@dataclass(frozen=True)
class MessageToAdd:
    role: str
    content: Any
    metadata: dict[str, Any] | None = None
    external_id: str | None = None
    """The caller's own id. Adding it again updates that message where it stands."""
    created_at: int | None = None


def add_messages(workspace: Workspace, new: Sequence[MessageToAdd]) -> list[Message]:
    """Add them all, in one transaction."""
    workspace.caller.require_writable()
    db, session_id, now = workspace.store.db, workspace.session_id, now_ms()
    rows = [{**_columns(message, now), "session_id": session_id} for message in new]
    insert = db.insert(messages)
    upsert = insert.on_conflict_do_update(
        index_elements=["session_id", "external_id"],
        set_={name: insert.excluded[name] for name in ("role", "content", "metadata")},
    ).returning(messages)
    with db.write() as connection:
        # The session's row is locked from here on, so two calls cannot take one position.
        connection.execute(update(sessions).where(sessions.c.id == session_id).values(updated_at=now))
        last = connection.scalar(
            select(func.max(messages.c.position)).where(messages.c.session_id == session_id)
        )
        numbered = enumerate(rows, (last or 0) + 1)
        return [_message(connection.execute(upsert, {**row, "position": at}).one()) for at, row in numbered]


def list_messages(workspace: Workspace, paging: Paging) -> Page[Message]:
    query = (
        select(messages).where(messages.c.session_id == workspace.session_id).order_by(messages.c.position)
    )
    with workspace.store.db.read() as connection:
        return paging.fetch(connection, query, _message)


def _columns(message: MessageToAdd, now: int) -> dict[str, Any]:
    check_label("role", message.role, required=True)
    check_label("external_id", message.external_id)
    return {
        "id": new_id("message"),
        "external_id": message.external_id,
        "role": message.role,
        "content": to_json("content", message.content),
        "metadata": to_json("metadata", message.metadata or {}),
        "created_at": now if message.created_at is None else message.created_at,
    }


def _message(row: Any) -> Message:
    return Message(
        id=row.id,
        role=row.role,
        content=json.loads(row.content),
        metadata=json.loads(row.metadata),
        external_id=row.external_id,
        created_at=rfc3339(row.created_at),
    )
