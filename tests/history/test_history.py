"""What the history records and lists, and restoring from it."""

import os
import random

import pytest

from carrel.history.outside_changes import reconcile, unrecorded
from carrel.history.undo import undo_change
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.history import checkpoint, roll_back, stored_bytes

LARGE = 9 << 20


def test_every_door_records_who_when_and_what(agent):
    helper = agent.with_token()
    first = helper.write("a.txt", "one")["version"]
    agent.raw("PUT", "a.txt", content=b"two")
    helper.raw("DELETE", "a.txt")
    changes = agent.call("file_history", path="a.txt")["changes"]
    assert [(c["action"], c["session_id"], c["user"]) for c in changes] == [
        ("delete", agent.id, "owner"),
        ("write", None, "owner"),
        ("write", agent.id, "owner"),
    ]
    assert (changes[0]["version"], changes[1]["previous_version"], changes[2]["version"]) == (
        None,
        first,
        first,
    )
    assert agent.api.ok("GET", f"{agent.workspace}/history")["items"] == changes
    page = agent.call("file_history", limit=2)
    assert page["changes"] + agent.call("file_history", cursor=page["next_cursor"])["changes"] == changes


def test_a_restore_is_a_change_that_can_be_restored(agent):
    agent.write("a.txt", "one")
    agent.write("a.txt", "two")
    for expected in ("one", "two", "one"):
        agent.call("restore_file", path="a.txt")
        assert agent.read("a.txt") == expected
    assert agent.refused("restore_file", path="a.txt", version="0" * 32)["code"] == "not_found"
    assert agent.refused("restore_file", path="a.txt", version="../\0")["code"] == "not_found"
    assert agent.refused("restore_file", path="never.txt")["code"] == "not_found"


def test_a_deleted_folder_comes_back_whole(agent):
    agent.write("a/b/run.sh", "x")
    agent.call("create_directory", path="a/empty")
    (agent.root / "a/b/run.sh").chmod(0o750)
    (agent.root / "a/link").symlink_to("b/run.sh")
    (agent.root / "a/large").write_bytes(os.urandom(LARGE))
    before = snapshot(agent.root)
    agent.call("delete_file", path="a", recursive=True)
    assert agent.call("file_history")["changes"][1]["action"] == "mkdir"  # one line for the whole folder
    agent.call("restore_file", path="a")
    assert snapshot(agent.root) == before
    assert (agent.root / "a/b/run.sh").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("size", [10, 1 << 20, LARGE])
def test_a_program_that_writes_in_place_cannot_alter_a_kept_version(agent, size):
    version = agent.raw("PUT", "a", content=b"1" * size).json()["version"]
    with (agent.root / "a").open("r+b", buffering=0) as held:
        agent.raw("PUT", "a", content=b"2")
        held.write(b"damage")
    for _ in range(2):
        agent.call("restore_file", path="a", version=version)
        assert (agent.root / "a").read_bytes() == b"1" * size
        with (agent.root / "a").open("r+b") as file:
            file.write(b"damage")


def test_another_programs_edit_can_be_taken_back(agent):
    agent.write("a.txt", "ours")
    (agent.root / "a.txt").write_text("theirs")
    agent.call("restore_file", path="a.txt")
    assert agent.read("a.txt") == "ours"
    agent.call("restore_file", path="a.txt")
    assert agent.read("a.txt") == "theirs"


def test_a_large_file_is_not_copied_for_a_move_and_is_still_restored(agent, store, workspace):
    content = os.urandom(LARGE)
    (agent.root / "a").write_bytes(content)  # an upload would leave a spare copy
    version = agent.raw("HEAD", "a").headers["etag"].strip('"')
    agent.call("move_file", source="a", destination="b")
    agent.call("move_file", source="b", destination="c")
    assert snapshot(store.data.history) == {}
    undo_change(workspace, agent.call("file_history")["changes"][0]["id"])
    agent.call("restore_file", path="a", version=version)
    assert snapshot(agent.root) == {"Notes": None, "a": content, "b": content}


def test_a_checkpoint_shows_and_rolls_back_a_turn_and_that_can_be_taken_back(agent):
    for path in ("same.txt", "changed.txt", "old/deleted.txt"):
        agent.write(path, path)
    before, mark = snapshot(agent.root), checkpoint(agent, name="Before the turn")
    (agent.root / "changed.txt").write_text("by another program")
    agent.call("delete_file", path="old", recursive=True)
    agent.write("new/added.txt", "x")
    agent.call("create_directory", path="empty")
    after = snapshot(agent.root)
    assert agent.api.ok("GET", f"{agent.workspace}/checkpoints/{mark}/diff")["items"] == [
        {"path": "changed.txt", "change": "changed"},
        {"path": "empty", "change": "added"},
        {"path": "new/added.txt", "change": "added"},
        {"path": "old/deleted.txt", "change": "deleted"},
    ]
    undo = roll_back(agent, mark)["undo_checkpoint_id"]
    assert snapshot(agent.root) == before
    roll_back(agent, undo)
    assert snapshot(agent.root) == after
    assert agent.api.ok("GET", f"{agent.workspace}/checkpoints")["items"][-1]["name"] == "Before the turn"


def test_a_checkpoint_belongs_to_its_workspace(agent, owner):
    other = owner.session()
    assert (
        owner.request("POST", f"{other.workspace}/checkpoints/{checkpoint(agent)}/restore").status_code == 404
    )


def test_unchanged_files_are_stored_once(agent, store):
    (agent.root / "large").write_bytes(os.urandom(LARGE))
    for number in range(3):
        agent.write("small", str(number))
        checkpoint(agent)
    assert stored_bytes(store) < 1.02 * LARGE


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_every_version_and_every_checkpoint_of_a_random_history_is_restored(agent, workspace, seed):
    chance = random.Random(seed)
    versions = {}
    checkpoints = {}

    def path():
        return "/".join(chance.choices("abc", k=chance.randint(1, 3)))

    def link():
        if not os.path.lexists(place := agent.root / chance.choice("abc")):
            place.symlink_to("nowhere")

    steps = [
        *[lambda: agent.raw("PUT", path(), content=chance.randbytes(chance.choice([0, 9, 99, 300_000])))] * 3,
        lambda: agent.post("write_file", path=path(), content=f"text {chance.random()}\n", mode="append"),
        lambda: agent.post("edit_file", path=path(), old_text="text", new_text="new", replace_all=True),
        lambda: agent.post("create_directory", path=path()),
        lambda: agent.post("delete_file", path=path(), recursive=True),
        lambda: agent.post("move_file", source=path(), destination=path(), overwrite=True),
        lambda: agent.post("copy_file", source=path(), destination=path(), overwrite=True),
        lambda: agent.post("restore_file", path=path()),
    ]
    for number in range(150):
        assert chance.choice(steps)().status_code < 500
        for name, content in snapshot(agent.root).items():
            if isinstance(content, bytes) and (name, content) not in versions:
                versions[name, content] = agent.call("file_history", path=name, limit=500)["changes"]
                versions[name, content] = next(
                    c["version"] for c in versions[name, content] if c["path"] == name
                )
        if number % 15 == 0:
            assert unrecorded(workspace) == []
            link()
            reconcile(workspace)
            checkpoints[checkpoint(agent)] = snapshot(agent.root)
    assert len(versions) > 20
    for mark in chance.sample(sorted(checkpoints), len(checkpoints)):
        roll_back(agent, mark)
        assert snapshot(agent.root) == checkpoints[mark]
    for (name, content), version in versions.items():
        for top in set(os.listdir(agent.root)) - {"Notes"}:
            agent.call("delete_file", path=top, recursive=True)
        agent.call("restore_file", path=name, version=version)
        assert (agent.root / name).read_bytes() == content
    assert unrecorded(workspace) == []


def test_other_programs_changes_are_recorded_once(owner, store):
    agent = owner.session(case_id=owner.case()["id"])
    workspace = owners_workspace(store, agent.session["workspace_id"])
    agent.write("ours.txt", "x")
    assert reconcile(workspace) == []
    (agent.root / "ours.txt").unlink()
    (agent.root / "theirs.txt").write_text("y")
    assert [change.path for change in reconcile(workspace)] == ["ours.txt", "theirs.txt"]
    assert reconcile(workspace) == []
    assert agent.call("file_history")["changes"][0].items() >= {"action": "outside", "user": None}.items()
