"""Carrel behind PgBouncer in transaction mode, where no two transactions need share a session."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from carrel.db.database import Database
from carrel.legacy.source.database import SourceTable, open_source
from carrel.maintenance.cleanup import clean_up
from carrel.queues import BusyError
from tests.support.needs import missing
from tests.support.pgbouncer import PGBOUNCER, PgBouncer


@pytest.fixture(scope="module")
def pooler(postgres):
    if not PGBOUNCER:
        missing("PgBouncer is not installed")
    with PgBouncer(postgres, pool_size=3) as pooler:
        yield pooler


@pytest.fixture
def env(env, postgres, pooler):
    """An empty database, so that every revision runs through the pooler too."""
    return env | {"CARREL_DATABASE_URL": pooler.url_for(postgres.new_database())}


def test_more_writers_than_connections_all_succeed_and_leave_nothing_in_a_session(store, owner):
    def work(agent):
        for number in range(8):
            agent.write("a.txt", f"version {number}")
        agent.call("restore_file", path="a.txt")
        owner.ok("POST", f"{agent.workspace}/checkpoints", {})
        owner.ok("POST", f"{agent.url}/fork", {})
        return agent.read("a.txt")

    agents = [owner.session() for _ in range(5)]
    with ThreadPoolExecutor(5) as threads:
        assert list(threads.map(work, agents)) == ["version 6"] * 5
    clean_up(store)
    left = """SELECT (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_cursors WHERE name <> '')
        + (SELECT count(*) FROM pg_listening_channels())
        + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""
    with psycopg.connect(store.settings.database_url, autocommit=True) as connection:
        assert [connection.execute(left).fetchone()[0] for _ in range(3)] == [0, 0, 0]


def test_without_a_pooler_statements_are_prepared(postgres):
    with closing(Database(postgres.new_database())) as db, db.read() as connection:
        for _ in range(7):
            prepared = connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()
    assert prepared == 1


def test_a_fence_is_shut_while_a_transaction_within_it_is_open(store):
    def enter():
        with store.db.fence("work", wait=False):
            return True

    with ThreadPoolExecutor(1) as other:
        with store.db.fence("work"), store.db.write(), pytest.raises(BusyError):
            other.submit(enter).result()
        assert other.submit(enter).result()


@pytest.mark.slow
def test_a_backup_is_taken_and_restored(agent, carrel, env, postgres, pooler, tmp_path):
    agent.write("a.txt", "kept")
    taken = carrel("backup", tmp_path / "backup")
    assert taken.returncode == 0, taken.stderr
    database = postgres.new_database()
    env.update(CARREL_DATA_DIR=str(tmp_path / "restored"), CARREL_DATABASE_URL=pooler.url_for(database))
    restored = carrel("restore", tmp_path / "backup")
    assert restored.returncode == 0, restored.stderr
    with psycopg.connect(database) as connection:
        assert connection.execute("SELECT path FROM changes").fetchall() == [(b"a.txt",)]


def test_a_legacy_database_is_read_by_a_url_as_prisma_writes_it(postgres, pooler):
    url = pooler.url_for(postgres.new_database())
    with psycopg.connect(url) as connection:
        connection.execute("""CREATE SCHEMA "App"; CREATE TABLE "App".notes AS SELECT 'kept' AS body""")
    for _ in range(2):
        with open_source(f"{url}?schema=App&pgbouncer=true") as source:
            assert source.connection.dialect.default_schema_name == "App"
            for _ in range(7):  # often enough for the driver to prepare a statement, if it may
                assert source.tables() == ["notes"]
            assert list(source.records(SourceTable("notes"), ["body"])) == [{"body": "kept"}]
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT current_schema()").fetchone() == ("public",)
