"""A token's allowance of requests a minute, which every worker and replica draws on.

A worker takes a share of it at a time, so that few requests cost a commit. The limit is never
exceeded. A token that is spread over several workers may be refused up to one share early for each.
"""

from typing import NamedTuple

from sqlalchemy import select

from carrel.clock import now_ms
from carrel.db.counters import count
from carrel.db.schema import counters
from carrel.store import Store

WINDOW_SECONDS = 60
_SHARES = 100


class Share(NamedTuple):
    requests: int
    """0 when the allowance is used up."""
    seconds: float
    """Until the minute, which began with the token's first request, is over."""


def take_share(store: Store, token_id: str | None) -> Share:
    """Only for a token that has been found valid, so that guessing fills no table."""
    name, limit = f"requests {token_id}", store.settings.rate_limit
    size = max(1, limit // _SHARES)
    taken_before = count(store.db, name, seconds=WINDOW_SECONDS, by=size) - size
    with store.db.read() as connection:
        ends_at = connection.scalar(select(counters.c.expires_at).where(counters.c.name == name)) or 0
    return Share(max(0, min(size, limit - taken_before)), max(0, ends_at - now_ms()) / 1000)
