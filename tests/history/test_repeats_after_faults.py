"""After a kill or a fault at any step, a repeat with the same key gives exactly one change."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest

from carrel import disk
from carrel.accounts.users import ensure_user
from carrel.cases.uploads import start_session
from carrel.change.idempotency import RequestKey
from carrel.history.outside_changes import unrecorded
from carrel.maintenance.cleanup import clean_up
from carrel.workspaces.access import owners_workspace
from tests.history.test_atomicity import CHANGES, interrupted, tool
from tests.support.api import Agent, snapshot

KEYED_CHANGES = CHANGES | {
    "short append": tool("write_file", path="top.txt", content="more", mode="append"),
    "edit": tool("edit_file", path="top.txt", old_text="top", new_text="top top"),
    "create": tool("write_file", path="new.txt", content="new", mode="create"),
    "replace": tool("write_file", path="top.txt", content="new"),
}
QUICK_CHANGES = ("short append", "edit", "create", "replace")
# test_atomicity.py has a fault at each step of the other changes too, without a key.
CASES = [
    *itertools.product(QUICK_CHANGES, [False, True]),
    *(
        pytest.param(name, True, marks=pytest.mark.slow)
        for name in KEYED_CHANGES
        if name not in QUICK_CHANGES
    ),
]


def prepared(owner, store, change):
    agent = owner.session()
    for path in ("d/a.md", "d/sub/b.txt", "top.txt"):
        agent.write(path, path)
    workspace = owners_workspace(store, agent.session["workspace_id"])
    keyed = replace(workspace, request_key=RequestKey(agent.id, change))
    return agent, keyed, KEYED_CHANGES[change](keyed, agent)


def outcome(agent, *, kill):
    """The files and the history. What a failed tidying-up leaves is hidden, and `doctor` deletes it."""
    history = agent.api.ok("GET", f"{agent.workspace}/history")["items"]
    agent.call("list_files")
    files = snapshot(agent.root)
    if not kill:
        files = {path: content for path, content in files.items() if disk.TEMPORARY_PREFIX not in path}
    return files, [(each["action"], each["path"]) for each in history]


@pytest.mark.parametrize(("change", "kill"), CASES)
def test_a_repeat_after_each_step_gives_one_change(owner, store, monkeypatch, change, kill):
    agent, _, act = prepared(owner, store, change)
    act()
    once = outcome(agent, kill=kill)
    replayed = set()
    for number in itertools.count(1):
        agent, workspace, act = prepared(owner, store, change)
        if not (struck := interrupted(monkeypatch, act, number, kill)):
            break
        act()
        assert outcome(agent, kill=kill) == once, (number, struck)
        assert unrecorded(workspace) == [], (number, struck)
        replayed.add(workspace.request_key.is_replayed)
    assert replayed == {False, True}


@pytest.mark.parametrize("kill", [False, True], ids=["fault", "kill"])
@pytest.mark.parametrize("in_case", [False, True], ids=["lone", "in a case"])
def test_a_repeat_after_each_step_gives_one_session_with_its_files(owner, store, monkeypatch, in_case, kill):
    user = ensure_user(store, "owner")
    ids = [owner.ok("POST", f"/v1/uploads?name={name}", content=name.encode())["id"] for name in "ab"]
    replayed = set()
    for number in itertools.count(1):
        key = RequestKey(str(number), "start")
        case_id = owner.case()["id"] if in_case else None

        def start(key=key, case_id=case_id):
            return start_session(store, user, ids, key, case_id=case_id)

        struck = interrupted(monkeypatch, start, number, kill)
        session, created = start()
        assert (created, session["files"]) == (True, ["a", "b"]), (number, struck)
        agent = Agent(owner, session)
        files, history = outcome(agent, kill=kill)
        assert (files["a"], files["b"]) == (b"a", b"b"), (number, struck)
        assert history == [("upload", "b"), ("upload", "a")], (number, struck)
        assert "a (2)" not in files
        clean_up(store)
        sessions = owner.ok("GET", "/v1/sessions?page_size=1000")["items"]
        assert len(sessions) == number, struck
        assert set(store.data.workspaces.iterdir()) == {Path(each["workspace_path"]) for each in sessions}
        histories = {path.name for path in store.data.history.iterdir()}
        assert histories <= {each["workspace_id"] for each in sessions}, (number, struck)
        if not struck:
            break
        replayed.add(key.is_replayed)
    assert replayed == {False, True}
