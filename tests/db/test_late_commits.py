"""PostgreSQL finishes a COMMIT after Carrel has given up on it, as it does when its synchronous standby is slow."""

import os
from contextlib import contextmanager

import psycopg
import pytest

from carrel.history.outside_changes import unrecorded
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.needs import missing
from tests.support.postgres import Postgres, find_programs
from tests.support.server import wait_until

pytestmark = pytest.mark.settings(database_seconds=1)

OLD = os.urandom(200_000).hex()  # so large that it is kept beside the database


@pytest.fixture(scope="module")
def cluster():
    """Its own, since a standby is set for a whole server."""
    if not find_programs():
        missing("PostgreSQL's server is not installed")
    cluster = Postgres()
    yield cluster
    cluster.close()


@pytest.fixture
def env(env, cluster):
    return env | {"CARREL_DATABASE_URL": cluster.new_database()}


def ask(cluster, sql):
    with psycopg.connect(cluster.url("postgres"), autocommit=True) as connection:
        return connection.execute(sql).fetchone()[0]


@contextmanager
def slow_standby(cluster):
    def name_standby(name):
        cluster.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        cluster.execute("SELECT pg_reload_conf()")
        wait_until(lambda: ask(cluster, "SHOW synchronous_standby_names") == name)

    def commits_waiting():
        return ask(cluster, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")

    name_standby("absent")
    cluster.execute("CHECKPOINT")  # the checkpointer is who tells the others
    try:
        yield
        assert commits_waiting() == 1
    finally:
        name_standby("")
    wait_until(lambda: commits_waiting() == 0)


@pytest.mark.parametrize("old", ["small", OLD], ids=["kept already", "not kept yet"])
@pytest.mark.parametrize(
    ("tool", "arguments", "new"),
    [("write_file", {"content": "new"}, b"new"), ("delete_file", {}, None)],
)
@pytest.mark.slow
def test_history_and_the_files_agree_once_the_commit_has_landed(
    cluster, agent, store, old, tool, arguments, new
):
    agent.write("a.txt", old)
    with slow_standby(cluster):
        assert agent.post(tool, path="a.txt", **arguments).status_code == 503
        agent.call("list_files")  # which neither waits nor tidies up
        assert agent.post("write_file", path="b.txt", content="b").status_code == 503
    agent.call("list_files")
    assert snapshot(agent.root) == {"Notes": None} | ({"a.txt": new} if new else {})
    assert unrecorded(owners_workspace(store, agent.session["workspace_id"])) == []
    agent.call("restore_file", path="a.txt")
    assert (agent.root / "a.txt").read_text() == old


def test_a_change_whose_commit_is_lost_instead_is_reversed(cluster, agent, store):
    agent.write("a.txt", "old")
    with psycopg.connect(store.settings.database_url) as blocker:
        blocker.execute("LOCK TABLE changes IN EXCLUSIVE MODE")
        assert agent.post("write_file", path="a.txt", content="new").status_code == 503
    agent.write("b.txt", "b")
    assert snapshot(agent.root) == {"Notes": None, "a.txt": b"old", "b.txt": b"b"}


@pytest.mark.parametrize("way", ["case", "fork"])
def test_a_workspace_whose_commit_lands_late_has_its_folder(cluster, owner, agent, way):
    url, body = ("/v1/cases", {"title": "Late"}) if way == "case" else (f"{agent.url}/fork", {})
    with slow_standby(cluster):
        assert owner.request("POST", url, json=body).status_code == 503
    newest = owner.ok("GET", "/v1/cases" if way == "case" else "/v1/sessions")["items"][0]
    assert newest["workspace_id"] != agent.session["workspace_id"]
    assert owner.request("GET", f"/v1/workspaces/{newest['workspace_id']}/files/Notes").status_code == 200
