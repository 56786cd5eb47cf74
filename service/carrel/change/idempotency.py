"""Idempotency keys, which make a request safe to repeat.

A caller who lost an answer sends the same request again with the same `Idempotency-Key`, and gets the first answer
without a second change. The key and the answer are stored in the change's own commit, so neither can exist without
the other.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from sqlalchemy import bindparam, delete, insert, select

from carrel.clock import now_ms
from carrel.db.database import Database, Statement
from carrel.db.rows import columns_for
from carrel.db.schema import idempotency_keys
from carrel.errors import CarrelError
from carrel.files.versions import content_digest

T = TypeVar("T")

KEPT_HOURS = 24
KEPT_MS = KEPT_HOURS * 3_600_000


class _KeyRow(NamedTuple):
    request: str
    """A digest of the request that used the key."""
    answer: str
    """As JSON."""
    expires_at: int


_DIGEST_CHARS = 32
_THIS_KEY = [idempotency_keys.c[name] == bindparam(name) for name in ("caller", "key")]
_STORED = select(*columns_for(_KeyRow, idempotency_keys)).where(*_THIS_KEY)
_DELETE_EXPIRED = delete(idempotency_keys).where(
    *_THIS_KEY, idempotency_keys.c.expires_at <= bindparam("now")
)
_INSERT = insert(idempotency_keys)


@dataclass
class RequestKey:
    """One request's `Idempotency-Key`."""

    key: str
    head: str
    """All that the request asks for, but for its body."""
    body_digest: str = ""
    is_replayed: bool = False
    """Set once the first answer has been found."""

    def cover(self, body: bytes) -> None:
        """Make the body part of what a repeat must match."""
        self.body_digest = content_digest([body])

    def is_used(self, db: Database, caller: str) -> bool:
        """Whether an answer is stored for this key, to this request or to another."""
        return self._stored(db, caller) is not None

    def once(self, db: Database, caller: str, make: Callable[[], T]) -> T:
        """Return the stored answer, or else call `make`, which must commit `statements_to_store` with its change.

        It needs no lock. Of two such calls at once, only one can commit the key, and the other gets its answer.
        """
        answer = self.first_answer(db, caller)
        if self.is_replayed:
            return cast(T, answer)
        try:
            return make()
        except CarrelError as error:
            if error.status >= 500 or not self.is_used(db, caller):
                raise
        return self.once(db, caller, make)

    def first_answer(self, db: Database, caller: str) -> Any:
        """The answer of the call that this one repeats. If there is one, `is_replayed` is set.

        Refuses a key that was used for another request.
        """
        stored = self._stored(db, caller)
        if stored is None:
            return None
        if stored.request != self._request_digest:
            raise CarrelError(
                "invalid_argument",
                "This Idempotency-Key was used for another request. Nothing was changed.",
                "Use a new key for each change, and the same key only to repeat the very same request.",
                argument="Idempotency-Key",
            )
        self.is_replayed = True
        return json.loads(stored.answer)

    def statements_to_store(self, caller: str, workspace_id: str, answer: Any) -> list[Statement]:
        """The statements that store this key and its answer, for the change's commit."""
        now = now_ms()
        this_key = {"caller": caller, "key": self._digest}
        row = {
            "workspace_id": workspace_id,
            "request": self._request_digest,
            "answer": json.dumps(answer),
            "expires_at": now + KEPT_MS,
        }
        return [(_DELETE_EXPIRED, [this_key | {"now": now}]), (_INSERT, [this_key | row])]

    def _stored(self, db: Database, caller: str) -> _KeyRow | None:
        row = db.direct((_STORED, {"caller": caller, "key": self._digest}))
        if row is None:
            return None
        stored = _KeyRow._make(row)
        return stored if stored.expires_at > now_ms() else None

    @property
    def _request_digest(self) -> str:
        return hashlib.sha256(f"{self.head}\n{self.body_digest}".encode()).hexdigest()[:_DIGEST_CHARS]

    @property
    def _digest(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()[:_DIGEST_CHARS]
