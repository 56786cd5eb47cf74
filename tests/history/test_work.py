"""A session's work is what still stands of its changes. A and B are two sessions of one case."""

import os
import shutil

import pytest

from carrel.history.outside_changes import reconcile, unrecorded
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.git import git
from tests.support.history import checkpoint, last_change, numbered, roll_back, undo

TEXT = numbered(30)


@pytest.fixture
def a(pair):
    return pair[0]


@pytest.fixture
def b(pair):
    return pair[1]


@pytest.fixture
def scan(store, a):
    """What a connected listener makes the server do."""
    return lambda: reconcile(owners_workspace(store, a.session["workspace_id"]))


def take_back(agent, mark, **options):
    return roll_back(agent, mark, session_id=agent.id, **options)


def try_to_take_back(agent, mark, **options):
    url = f"{agent.workspace}/checkpoints/{mark}/restore"
    return agent.api.request("POST", url, json={"session_id": agent.id, **options}).json()


def edit(agent, path, old, new):
    agent.call("edit_file", path=path, old_text=f"{old}\n", new_text=f"{new}\n")
    return last_change(agent)


def move(agent, source, destination):
    agent.call("move_file", source=source, destination=destination)
    return last_change(agent)


@pytest.mark.parametrize("way", ["undo", "its own restore_file", "version", "checkpoint"])
def test_a_delete_that_was_taken_back_is_no_longer_work(a, b, way):
    version = b.write("f.txt", "first")["version"]
    mark = checkpoint(a)
    a.call("delete_file", path="f.txt")
    {
        "undo": lambda: undo(a, last_change(a)),
        "its own restore_file": lambda: a.call("restore_file", path="f.txt"),
        "version": lambda: b.call("restore_file", path="f.txt", version=version),
        "checkpoint": lambda: roll_back(a, mark),
    }[way]()
    b.write("f.txt", "B's edit")
    assert take_back(a, mark, force=True)["differences"] == []
    assert a.read("f.txt") == "B's edit"


def test_an_edit_is_work_again_once_its_undo_is_taken_back(a, b):
    b.write("f.txt", TEXT)
    mark = checkpoint(a)
    mine = edit(a, "f.txt", "line 2", "A")
    edit(b, "f.txt", "line 28", "B")
    undo(a, mine)
    undone = last_change(a)
    edit(b, "f.txt", "line 15", "B again")
    assert take_back(a, mark, dry_run=True)["differences"] == []
    undo(a, undone)
    take_back(a, mark)
    assert a.read("f.txt") == TEXT.replace("line 28", "B").replace("line 15", "B again")


def test_an_undo_of_anothers_change_is_work_for_as_long_as_it_holds(a, b):
    a.write("f.txt", "kept")
    mark = checkpoint(a)
    a.call("delete_file", path="f.txt")
    b.call("restore_file", path="f.txt")
    assert take_back(b, mark)["differences"] == [{"path": "f.txt", "change": "deleted"}]
    assert take_back(b, mark)["differences"] == []
    assert take_back(a, mark)["differences"] == [{"path": "f.txt", "change": "added"}]


@pytest.mark.parametrize("by_itself", [True, False])
@pytest.mark.parametrize("whole", ["the session's work", "the rename"])
def test_the_rest_of_a_renamed_folder_joins_the_file_that_went_back_before(a, b, by_itself, whole):
    for path in ("d/a.txt", "d/sub/b.txt", "d/sub/c.txt"):
        b.write(path, path)
    mark, before = checkpoint(a), snapshot(a.root)
    renamed = move(a, "d", "e")
    (a if by_itself else b).call("restore_file", path="e/sub/b.txt")
    b.write("d/sub/b.txt", "B's edit")
    if whole == "the rename":
        undo(a, renamed)
        assert undo(a, renamed)["changes"] == []
    else:
        take_back(a, mark)
    assert snapshot(a.root) == before | {"d/sub/b.txt": b"B's edit"}
    assert take_back(a, mark)["differences"] == []


def test_a_name_that_a_file_had_only_for_a_while_is_not_in_the_way(a, b):
    b.write("draft.txt", "text")
    mark, before = checkpoint(a), snapshot(a.root)
    move(a, "draft.txt", "tmp")
    move(a, "tmp", "final.txt")
    b.write("tmp", "B")
    take_back(a, mark)
    assert snapshot(a.root) == before | {"tmp": b"B"}


@pytest.mark.parametrize("inside", ["", "/f.txt"], ids=["files", "folders"])
def test_a_swap_is_taken_back_and_done_again(a, b, store, inside):
    b.write(f"one{inside}", "1")
    b.write(f"two{inside}", "2")
    mark, before = checkpoint(a), snapshot(a.root)
    for source, destination in (("one", "tmp"), ("two", "one"), ("tmp", "two")):
        move(a, source, destination)
    a.write(f"two{inside}", "edited")
    after = snapshot(a.root)
    take_back(a, mark)
    assert snapshot(a.root) == before
    undo(a, last_change(a))
    assert snapshot(a.root) == after
    assert unrecorded(owners_workspace(store, a.session["workspace_id"])) == []


def test_a_folder_that_others_have_filled_stays_and_is_no_conflict(a, b):
    mark = checkpoint(a)
    a.call("create_directory", path="d")
    b.write("d/b.txt", "B")
    assert take_back(a, mark, force=True)["differences"] == []
    assert a.read("d/b.txt") == "B"


def test_skip_conflicts_leaves_alone_what_others_built_on_and_does_the_rest(a, b):
    for path in ("clash.txt", "old.txt", "merged.txt", "gone.txt"):
        b.write(path, TEXT)
    mark = checkpoint(a)
    edit(a, "clash.txt", "line 2", "A")
    move(a, "clash.txt", "renamed.txt")
    edit(b, "renamed.txt", "A", "B")
    edit(a, "merged.txt", "line 2", "A")
    edit(b, "merged.txt", "line 28", "B")
    a.call("delete_file", path="gone.txt")
    b.write("gone.txt", "B's own")
    a.write("new.txt", "A")
    a.call("delete_file", path="old.txt")
    before = snapshot(a.root)
    refused = try_to_take_back(a, mark)
    assert {each["path"] for each in refused["conflicts"]} == {"gone.txt", "renamed.txt"}
    planned = take_back(a, mark, skip_conflicts=True, dry_run=True)
    assert snapshot(a.root) == before
    done = take_back(a, mark, skip_conflicts=True)
    assert [each["path"] for each in done["skipped"]] == ["gone.txt", "renamed.txt"]
    assert (done["skipped"], done["differences"]) == (planned["skipped"], planned["differences"])
    del before["new.txt"]
    assert snapshot(a.root) == before | {
        "old.txt": TEXT.encode(),
        "merged.txt": TEXT.replace("line 28", "B").encode(),
    }
    again = take_back(a, mark, skip_conflicts=True)
    assert (again["differences"], again["skipped"]) == ([], done["skipped"])
    assert "nothing to take back" not in again["detail"]


def test_skip_conflicts_also_leaves_what_a_skipped_file_is_in_the_way_of(a, b):
    b.write("f.txt", "the original")
    mark = checkpoint(a)
    move(a, "f.txt", "backup.txt")
    a.write("f.txt", "A")
    b.write("f.txt", "B")
    done = take_back(a, mark, skip_conflicts=True)
    assert [each["path"] for each in done["skipped"]] == ["backup.txt", "f.txt"]
    assert (a.read("f.txt"), a.read("backup.txt")) == ("B", "the original")


@pytest.mark.parametrize("options", [{"force": True}, {"session_id": None}])
def test_skip_conflicts_is_refused_beside_what_would_replace_later_work(a, options):
    mark = checkpoint(a)
    a.write("f.txt", "A")
    problem = try_to_take_back(a, mark, skip_conflicts=True, **options)
    assert (problem["code"], problem["argument"]) == ("invalid_argument", "skip_conflicts")
    assert a.read("f.txt") == "A"


@pytest.mark.parametrize("scans", ["away and back", "away only", "none"])
def test_a_turn_is_taken_back_after_a_checkout_of_another_branch_and_back(a, scan, scans):
    def run(*arguments):
        done = git(a.root, "-c", "user.name=A", "-c", "user.email=a@example.test", *arguments)
        assert done.returncode == 0, done.stderr

    def files():
        return {
            path: data for path, data in snapshot(a.root).items() if data and not path.startswith(".git/")
        }

    for path in ("edited.txt", "deleted.txt", "moved/f.txt", "only here/edited.txt"):
        a.write(path, TEXT + path)
    run("init", "-b", "other")
    run("add", "--", ".", ":!only here")
    run("commit", "-m", "Before")
    run("checkout", "-b", "work")
    scan()
    mark, before = checkpoint(a), files()
    edit(a, "edited.txt", "line 2", "A")
    edit(a, "only here/edited.txt", "line 2", "A")
    a.call("delete_file", path="deleted.txt")
    move(a, "moved", "elsewhere")
    a.write("new/new.txt", "A")
    run("add", ".")
    run("commit", "-m", "The turn")
    run("checkout", "other")
    if scans != "none":
        scan()
    run("checkout", "work")
    if scans == "away and back":
        scan()
    take_back(a, mark)
    assert files() == before
    assert not (a.root / "new").exists()


def test_a_file_that_an_editor_saved_by_deleting_it_first_is_still_that_file(a, scan):
    a.write("f.txt", TEXT)
    mark = checkpoint(a)
    edit(a, "f.txt", "line 2", "A")
    text = a.read("f.txt")
    os.unlink(a.root / "f.txt")
    scan()
    (a.root / "f.txt").write_text(text.replace("line 28", "outside"))
    scan()
    take_back(a, mark)
    assert a.read("f.txt") == TEXT.replace("line 28", "outside")


def test_restoring_a_deleted_file_leaves_its_look_alike(agent):
    agent.raw("PUT", "a - b", content=b"hyphen")
    agent.raw("PUT", "a – b", content=b"dash")
    agent.raw("DELETE", "a - b")
    agent.call("restore_file", path="a - b")
    assert snapshot(agent.root) == {"Notes": None, "a - b": b"hyphen", "a – b": b"dash"}


def test_a_forced_undo_returns_a_file_to_where_its_folder_was_before_the_sessions_move(a, b):
    b.write("d/f.txt", "first")
    mark = checkpoint(a)
    a.call("delete_file", path="d/f.txt")
    move(a, "d", "e")
    b.call("delete_file", path="e")
    assert take_back(a, mark, force=True)["differences"] == [{"path": "d/f.txt", "change": "added"}]
    assert take_back(a, mark, force=True)["differences"] == []


@pytest.mark.parametrize("on_the_other_branch", ["a folder", "B's file"])
def test_a_turns_file_is_known_again_after_something_else_had_its_name(a, b, scan, on_the_other_branch):
    mark = checkpoint(a)
    a.write("n", "A")
    (a.root / "n").unlink()
    if on_the_other_branch == "a folder":
        (a.root / "n").mkdir()
        scan()
        (a.root / "n").rmdir()
    else:
        scan()
        b.write("n", "B")
    (a.root / "n").write_text("A")
    scan()
    assert take_back(a, mark)["differences"] == [{"path": "n", "change": "deleted"}]


def test_a_file_that_became_a_folder_returns_after_a_checkout_and_back(a, b, scan):
    b.write("f", "file")
    mark, before = checkpoint(a), snapshot(a.root)
    a.call("delete_file", path="f")
    a.write("f/x", "A")
    shutil.rmtree(a.root / "f")
    (a.root / "f").write_text("file")
    scan()
    (a.root / "f").unlink()
    (a.root / "f").mkdir()
    (a.root / "f/x").write_text("A")
    scan()
    take_back(a, mark)
    assert snapshot(a.root) == before


def test_a_second_forced_take_back_has_nothing_to_do(a, b):
    b.write("f", "base")
    b.write("g", "B")
    mark = checkpoint(a)
    a.write("f", "A")
    b.call("move_file", source="g", destination="f", overwrite=True)
    a.call("delete_file", path="f")
    take_back(a, mark, force=True)
    assert (take_back(a, mark, force=True)["differences"], a.read("f")) == ([], "base")


def test_another_files_version_at_a_deleted_path_is_later_work(a, b):
    b.write("f", "f")
    version = b.write("g", "g")["version"]
    mark = checkpoint(a)
    a.call("delete_file", path="f")
    b.call("restore_file", path="f", version=version)
    assert try_to_take_back(a, mark)["code"] == "later_changes"


def test_a_narrow_token_takes_its_own_swap_back(a):
    a.write("one", "1")
    a.write("two", "2")
    mark, before = checkpoint(a), snapshot(a.root)
    narrow = a.with_token(write=["one", "two", "tmp"])
    for source, destination in (("one", "tmp"), ("two", "one"), ("tmp", "two")):
        move(narrow, source, destination)
    take_back(narrow, mark)
    assert snapshot(a.root) == before
