"""Fences, which make sure that a lock's earlier holders have no transaction left that could still commit.

PostgreSQL can finish a COMMIT long after its client has given up or died, as when it waits for a slow standby.
Until then the change is invisible, and whoever tidied up after it would destroy what it refers to. So each
transaction shares an advisory lock for every *fence* that its thread is within, and entering a fence waits until
nobody does. SQLite needs none of this: its commit is over when the call returns, or the process ends.

This module holds the keys and the SQL. `Database.fence` is the way to use them.
"""

import hashlib
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Fences(threading.local):
    """The fences that the running thread is within."""

    def __init__(self) -> None:
        self.keys: list[int] = []

    @contextmanager
    def within(self, key: int) -> Iterator[None]:
        """Count the thread as within a fence during the block."""
        keys = self.keys
        keys.append(key)
        try:
            yield
        finally:
            keys.remove(key)

    def begin_statement(self) -> str:
        """The SQL that begins a transaction and shares the advisory lock of each of these fences."""
        locks = (f"; SELECT pg_advisory_xact_lock_shared({key})" for key in self.keys)
        return "BEGIN" + "".join(locks)


def key_of(name: str) -> int:
    """The number of a fence's advisory lock. It has 63 bits, to fit PostgreSQL's signed `bigint`."""
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:8]) >> 1


def waiting_query(key: int) -> str:
    """The SQL that waits until every transaction within this fence has ended."""
    return f"SELECT pg_advisory_xact_lock({key})"


def asking_query(keys: Iterable[int]) -> str:
    """The SQL that answers, without waiting, whether every transaction within these fences has ended."""
    tries = (f" AND pg_try_advisory_xact_lock({key})" for key in keys)
    return "SELECT true" + "".join(tries)
