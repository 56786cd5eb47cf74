"""change_files. Its steps under a fault or a kill are in tests/history/test_atomicity.py."""

import json
import os
import random

import pytest

from carrel.history.outside_changes import unrecorded
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.history import last_change, numbered, refused_undo, undo

TOOL_OF = {
    "write": "write_file",
    "edit": "edit_file",
    "move": "move_file",
    "copy": "copy_file",
    "delete": "delete_file",
    "mkdir": "create_directory",
}


def write(path, content, **options):
    return {"action": "write", "path": path, "content": content, **options}


def edit(path, old_text, new_text, **options):
    return {"action": "edit", "path": path, "old_text": old_text, "new_text": new_text, **options}


def move(source, destination, **options):
    return {"action": "move", "source": source, "destination": destination, **options}


def delete(path):
    return {"action": "delete", "path": path, "recursive": True}


def test_later_changes_see_earlier_ones_and_the_text_is_a_line_for_each(agent):
    agent.write("d/old.txt", "one two\n")
    changes = [
        move("d", "e"),
        edit("e/old.txt", "one", "1"),
        edit("e/old.txt", " two", ""),
        write("e/old.txt", "more\n", mode="append"),
        {"action": "copy", "source": "e/old.txt", "destination": "copy.txt"},
        delete("e/old.txt"),
        write("e/old.txt", ""),
        {"action": "mkdir", "path": "d"},
    ]
    *lines, last = agent.post("change_files", {"Accept": "text/plain"}, changes=changes).text.splitlines()
    assert snapshot(agent.root) == {
        "Notes": None,
        "d": None,
        "e": None,
        "e/old.txt": b"",
        "copy.txt": b"1\nmore\n",
    }
    verbs = ["Moved", "Edited", "Edited", "Updated", "Copied", "Deleted", "Created", "Created"]
    assert [line.split()[0] for line in lines] == verbs
    assert f'restore_file(path=".", change_id={last_change(agent)})' in last


def test_the_text_keeps_what_a_single_edit_would_warn_of(agent):
    (agent.root / "fee.txt").write_bytes("Fee £5, café".encode("cp1252"))
    text = agent.post("change_files", {"Accept": "text/plain"}, changes=[edit("fee.txt", "Fee", "Fée")]).text
    assert "which is a guess" in text


def test_a_batch_is_one_entry_which_a_model_takes_back_and_later_work_stays(agent):
    agent.write("a.txt", numbered(20))
    agent.write("b.txt", "b")
    earlier = agent.call("file_history")["changes"]
    made = agent.call(
        "change_files", changes=[write("x/n.txt", "n"), edit("a.txt", "line 2\n", ""), move("b.txt", "c.txt")]
    )
    entry, *rest = agent.call("file_history")["changes"]
    assert rest == earlier
    assert agent.api.ok("GET", f"{agent.workspace}/history")["items"] == [entry, *rest]
    assert (entry["id"], entry["action"]) == (made["change_id"], "batch")
    assert entry["paths"] == ["c.txt", "x/n.txt", "a.txt"]
    assert [each["action"] for each in agent.call("file_history", path="c.txt")["changes"]] == [
        "move",
        "write",
    ]

    agent.call("edit_file", path="a.txt", old_text="line 19", new_text="later")
    agent.call("restore_file", path=".", change_id=made["change_id"])
    wanted = numbered(20).replace("line 19", "later").encode()
    assert snapshot(agent.root) == {"Notes": None, "a.txt": wanted, "b.txt": b"b"}


def test_one_files_part_of_a_batch_is_taken_back_through_its_renames(agent):
    agent.write("a.txt", "one")
    changes = [
        edit("a.txt", "one", "two"),
        move("a.txt", "b.txt"),
        edit("b.txt", "two", "3"),
        write("c", "c"),
    ]
    agent.call("change_files", changes=changes)
    agent.call("restore_file", path="b.txt")
    assert snapshot(agent.root) == {"Notes": None, "a.txt": b"one", "c": b"c"}


def test_later_work_in_the_way_keeps_all_of_a_batch(agent):
    made = agent.call("change_files", changes=[write("a", "a"), write("b", "b")])
    agent.write("b", "theirs")
    assert refused_undo(agent, made["change_id"])["code"] == "later_changes"


@pytest.mark.settings(max_workspace_bytes=1000)
@pytest.mark.parametrize(
    ("change", "code"),
    [
        (edit("b.txt", "one", "again"), "no_match"),
        (edit("a.txt", "two", ""), "not_found"),
        (edit("b.txt", "two", "", expected_version="0"), "version_conflict"),
        (write("../out", ""), "outside_workspace"),
        (write("big", "x" * 998), "quota_exceeded"),
        (edit("b.txt", "two", None), "invalid_argument"),
        (delete("b.txt") | {"expected_version": "0"}, "invalid_argument"),
        ({"action": "rename"}, "invalid_argument"),
        ({"action": ["write"]}, "invalid_argument"),
        ("write", "invalid_argument"),
    ],
)
def test_an_error_names_the_change_and_nothing_is_changed(agent, change, code):
    agent.write("a.txt", "one")
    last = last_change(agent)
    changes = [edit("a.txt", "one", "two"), move("a.txt", "b.txt"), change, write("z", "")]
    problem = agent.refused("change_files", changes=changes)
    assert (problem["code"], problem["index"]) == (code, 2)
    assert problem["detail"].startswith("Change 3 of 4")
    assert last_change(agent) == last


@pytest.mark.settings(max_batch_changes=3)
def test_a_batch_has_from_one_change_to_the_limit(agent):
    changes = [write(str(number), "") for number in range(4)]
    assert agent.refused("change_files", changes=changes)["code"] == "too_large"
    for bad in ([], None, "[{", {"action": "mkdir"}):
        assert agent.refused("change_files", changes=bad)["code"] == "invalid_argument"
    assert (
        agent.with_token(read_only=True).refused("change_files", changes=changes[:3])["code"] == "read_only"
    )
    assert len(agent.call("change_files", changes=json.dumps(changes[:3]))["results"]) == 3


def test_other_actions_arguments_may_come_empty_or_at_their_defaults(agent):
    unused = {"source": "", "old_text": None, "replace_all": False, "mode": "overwrite"}
    made = agent.call("change_files", changes=[{"action": "mkdir", "path": "Notes", **unused}])
    assert made == {"results": [{"action": "mkdir", "path": "Notes", "created": False}], "change_id": None}


def test_each_edit_of_a_file_may_name_the_version_that_was_read(agent):
    version = agent.write("a.txt", "a b")["version"]
    changes = [edit("a.txt", word, word.upper(), expected_version=version) for word in "ab"]
    agent.call("change_files", changes=changes)
    assert agent.read("a.txt") == "A B"
    assert agent.refused("change_files", changes=changes)["code"] == "version_conflict"


@pytest.mark.settings(max_result_chars=1000)
def test_the_diffs_share_the_room_of_one_result(agent):
    agent.write("a.txt", numbered(50))
    changes = [edit("a.txt", f"line {number}\n", "x\n") for number in range(1, 50)]
    results = agent.call("change_files", changes=changes)["results"]
    assert 500 < sum(len(each["diff"] + each["short_diff"]) for each in results) <= 1000
    assert all(each["truncated"] != bool(each["diff"]) for each in results)


def some_change(chance):
    def path():
        return "/".join(chance.choices(["a", "b", "Notes", "n.md"], k=chance.choice([1, 1, 2, 2, 3])))

    text = f"x {chance.random()}\n"
    return chance.choice(
        [
            write(path(), text),
            write(path(), text, mode="append"),
            edit(path(), "x", "x y", replace_all=True),
            move(path(), path(), overwrite=True),
            move(path(), path(), overwrite=True),
            move(path(), path(), overwrite=True) | {"action": "copy"},
            delete(path()),
            {"action": "mkdir", "path": path()},
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("BATCH_SEEDS", "3"))))
def test_a_random_batch_does_what_single_calls_do_and_one_undo_takes_it_back(owner, store, seed):
    chance, single, batched = random.Random(seed), owner.session(), owner.session()
    for _ in range(8):
        before, changes, results = snapshot(batched.root), [], []
        while len(changes) < 7:
            arguments = dict(change := some_change(chance))
            response = single.post(TOOL_OF[arguments.pop("action")], **arguments)
            if response.is_success:
                changes.append(change)
                results.append({"action": change["action"], **response.json()})
        assert batched.refused("change_files", changes=[*changes, delete("none")])["index"] == len(changes)
        made = batched.call("change_files", changes=changes)
        assert made["results"] == results
        assert snapshot(batched.root) == snapshot(single.root)
        if "detail" not in undo(batched, made["change_id"]):
            assert snapshot(batched.root) == before, changes
            undo(batched, last_change(batched))
        assert snapshot(batched.root) == snapshot(single.root), changes
    assert unrecorded(owners_workspace(store, batched.session["workspace_id"])) == []


@pytest.mark.parametrize(
    "steps",
    [
        ["write new", "move new b"],
        ["move a b", "move b c"],
        ["move a b", "delete b"],
        ["move a t", "move d/x a", "move t d/x"],
        ["move d e", "write e/x", "move e f"],
    ],
    ids=", ".join,
)
def test_a_batch_with_moves_that_was_taken_back_leaves_nothing_to_take_back(agent, steps):
    agent.write("a", "one")
    agent.write("d/x", "two")
    before, changes = snapshot(agent.root), []
    for action, *paths in map(str.split, steps):
        names = {"move": ("source", "destination"), "write": ("path", "content"), "delete": ("path",)}[action]
        changes.append({"action": action, **dict(zip(names, [*paths, "three"], strict=False))})
    change_id = agent.call("change_files", changes=changes)["change_id"]
    assert agent.call("restore_file", path=".", change_id=change_id)["changes"]
    assert agent.call("restore_file", path=".", change_id=change_id)["changes"] == []
    assert snapshot(agent.root) == before


def test_a_write_that_is_told_not_to_overwrite_does_not(agent):
    agent.write("a.txt", "old")
    guarded = write("a.txt", "new", overwrite=False)
    assert agent.refused("change_files", changes=[guarded])["code"] == "already_exists"
    changes = [guarded | {"path": "b.txt"}, write("b.txt", "b", overwrite=True), guarded | {"mode": "append"}]
    agent.call("change_files", changes=changes)
    assert (agent.read("a.txt"), agent.read("b.txt")) == ("oldnew", "b")


def test_the_version_that_was_read_follows_the_file_and_not_its_name(agent):
    version = agent.write("d/a.txt", "a b c")["version"]
    agent.write("other.txt", "someone else's")
    swapped = [
        edit("d/a.txt", "a", "A", expected_version=version),
        move("d/a.txt", "old.txt"),
        move("other.txt", "d/a.txt"),
        write("d/a.txt", "", expected_version=version),
    ]
    assert agent.refused("change_files", changes=swapped)["code"] == "version_conflict"
    changes = [
        edit("d/a.txt", "a", "A"),
        edit("./d/a.txt", "b", "B", expected_version=version),
        move("d", "e"),
        edit("e/a.txt", "c", "C", expected_version=version),
    ]
    agent.call("change_files", changes=changes)
    assert agent.read("e/a.txt") == "A B C"


def test_the_rest_of_a_batch_can_be_taken_back_after_a_part(agent):
    before = snapshot(agent.root)
    changes = [write("a.txt", "a"), move("a.txt", "final/a.txt"), write("b.txt", "b")]
    change_id = agent.call("change_files", changes=changes)["change_id"]
    agent.call("restore_file", path="final/a.txt", change_id=change_id)
    undo(agent, change_id)
    assert snapshot(agent.root) == before


@pytest.mark.parametrize(
    "guard",
    [
        {"overwrite": False, "mode": "overwrite"},
        {"overwrite": 0},
        {"overwrite": "false", "mode": "overwrite"},
        {"overwrite": True, "mode": "create"},
    ],
)
def test_of_two_arguments_the_one_that_keeps_the_file_wins(agent, guard):
    agent.call("change_files", changes=[write("a.txt", "old", **guard)])
    problem = agent.refused("change_files", changes=[write("a.txt", "new", **guard)])
    assert problem["code"] == "already_exists"
    assert ("overwrite=true" in problem["hint"]) == (guard["overwrite"] is not True)


@pytest.mark.parametrize("action", ["move", "copy"])
def test_a_mode_does_not_make_a_move_or_copy_overwrite(agent, action):
    agent.write("a.txt", "a")
    agent.write("b.txt", "b")
    for given in ({"mode": "overwrite", "overwrite": False}, {"mode": "create", "overwrite": True}):
        change = {"action": action, "source": "a.txt", "destination": "b.txt", **given}
        assert agent.refused("change_files", changes=[change])["status"] in (409, 422)
