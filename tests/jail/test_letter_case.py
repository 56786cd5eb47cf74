"""A volume that ignores case. Where the temporary folder's does not, the system calls are made to."""

import os

import pytest

from carrel import disk
from tests.support.api import snapshot
from tests.support.history import last_change, refused_undo, undo


@pytest.fixture(autouse=True)
def volume(tmp_path, monkeypatch):
    (tmp_path / "probe").touch()
    if (tmp_path / "PROBE").exists():
        return

    def stored(name, folder):
        names = () if folder is None else os.listdir(folder)
        return next((other for other in names if other.casefold() == name.casefold()), name)

    def of_one(call):
        return lambda name, *rest, **named: call(stored(name, named.get("dir_fd")), *rest, **named)

    def of_two(call):
        return lambda source, target, **named: call(
            stored(source, named.get("src_dir_fd")), stored(target, named.get("dst_dir_fd")), **named
        )

    for name in ("access", "lstat", "mkdir", "open", "readlink", "rmdir", "stat", "unlink"):
        monkeypatch.setattr(os, name, of_one(getattr(os, name)))
    for name in ("link", "rename"):
        monkeypatch.setattr(os, name, of_two(getattr(os, name)))
    monkeypatch.setattr(disk.renames, "_rename_with_flags", None)


def test_every_spelling_is_one_note_with_one_history(agent):
    agent.write("NOTES/Plan.md", "one")
    assert agent.write("notes/PLAN.MD", "two").items() >= {"path": "Notes/Plan.md", "created": False}.items()
    assert agent.read("nOtEs/plan.md") == "_Description: one_\n\ntwo"
    agent.call("delete_file", path="NOTES/plan.md")
    changes = agent.call("file_history", path="notes/plan.md")["changes"]
    assert [change["path"] for change in changes] == ["Notes/Plan.md"] * 3
    assert agent.call("restore_file", path="Notes/PLAN.md")["path"] == "Notes/Plan.md"


def test_a_scope_goes_by_the_stored_name(agent):
    agent.write("Drafts/a.txt", "x")
    narrow = agent.with_token(read=["later", "b.txt"], write=["DRAFTS", "later", "b.txt"])
    assert narrow.write("drafts/A.TXT", "y")["path"] == "Drafts/a.txt"
    agent.write("LATER/a.txt", "hidden")
    agent.write("B.txt", "hidden")
    for path in ("later/a.txt", "b.txt"):
        assert narrow.refused("read_file", path=path)["code"] == "not_found"
        assert narrow.refused("write_file", path=path, content="")["code"] == "already_exists"
        for tool in ("copy_file", "move_file"):
            problem = narrow.refused(tool, source="Drafts/a.txt", destination=path, overwrite=True)
            assert problem["code"] == "already_exists"


def test_a_draft_is_hidden_in_every_spelling(agent):
    (agent.root / f"{disk.TEMPORARY_PREFIX}1").write_text("half")
    assert agent.refused("read_file", path=f"{disk.TEMPORARY_PREFIX.upper()}1")["code"] == "not_found"


def test_a_move_changes_only_the_case_and_is_taken_back(agent):
    agent.write("docs/a.txt", "x")
    before = snapshot(agent.root)
    assert (
        agent.refused("copy_file", source="docs/a.txt", destination="docs/A.txt")["code"] == "already_exists"
    )
    moves = [("docs/a.txt", "docs/A.txt"), ("docs", "Docs")]
    changes = [{"action": "move", "source": source, "destination": to} for source, to in moves]
    failing = {"action": "delete", "path": "none"}
    assert agent.refused("change_files", changes=[*changes, failing])["code"] == "not_found"
    agent.call("change_files", changes=changes)
    assert snapshot(agent.root) == {"Notes": None, "Docs": None, "Docs/A.txt": b"x"}
    undo(agent, last_change(agent))
    assert snapshot(agent.root) == before


def test_an_undo_replaces_no_file_that_has_the_name_in_another_case(agent):
    agent.write("a.txt", "mine")
    agent.call("move_file", source="a.txt", destination="b.txt")
    move = last_change(agent)
    agent.write("A.txt", "a colleague's")
    assert refused_undo(agent, move)["status"] == 409


def test_uploads_whose_names_differ_in_case_are_both_kept(owner):
    staged = [owner.ok("POST", f"/v1/uploads?name={name}", content=b"x")["id"] for name in ("a.txt", "A.txt")]
    assert set(snapshot(owner.session(default_files=staged).root)) == {"Notes", "a.txt", "A (2).txt"}


def test_an_upload_or_a_copy_replaces_no_file_that_has_the_name_in_another_case(agent):
    agent.write("a.txt", "kept")
    agent.write("b.txt", "other")
    uploaded = agent.raw("PUT", "A.txt", content=b"other").json()
    copied = agent.refused("copy_file", source="b.txt", destination="A.txt", overwrite=True)
    assert uploaded["similar_paths"] == copied["similar_paths"] == ["a.txt"]
    assert agent.read("a.txt") == "kept"
