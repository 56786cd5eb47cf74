"""Finishing or reversing a change that was cut off, by a kill or by a failure.

A change that is under way has an *intent*, a file that lists its steps (`transaction.py`). Whoever next opens the
workspace and finds one calls `recover`, which asks the database whether the change's commit came:

- If it did, the change is made, and only its hidden leftovers are deleted.
- If it did not, its steps are reversed.
"""

import os
from contextlib import closing, suppress

from carrel.change.content_reader import ContentReader
from carrel.change.totals import find_totals
from carrel.change.transaction import Transaction
from carrel.errors import CarrelError
from carrel.jail import Jail
from carrel.store import Store


def intent_path(store: Store, workspace_id: str) -> str:
    """The path of a workspace's intent, which exists only while a change is under way or unfinished."""
    return f"{store.data.history}/{workspace_id}.intent"


def recover(store: Store, workspace_id: str, root: str) -> None:
    """Finish or reverse the change that a kill cut off, if one did. The caller holds the workspace's lock."""
    intent = intent_path(store, workspace_id)
    if os.access(intent, os.F_OK) and os.path.isdir(root):
        with (
            Jail(root, store.settings) as jail,
            closing(Transaction.from_intent(jail, intent)) as transaction,
        ):
            finish_or_reverse(ContentReader(store, workspace_id), transaction, may_have_packs=True)


def finish_or_reverse(reader: ContentReader, transaction: Transaction, *, may_have_packs: bool) -> None:
    """Finish a transaction if its change is in the database, and else reverse it.

    Only the database can tell: a commit that seemed to fail may have been made, with its answer lost.
    """
    if may_have_packs:
        reader.delete_unused_packs()
    if transaction.has_begun and _last_change(reader) >= transaction.first_change:
        transaction.finish()
    else:
        transaction.roll_back()


def _last_change(reader: ContentReader) -> int:
    totals = find_totals(reader.store, reader.workspace_id)
    return totals.last_change if totals else 0


def recover_without_waiting(store: Store, workspace_id: str, root: str) -> None:
    """`recover`, for a reader. If the lock is taken, the change is under way, or whoever took it is seeing to it."""
    if os.access(intent_path(store, workspace_id), os.F_OK):
        with suppress(CarrelError, OSError), store.lock(workspace_id, 0):
            recover(store, workspace_id, root)
