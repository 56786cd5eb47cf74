"""The case, the sessions and the messages of an import. Each gets a new id, and belongs to whoever imports it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, Table, insert, select, update

from carrel.accounts.users import User
from carrel.cases.cases import label_columns
from carrel.cases.messages import counted_bytes
from carrel.cases.sessions import UNTITLED
from carrel.clock import now_ms
from carrel.db.schema import cases, deleted_sessions, sessions, users, workspaces
from carrel.db.stored_values import new_id, to_json
from carrel.errors import CarrelError, quoted
from carrel.maintenance.exports import quota
from carrel.maintenance.exports.records import CaseRecord, MessageRecord, SessionRecord, damaged
from carrel.settings import Settings


class ImportedSessions:
    """Use `number`, then `message_rows`, and `insert` in the commit."""

    def __init__(self, settings: Settings, owner: User, case: CaseRecord | None) -> None:
        self.case_id = new_id("case") if case else None
        self.new_ids: dict[str, str] = {}
        """Of the sessions that still exist, by the id that each had."""
        self.notes: list[str] = []
        self._settings = settings
        self._owner = owner
        self._case = case
        self._ids_of_deleted: dict[str, str] = {}
        self._message_bytes: Counter[str] = Counter()

    def number(self, records: Iterable[SessionRecord]) -> None:
        """Give each session its new id."""
        for record in records:
            if record.id in self.new_ids or record.id in self._ids_of_deleted:
                raise damaged("two sessions have one id")
            ids = self._ids_of_deleted if record.deleted else self.new_ids
            ids[record.id] = new_id("session")
        if self._case is None and len(self.new_ids) != 1:
            raise damaged("it has neither a case nor one lone session")

    def id_in_history(self, old_id: str | None) -> str | None:
        """The new id of a session that history names. One that the export does not list counts as deleted."""
        if old_id is None:
            return None
        if old_id in self.new_ids:
            return self.new_ids[old_id]
        if old_id not in self._ids_of_deleted:
            self._ids_of_deleted[old_id] = new_id("session")
        return self._ids_of_deleted[old_id]

    def message_rows(self, records: Iterable[MessageRecord]) -> Iterator[dict[str, Any]]:
        room = quota.message_limit(self._settings)
        positions: Counter[str] = Counter()
        external_ids: set[bytes] = set()  # of the session that is being read
        session = None
        for record in records:
            if record.session not in self.new_ids:
                raise damaged("a message belongs to none of its sessions")
            if record.session != session:
                if record.session in positions:
                    raise damaged("a session's messages are not together")
                session = record.session
                external_ids.clear()
            if record.external_id is not None:
                key = hashlib.sha256(record.external_id.encode()).digest()
                if key in external_ids:
                    raise damaged("two messages of a session have one external id")
                external_ids.add(key)
            content = _as_json(record.content)
            metadata = _as_json(record.metadata)
            size = counted_bytes(record.role, content, metadata)
            room -= size
            if room < 0:
                raise quota.too_many_messages(self._settings)
            self._message_bytes[record.session] += size
            positions[record.session] += 1
            yield {
                "session_id": self.new_ids[record.session],
                "position": positions[record.session],
                "id": new_id("message"),
                "external_id": record.external_id,
                "role": record.role,
                "content": content,
                "metadata": metadata,
                "created_at": record.created_at,
            }

    def insert(self, connection: Connection, workspace_id: str, records: Iterable[SessionRecord]) -> None:
        # With the owner's row held, two imports cannot both find an external id free.
        connection.execute(
            select(users.c.id).where(users.c.id == self._owner.id).with_for_update(key_share=True)
        )
        if self._case:
            self._insert_case(connection, workspace_id, self._case)
        for record in records:
            row = {
                "id": self.id_in_history(record.id),
                "workspace_id": workspace_id,
                "owner_id": self._owner.id,
            }
            if record.deleted:
                connection.execute(insert(deleted_sessions), {**row, "title": record.name or UNTITLED})
            else:
                connection.execute(insert(sessions), row | self._session_columns(connection, record))

    def _insert_case(self, connection: Connection, workspace_id: str, case: CaseRecord) -> None:
        if not case.title.strip():
            raise damaged("its case has no title")
        row = {
            "id": self.case_id,
            "workspace_id": workspace_id,
            **label_columns(case.title, case.case_number),
            "extra": _as_json(case.extra),
            "created_at": min(case.created_at, now_ms()),
            "updated_at": min(case.updated_at, now_ms()),
        }
        connection.execute(insert(cases), row)
        external_id = self._if_free(connection, workspaces, "case", case.external_id)
        connection.execute(
            update(workspaces).where(workspaces.c.id == workspace_id).values(external_id=external_id)
        )

    def _session_columns(self, connection: Connection, record: SessionRecord) -> dict[str, Any]:
        external_id = self._if_free(connection, sessions, "session", record.external_id)
        name = record.name
        if external_id is None and not name:  # people knew it by its external id
            name = record.external_id
        return {
            "case_id": self.case_id,
            "external_id": external_id,
            "name": name,
            "type": record.type,
            "model": record.model,
            "extra": _as_json(record.extra),
            "created_at": min(record.created_at, now_ms()),
            "updated_at": min(record.updated_at, now_ms()),
            "message_bytes": self._message_bytes[record.id],
        }

    def _if_free(
        self, connection: Connection, table: Table, noun: str, external_id: str | None
    ) -> str | None:
        """The external id, unless the owner uses it already. Then it goes on naming what it names now."""
        if not external_id:
            return None
        in_use = select(table.c.id).where(
            table.c.external_id == external_id,
            table.c.owner_id == self._owner.id,
            table.c.deleted_at.is_(None),
        )
        if connection.scalar(in_use) is None:
            return external_id
        self.notes.append(
            f"Another {noun} of yours has the external id {quoted(external_id)}, so the imported one has none."
        )
        return None


def _as_json(value: Any) -> str:
    try:
        return to_json("value", value)
    except CarrelError:
        raise damaged("it holds a lone surrogate, or a value that JSON does not have") from None
