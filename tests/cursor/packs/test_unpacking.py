"""Taking chats to another machine and back: what arrives, what a second unpack does, and undo."""

import json
import os
from pathlib import Path

import pytest

from carrel import cursor
from carrel.cursor.storage.database import StateDb
from carrel.errors import CarrelError
from tests.cursor.packs.machines import (
    CHAT,
    KV,
    SUBAGENT,
    Machine,
    actions,
    kill_unpack_at_every_step,
    same_but_for_paths,
)
from tests.cursor.stores import CHAT_DATA


@pytest.fixture
def old(tmp_path):
    machine = Machine(tmp_path / "old", "EE")
    machine.full_chat()
    return machine


@pytest.fixture
def new(tmp_path):
    return Machine(tmp_path / "new", "DD", "/home/new app")


def seen_to_keep_orders_in_rows(machine):
    machine.db.put("composerConvHeaders:another:000000", [], KV)


@pytest.mark.parametrize(
    "source", ["B", "E", *(pytest.param(name, marks=pytest.mark.slow) for name in "ACD")]
)
def test_a_chat_goes_to_each_layout_is_updated_there_and_undo_leaves_every_row(tmp_path, source):
    old = Machine(tmp_path / "old", source * 2)
    old.full_chat()
    old.pack()
    first_pack = old.file.rename(tmp_path / "first.pack")
    old.say(CHAT, "And then?")
    for layouts in ("AA", "BB", "CC", "DD", "EE", "DB"):
        new = Machine(tmp_path / layouts, layouts, "/home/app")
        before = new.dump()
        added = new.unpack(first_pack)
        between = new.dump()
        updated = new.take_from(old)
        assert (actions(added), actions(updated), updated["problems"]) == (["added"], ["updated"], [])
        assert new.app.sidebar() == [CHAT]
        assert len(new.db.get(f"composerData:{CHAT}", KV)["fullConversationHeadersOnly"]) == 6
        assert same_but_for_paths(new, old, CHAT)
        assert b'{"role":"user","content":"deep"}' in {
            value for (value,) in new.db.sql(f"SELECT value FROM {KV}")
        }
        new.undo(updated)
        assert new.dump() == between
        new.undo(added)
        assert (new.dump(), new.loose_files()) == (before, {})


def test_a_dry_run_a_repeat_and_an_older_pack_change_nothing(old, new):
    old.pack()
    before = new.files()
    assert actions(new.unpack(old.file, dry_run=True)) == ["added"]
    assert (new.files(), new.data_dir.exists()) == (before, False)
    new.unpack(old.file)
    again = new.unpack(old.file)
    assert (actions(again), again["migration_id"]) == (["unchanged"], None)
    new.say(CHAT, "Mine.")
    rows = new.dump()
    assert (actions(new.unpack(old.file)), new.dump()) == (["newer_here"], rows)


def test_a_chat_comes_back_with_its_own_paths_and_no_second_snapshot(old, new):
    new.take_from(old)
    files = old.loose_files()
    question = old.db.get(f"bubbleId:{CHAT}:z", KV)
    keys = old.rows_of(CHAT).keys()
    new.say(SUBAGENT, "On the train.")
    assert actions(old.take_from(new)) == ["updated"]
    assert old.texts(SUBAGENT)[-1] == "On the train."
    assert (old.ids(), old.loose_files(), old.rows_of(CHAT).keys()) == ([CHAT], files, keys)
    assert old.db.get(f"bubbleId:{CHAT}:z", KV) == question


def test_a_chat_continued_on_both_sides_is_kept_twice_and_never_a_third_time(old, new):
    new.take_from(old)
    old.say(CHAT, "Left.")
    new.say(CHAT, "Right.")
    mine = new.rows_of(CHAT), new.rows_of(SUBAGENT)
    (result,) = new.take_from(old)["results"]
    branch = new.read(result["new_session_id"])
    assert (result["action"], branch["name"]) == ("kept_twice", "full (from another machine)")
    assert branch["subagents"][0]["id"] != SUBAGENT
    assert (new.rows_of(CHAT), new.rows_of(SUBAGENT)) == mine

    assert sorted(actions(old.take_from(new))) == ["kept_twice", "unchanged"]
    old.say(CHAT, "Further left.")
    new.say(CHAT, "Further right.")
    for taker, giver in ((new, old), (old, new)):
        assert "updated" in actions(taker.take_from(giver))
        assert sorted(taker.texts(chat)[-1] for chat in taker.ids()) == ["Further left.", "Further right."]
    assert (old.read(CHAT)["name"], new.read(branch["id"])["name"]) == ("full", branch["name"])


def test_a_chat_that_is_kept_twice_needs_no_destination(old, new):
    new.take_from(old)
    old.say(CHAT, "Left.")
    new.say(CHAT, "Right.")
    new.pack()
    assert actions(old.unpack(new.file, destination=None)) == ["kept_twice"]
    assert len(old.app.sidebar()) == 2


def test_a_message_that_was_edited_away_on_one_side_makes_no_second_chat(old, new):
    seen_to_keep_orders_in_rows(new)
    old.say(CHAT, "First try.")
    new.take_from(old)
    with new.db.edit(f"composerData:{CHAT}", KV) as record:
        record["headerLog"].update(count=5)
    with new.db.edit(f"composerConvHeaders:{CHAT}:000001", KV) as chunk:
        chunk.pop()
    new.say(CHAT, "Second try.")
    assert actions(new.take_from(old)) == ["newer_here"]
    assert actions(old.take_from(new)) == ["updated"]
    assert old.texts(CHAT) == new.texts(CHAT)


def test_a_moved_chat_is_updated_where_it_is_and_a_deleted_one_comes_back(old, new):
    first = new.take_from(old)
    elsewhere = new.space("/home/elsewhere")
    moved = new.move(elsewhere.path, sessions=[CHAT])
    old.say(CHAT, "More.")
    assert new.take_from(old)["results"][0]["workspace"] == elsewhere.path
    assert (new.app.sidebar(), elsewhere.sidebar()) == ([], [CHAT])
    for earlier in (first, moved):
        with pytest.raises(CarrelError, match="updated some of these chats"):
            new.undo(earlier)
    new.delete(CHAT)
    assert (actions(new.take_from(old)), new.ids(new.app.path)) == (["added"], [CHAT])
    assert new.texts(CHAT) == old.texts(CHAT)


def test_undo_keeps_a_continued_chat_and_the_shared_rows_that_another_has_come_to_use(old, new):
    second = old.app.chat("second")
    report = new.take_from(old)
    new.say(second, "Went on.")
    state = old.db.get(f"composerData:{CHAT}", KV)["conversationState"]
    own = new.app.chat("own", conversationState=state)
    undone = {result["session_id"]: result["ok"] for result in new.undo(report)["results"]}
    assert (undone, set(new.app.sidebar())) == ({CHAT: True, second: False}, {second, own})
    assert new.texts(second)[-1] == "Went on."
    keys = [key for (key,) in new.db.sql(f"SELECT key FROM {KV} WHERE length(key) > 70")]
    assert sum(key.startswith("agentKv:blob:") for key in keys) == 2
    assert not any(key.startswith("composer.content.") for key in keys)


def test_paths_are_respelled_for_windows_and_back(old, tmp_path):
    windows = Machine(tmp_path / "windows", "EE", "C:\\My App", "file:///c%3A/My%20App")
    windows.take_from(old)
    question = windows.db.get(f"bubbleId:{CHAT}:z", KV)
    assert question["context"]["files"][0]["uri"] == {
        "$mid": 1,
        "fsPath": "c:\\My App\\src\\main.py",
        "external": "file:///c%3A/My%20App/src/main.py",
        "path": "/c:/My App/src/main.py",
        "scheme": "file",
        "_sep": 1,
    }
    assert question["text"] == "/work/app/src/main.py fails in full"
    assert Path(question["context"]["selectedImages"][0]["path"]).parent.parent == windows.app.db.path.parent
    assert "ofsContent:<id>:file:///c%3A/My%20App/src/main.py" in windows.rows_of(CHAT)
    (index,) = windows.root.glob("History/*/entries.json")
    assert json.loads(index.read_text())["resource"] == "file:///c%3A/My%20App/src/main%20%C3%A9.py"

    arguments = {
        "path": "C:\\My App\\new\\t.py",
        "targetFile": "src\\b.py",
        "cwd": "C:\\My App2",
        "pattern": "a\\b",
    }
    call = {"name": "read_file", "rawArgs": json.dumps(arguments)}
    windows.add_message(CHAT, "w", {"type": 2, "text": "", "toolFormerData": call})
    old.take_from(windows)
    arrived = json.loads(old.db.get(f"bubbleId:{CHAT}:w", KV)["toolFormerData"]["rawArgs"])
    assert arrived == arguments | {"path": "/work/app/new/t.py", "targetFile": "src/b.py"}


def test_a_pack_of_several_workspaces_takes_a_mapping_and_is_one_migration(old, new):
    chats = {path: old.space(path).chat(path) for path in ("/work/lib", "/srv/same", "/srv/absent")}
    lib, same = new.space("/home/lib", "B"), new.space("/srv/same")
    old.pack()
    before = new.dump()
    for options, words in (({}, "several folders"), ({"folders": {"/wrok": "/home"}}, "no chats from")):
        with pytest.raises(CarrelError, match=words):
            new.unpack(old.file, **options)
    report = new.unpack(old.file, folders={"/work": "/home", "/work/app/": new.app.path})
    assert sorted(actions(report)) == ["added", "added", "added", "workspace_not_found"]
    assert [space.sidebar() for space in (new.app, lib, same)] == [
        [CHAT],
        [chats["/work/lib"]],
        [chats["/srv/same"]],
    ]
    new.undo(report)
    assert new.dump() == before


def test_a_chat_of_the_oldest_panel_travels_with_its_recovered_reply(tmp_path, new):
    old = Machine(tmp_path / "old", "AA")
    old.app.old_chat("tab", "Why?", None)
    old.app.log("Why?", "Because.")
    before = new.dump()
    reports = [new.take_from(old)]
    assert (new.texts("tab"), actions(new.take_from(old))) == (["Why?", "Because."], ["unchanged"])
    with old.app.db.edit(CHAT_DATA) as data:
        data["tabs"][0]["bubbles"].append({"type": "user", "text": "And?"})
    reports.append(new.take_from(old))
    assert (new.ids(), new.texts("tab")) == (["tab"], ["Why?", "Because.", "And?"])
    for report in reversed(reports):
        new.undo(report)
    assert new.dump() == before


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["unpack", "undo unpack"])
def test_a_kill_at_any_commit_loses_nothing(tmp_path, operation):
    assert kill_unpack_at_every_step(tmp_path, "EDB", operation, every_statement=False) >= 5


def test_a_chat_that_is_continued_after_an_interrupted_update_is_kept_twice(old, new, monkeypatch):
    seen_to_keep_orders_in_rows(new)
    new.take_from(old)
    old.say(CHAT, "Left.")
    old.pack()
    put = StateDb.put

    def put_until_the_record(database, address, row):
        if address.key.startswith("composerData:"):
            raise KeyboardInterrupt
        put(database, address, row)

    with monkeypatch.context() as patch:
        patch.setattr("carrel.cursor.migration.row_writer._MOST_ROWS", 1)
        patch.setattr(StateDb, "put", put_until_the_record)
        with pytest.raises(KeyboardInterrupt):
            new.unpack(old.file)
    assert "Left." in str(new.rows_of(CHAT))
    assert "Left." not in new.texts(CHAT)
    with new.db.edit(f"composerConvHeaders:{CHAT}:000001", KV) as chunk:
        chunk.pop()  # Cursor writes the order from what it has read, which is what the record counts
    new.say(CHAT, "Right.")
    assert actions(new.unpack(old.file)) == ["kept_twice"]
    assert sorted(new.texts(chat)[-1] for chat in new.ids()) == ["Left.", "Right."]


def test_the_commands_pack_unpack_and_undo(old, new, run):
    status, _, said = run("pack", "--workspace", old.app.path, "--out", old.file, *old.flags)
    assert (status, "Chats packed: 1 of 1." in said) == (0, True)
    flags = [*new.flags, "--data-dir", new.data_dir]
    status, table, said = run("unpack", old.file, "--map", f"/work/app={new.app.path}", *flags)
    assert (status, "added" in table, new.ids()) == (0, True, [CHAT])
    assert (run("undo", said.split()[-1], *flags)[0], new.ids()) == (0, [])
    assert cursor.list_migrations(new.store, data_dir=new.data_dir)["items"][0]["mode"] == "unpack"
    for arguments in (
        ["pack", "--out", old.file],
        ["unpack", old.file, "--map", "/work"],
        ["unpack", "absent"],
    ):
        assert run(*arguments, *flags)[0] in (1, 2)


def test_the_real_chat_exports_the_same_on_both_sides(tmp_path):
    file = Path(os.environ.get("SAMPLES", ""), "cursor/toolpath-convo.json")
    if not file.exists():
        pytest.skip("SAMPLES names no folder with toolpath's convo.json as `cursor/toolpath-convo.json`")
    sample = json.loads(file.read_text())
    chat, identifier = sample["head"]["composerId"], sample["head"]["workspaceIdentifier"]
    old = Machine(tmp_path / "old", "DD", identifier["uri"]["path"])
    old.app.enter(sample["head"])
    old.db.put(f"composerData:{chat}", sample["data"], KV)
    for bubble in sample["bubbles"]:
        old.db.put(f"bubbleId:{chat}:{bubble['bubbleId']}", bubble, KV)
    for digest, text in sample["content_blobs"].items():
        old.db.put(f"composer.content.{digest}", text, KV)
    for layout in "ABCDE":
        same = Machine(tmp_path / f"same-{layout}", layout * 2, old.app.path)
        other = Machine(tmp_path / f"other-{layout}", layout * 2, "/home/dev/app")
        assert actions(same.take_from(old)) == actions(other.take_from(old)) == ["added"]
        assert (same.read(chat), same_but_for_paths(other, old, chat)) == (old.read(chat), True)
