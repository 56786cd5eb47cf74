"""The case, the sessions and the messages of an import. Each gets a new id, and belongs to whoever imports it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, func, select, update

from carrel.accounts.users import User
from carrel.cases.cases import label_columns
from carrel.cases.messages import counted_bytes
from carrel.cases.sessions import UNTITLED
from carrel.clock import now_ms
from carrel.db.schema import BEING_IMPORTED, sessions, workspaces
from carrel.db.stored_values import new_id, to_json
from carrel.errors import CarrelError, quoted
from carrel.maintenance.exports import quota
from carrel.maintenance.exports.records import CaseRecord, MessageRecord, SessionRecord, damaged
from carrel.settings import Settings


class ImportedSessions:
    """Use `number`, then `message_rows`, then the rows of the sessions, and `reveal` in the last commit."""

    def __init__(self, settings: Settings, owner: User, workspace_id: str, case: CaseRecord | None) -> None:
        self.case_id = new_id("case") if case else None
        self.new_ids: dict[str, str] = {}
        """Of the sessions that still exist, by the id that each had."""
        self.notes: list[str] = []
        self._settings = settings
        self._owner = owner
        self._workspace_id = workspace_id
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
            if len(self.new_ids) + len(self._ids_of_deleted) > quota.MOST_SESSIONS:
                raise quota.too_many_sessions()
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

    def session_rows(self, records: Iterable[SessionRecord]) -> Iterator[dict[str, Any]]:
        """The rows of the sessions that still exist. Until `reveal`, their external ids are not taken."""
        external_ids: set[str] = set()  # two members may each have used the same one
        for record in records:
            if record.deleted:
                continue
            external_id = record.external_id or None
            name = record.name
            if external_id in external_ids:
                self._note_taken("session", external_id)
                name = name or external_id
                external_id = None
            elif external_id:
                external_ids.add(external_id)
            yield self._keys_of(record) | {
                "case_id": self.case_id,
                "external_id": external_id,
                "name": name,
                "type": record.type,
                "model": record.model,
                "extra": _as_json(record.extra),
                "created_at": min(record.created_at, now_ms()),
                "updated_at": min(record.updated_at, now_ms()),
                "deleted_at": BEING_IMPORTED,
                "message_bytes": self._message_bytes[record.id],
            }

    def deleted_session_rows(self, records: Iterable[SessionRecord]) -> Iterator[dict[str, Any]]:
        for record in records:
            if record.deleted:
                yield self._keys_of(record) | {"title": record.name or UNTITLED}

    def case_row(self, case: CaseRecord) -> dict[str, Any]:
        if not case.title.strip():
            raise damaged("its case has no title")
        return {
            "id": self.case_id,
            "workspace_id": self._workspace_id,
            **label_columns(case.title, case.case_number),
            "extra": _as_json(case.extra),
            "created_at": min(case.created_at, now_ms()),
            "updated_at": min(case.updated_at, now_ms()),
        }

    def reveal(self, connection: Connection) -> None:
        """Take the external ids, but for those that the owner uses already. They go on naming what they name now."""
        if self._case and self._case.external_id:
            self._name_case(connection, self._case.external_id)
        own = sessions.c.workspace_id == self._workspace_id
        live = sessions.alias()
        in_use = select(live.c.id).where(
            live.c.external_id == sessions.c.external_id,
            live.c.owner_id == self._owner.id,
            live.c.deleted_at.is_(None),
        )
        for external_id in connection.scalars(select(sessions.c.external_id).where(own, in_use.exists())):
            self._note_taken("session", external_id)
        # People knew a session with no name by its external id.
        name = func.coalesce(func.nullif(sessions.c.name, ""), sessions.c.external_id)
        connection.execute(update(sessions).where(own, in_use.exists()).values(name=name, external_id=None))
        connection.execute(update(sessions).where(own).values(deleted_at=None))

    def _keys_of(self, record: SessionRecord) -> dict[str, Any]:
        return {
            "id": self.id_in_history(record.id),
            "workspace_id": self._workspace_id,
            "owner_id": self._owner.id,
        }

    def _name_case(self, connection: Connection, external_id: str) -> None:
        in_use = select(workspaces.c.id).where(
            workspaces.c.external_id == external_id,
            workspaces.c.owner_id == self._owner.id,
            workspaces.c.deleted_at.is_(None),
        )
        if connection.scalar(in_use):
            self._note_taken("case", external_id)
            return
        own_row = update(workspaces).where(workspaces.c.id == self._workspace_id)
        connection.execute(own_row.values(external_id=external_id))

    def _note_taken(self, noun: str, external_id: str) -> None:
        self.notes.append(
            f"Another {noun} of yours has the external id {quoted(external_id)}, so the imported one has none."
        )


def _as_json(value: Any) -> str:
    try:
        return to_json("value", value)
    except CarrelError:
        raise damaged("it holds a lone surrogate, or a value that JSON does not have") from None
