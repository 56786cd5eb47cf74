"""The webhook's messages: what a workspace has to tell next, and its signature by the Standard Webhooks convention."""

import base64
import hmac
import json
from collections.abc import Sequence
from typing import NamedTuple, cast

from sqlalchemy import select

from carrel.change.change_log import ChangeLog
from carrel.change.change_rows import ChangeRow
from carrel.clock import now_ms, rfc3339
from carrel.db.database import Database
from carrel.db.rows import all_rows
from carrel.db.schema import cases, changes, sessions, workspaces
from carrel.db.workspace_labels import WITH_CASE_OR_SESSION
from carrel.history.log import describe_change
from carrel.jail import WHOLE
from carrel.maintenance.webhook.positions import Position, Purge
from carrel.results.webhook import (
    ChangedData,
    ReloadData,
    ReloadReason,
    WebhookChange,
    WebhookSubject,
    WorkspaceChanged,
    WorkspaceReload,
)


class Message(NamedTuple):
    id: str
    """The same for each try. It holds a time, since earlier releases used a change's id again after a restore."""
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


_SUBJECTS = select(
    workspaces.c.id.label("workspace_id"),
    cases.c.id.label("case_id"),
    workspaces.c.external_id.label("case_external_id"),
    sessions.c.id.label("session_id"),
    sessions.c.external_id.label("session_external_id"),
).select_from(WITH_CASE_OR_SESSION)


def next_message(db: Database, position: Position | Purge) -> NextMessage:
    """The changes after the last one delivered or, if those cannot be told, the advice to reload."""
    if isinstance(position, Purge):
        only_its_id = WebhookSubject(
            workspace_id=position.id,
            case_id=None,
            case_external_id=None,
            session_id=None,
            session_external_id=None,
        )
        return _reload(only_its_id, "purged", position.purged_at, position.last_change)
    delivered = position.delivered
    end = position.message_end
    query = ChangeLog(db, position.id).where(changes.c.id > delivered).order_by(changes.c.id)
    with db.read() as connection:
        rows = all_rows(ChangeRow, connection.execute(query.limit(max(end - delivered, 0))))
        found = connection.execute(_SUBJECTS.where(workspaces.c.id == position.id)).first()
    if found is None:  # it has just been purged, which is told next
        return NextMessage(None, end)
    subject = cast(WebhookSubject, found._asdict())
    if position.restored_at:
        return _reload(subject, "restored", position.restored_at, delivered)
    last_pruned = rows[0].id - 1 if rows else position.last_change
    if last_pruned > delivered:
        return _reload(subject, "pruned", now_ms(), last_pruned)
    listed = [row for row in rows if not row.implied]
    if not listed:
        return NextMessage(None, end)
    last = listed[-1]
    data = ChangedData(**subject, changes=_described(db, listed))
    payload = WorkspaceChanged(type="workspace.changed", timestamp=rfc3339(last.at), data=data)
    return NextMessage(_message(payload, f"{listed[0].id}_{last.id}_{last.at}"), end)


def _reload(subject: WebhookSubject, reason: ReloadReason, at: int, after: int) -> NextMessage:
    data = ReloadData(**subject, reason=reason, after=after)
    payload = WorkspaceReload(type="workspace.reload", timestamp=rfc3339(at), data=data)
    return NextMessage(_message(payload, f"{reason}_{at}"), after)


def _described(db: Database, rows: list[ChangeRow]) -> list[WebhookChange]:
    """Each row as its event has it, and with its session's `external_id`."""
    session_ids = {row.session_id for row in rows}
    query = select(sessions.c.id, sessions.c.external_id).where(sessions.c.id.in_(session_ids))
    with db.read() as connection:
        external_ids = dict(connection.execute(query).all())
    return [
        WebhookChange(**describe_change(row, WHOLE), session_external_id=external_ids.get(row.session_id))
        for row in rows
    ]


def _message(payload: WorkspaceChanged | WorkspaceReload, name: str) -> Message:
    body = json.dumps(payload, separators=(",", ":")).encode()
    return Message(f"msg_{payload['data']['workspace_id']}_{name}", body)
