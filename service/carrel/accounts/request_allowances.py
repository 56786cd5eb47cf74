"""Counts each token's requests against its rate limit, across every worker and replica.

A worker takes a share of the minute's allowance at a time, so that few requests cost a commit. The limit is never
exceeded. A token that is spread over several workers may be refused up to one share early for each.
"""

from typing import NamedTuple

from sqlalchemy import select

from carrel.clock import now_ms
from carrel.db.counters import count
from carrel.db.schema import counters
from carrel.store import Store

WINDOW_SECONDS = 60
_SHARES_PER_WINDOW = 100


class AllowanceShare(NamedTuple):
    """The part of a token's allowance that one worker has taken."""

    requests: int
    """0 when the allowance is used up."""
    seconds: float
    """Until the minute, which began with the token's first request, is over."""


def take_share(store: Store, token_id: str | None) -> AllowanceShare:
    """Take the next share of a token's allowance.

    Call this only for a token that has been found valid, so that guessing fills no table.
    """
    counter = f"requests {token_id}"
    limit = store.settings.rate_limit
    share_size = max(1, limit // _SHARES_PER_WINDOW)
    taken_before = count(store.db, counter, seconds=WINDOW_SECONDS, by=share_size) - share_size
    requests_left = max(0, limit - taken_before)
    with store.db.read() as connection:
        ends_at = connection.scalar(select(counters.c.expires_at).where(counters.c.name == counter)) or 0
    seconds_left = max(0, ends_at - now_ms()) / 1000
    return AllowanceShare(min(share_size, requests_left), seconds_left)
