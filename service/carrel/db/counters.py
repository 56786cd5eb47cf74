"""Named counters that every worker and replica shares, for rate limits and for jobs that only one should do."""

from sqlalchemy import case, delete

from carrel.clock import now_ms
from carrel.db.database import Database
from carrel.db.schema import counters


def count(db: Database, name: str, *, seconds: float | None = None, by: int = 1) -> int:
    """Add `by` to a counter, and return its new value.

    With `seconds`, the counter starts again that long after its first count.
    """
    now = now_ms()
    expires_at = None if seconds is None else now + int(seconds * 1000)
    expired = counters.c.expires_at <= now
    upsert = db.insert(counters).values(name=name, count=by, expires_at=expires_at)
    upsert = upsert.on_conflict_do_update(
        index_elements=["name"],
        set_={
            "count": case((expired, by), else_=counters.c["count"] + by),
            "expires_at": case((expired, expires_at), else_=counters.c.expires_at),
        },
    )
    with db.write() as connection:
        return int(connection.execute(upsert.returning(counters.c["count"])).scalar_one())


def reset(db: Database, name: str) -> None:
    with db.write() as connection:
        connection.execute(delete(counters).where(counters.c.name == name))
