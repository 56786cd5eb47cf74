"""The webhook's messages: what a workspace has to tell next, and its signature by the Standard Webhooks convention."""

import base64
import hmac
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import select

from carrel.change.change_log import ChangeLog
from carrel.change.change_rows import ChangeRow
from carrel.clock import now_ms, rfc3339
from carrel.db.database import Database
from carrel.db.rows import all_rows, first_row
from carrel.db.schema import cases, changes, sessions, workspaces
from carrel.history.log import describe_change
from carrel.jail import WHOLE
from carrel.maintenance.webhook.positions import Position


class Message(NamedTuple):
    id: str
    """The same for each try. It holds a time, since a change's id is used again after a backup's restoring."""
    body: bytes

    def headers(self, keys: Sequence[bytes]) -> dict[str, str]:
        """The headers for a try that is made now, with a signature by each key."""
        timestamp = str(now_ms() // 1000)
        signed = f"{self.id}.{timestamp}.".encode() + self.body
        signatures = [base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys]
        return {
            "content-type": "application/json",
            "webhook-id": self.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
        }


class NextMessage(NamedTuple):
    message: Message | None
    """None if there is nothing to tell."""
    up_to: int
    """The last change that counts as delivered once the message is accepted."""


class _Subject(NamedTuple):
    """A workspace as the host knows it. The session is named only if the workspace is that session's own."""

    workspace_id: str
    case_id: str | None
    case_external_id: str | None
    session_id: str | None
    session_external_id: str | None


_SUBJECTS = (
    select(
        workspaces.c.id.label("workspace_id"),
        cases.c.id.label("case_id"),
        workspaces.c.external_id.label("case_external_id"),
        sessions.c.id.label("session_id"),
        sessions.c.external_id.label("session_external_id"),
    )
    .select_from(workspaces.outerjoin(cases))
    .outerjoin(sessions, (sessions.c.workspace_id == workspaces.c.id) & cases.c.id.is_(None))
)


def next_message(db: Database, position: Position) -> NextMessage:
    """The changes after the last one delivered or, if those cannot be told, the advice to reload."""
    delivered = position.delivered
    end = position.message_end
    if position.restored_at:
        return _reload(db, position.id, "restored", position.restored_at, delivered)
    if end <= delivered:
        return NextMessage(None, delivered)
    query = ChangeLog(db, position.id).where(changes.c.id > delivered).order_by(changes.c.id)
    with db.read() as connection:
        rows = all_rows(ChangeRow, connection.execute(query.limit(end - delivered)))
    last_pruned = rows[0].id - 1 if rows else position.last_change
    if last_pruned > delivered:
        return _reload(db, position.id, "pruned", now_ms(), last_pruned)
    listed = [row for row in rows if not row.implied]
    if not listed:
        return NextMessage(None, end)
    name = f"{listed[0].id}_{listed[-1].id}"
    data = {"changes": _described(db, listed)}
    return NextMessage(_message(db, position.id, "workspace.changed", name, listed[-1].at, data), end)


def _reload(db: Database, workspace_id: str, reason: str, at: int, up_to: int) -> NextMessage:
    data = {"reason": reason, "after": up_to}
    return NextMessage(_message(db, workspace_id, "workspace.reload", reason, at, data), up_to)


def _described(db: Database, rows: list[ChangeRow]) -> list[dict[str, Any]]:
    """Each row as its event has it, and with its session's `external_id`."""
    session_ids = {row.session_id for row in rows}
    query = select(sessions.c.id, sessions.c.external_id).where(sessions.c.id.in_(session_ids))
    with db.read() as connection:
        external_ids = dict(connection.execute(query).all())
    return [
        {**describe_change(row, WHOLE), "session_external_id": external_ids.get(row.session_id)}
        for row in rows
    ]


def _message(
    db: Database, workspace_id: str, kind: str, name: str, at: int, data: dict[str, Any]
) -> Message | None:
    """None if the workspace has just been erased."""
    with db.read() as connection:
        subject = first_row(_Subject, connection.execute(_SUBJECTS.where(workspaces.c.id == workspace_id)))
    if subject is None:
        return None
    payload = {"type": kind, "timestamp": rfc3339(at), "data": {**subject._asdict(), **data}}
    return Message(f"msg_{workspace_id}_{name}_{at}", json.dumps(payload, separators=(",", ":")).encode())
