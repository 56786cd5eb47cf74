"""Creating a case, a session or a fork only once, however often its request is sent.

A caller has two ways to ask for that. `create_once` serves an Idempotency-Key, and `find_or_create` an
`external_id`.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sqlalchemy import Connection, update

from carrel.accounts.tokens import Caller
from carrel.accounts.users import User
from carrel.change.idempotency import RequestKey
from carrel.db.database import Statement
from carrel.db.schema import idempotency_keys
from carrel.errors import CarrelError
from carrel.store import Store
from carrel.workspaces.access import reach_workspace

T = TypeVar("T", bound=Mapping[str, Any])

Remember = Callable[[Any], list[Statement]]
"""Is given what is being created. Returns the statements that store it as the key's answer, in the same commit."""

_ERASED = {"made": None}


def create_once(
    store: Store, owner: User, key: RequestKey | None, create: Callable[[Remember | None], tuple[T, bool]]
) -> tuple[T, bool]:
    """Run `create`, unless this key has been sent before: then give the answer that was stored.

    The answer is the case or session, and whether it is new. `create` must commit what its `Remember` returns
    together with whatever it creates.
    """
    if key is None:
        return create(None)

    def remember(made: T, is_new: bool = True) -> list[Statement]:
        answer = {"id": made["id"], "made": made, "is_new": is_new}
        return key.statements_to_store(owner.id, made["workspace_id"], answer)

    def first_time() -> dict[str, Any]:
        made, is_new = create(remember)
        if not is_new:
            store.db.direct(*remember(made, is_new=False))
        return {"made": made, "is_new": is_new}

    answer = key.once(store.db, owner.id, first_time)
    if key.is_replayed and not _is_in_reach(store, owner, answer["made"]):
        raise CarrelError(
            "not_found",
            "What this Idempotency-Key created has been deleted since, or you have lost access to it.",
            "To create another, send a new key.",
        )
    return answer["made"], answer["is_new"]


def find_or_create(find: Callable[[], T | None], create: Callable[[], T]) -> tuple[T, bool]:
    """Return what `find` finds by its `external_id`, or else what `create` makes, and whether it is new."""
    if existing := find():
        return existing, False
    try:
        return create(), True
    except CarrelError as error:
        # If another call has made it meanwhile, the unique index refuses this one, which comes as `not_found`.
        if error.code != "not_found":
            raise
        existing = find()
        if existing is None:
            raise
        return existing, False


def forget_creation(connection: Connection, workspace_id: str, session_id: str) -> None:
    """Erase the stored answers that describe a session. Each of them starts with its id.

    Their keys stay used, so that a late repeat does not make the session and its files again.
    """
    start = json.dumps({"id": session_id}).removesuffix("}")
    describes_it = idempotency_keys.c.answer.startswith(start, autoescape=True)
    answers = update(idempotency_keys).where(idempotency_keys.c.workspace_id == workspace_id, describes_it)
    connection.execute(answers.values(answer=json.dumps(_ERASED)))


def _is_in_reach(store: Store, owner: User, made: Mapping[str, Any] | None) -> bool:
    """Whether what a stored answer describes still exists, and is still open to the user."""
    if made is None:
        return False
    try:
        reach_workspace(store, Caller(owner), made["workspace_id"])
    except CarrelError as error:
        if error.code == "not_found":
            return False
        raise
    return True
