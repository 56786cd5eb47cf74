"""The clean-up leaves idle workspaces alone, and comes back whenever one has work for it."""

import threading
import time

import pytest
from sqlalchemy import event

from carrel.maintenance import cleanup
from carrel.maintenance.cleanup import clean_up
from carrel.store import Store
from carrel.workspaces import new_workspace

pytestmark = pytest.mark.settings(history_days=10, history_bytes=1500)


@pytest.fixture
def wait_days(monkeypatch):
    def wait(days):
        time_ns, seconds = time.time_ns, time.time
        monkeypatch.setattr(time, "time_ns", lambda: time_ns() + int(days * 86_400e9))
        monkeypatch.setattr(time, "time", lambda: seconds() + days * 86_400)

    return wait


@pytest.fixture
def settle(store, wait_days):
    """Let an hour pass, and run rounds until nothing is left to do."""

    def run():
        wait_days(1 / 24)
        for _ in range(3):
            clean_up(store)

    return run


@pytest.fixture
def idle(agent, settle):
    agent.write("a.txt", "old")
    settle()
    return agent


def statements_of_a_round(store):
    statements = []

    def note(connection, cursor, statement, *rest):
        if threading.current_thread().name != "upkeep":  # which asks the database every few seconds
            statements.append(statement)

    event.listen(store.db.engine, "before_cursor_execute", note)
    clean_up(store)
    event.remove(store.db.engine, "before_cursor_execute", note)
    return statements


def test_idle_workspaces_add_nothing_to_a_round(store, owner, settle):
    settle()
    with_none = statements_of_a_round(store)
    _empty, written, swollen, trashed = (owner.session() for _ in range(4))
    for agent in (written, trashed):
        agent.write("a.txt", "text")
    for letter in "abc":
        swollen.write(f"{letter}.txt", letter * 700)
    owner.ok("POST", f"{swollen.workspace}/checkpoints", {})  # which stays, although it is past the limit
    owner.request("DELETE", trashed.url)
    settle()
    assert statements_of_a_round(store) == with_none


def test_one_that_always_fails_keeps_no_other_from_being_pruned(store, owner, wait_days, monkeypatch):
    agents = [owner.session(), owner.session()]
    for agent in agents:
        agent.write("a.txt", "old")
    broken = min(agent.session["workspace_id"] for agent in agents)
    new_workspace.site_of(store, "session-1-a").mkdir()
    prune = cleanup.prune

    def prune_the_other(workspace):
        if workspace.id == broken:
            raise ValueError("a row that cannot be read")
        return prune(workspace)

    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(cleanup, "prune", prune_the_other)
    monkeypatch.setattr(new_workspace, "discard", refuse)
    wait_days(11)
    assert clean_up(store)["changes"] == 1


def test_changes_and_checkpoints_age_out_each_in_its_time(store, owner, idle, wait_days, settle):
    wait_days(5)
    owner.ok("POST", f"{idle.workspace}/checkpoints", {})
    settle()
    wait_days(4)
    assert clean_up(store)["changes"] == 0
    wait_days(2)
    assert clean_up(store)["changes"] == 1
    settle()
    wait_days(5)
    assert clean_up(store)["checkpoints"] == 1


def test_history_that_outgrows_its_limit_later_is_pruned(store, idle):
    for letter in "abc":
        idle.write("a.txt", letter * 700)
    assert clean_up(store)["bytes"] >= 700


@pytest.mark.parametrize("whose", ["own", "setting"])
@pytest.mark.parametrize(
    ("limit", "pruned"), [({"history_days": 1}, "changes"), ({"history_bytes": 1}, "bytes")]
)
def test_a_lowered_limit_reaches_an_idle_workspace(store, user, idle, wait_days, whose, limit, pruned):
    wait_days(2)
    if whose == "own":
        user("admin").ok("PATCH", f"{idle.workspace}/limits", limit)
    else:
        Store(store.settings.model_copy(update=limit)).close()
    assert clean_up(store)[pruned] > 0


def test_what_aged_out_under_a_hold_goes_once_that_is_lifted(store, user, idle, wait_days):
    user("admin").ok("PATCH", f"{idle.workspace}/limits", {"hold": True})
    wait_days(11)
    assert clean_up(store)["changes"] == 0
    user("admin").ok("PATCH", f"{idle.workspace}/limits", {"hold": False})
    assert clean_up(store)["changes"] == 1


def test_what_aged_out_in_the_trash_goes_once_it_is_back(store, owner, idle, wait_days):
    owner.request("DELETE", idle.url)
    wait_days(11)
    assert clean_up(store)["changes"] == 0
    owner.ok("POST", f"/v1/trash/{idle.id}/restore")
    assert clean_up(store)["changes"] == 1


def test_a_workspace_that_failed_is_tried_again(store, idle, wait_days):
    wait_days(11)
    away = idle.root.rename(idle.root.with_name("elsewhere"))
    assert clean_up(store)["changes"] == 0
    away.rename(idle.root)
    assert clean_up(store)["changes"] == 1


def test_what_is_written_during_a_round_is_seen_by_the_next(store, idle, wait_days, monkeypatch):
    def prune_then_write(workspace):
        pruned = prune(workspace)
        for letter in "abc":
            idle.write("a.txt", letter * 700)
        return pruned

    prune = cleanup.prune
    wait_days(11)
    monkeypatch.setattr(cleanup, "prune", prune_then_write)
    clean_up(store)
    monkeypatch.setattr(cleanup, "prune", prune)
    assert clean_up(store)["bytes"] >= 700


def test_another_programs_file_is_noticed_however_long_after_the_last_write_a_round_comes(
    store, owner, agent, wait_days
):
    agent.write("a.txt", "a")
    (agent.root / "b.txt").write_text("b")
    clean_up(store)
    assert owner.ok("GET", f"{agent.workspace}/history?after=0")["total"] == 1
    wait_days(1)
    clean_up(store)
    assert owner.ok("GET", f"{agent.workspace}/history?after=0")["total"] == 2
