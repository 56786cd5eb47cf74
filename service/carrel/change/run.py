"""The way of every change to a workspace's files."""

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


def run_change(jail: Jail, journal: Recorder, work: Work[T], key: RequestKey | None = None) -> T:
    """Plan, publish and record: all of it, or none. The caller holds the workspace's lock."""
    caller = journal.author.caller_id
    if key:
        first_answer = key.first_answer(journal.store.db, caller)
        if key.is_replayed:
            return cast(T, first_answer)
    plan = Plan(jail, journal)
    with closing(journal), plan.resources:
        try:
            answer = work(plan)
            if key:
                _tie_to_commit(plan)
            publish(plan)
            journal.number_rows()
            for complete in plan.afterwards:
                complete()
            if key:
                journal.also_commit(*key.steps_to_store(caller, journal.workspace_id, answer))
            journal.commit()
        except BaseException as error:
            journal.abandon()
            if key and isinstance(error, CarrelError) and error.code == "not_found":
                key.first_answer(
                    journal.store.db, caller
                )  # refuses if another workspace's call has just taken it
            raise
    arrived = journal.arrived()
    documents.prepare(jail, filter(documents.has_suffix, arrived))
    passages.keep_up(jail, journal.workspace_id, arrived)
    return answer


def _tie_to_commit(plan: Plan) -> None:
    """A crash must not leave the change made and its key unknown. That takes an intent, also for a lone write.

    Only where a repeat would do harm is it synced, against a power cut.
    """
    plan.journal.transaction.write_intent()
    if plan.depends_on_old_content:
        plan.journal.transaction.need_intent()
