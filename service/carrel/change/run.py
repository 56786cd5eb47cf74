"""`run_change`, through which every change to a workspace's files goes: a write, a batch, an undo or a restore.

Callers reach it through `Workspace.change`. They differ only in their `work`, the function that fills the plan.
"""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar, cast

from carrel import documents
from carrel.change.idempotency import RequestKey
from carrel.change.plan import Plan
from carrel.change.publish import publish
from carrel.change.recorder import Recorder
from carrel.errors import CarrelError
from carrel.jail import Jail
from carrel.search import passages

T = TypeVar("T")

Work = Callable[[Plan], T]
"""Plans a change, and returns its answer."""


def run_change(jail: Jail, recorder: Recorder, work: Work[T], key: RequestKey | None = None) -> T:
    """Plan, publish and record a change: all of it, or none. The caller holds the workspace's lock.

    A call that repeats an earlier one's `key` changes nothing, and gets the earlier answer.
    """
    caller = recorder.author.caller_id
    if key:
        first_answer = key.first_answer(recorder.store.db, caller)
        if key.is_replayed:
            return cast(T, first_answer)
    plan = Plan(jail, recorder)
    with closing(recorder), plan.resources:
        try:
            answer = work(plan)
            if key:
                _write_intent_for_key(plan)
            publish(plan)
            recorder.number_rows()
            for callback in plan.afterwards:
                callback()
            if key:
                recorder.also_commit(*key.statements_to_store(caller, recorder.workspace_id, answer))
            recorder.commit()
        except BaseException as error:
            recorder.abandon()
            if key and isinstance(error, CarrelError) and error.code == "not_found":
                # This refuses instead if a call in another workspace has just taken the key.
                key.first_answer(recorder.store.db, caller)
            raise
    written = recorder.paths_with_new_content()
    documents.parse_in_background(jail, filter(documents.has_suffix, written))
    passages.index_later(jail, recorder.workspace_id, written)
    return answer


def _write_intent_for_key(plan: Plan) -> None:
    """Give even a lone write an intent, so that a crash cannot leave the change made and its key unknown.

    The intent is synced, against a power cut, only where a repeat would do harm.
    """
    plan.recorder.transaction.write_intent()
    if plan.depends_on_old_content:
        plan.recorder.transaction.require_durable_intent()
