"""Adding, listing and copying a session's messages, which stay in the order in which they were added.

All the messages of one workspace's sessions count against one limit of bytes.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, update

from carrel.cases.create_once import Remember
from carrel.change.idempotency import RequestKey
from carrel.clock import now_ms, rfc3339
from carrel.db.database import Statement, execute_statements
from carrel.db.own_limits import limits_in, on_hold
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import all_rows, each_row, one_row
from carrel.db.schema import messages, sessions
from carrel.db.stored_values import check_label, new_id, to_json
from carrel.errors import CarrelError
from carrel.results.cases import Message
from carrel.workspaces.access import Workspace, hold_workspace, no_such

_ROW_BYTES = 200  # so that empty messages count too
_COPIED_AT_ONCE = 100
_LOOKED_UP_AT_ONCE = 500


@dataclass(frozen=True)
class MessageToAdd:
    """A message as a caller gives it. `content` is any JSON value."""

    role: str
    content: Any
    metadata: dict[str, Any] | None = None
    external_id: str | None = None
    """The caller's own id. Adding it again updates that message where it stands."""
    created_at: int | None = None


class _MessageRow(NamedTuple):
    id: str
    role: str
    content: str
    metadata: str
    external_id: str | None
    created_at: int
    position: int = 0
    """Counted from 1 in each session. It is 0 until the message is inserted."""


def add_message(workspace: Workspace, new: MessageToAdd, key: RequestKey | None) -> Message:
    """Add one message. With a request key, a repeat of the call adds nothing, and gets the same answer.

    The key keeps only the message's id and time. A repeat brings the rest, so no copy outlasts the session.
    """
    if key is None:
        [message] = add_messages(workspace, [new])
        return message
    workspace.caller.require_messages()
    workspace.caller.require_writable()
    caller_id = workspace.author.caller_id

    def remember(added: list[Message]) -> list[Statement]:
        [message] = added
        answer = {"id": message["id"], "created_at": message["created_at"]}
        return key.statements_to_store(caller_id, workspace.id, answer)

    def first_time() -> Message:
        [message] = add_messages(workspace, [new], remember)
        return message

    first = key.once(workspace.store.db, caller_id, first_time)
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
    """Add several messages in one transaction: all of them, or none."""
    workspace.caller.require_messages()
    workspace.caller.require_writable()
    db = workspace.store.db
    session_id = workspace.session_id
    now = now_ms()
    rows = [_new_row(message, now) for message in new]
    insert = db.insert(messages)
    upsert = insert.on_conflict_do_update(
        index_elements=["session_id", "external_id"],
        set_={name: insert.excluded[name] for name in ("role", "content", "metadata")},
    ).returning(messages)
    with db.write() as connection:
        # With the workspace's row held, two calls cannot take the same position, or both take the last of the room.
        is_in_use = hold_workspace(connection, workspace.id)
        if not is_in_use:
            raise no_such("session")
        touched = update(sessions).where(sessions.c.id == session_id).values(updated_at=now)
        if not connection.execute(touched).rowcount:
            raise no_such("session")
        _admit(connection, workspace, rows)
        last = connection.scalar(
            select(func.max(messages.c.position)).where(messages.c.session_id == session_id)
        )
        added = []
        for position, row in enumerate(rows, start=(last or 0) + 1):
            columns = {**row._asdict(), "session_id": session_id, "position": position}
            stored = one_row(_MessageRow, connection.execute(upsert, columns))
            added.append(_describe(stored))
        if remember:
            execute_statements(connection, remember(added))
        return added


def copy_messages(connection: Connection, session_id: str, last: int, into: Workspace) -> None:
    """Give a new session another's messages up to the position `last`, under new ids."""
    wanted = select(messages).where(messages.c.session_id == session_id, messages.c.position <= last)
    copied_up_to = 0
    while copied_up_to < last:
        rest = wanted.where(messages.c.position > copied_up_to).order_by(messages.c.position)
        rows = all_rows(_MessageRow, connection.execute(rest.limit(_COPIED_AT_ONCE)))
        _admit(connection, into, rows)
        copies = [{**row._asdict(), "id": new_id("message"), "session_id": into.session_id} for row in rows]
        connection.execute(messages.insert(), copies)
        copied_up_to = rows[-1].position


def list_messages(workspace: Workspace, paging: Paging) -> Page[Message]:
    workspace.caller.require_messages()
    query = (
        select(messages).where(messages.c.session_id == workspace.session_id).order_by(messages.c.position)
    )
    with workspace.store.db.read() as connection:
        return paging.fetch_rows(connection, query, _MessageRow, _describe)


def _admit(connection: Connection, workspace: Workspace, rows: list[_MessageRow]) -> None:
    """Add the messages' bytes to their session's count. Refuses what the workspace's quota or its hold forbids."""
    own_limits = limits_in(connection, workspace.id)
    replaced = _replaced_by(connection, workspace.session_id, rows)
    if own_limits.hold:
        _require_nothing_lost(workspace, replaced, rows)
    growth = _growth_in_bytes(replaced, rows)
    settings = own_limits.applied_to(workspace.store.settings)
    limit = settings.max_message_bytes or settings.max_workspace_bytes
    used = connection.scalar(
        select(func.sum(sessions.c.message_bytes)).where(sessions.c.workspace_id == workspace.id)
    )
    if growth > 0 and (used or 0) + growth > limit:
        raise CarrelError(
            "quota_exceeded",
            f"This would take the workspace's messages past {limit:d} bytes. Nothing was added.",
            "Delete sessions that are no longer needed, or ask the operator to raise CARREL_MAX_MESSAGE_BYTES.",
            limit=int(limit),
            limit_of="message_bytes",
        )
    counted = update(sessions).where(sessions.c.id == workspace.session_id)
    connection.execute(counted.values(message_bytes=sessions.c.message_bytes + growth))


def _require_nothing_lost(
    workspace: Workspace, replaced: dict[str | None, _MessageRow], rows: list[_MessageRow]
) -> None:
    """Under a hold, refuse to replace a message. One that is still being written may grow."""
    for row in rows:
        old = replaced.get(row.external_id)
        if old and not _only_adds_to(_describe(old), _describe(row)):
            detail = "This workspace is on hold, so a message cannot be replaced. Nothing was added."
            raise on_hold(detail, [workspace.id])


def _only_adds_to(old: Message, new: Message) -> bool:
    if new["role"] != old["role"] or not old["metadata"].items() <= new["metadata"].items():
        return False
    before = old["content"]
    after = new["content"]
    if isinstance(before, str | list) and isinstance(after, type(before)):
        after = after[: len(before)]
    return bool(after == before)


def _growth_in_bytes(replaced: dict[str | None, _MessageRow], rows: list[_MessageRow]) -> int:
    """How much these rows add to a session. One with an `external_id` replaces any earlier one that has the same."""
    growth = 0
    last_by_external_id = {}
    for row in rows:
        if row.external_id is None:
            growth += _size(row)
        else:
            last_by_external_id[row.external_id] = row
    growth += sum(_size(row) for row in last_by_external_id.values())
    return growth - sum(_size(row) for row in replaced.values())


def _replaced_by(
    connection: Connection, session_id: str | None, rows: list[_MessageRow]
) -> dict[str | None, _MessageRow]:
    """The session's messages that have the `external_id` of one of these rows, by that."""
    replaced = {}
    external_ids = [row.external_id for row in rows if row.external_id is not None]
    for start in range(0, len(external_ids), _LOOKED_UP_AT_ONCE):
        batch = external_ids[start : start + _LOOKED_UP_AT_ONCE]
        query = select(messages).where(messages.c.session_id == session_id, messages.c.external_id.in_(batch))
        for stored in each_row(_MessageRow, connection.execute(query)):
            replaced[stored.external_id] = stored
    return replaced


def counted_bytes(role: str, content: str, metadata: str) -> int:
    """The bytes that a message counts for. Its content and metadata are JSON text."""
    return _ROW_BYTES + sum(len(text.encode()) for text in (role, content, metadata))


def _size(row: _MessageRow) -> int:
    return counted_bytes(row.role, row.content, row.metadata)


def _new_row(message: MessageToAdd, now: int) -> _MessageRow:
    """Check a message, and give it an id."""
    check_label("role", message.role, required=True)
    check_label("external_id", message.external_id)
    return _MessageRow(
        id=new_id("message"),
        external_id=message.external_id,
        role=message.role,
        content=to_json("content", message.content),
        metadata=to_json("metadata", message.metadata or {}),
        created_at=now if message.created_at is None else message.created_at,
    )


def _describe(row: _MessageRow) -> Message:
    return Message(
        id=row.id,
        role=row.role,
        content=json.loads(row.content),
        metadata=json.loads(row.metadata),
        external_id=row.external_id,
        created_at=rfc3339(row.created_at),
    )
