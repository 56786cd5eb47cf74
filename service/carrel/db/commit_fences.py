"""Knowing that a lock's earlier holders have no transaction left that could still commit.

PostgreSQL can finish a COMMIT long after its client has given up or died, as when it waits for a slow standby. Until
then the change is invisible, and whoever tidied up after it would destroy what it refers to. So each transaction
shares an advisory lock for every *fence* that its thread is within, and entering a fence waits until nobody does.
SQLite needs none of this: its commit is over when the call returns, or the process ends.
"""

import hashlib
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Fences(threading.local):
    """Those that the running thread is within."""

    def __init__(self) -> None:
        self.keys: list[int] = []

    @contextmanager
    def within(self, key: int) -> Iterator[None]:
        keys = self.keys
        keys.append(key)
        try:
            yield
        finally:
            keys.remove(key)

    def begin_statement(self) -> str:
        locks = (f"; SELECT pg_advisory_xact_lock_shared({key})" for key in self.keys)
        return "BEGIN" + "".join(locks)


def key_of(name: str) -> int:
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:8]) >> 1


def waiting_query(key: int) -> str:
    return f"SELECT pg_advisory_xact_lock({key})"


def asking_query(keys: Iterable[int]) -> str:
    """It gives whether all their transactions have ended."""
    tries = (f" AND pg_try_advisory_xact_lock({key})" for key in keys)
    return "SELECT true" + "".join(tries)
