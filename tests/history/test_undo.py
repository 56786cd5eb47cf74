"""Taking a change back reverses that change and nothing else. A and B are two sessions of one case."""

import os
import random
import shutil

import pytest

from carrel.history.outside_changes import reconcile, unrecorded
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.history import checkpoint, last_change, numbered, refused_undo, roll_back, undo

TEXT = numbered(30)


def edit(agent, path, old, new):
    agent.call("edit_file", path=path, old_text=f"{old}\n", new_text=f"{new}\n")
    return last_change(agent)


def move(agent, source, destination, **options):
    agent.call("move_file", source=source, destination=destination, **options)
    return last_change(agent)


def scan(store, agent):
    return reconcile(owners_workspace(store, agent.session["workspace_id"]))


def test_later_edits_to_other_lines_stay(pair):
    a, b = pair
    a.write("f.txt", TEXT)
    mine = edit(a, "f.txt", "line 2", "A")
    edit(b, "f.txt", "line 28", "B")
    assert undo(a, mine)["changes"] == [{"path": "f.txt", "change": "changed"}]
    assert a.read("f.txt") == TEXT.replace("line 28", "B")


@pytest.mark.parametrize("codec", ["utf-16", "utf-8-sig", "cp1252"])
def test_a_merge_keeps_the_encoding_and_the_line_ends(pair, codec):
    a, b = pair
    text = "Die Kündigung ist gemäß § 4 ungültig.\r\n" + TEXT.replace("\n", "\r\n")
    a.raw("PUT", "f.txt", content=text.encode(codec))
    mine = edit(a, "f.txt", "line 2", "A")
    edit(b, "f.txt", "line 28", "B")
    undo(a, mine)
    assert (a.root / "f.txt").read_bytes() == text.replace("line 28", "B").encode(codec)


def test_later_work_in_the_way_is_named_and_force_replaces_it_but_history_keeps_it(pair):
    a, b = pair
    a.write("f.txt", TEXT)
    mine = edit(a, "f.txt", "line 2", "A")
    theirs = edit(b, "f.txt", "A", "B")
    problem = refused_undo(a, mine)
    assert (problem["status"], problem["code"]) == (409, "later_changes")
    assert problem["conflicts"] == [
        {"path": "f.txt", "change_id": theirs, "user": "owner", "session_id": b.id}
    ]
    assert refused_undo(a, mine, dry_run=True)["code"] == "later_changes"
    undo(a, mine, force=True)
    assert a.read("f.txt") == TEXT
    a.call("restore_file", path="f.txt")
    assert a.read("f.txt") == TEXT.replace("line 2\n", "B\n")


def test_another_programs_unrecorded_edit_is_named_too(agent):
    agent.raw("PUT", "f", content=b"\0one")
    agent.raw("PUT", "f", content=b"\0two")
    (agent.root / "f").write_bytes(b"\0three")
    (conflict,) = refused_undo(agent, last_change(agent))["conflicts"]
    assert (conflict["path"], conflict["user"]) == ("f", None)


def test_a_dry_run_says_what_would_change_and_changes_nothing(agent):
    agent.write("d/a.txt", "a")
    moved = move(agent, "d", "e")
    before = snapshot(agent.root)
    planned = undo(agent, moved, dry_run=True)
    assert planned["changes"] == [
        {"path": "d/a.txt", "change": "added"},
        {"path": "e/a.txt", "change": "deleted"},
    ]
    assert (snapshot(agent.root), last_change(agent)) == (before, moved)
    assert undo(agent, moved) == planned


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "new/b.txt", "content": "b"}),
        ("write_file", {"path": "d/a.txt", "content": "more", "mode": "append"}),
        ("delete_file", {"path": "d", "recursive": True}),
        ("delete_file", {"path": "Notes"}),
        ("move_file", {"source": "d", "destination": "Notes/deep/d"}),
        ("move_file", {"source": "Notes", "destination": "Old"}),
        ("move_file", {"source": "d/a.txt", "destination": "d/n.md", "overwrite": True}),
        ("copy_file", {"source": "d", "destination": "Notes/d"}),
        ("create_directory", {"path": "x/y"}),
    ],
)
def test_an_undo_can_be_undone_and_a_second_one_has_nothing_to_do(agent, workspace, tool, arguments):
    agent.write("d/a.txt", "a\n")
    agent.write("d/n.md", "no header\n")
    before = snapshot(agent.root)
    agent.call(tool, **arguments)
    after, change = snapshot(agent.root), last_change(agent)
    undone = undo(agent, change)
    assert snapshot(agent.root) == before
    again = undo(agent, change)
    assert (again["changes"], "detail" in again, snapshot(agent.root)) == ([], True, before)
    if undone["changes"]:
        undo(agent, last_change(agent))
    assert snapshot(agent.root) == after
    assert unrecorded(workspace) == []


def test_a_deleted_folders_files_return_beside_new_ones(pair):
    a, b = pair
    for number in range(5):
        a.write(f"d/{number}.txt", str(number))
    (a.root / "d").chmod(0o700)
    a.call("delete_file", path="d", recursive=True)
    b.write("d/b.txt", "B")
    assert len(a.call("restore_file", path="d")["changes"]) == 6  # with the folder's mode
    assert snapshot(a.root / "d") == {"b.txt": b"B", **{f"{n}.txt": b"%d" % n for n in range(5)}}
    assert (a.root / "d").stat().st_mode & 0o777 == 0o700
    b.write("d/0.txt", "edited")
    a.call("restore_file", path="d")  # the delete is spent: now it is the last change below
    assert a.read("d/0.txt") == "0"


def test_a_new_file_of_the_same_name_is_in_the_way_of_a_deleted_one(pair):
    a, b = pair
    a.write("d/one.txt", "1")
    a.write("d/two.txt", "2")
    a.call("delete_file", path="d", recursive=True)
    b.write("d/two.txt", "B")
    assert [each["path"] for each in a.refused("restore_file", path="d")["conflicts"]] == ["d/two.txt"]
    a.call("restore_file", path="d", force=True)
    assert snapshot(a.root / "d") == {"one.txt": b"1", "two.txt": b"2"}


def test_folders_come_back_with_their_modes(agent):
    agent.write("d/private/a.txt", "a")
    (agent.root / "d").chmod(0o700)
    (agent.root / "d/private").chmod(0o550)
    mark = checkpoint(agent)
    for take_back in (lambda: agent.call("restore_file", path="d"), lambda: roll_back(agent, mark)):
        agent.call("delete_file", path="d", recursive=True)
        take_back()
        assert [(agent.root / path).stat().st_mode & 0o777 for path in ("d", "d/private")] == [0o700, 0o550]
    (agent.root / "d").chmod(0o755)
    roll_back(agent, mark)
    assert (agent.root / "d").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("asked", ["draft.txt", "final.txt"])
def test_restoring_either_end_of_a_move_moves_it_back(agent, asked):
    agent.write("draft.txt", "text")
    move(agent, "draft.txt", "final.txt")
    result = agent.call("restore_file", path=asked)
    assert snapshot(agent.root) == {"Notes": None, "draft.txt": b"text"}
    assert result.get("moved_to") == ("draft.txt" if asked == "final.txt" else None)


def test_taking_back_a_rename_carries_the_later_edits(pair):
    a, b = pair
    a.write("draft.md", TEXT)
    renamed = move(a, "draft.md", "Notes/final.md")
    edit(b, "Notes/final.md", "line 28", "B")
    undo(a, renamed)
    assert a.read("draft.md") == TEXT.replace("line 28", "B")
    assert os.listdir(a.root / "Notes") == []


@pytest.mark.parametrize("blocker", ["d/draft.txt", "d"])
def test_a_move_is_not_taken_back_to_a_place_that_is_taken(pair, blocker):
    a, b = pair
    a.write("d/draft.txt", "A")
    renamed = move(a, "d/draft.txt", "final.txt")
    if blocker == "d":
        b.call("delete_file", path="d")
    b.write(blocker, "B")
    assert [(each["path"], each["session_id"]) for each in refused_undo(a, renamed)["conflicts"]] == [
        (blocker, b.id)
    ]
    undo(a, renamed, force=True)
    assert a.read("d/draft.txt") == "A"


def test_a_move_that_was_moved_on_is_later_work(pair):
    a, b = pair
    a.write("one", "x")
    first = move(a, "one", "two")
    move(b, "two", "three")
    assert refused_undo(a, first)["conflicts"][0]["session_id"] == b.id


def test_a_file_that_has_been_moved_is_changed_where_it_now_is(pair):
    a, b = pair
    a.write("d/f.txt", TEXT)
    mine = edit(a, "d/f.txt", "line 2", "A")
    move(b, "d/f.txt", "d/g.txt")
    move(b, "d", "e")
    b.write("d/f.txt", "another file")
    a.call("restore_file", path="e/g.txt", change_id=mine)
    assert (a.read("e/g.txt"), a.read("d/f.txt")) == (TEXT, "another file")


def test_a_deleted_file_returns_to_its_folder_and_does_not_follow_a_namesake(pair):
    a, b = pair
    a.write("d/f.txt", "A")
    a.call("delete_file", path="d/f.txt")
    deleted = last_change(a)
    b.write("d/f.txt", "B")
    move(b, "d/f.txt", "d/g.txt")
    move(b, "d", "e")
    undo(a, deleted)
    assert snapshot(a.root / "e") == {"f.txt": b"A", "g.txt": b"B"}


def test_a_namesake_is_neither_removed_nor_moved_back(pair):
    a, b = pair
    a.write("one", "same")
    made, moved = last_change(a), move(a, "one", "two")
    b.call("delete_file", path="two")
    b.write("two", "same")
    assert refused_undo(a, moved)["code"] == "later_changes"
    assert (undo(a, made)["changes"], a.read("two")) == ([], "same")


def test_restoring_one_file_of_a_moved_folder_leaves_the_others(agent):
    agent.write("d/a.txt", "a")
    agent.write("d/b.txt", "b")
    move(agent, "d", "e")
    assert agent.call("restore_file", path="e/a.txt")["moved_to"] == "d/a.txt"
    assert (os.listdir(agent.root / "d"), os.listdir(agent.root / "e")) == (["a.txt"], ["b.txt"])


def test_taking_back_a_copy_leaves_what_was_added_to_it(pair):
    a, b = pair
    a.write("d/a.txt", "a")
    a.call("copy_file", source="d", destination="e")
    copied = last_change(a)
    b.write("e/b.txt", "B")
    undo(a, copied)
    assert os.listdir(a.root / "e") == ["b.txt"]


def test_a_new_folder_that_others_have_filled_is_not_removed(pair):
    a, b = pair
    a.call("create_directory", path="d")
    made = last_change(a)
    b.write("d/b.txt", "B")
    assert refused_undo(a, made)["conflicts"][0]["session_id"] == b.id


def test_each_file_that_another_program_added_is_a_change_of_its_own(agent, store):
    for number in range(7):
        (agent.root / f"{number}.txt").write_text("x")
    scan(store, agent)
    undo(agent, last_change(agent, "3.txt"))
    assert sorted(os.listdir(agent.root)) == ["0.txt", "1.txt", "2.txt", "4.txt", "5.txt", "6.txt", "Notes"]


def test_an_outside_edit_that_is_edited_again_is_in_the_history_and_can_be_taken_back(agent):
    agent.write("d/f.txt", TEXT)
    move(agent, "d", "e")
    (agent.root / "e/f.txt").write_text(TEXT.replace("line 10\n", "outside\n"))
    edit(agent, "e/f.txt", "line 20", "agent")
    ours, theirs, *earlier = agent.call("file_history", path="e/f.txt")["changes"]
    assert [each["action"] for each in (ours, theirs, *earlier)] == ["edit", "outside", "move", "write"]
    assert (theirs["user"], theirs["version"]) == (None, ours["previous_version"])
    undo(agent, theirs["id"])
    assert agent.read("e/f.txt") == TEXT.replace("line 20\n", "agent\n")


def test_a_template_file_is_no_outside_change_until_it_is_one(pair):
    a, _ = pair
    a.write("README.md", "more\n", mode="append")
    assert [each["action"] for each in a.call("file_history")["changes"]] == ["write"]


def test_a_version_that_was_not_kept_is_named_and_the_rest_is_restored(agent, store):
    agent.write("d/kept.txt", "kept")
    (agent.root / "d/unseen.txt").write_text("never read by Carrel")
    scan(store, agent)
    shutil.rmtree(agent.root / "d")
    result = agent.call("restore_file", path="d")
    assert [each["path"] for each in result["skipped"]] == ["d/unseen.txt"]
    assert snapshot(agent.root / "d") == {"kept.txt": b"kept"}
    assert agent.refused("restore_file", path="d/unseen.txt")["code"] == "not_found"


def test_restore_checks_its_arguments(agent):
    old = agent.write("a.txt", "one")["version"]
    agent.write("a.txt", "two")
    agent.write("b.txt", "other")
    for arguments, code in [
        ({"expected_version": old}, "version_conflict"),
        ({"change_id": last_change(agent, "b.txt")}, "not_found"),
        ({"change_id": 10**15}, "not_found"),
        ({"change_id": 1, "version": old}, "invalid_argument"),
    ]:
        assert agent.refused("restore_file", path="a.txt", **arguments)["code"] == code
    assert refused_undo(agent, 10**30)["code"] == "not_found"
    agent.call("restore_file", path="a.txt", version="", change_id="", expected_version="")
    assert agent.read("a.txt") == "one"


def test_one_sessions_work_since_a_checkpoint_is_taken_back_and_the_others_stays(pair):
    a, b = pair
    a.write("shared.txt", TEXT)
    a.write("old/gone.txt", "gone")
    a.write("victim.txt", "victim")
    mark, before = checkpoint(a), snapshot(a.root)
    edit(a, "shared.txt", "line 2", "A")
    edit(b, "shared.txt", "line 28", "B")
    move(a, "shared.txt", "new/renamed.txt")
    edit(a, "new/renamed.txt", "A", "A again")
    a.call("delete_file", path="old", recursive=True)
    a.write("victim.txt", "edited")
    a.write("scratch.txt", "1")
    move(a, "scratch.txt", "victim.txt", overwrite=True)
    b.write("new/theirs.txt", "B")
    after = snapshot(a.root)
    planned = roll_back(a, mark, session_id=a.id, dry_run=True)
    assert (snapshot(a.root), planned["undo_checkpoint_id"]) == (after, None)
    done = roll_back(a, mark, session_id=a.id)
    assert done["differences"] == planned["differences"]
    theirs = {"new": None, "new/theirs.txt": b"B", "shared.txt": TEXT.replace("line 28", "B").encode()}
    assert snapshot(a.root) == before | theirs
    roll_back(a, done["undo_checkpoint_id"])
    assert snapshot(a.root) == after


def test_a_sessions_work_is_taken_back_whole_or_not_at_all(pair, owner):
    a, b = pair
    mark = checkpoint(a)
    a.write("one.txt", "A")
    a.write("two.txt", "A")
    b.write("one.txt", "B")
    url, before = f"{a.workspace}/checkpoints/{mark}/restore", snapshot(a.root)
    assert owner.request("POST", url, json={"session_id": a.id}).json()["code"] == "later_changes"
    assert owner.request("POST", url, json={"session_id": owner.session().id}).status_code == 404
    assert (snapshot(a.root), owner.ok("GET", f"{a.workspace}/checkpoints")["total"]) == (before, 1)
    assert roll_back(a, mark, session_id=a.id, force=True)["changes"] == 2


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_sessions_work_is_taken_back_to_the_checkpoint_and_that_can_be_undone(agent, seed):
    chance = random.Random(seed)

    def path():
        return "/".join(chance.choices("abc", k=chance.randint(1, 2)))

    steps = [
        *[lambda: agent.post("write_file", path=path(), content=str(chance.random()))] * 2,
        *[lambda: agent.post("move_file", source=path(), destination=path(), overwrite=True)] * 3,
        lambda: agent.post("copy_file", source=path(), destination=path(), overwrite=True),
        lambda: agent.post("delete_file", path=path(), recursive=True),
        lambda: agent.post("create_directory", path=path()),
    ]
    for _ in range(4):
        mark, before = checkpoint(agent), snapshot(agent.root)
        for _ in range(25):
            chance.choice(steps)()
        after = snapshot(agent.root)
        if after != before:
            roll_back(agent, mark, session_id=agent.id)
            for expected in (before, after, before):
                assert snapshot(agent.root) == expected
                undo(agent, last_change(agent))


def test_a_roll_back_of_a_move_does_not_lose_track_of_the_file(pair):
    a, b = pair
    start = checkpoint(a)
    a.write("d/f", "1")
    a.write("d/f", "2")
    second, mark = last_change(a), checkpoint(a)
    move(b, "d", "e")
    roll_back(a, mark)
    undo(a, second)
    assert (a.read("d/f"), (a.root / "e").exists()) == ("1", False)
    a.write("g", "A")
    mark = checkpoint(a)
    move(b, "g", "h")
    roll_back(a, mark)
    roll_back(a, start, session_id=a.id, force=True)
    assert not (a.root / "g").exists()


def test_a_sessions_file_that_another_restored_or_saved_by_rename_is_not_overlooked(pair):
    a, b = pair
    mark = checkpoint(a)
    a.write("f", "A")
    a.call("delete_file", path="f")
    b.call("restore_file", path="f")
    assert roll_back(a, mark, session_id=a.id)["differences"] == [{"path": "f", "change": "deleted"}]
    a.write("g", "A")
    made = last_change(a)
    b.write("g.tmp", "B")
    move(b, "g.tmp", "g", overwrite=True)
    assert refused_undo(a, made)["code"] == "later_changes"


def test_an_edit_is_not_taken_back_in_a_namesake_nor_a_move_in_a_folder_of_that_name(pair):
    a, b = pair
    a.write("f", "1")
    a.write("f", "2")
    edited = last_change(a)
    b.call("delete_file", path="f")
    b.write("f", "2")
    assert refused_undo(a, edited)["code"] == "later_changes"
    moved = move(a, "f", "g")
    (a.root / "g").unlink()
    (a.root / "g").mkdir()
    assert refused_undo(a, moved)["code"] == "later_changes"


def test_force_replaces_nothing_for_content_that_is_not_kept(agent, store):
    agent.write("d/kept", "kept")
    (agent.root / "d/unseen").write_text("never read by Carrel")
    scan(store, agent)
    shutil.rmtree(agent.root / "d")
    scan(store, agent)
    agent.write("d/unseen/mine", "later work")
    assert [each["path"] for each in agent.call("restore_file", path="d", force=True)["skipped"]] == [
        "d/unseen"
    ]
    assert (agent.read("d/kept"), agent.read("d/unseen/mine")) == ("kept", "later work")


def test_an_outside_edit_is_recorded_also_when_the_same_call_moves_something(agent):
    agent.write("d/f", "1")
    mark = checkpoint(agent)
    agent.write("d/f", "2")
    move(agent, "d", "e")
    (agent.root / "e/f").write_text("outside")
    roll_back(agent, mark, session_id=agent.id, force=True)
    assert "outside" in [each["action"] for each in agent.call("file_history", path="d/f")["changes"]]


def test_a_deleted_folder_returns_after_one_of_its_files_was_rescued(pair):
    a, b = pair
    for path in ("p/a.txt", "p/b.txt", "p/q/c.txt", "p/q/d.txt"):
        a.write(path, path)
    whole = snapshot(a.root)
    a.call("delete_file", path="p", recursive=True)
    b.call("restore_file", path="p/q/c.txt")
    a.call("restore_file", path="p/q")
    assert sorted(os.listdir(a.root / "p/q")) == ["c.txt", "d.txt"]
    a.call("restore_file", path="p")
    assert snapshot(a.root) == whole
