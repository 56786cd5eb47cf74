"""History, undo and checkpoints, as a narrow token has them."""

import pytest

from carrel.history.events import Listener, collect_new_changes
from carrel.history.outside_changes import reconcile, unrecorded
from carrel.workspaces.access import reach_session
from tests.support.api import snapshot
from tests.support.history import checkpoint, last_change, refused_undo, roll_back, undo


@pytest.fixture
def narrow(agent):
    return agent.with_token(read=["documents"], write=["work/drafts"])


def history(agent, path=None):
    changes = agent.call("file_history", path=path)["changes"]
    return [(each["action"], each["path"], *each.get("paths", ())) for each in reversed(changes)]


def writes(*paths):
    return [{"action": "write", "path": path, "content": "x"} for path in paths]


def test_a_move_across_the_edge_reads_as_a_write_or_a_delete_and_stays(agent, narrow):
    secret = agent.write("vault/a.txt", "secret")["version"]
    agent.write("vault/a.txt", "clean")
    agent.call("move_file", source="vault/a.txt", destination="work/drafts/a.txt")
    assert refused_undo(narrow, last_change(narrow), force=True)["code"] == "forbidden"
    assert narrow.refused("read_file", path="work/drafts/a.txt", version=secret)["code"] == "not_found"
    assert narrow.refused("restore_file", path="work/drafts/b.txt", version=secret)["code"] == "not_found"
    narrow.write("work/drafts/a.txt", "edited")
    edit = last_change(narrow)
    agent.call("move_file", source="work/drafts/a.txt", destination="vault/b.txt")
    expected = [(action, "work/drafts/a.txt") for action in ("write", "write", "delete")]
    assert history(narrow) == history(narrow, "work/drafts/a.txt") == expected
    for problem in (refused_undo(narrow, edit), refused_undo(narrow, last_change(narrow))):
        assert problem["code"] == "forbidden"
        assert "vault" not in str(problem)


def test_no_undo_brings_back_a_hidden_file_that_a_move_replaced(agent, narrow):
    agent.write("vault/a", "secret")
    narrow.write("work/drafts/a", "x")
    agent.call("move_file", source="work/drafts/a", destination="vault/a", overwrite=True)
    move = last_change(narrow)
    agent.call("move_file", source="vault", destination="work/drafts/opened")
    assert refused_undo(narrow, move, force=True)["code"] == "forbidden"


def test_a_batch_is_listed_and_taken_back_by_its_shown_part(agent, narrow):
    changes = writes("vault/a", "work/drafts/a", "work/b", "work/drafts/b")
    first = agent.call("change_files", changes=changes)["change_id"]
    assert history(narrow) == [("batch", ".", "work/drafts/a", "work/drafts/b")]
    assert refused_undo(narrow, first)["code"] == "not_found"
    undo(narrow, last_change(narrow))
    assert set(snapshot(agent.root)) == {"Notes", "vault", "vault/a", "work", "work/b"}
    agent.call("change_files", changes=writes("work/drafts/c", "documents/c"))
    assert refused_undo(narrow, last_change(narrow))["code"] == "forbidden"


def test_undo_leaves_a_folder_that_was_made_on_the_way(agent, narrow):
    narrow.write("work/drafts/a.txt", "x")
    (agent.root / "work/hidden.txt").touch()
    undo(narrow, last_change(narrow))
    assert set(snapshot(agent.root)) == {"Notes", "work", "work/hidden.txt"}


def test_a_checkpoint_holds_everything_and_shows_and_restores_the_scope(agent, narrow):
    agent.call("change_files", changes=writes("vault/a", "documents/a"))
    taken = narrow.api.ok("POST", f"{agent.workspace}/checkpoints", {})
    assert (taken["files"], taken["size"]) == (1, 1)
    narrow.write("work/drafts/a", "x")
    agent.call("change_files", changes=writes("work/hidden", "vault/b"))
    agent.call("delete_file", path="vault/a")
    url = f"{agent.workspace}/checkpoints/{taken['id']}"
    assert narrow.api.ok("GET", f"{url}/diff")["items"] == [{"path": "work/drafts/a", "change": "added"}]
    assert narrow.raw("GET", "vault/a", params={"checkpoint": taken["id"]}).status_code == 404

    agent.write("documents/a", "a colleague's work")
    assert narrow.api.request("POST", f"{url}/restore", json={}).json()["code"] == "forbidden"
    agent.call("restore_file", path="documents/a")
    before = snapshot(agent.root)
    roll_back(narrow, taken["id"])
    assert before.keys() ^ snapshot(agent.root).keys() == {"work/drafts", "work/drafts/a"}
    roll_back(agent, taken["id"])
    assert set(snapshot(agent.root)) == {"Notes", "documents", "documents/a", "vault", "vault/a"}


def test_a_narrow_roll_back_takes_no_hidden_file_for_deleted_or_unmoved(agent, narrow, store):
    agent.write("vault/a", "one")
    agent.write("vault/a", "two")
    edit, taken = last_change(agent), checkpoint(agent)
    agent.call("move_file", source="vault/a", destination="vault/b")
    narrow.write("work/drafts/a", "x")
    roll_back(narrow, taken)
    assert unrecorded(reach_session(store, narrow.api.token, agent.id)) == []
    undo(agent, edit)
    assert agent.read("vault/b") == "one"


def test_listeners_at_one_position_each_hear_their_own_scope(agent, narrow, store):
    listeners = [
        Listener(None, reach_session(store, each.api.token, agent.id), 0) for each in (agent, narrow)
    ]
    agent.write("vault/a", "x")
    agent.write("documents/a", "x")
    told = collect_new_changes(store, listeners, False)
    heard = [[change["path"] for change in told[listener].changes] for listener in listeners]
    assert heard == [["vault/a", "documents/a"], ["documents/a"]]


@pytest.mark.parametrize("moved", ["work/drafts/d/a.txt", "work/drafts/d"])
def test_taking_back_a_turn_shows_nothing_that_was_written_out_of_reach(agent, narrow, moved):
    path = "work/drafts/d/a.txt"
    agent.write(path, "open")
    mark = checkpoint(agent)
    agent.call("move_file", source=moved, destination="vault/it")
    secret = agent.write(path.replace(moved, "vault/it"), "secret")["version"]
    roll_back(agent, mark, session_id=agent.id)
    assert narrow.read(path) == "open"
    for listed in (path, "work", None):
        assert secret not in str(narrow.call("file_history", path=listed))
    assert narrow.refused("read_file", path=path, version=secret)["code"] == "not_found"
    assert narrow.refused("restore_file", path=path, version=secret)["code"] == "not_found"
    assert narrow.refused("restore_file", path=path, force=True)["code"] == "forbidden"
    assert agent.call("read_file", path=path, version=secret)["content"] == "secret"


def test_an_undo_takes_no_file_through_a_path_that_it_had_only_for_a_while(pair):
    a, b = pair
    narrow = a.with_token(read=["open"])
    a.write("vault/a.txt", "plain")
    mark = checkpoint(a)
    a.call("move_file", source="vault/a.txt", destination="open/a.txt")
    a.call("move_file", source="open/a.txt", destination="safe/a.txt")
    secret = b.write("safe/a.txt", "secret")["version"]
    roll_back(a, mark, session_id=a.id)
    assert a.read("vault/a.txt") == "secret"
    assert secret not in str(narrow.call("file_history"))
    assert narrow.refused("read_file", path="open/a.txt", version=secret)["code"] == "not_found"


@pytest.mark.parametrize("noticed_by", ["a scan", "a write"])
def test_what_another_program_removed_before_a_folder_came_into_reach_stays_hidden(
    agent, narrow, workspace, noticed_by
):
    secret = agent.write("vault/d/a.txt", "secret")["version"]
    (agent.root / "vault/d/a.txt").write_text("clean")
    agent.call("move_file", source="vault/d", destination="work/drafts/d")
    if noticed_by == "a scan":
        reconcile(workspace)
    narrow.write("work/drafts/d/a.txt", "mine")
    assert secret not in str(narrow.call("file_history"))
    assert narrow.refused("read_file", path="work/drafts/d/a.txt", version=secret)["code"] == "not_found"
