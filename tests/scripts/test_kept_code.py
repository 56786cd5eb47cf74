"""The history keeps a script's code for as long as its change, and for those who may read everything."""

import os

import pytest

from carrel.history.pruner import prune
from carrel.scripts.kept_code import code_of_change
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces import trash
from carrel.workspaces.access import reach_session
from tests.support.api import Agent
from tests.workspaces.test_erasure import MARKER, holders

CODE = f"write_file('hidden.txt', 'a')  # {MARKER}\nwrite_file('open/a.txt', 'a')"


@pytest.fixture
def change_id(agent):
    agent.call("run_script", code=CODE)
    return agent.call("file_history", path="open/a.txt")["changes"][0]["id"]


def ask(agent, change_id):
    return agent.api.request("GET", f"{agent.workspace}/history/{change_id}/script")


def test_it_is_given_to_those_who_may_read_everything(agent, change_id):
    plain = agent.call("change_files", changes=[{"action": "mkdir", "path": "new"}])["change_id"]
    assert ask(agent.with_token(read_only=True), change_id).json() == {"code": CODE}
    assert ask(agent, plain).json() == {"code": None}
    assert ask(agent.with_token(read=["open"]), change_id).json()["code"] == "forbidden"
    assert ask(agent, plain + 1).status_code == 404


def test_it_is_pruned_with_its_change(agent, store, change_id, monkeypatch):
    monkeypatch.setattr("carrel.history.pruner.now_ms", lambda: 1 << 42)
    prune(reach_session(store, agent.api.token, agent.id))
    assert ask(agent, change_id).status_code == 404


def test_a_backup_has_it(agent, change_id, carrel, tmp_path):
    carrel("backup", tmp_path / "backup")
    carrel("restore", tmp_path / "backup", "--data-dir", tmp_path / "new", env=dict(os.environ))
    with Store(Settings(data_dir=tmp_path / "new", database_url=None)) as restored:
        assert code_of_change(reach_session(restored, agent.api.token, agent.id), change_id) == CODE


def test_a_fork_does_not_take_it_along_and_a_purge_erases_it(agent, store, change_id):
    fork = Agent(agent.api, agent.api.ok("POST", f"{agent.url}/fork", {}))
    agent.api.ok("DELETE", agent.url)
    trash.purge(store, agent.id)
    assert holders(store.data.root) == []
    assert fork.read("open/a.txt") == "a"
