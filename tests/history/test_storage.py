"""What history stores grows with the change, and pruning is fair."""

import os
import random
import threading

import pytest

from carrel.change import content_writer
from carrel.history import pruner
from carrel.history.outside_changes import unrecorded
from carrel.history.retention import Retention
from tests.support.api import snapshot
from tests.support.history import checkpoint, last_change, roll_back, stored_bytes, undo

MB = 1_000_000


def noise(size, seed=0):
    """Text that compresses no further than to a half."""
    return random.Random(seed).randbytes(size // 2).hex("\n", 32).encode()


def version_is_kept(agent, path, version):
    return agent.raw("HEAD", path, params={"version": version}).is_success


@pytest.mark.parametrize("size", [0, 9 * MB])
def test_appends_store_little_and_each_version_is_kept(agent, store, monkeypatch, size):
    monkeypatch.setattr(content_writer, "_MOST_APPENDS", 25)
    content, versions = noise(size), {}
    agent.raw("PUT", "log", content=content)
    for number in range(60):
        content += (line := b"%037d\n" % number)
        versions[agent.write("log", line.decode(), mode="append")["version"]] = len(content)
        if number == 0:
            base = stored_bytes(store)
    assert stored_bytes(store) - base < (100_000 if size else 8000)
    assert agent.call("read_file", path="log", limit=1)["version"] == list(versions)[-1]
    (agent.root / "log").write_bytes(b"rotated")
    for version in list(versions)[::12]:
        assert agent.raw("GET", "log", params={"version": version}).content == content[: versions[version]]


@pytest.mark.parametrize("path", ["app.log", "Notes/log.md"])
@pytest.mark.parametrize("size", [10, MB])
def test_a_program_that_has_a_log_open_keeps_writing_to_it(agent, path, size):
    agent.write(path, "x" * size + "\n")
    start = (agent.root / path).read_bytes()
    with (agent.root / path).open("ab", buffering=0) as held:
        for _ in range(2):
            agent.write(path, "agent\n", mode="append")
            held.write(b"program\n")
    assert (agent.root / path).read_bytes() == start + b"agent\nprogram\n" * 2
    actions = [each["action"] for each in agent.call("file_history", path=path)["changes"]]
    assert actions == ["write", "outside", "write", "write"]


def test_an_append_does_not_reach_through_a_hard_link(agent, tmp_path):
    (tmp_path / "outside").write_text("theirs\n")
    os.link(tmp_path / "outside", agent.root / "inside")
    agent.write("inside", "ours\n", mode="append")
    assert ((tmp_path / "outside").read_text(), agent.read("inside")) == ("theirs\n", "theirs\nours\n")


def test_one_line_edits_of_a_large_file_store_little(agent, store):
    lines = noise(2 * MB).decode().split("\n")
    agent.write("big.txt", "\n".join(lines))
    for count, line in enumerate(lines[::1500]):
        agent.call("edit_file", path="big.txt", old_text=line, new_text="edited")
        if count == 0:
            base = stored_bytes(store)
    assert stored_bytes(store) - base < count * 40_000


def test_renaming_a_folder_stores_nothing_and_is_one_change(agent, store, workspace):
    (agent.root / "d").mkdir()
    for number in range(50):
        (agent.root / f"d/{number}").write_bytes(os.urandom(20_000))
    pruner.reconcile(workspace)
    before = last_change(agent)
    agent.call("move_file", source="d", destination="e")
    assert (stored_bytes(store), last_change(agent) - before, unrecorded(workspace)) == (0, 2, [])


def test_a_checkpoint_after_a_small_change_stores_little(agent, store):
    for number in range(3000):
        (agent.root / f"{number * 7919 % 3000}.txt").write_text("same")
    checkpoint(agent)
    first = stored_bytes(store)
    (agent.root / "1500.txt").write_text("sane")
    checkpoint(agent)
    assert stored_bytes(store) - first < first / 2


def test_history_is_pruned_by_age(agent, workspace, store, monkeypatch):
    old = agent.write("a.txt", "old")["version"]
    checkpoint(agent)
    agent.write("a.txt", "current")
    assert pruner.prune(workspace) == (0, 0, 0)
    later = pruner.now_ms() + 31 * 86_400_000
    monkeypatch.setattr(pruner, "now_ms", lambda: later)
    assert pruner.prune(workspace)[:2] == (2, 1)
    assert agent.refused("restore_file", path="a.txt", version=old)["code"] == "not_found"
    assert (unrecorded(workspace), stored_bytes(store)) == ([], 0)
    agent.write("a.txt", "next")
    agent.call("restore_file", path="a.txt")
    assert agent.read("a.txt") == "current"


@pytest.mark.settings(history_bytes=2 * MB)
def test_the_path_that_takes_most_room_loses_its_oldest_versions_first(agent, workspace, store):
    small = [agent.write("small.txt", str(number))["version"] for number in range(3)]
    agent.raw("PUT", "deleted", content=(deleted := os.urandom(300_000)))
    agent.call("delete_file", path="deleted")
    agent.write("later deleted", "x")
    agent.call("delete_file", path="later deleted")
    then, named = snapshot(agent.root), checkpoint(agent, name="Signed off")
    checkpoint(agent)
    big = [agent.raw("PUT", "big", content=os.urandom(400_000)).json()["version"] for _ in range(10)]
    pruner.prune(workspace)
    assert [version_is_kept(agent, "big", version) for version in big] == [False] * 6 + [True] * 4
    assert all(version_is_kept(agent, "small.txt", version) for version in small)
    assert stored_bytes(store) <= 2 * MB
    agent.call("restore_file", path="deleted")
    assert (agent.root / "deleted").read_bytes() == deleted
    roll_back(agent, named)
    assert snapshot(agent.root) == then


@pytest.mark.settings(history_bytes=MB)
def test_the_newest_checkpoint_and_delete_go_only_when_the_operator_says(agent, workspace, store, carrel):
    small = agent.write("small.txt", "one")["version"]
    agent.write("small.txt", "two")
    agent.raw("PUT", "large", content=os.urandom(2 * MB))
    checkpoint(agent)
    agent.call("delete_file", path="large")
    assert pruner.prune(workspace) == (0, 0, 0)
    assert version_is_kept(agent, "small.txt", small)
    assert carrel("prune", "--keep", "lots").returncode == 2
    done = carrel("prune", "--keep", "100KB")
    assert (done.returncode, workspace.id in done.stdout) == (0, True), done.stderr
    assert stored_bytes(store) < 100_000
    assert agent.refused("restore_file", path="large")["code"] == "not_found"


@pytest.mark.settings(history_bytes=1_300_000)
def test_the_used_part_of_a_pack_survives_and_the_rest_is_freed(agent, workspace, store):
    (agent.root / "stays").write_bytes(stays := os.urandom(MB))
    (agent.root / "goes").write_bytes(os.urandom(MB))
    checkpoint(agent)
    (agent.root / "goes").unlink()
    mark = checkpoint(agent)
    assert pruner.prune(workspace).checkpoints == 1
    assert stored_bytes(store) < 1.1 * MB
    assert agent.raw("GET", "stays", params={"checkpoint": mark}).content == stays


@pytest.mark.settings(history_bytes=MB, lock_seconds=2)
def test_pruning_holds_no_lock_while_it_chooses_and_spares_what_is_used_meanwhile(
    agent, workspace, monkeypatch
):
    contents = [os.urandom(600_000) for _ in range(3)]
    for content in contents:
        agent.raw("PUT", "big", content=content)
    (agent.root / "copy").write_bytes(contents[0])
    choose = Retention.choose

    def and_someone_writes(*arguments):
        doomed = choose(*arguments)
        writer = threading.Thread(target=agent.write, args=("copy", "replaced"))
        writer.start()
        writer.join()
        return doomed

    monkeypatch.setattr(Retention, "choose", and_someone_writes)
    assert pruner.prune(workspace).bytes >= 600_000
    assert agent.read("copy") == "replaced"
    undo(agent, last_change(agent))
    assert (agent.root / "copy").read_bytes() == contents[0]
