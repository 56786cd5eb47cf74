"""Another program renames a folder at every step of a change in it. No file is lost from sight."""

import itertools
from contextlib import suppress

import pytest

from carrel import disk
from carrel.errors import CarrelError
from tests.change import test_outside_programs as outside
from tests.history.test_atomicity import kill_at_the_commit
from tests.support.api import snapshot

CHANGES = {
    "write": outside.tool("write_file", path="d/b.txt", content="by Carrel"),
    "move over": outside.CHANGES["move over"],
    "batch": outside.CHANGES["batch"],
    "undo": outside.CHANGES["undo"],
}


def rename_the_folder(root, deed, path):
    (root / "d").rename(root / "renamed")
    if deed == "rename and make anew":
        (root / "d").mkdir()


def prepared(owner, store, change):
    agent, workspace, _ = outside.prepared(owner, store, "write")
    return agent, CHANGES[change](workspace, agent)


def shown_contents(root):
    return {content for path, content in snapshot(root).items() if disk.TEMPORARY_PREFIX not in path}


@pytest.mark.parametrize("deed", ["rename", "rename and make anew"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_each_file_is_on_disk_or_in_history(owner, store, monkeypatch, change, deed):
    monkeypatch.setattr(outside, "act", rename_the_folder)
    for number in itertools.count(1):
        agent, make = prepared(owner, store, change)
        before, is_made = shown_contents(agent.root), False
        with monkeypatch.context() as patch, suppress(CarrelError):
            outsider = outside.Outsider(patch, agent.root, number, deed, "d")
            make()
            is_made = True
        for content in before - shown_contents(agent.root):
            assert is_made, (number, content)
            assert outside.is_on_disk_or_in_history(agent, content), (number, content)
        if not is_made:
            assert not [path for path in snapshot(agent.root) if disk.TEMPORARY_PREFIX in path], number
        if not outsider.has_acted:
            break
    assert number > 3


@pytest.mark.parametrize("tool", ["delete_file", "write_file"])
def test_a_file_comes_back_in_a_folder_that_was_renamed_after_a_kill(owner, store, monkeypatch, tool):
    agent, workspace, _ = outside.prepared(owner, store, "write")
    (agent.root / "d/b.txt").write_text("the only copy")
    arguments = {"content": "by Carrel"} if tool == "write_file" else {}
    kill_at_the_commit(monkeypatch, outside.tool(tool, path="d/b.txt", **arguments)(workspace, agent))
    (agent.root / "d").rename(agent.root / "renamed")
    agent.call("list_files")
    assert snapshot(agent.root / "renamed") == {"b.txt": b"the only copy", "c.txt": b"first of d/c.txt\n"}
