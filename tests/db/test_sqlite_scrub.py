"""Scrubbing leaves no copy of an erased row at any size, and harms no row that stays."""

import random
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, func, insert, select

from carrel.db import sqlite_scrub
from carrel.db.schema import messages

pytestmark = pytest.mark.sqlite


def add_messages(store, session_ids, positions, dice):
    """Small rows of several sessions share pages. Each has its session's mark in the table and in an index."""
    rows = []
    for position in positions:
        session_id = dice.choice(session_ids)
        mark = f"<{session_id}>"
        row = {"session_id": session_id, "position": position, "id": "m", "role": "user", "created_at": 0}
        row |= {"content": mark + "x" * dice.randrange(600), "external_id": f"{dice.random()}{mark}"}
        rows.append(row | {"metadata": "{}"})
    with store.db.write() as connection:
        connection.execute(insert(messages), rows)


def erase(store, session_id):
    with store.db.write() as connection:
        connection.execute(delete(messages).where(messages.c.session_id == session_id))
        sqlite_scrub.note_erasure(store.db, connection)


def marks_in_files(store):
    """Read by another process, since closing the database here would drop SQLite's locks."""
    files = subprocess.run(["cat", *store.data.root.glob("carrel.db*")], capture_output=True).stdout
    return {mark.decode() for mark in re.findall(rb"<(session_\w+)>", files)}


def ask(store, query):
    with store.db.read() as connection:
        return connection.exec_driver_sql(query).all()


@pytest.fixture
def session_ids(owner):
    case_id = owner.case()["id"]
    return [owner.session(case_id=case_id).id for _ in range(5)]


def test_a_large_database_is_scrubbed_while_others_write(store, session_ids):
    dice, stopping = random.Random(1), threading.Event()
    *erased, kept = session_ids
    add_messages(store, session_ids, range(20_000), dice)
    with store.db.write() as connection:
        connection.exec_driver_sql("CREATE TABLE ballast AS SELECT zeroblob(40000000)")
    kept_rows = f"SELECT * FROM messages WHERE session_id = '{kept}' AND position < 20000 ORDER BY position"
    before = ask(store, kept_rows)

    def write():
        position = 20_000
        while not stopping.wait(0.002):
            add_messages(store, [kept], range(position, position + 10), dice)
            position += 10
        return position - 20_000

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for session_id in erased:
                erase(store, session_id)
                assert sqlite_scrub.scrub(store.db, store.data.locks)
                assert session_id not in marks_in_files(store)
        finally:
            stopping.set()

    assert marks_in_files(store) == {kept}
    assert ask(store, "PRAGMA integrity_check") == [("ok",)]
    assert ask(store, kept_rows) == before
    with store.db.read() as connection:
        assert connection.scalar(select(func.count()).select_from(messages)) == len(before) + writer.result()


@pytest.mark.parametrize("pragma", ["auto_vacuum = FULL", "journal_mode = DELETE", "page_size = 65536"])
def test_a_database_that_an_operator_has_reshaped_is_scrubbed_too(store, session_ids, pragma):
    store.db.close()
    with store.db.between_writes() as driver:
        driver.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA {pragma}; VACUUM")
        if "journal_mode" not in pragma:
            driver.executescript("PRAGMA journal_mode = WAL")
    add_messages(store, session_ids, range(3000), random.Random(1))
    for session_id in session_ids[1:]:
        erase(store, session_id)
    assert sqlite_scrub.scrub(store.db, store.data.locks)
    assert marks_in_files(store) == {session_ids[0]}
    assert ask(store, "PRAGMA integrity_check") == [("ok",)]
