"""Making a change safe to repeat. Its key and its answer are stored in its own commit."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, delete, insert, select

from carrel.clock import now_ms
from carrel.db.database import Database, Step
from carrel.db.schema import idempotency_keys
from carrel.errors import CarrelError

KEPT_MS = 24 * 3_600_000

_THIS = [idempotency_keys.c[name] == bindparam(name) for name in ("caller", "key")]
_STORED = select(*idempotency_keys.c["request", "answer", "expires_at"]).where(*_THIS)
_DELETE_EXPIRED = delete(idempotency_keys).where(*_THIS, idempotency_keys.c.expires_at <= bindparam("now"))
_INSERT = insert(idempotency_keys)


@dataclass
class RequestKey:
    """One request's `Idempotency-Key`."""

    key: str
    request: str
    """A digest of all that the request asks for."""
    is_replayed: bool = False
    """Set once the first answer has been found."""

    def first_answer(self, db: Database, caller: str) -> Any:
        """That of the call which this one repeats. Whether there is one, `is_replayed` then says."""
        row = db.direct((_STORED, {"caller": caller, "key": self._digest}))
        if row is None:
            return None
        request, answer, expires_at = row
        if expires_at <= now_ms():
            return None
        if request != self.request:
            raise CarrelError(
                "invalid_argument",
                "This Idempotency-Key was used for another request. Nothing was changed.",
                "Use a new key for each change, and the same key only to repeat the very same request.",
                argument="Idempotency-Key",
            )
        self.is_replayed = True
        return json.loads(answer)

    def steps_to_store(self, caller: str, workspace_id: str, answer: Any) -> list[Step]:
        now = now_ms()
        this = {"caller": caller, "key": self._digest}
        row = {
            "workspace_id": workspace_id,
            "request": self.request,
            "answer": json.dumps(answer),
            "expires_at": now + KEPT_MS,
        }
        return [(_DELETE_EXPIRED, [this | {"now": now}]), (_INSERT, [this | row])]

    @property
    def _digest(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()[:32]
