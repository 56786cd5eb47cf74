"""A session's messages, in the order in which they were added."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select, update

from carrel.cases.create_once import Remember
from carrel.change.idempotency import RequestKey
from carrel.clock import now_ms, rfc3339
from carrel.db.database import Statement, execute_statements
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import messages, sessions
from carrel.db.stored_values import check_label, new_id, to_json
from carrel.errors import CarrelError
from carrel.results.cases import Message
from carrel.workspaces.access import Workspace, hold_workspace, no_such

_ROW_BYTES = 200  # so that empty messages count too
_COPIED_AT_ONCE = 100


@dataclass(frozen=True)
class MessageToAdd:
    role: str
    content: Any
    metadata: dict[str, Any] | None = None
    external_id: str | None = None
    """The caller's own id. Adding it again updates that message where it stands."""
    created_at: int | None = None


def add_message(workspace: Workspace, new: MessageToAdd, key: RequestKey | None) -> Message:
    """Add it, once for its key.

    The key keeps only the message's id and time. A repeat brings the rest, so no copy outlasts the session.
    """
    if key is None:
        return add_messages(workspace, [new])[0]
    workspace.caller.require_messages()
    workspace.caller.require_writable()
    caller = workspace.author.caller_id

    def remember(added: list[Message]) -> list[Statement]:
        answer = {"id": added[0]["id"], "created_at": added[0]["created_at"]}
        return key.steps_to_store(caller, workspace.id, answer)

    first = key.once(workspace.store.db, caller, lambda: add_messages(workspace, [new], remember)[0])
    return Message(
        id=first["id"],
        role=new.role,
        content=new.content,
        metadata=new.metadata or {},
        external_id=new.external_id,
        created_at=first["created_at"],
    )


def add_messages(
    workspace: Workspace, new: Sequence[MessageToAdd], remember: Remember | None = None
) -> list[Message]:
    """Add them all, in one transaction."""
    workspace.caller.require_messages()
    workspace.caller.require_writable()
    db, session_id, now = workspace.store.db, workspace.session_id, now_ms()
    rows = [{**_columns(message, now), "session_id": session_id} for message in new]
    insert = db.insert(messages)
    upsert = insert.on_conflict_do_update(
        index_elements=["session_id", "external_id"],
        set_={name: insert.excluded[name] for name in ("role", "content", "metadata")},
    ).returning(messages)
    with db.write() as connection:
        # From here on, two calls can take neither one position nor both the last of the room.
        if not hold_workspace(connection, workspace.id):
            raise no_such("session")
        touched = update(sessions).where(sessions.c.id == session_id).values(updated_at=now)
        if not connection.execute(touched).rowcount:
            raise no_such("session")
        _count(connection, workspace, rows)
        last = connection.scalar(
            select(func.max(messages.c.position)).where(messages.c.session_id == session_id)
        )
        numbered = enumerate(rows, (last or 0) + 1)
        added = [_message(connection.execute(upsert, {**row, "position": at}).one()) for at, row in numbered]
        if remember:
            execute_statements(connection, remember(added))
        return added


def copy_messages(connection: Connection, session_id: str, last: int, into: Workspace) -> None:
    """Give a new session another's messages up to the position `last`, under new ids."""
    wanted = select(messages).where(messages.c.session_id == session_id, messages.c.position <= last)
    position = 0
    while position < last:
        part = (
            wanted.where(messages.c.position > position).order_by(messages.c.position).limit(_COPIED_AT_ONCE)
        )
        rows = [
            {**row, "id": new_id("message"), "session_id": into.session_id}
            for row in connection.execute(part).mappings()
        ]
        _count(connection, into, rows)
        connection.execute(messages.insert(), rows)
        position = rows[-1]["position"]


def list_messages(workspace: Workspace, paging: Paging) -> Page[Message]:
    workspace.caller.require_messages()
    query = (
        select(messages).where(messages.c.session_id == workspace.session_id).order_by(messages.c.position)
    )
    with workspace.store.db.read() as connection:
        return paging.fetch(connection, query, _message)


def _count(connection: Connection, workspace: Workspace, rows: list[dict[str, Any]]) -> None:
    """Add the messages to their session's count, or refuse if the workspace's sessions would hold too much."""
    own = messages.c.session_id == workspace.session_id
    named = {row["external_id"]: row for row in rows if row["external_id"] is not None}
    growth = sum(map(_size, [*named.values(), *(row for row in rows if row["external_id"] is None)]))
    names = list(named)
    for start in range(0, len(names), 500):
        replaced = select(messages).where(own, messages.c.external_id.in_(names[start : start + 500]))
        growth -= sum(map(_size, connection.execute(replaced).mappings()))
    settings = workspace.store.settings
    limit = settings.max_message_bytes or settings.max_workspace_bytes
    used = connection.scalar(
        select(func.sum(sessions.c.message_bytes)).where(sessions.c.workspace_id == workspace.id)
    )
    if growth > 0 and (used or 0) + growth > limit:
        raise CarrelError(
            "quota_exceeded",
            f"This would take the workspace's messages past {limit:d} bytes. Nothing was added.",
            "Delete sessions that are no longer needed, or ask the operator to raise CARREL_MAX_MESSAGE_BYTES.",
        )
    counted = update(sessions).where(sessions.c.id == workspace.session_id)
    connection.execute(counted.values(message_bytes=sessions.c.message_bytes + growth))


def _size(row: Any) -> int:
    return _ROW_BYTES + sum(len(row[name].encode()) for name in ("role", "content", "metadata"))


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
