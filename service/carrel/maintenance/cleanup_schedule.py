"""Which workspaces the clean-up looks at, so that idle ones cost it nothing.

`workspaces.clean_at` says when to look next, and an index finds those whose time has come. It is:

- 0 for a new row, and after whatever may give the clean-up work: a commit (`change/totals.py`), a change of the
  workspace's limits or hold, its return from the trash, or a change of the settings;
- the time of a round's *claim* while that round works on it, and after a failure or a kill, so the next tries again;
- the time at which its oldest history ages out, once a round has finished with it;
- null if nothing will age out: it has no history, is on hold, or is in the trash.
"""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import BigInteger, Update, case, cast, func, null, select, update

from carrel.clock import now_ms
from carrel.db.schema import changes, checkpoints, stored_settings, workspaces
from carrel.store import Store

_ROWS_AT_ONCE = 500
_DAY_MS = 86_400_000
_SCHEDULED_BY = (
    "cleanup_scheduled_by"  # in `stored_settings`: the limits from which the times were worked out
)


def due_batches(store: Store) -> Iterator[Sequence[str]]:
    """The ids of the workspaces whose time has come."""
    _follow_settings(store)
    with store.db.read() as connection:
        ids = connection.scalars(select(workspaces.c.id).where(workspaces.c.clean_at <= now_ms())).all()
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        yield ids[start : start + _ROWS_AT_ONCE]


def claim(store: Store, ids: Collection[str]) -> int:
    """Mark workspaces before looking at them, so that `finish` can tell which have changed since. Returns the mark."""
    claimed_at = now_ms()
    _set_clean_at(store, ids, claimed_at)
    _follow_settings(store)
    return claimed_at


def finish(store: Store, ids: Collection[str], claimed_at: int) -> None:
    """Leave these workspaces alone until their oldest history ages out, unless they have changed since the claim."""
    of_changes = select(changes.c.at).where(changes.c.workspace_id == workspaces.c.id).order_by(changes.c.id)
    of_checkpoints = select(func.min(checkpoints.c.created_at)).where(
        checkpoints.c.workspace_id == workspaces.c.id
    )
    first_change = of_changes.limit(1).scalar_subquery()
    first_checkpoint = of_checkpoints.scalar_subquery()
    oldest = case(
        (first_checkpoint < first_change, first_checkpoint),
        else_=func.coalesce(first_change, first_checkpoint),
    )
    days = func.coalesce(workspaces.c.history_days, float(store.settings.history_days))
    is_spared = workspaces.c.hold | workspaces.c.deleted_at.is_not(None)
    clean_at = case((is_spared, null()), else_=oldest + cast(days * _DAY_MS, BigInteger))
    # Adding 0 keeps the database off the index of `clean_at`, in which very many rows may share a value.
    is_unchanged = workspaces.c.clean_at + 0 == claimed_at
    with store.db.write() as connection:
        connection.execute(_update_of(ids).where(is_unchanged).values(clean_at=clean_at))


def _follow_settings(store: Store) -> None:
    """Read the settings again. If the limits of history have changed, every workspace is due."""
    store.refresh_settings()
    limits = f"{float(store.settings.history_days)} days, {int(store.settings.history_bytes)} bytes"
    is_marker = stored_settings.c.name == _SCHEDULED_BY
    with store.db.read() as connection:
        if connection.scalar(select(stored_settings.c.value).where(is_marker)) == limits:
            return
        ids = connection.scalars(
            select(workspaces.c.id).where(workspaces.c.clean_at.is_distinct_from(0))
        ).all()
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        _set_clean_at(store, ids[start : start + _ROWS_AT_ONCE], 0)
    marker = store.db.insert(stored_settings).values(name=_SCHEDULED_BY, value=limits)
    with store.db.write() as connection:
        connection.execute(marker.on_conflict_do_update(index_elements=["name"], set_={"value": limits}))


def _set_clean_at(store: Store, ids: Collection[str], clean_at: int) -> None:
    with store.db.write() as connection:
        connection.execute(_update_of(ids).values(clean_at=clean_at))


def _update_of(ids: Collection[str]) -> Update:
    """An update of these rows, which locks them by id, as everyone does who locks several."""
    locked = workspaces.alias()
    in_order = select(locked.c.id).where(locked.c.id.in_(ids)).order_by(locked.c.id)
    return update(workspaces).where(workspaces.c.id.in_(in_order.with_for_update(key_share=True)))
