"""No checkpoint of SQLite's log runs beside a write, which before 3.51.3 can lose commits.

A second store stands for another process: it shares nothing with the first but the files.
"""

import pytest

from carrel.db import counters
from carrel.db.database import Database
from carrel.errors import CarrelError
from carrel.queues import Call
from carrel.settings import Settings
from carrel.store import Store

pytestmark = pytest.mark.sqlite


@pytest.fixture
def other(store):
    with Store(Settings(data_dir=store.data.root)) as other:
        yield other


def can_write(store):
    try:
        with Call(0, database_seconds=0.05):
            counters.count(store.db, "writes")
    except CarrelError:
        return False
    return True


def test_nobody_writes_until_a_commit_has_returned_from_its_automatic_checkpoint(store, other, monkeypatch):
    """SQLite lets go of its own write lock first, and checkpoints afterwards."""
    others_could_write = []

    def commit(database, driver):
        driver.commit()
        if database is store.db:
            others_could_write.append(can_write(other))

    monkeypatch.setattr(Database, "commit", commit)
    counters.count(store.db, "writes")
    assert others_could_write == [False]
    assert can_write(other)


def test_nobody_writes_during_upkeep(store, other):
    with store.db.between_writes():
        assert not can_write(other)
    assert can_write(other)
