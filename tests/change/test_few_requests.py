"""Calls ask the disk only what they need, since on a shared volume each question is a round trip."""

import os

from carrel import disk


def test_a_script_imports_nothing_from_a_folder_named_like_a_stand_in(agent):
    for name in ("_carrel_builtins_", "_carrel_textwrap"):
        agent.write(f"{name}/__init__.py", "raise ValueError('from the workspace')")
    code = "import textwrap\nprint(textwrap.dedent('  a'), list(enumerate('b', start=1)))"
    assert agent.call("run_script", code=code)["output"] == "a [(1, 'b')]\n"


def test_a_new_file_is_given_its_name_without_a_try_at_replacing(agent, monkeypatch):
    exchanged = []
    monkeypatch.setattr(disk, "exchange", lambda *names: exchanged.append(names))
    agent.write("new.txt", "text")
    assert exchanged == []
    assert sorted(os.listdir(agent.root)) == ["Notes", "new.txt"]


def test_a_name_that_is_taken_and_freed_again_in_the_last_instant_gets_the_new_file(agent, monkeypatch):
    rename_new = disk.rename_new

    def find_it_taken_once(*names):
        monkeypatch.setattr(disk, "rename_new", rename_new)
        raise FileExistsError

    monkeypatch.setattr(disk, "rename_new", find_it_taken_once)
    agent.write("new.txt", "text")
    assert (agent.root / "new.txt").read_text() == "text"
    assert sorted(os.listdir(agent.root)) == ["Notes", "new.txt"]


def test_a_file_that_takes_the_name_in_the_last_instant_is_kept(agent, monkeypatch):
    rename_new = disk.rename_new

    def save_first(*names):
        monkeypatch.setattr(disk, "rename_new", rename_new)
        (agent.root / "new.txt").write_text("theirs")
        rename_new(*names)

    monkeypatch.setattr(disk, "rename_new", save_first)
    agent.write("new.txt", "ours")
    assert (agent.root / "new.txt").read_text() == "ours"
    assert sorted(os.listdir(agent.root)) == ["Notes", "new.txt"]
    last = agent.api.ok("GET", f"{agent.workspace}/history?page_size=1")["items"][0]
    agent.api.ok("POST", f"{agent.workspace}/history/{last['id']}/undo", {})
    assert (agent.root / "new.txt").read_text() == "theirs"
