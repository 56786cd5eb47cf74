"""What Cursor 3.24 and later store: orders in chunks, deleted chats, edits, images and times."""

import base64
import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from carrel import cursor
from carrel.accounts.users import ensure_user
from tests.cursor.stores import GATE, GLOBAL_LIST, TOOL_ID, said
from tests.support.api import Agent

KV = "cursorDiskKV"


def header_of(bench, chat):
    return json.loads(bench.db.sql("SELECT value FROM composerHeaders WHERE composerId = ?", chat)[0][0])


def edit(bench, chat, before, after, *, stored=True, **call):
    ids = [f"composer.content.{hashlib.sha256(text.encode()).hexdigest()}" for text in (before, after)]
    for key, text in zip(ids, (before, after), strict=True) if stored else ():
        bench.db.put(key, text, KV)
    call |= {
        "name": "edit_file_v2",
        "params": json.dumps({"relativeWorkspacePath": "calc.py"}),
        "result": json.dumps({"beforeContentId": ids[0], "afterContentId": ids[1]}),
    }
    bench.add_message(chat, "r/t:call-2\nfc_2", {"type": 2, "text": "", "toolFormerData": call})


def last_call(read):
    return read["messages"][-1]["metadata"]["tool_calls"][0]


def test_an_order_in_chunks_is_read_with_the_tool_call_whose_id_has_a_line_feed(scene):
    s = scene("EEE")
    left_over = [{"bubbleId": "discarded", "type": 2}]
    s.bench.db.put(f"composerConvHeaders:{s.chats[0]}:000002", left_over, KV)
    read = s.bench.read(s.chats[0])
    assert ([message["id"] for message in read["messages"]], read["problems"]) == (
        ["z", "m", TOOL_ID, "a"],
        [],
    )
    assert read["messages"][2]["metadata"]["tool_calls"][0]["name"] == "read_file"


def test_a_chat_without_a_name_is_no_draft_and_moves_with_the_rest(scene):
    s = scene("EEE")
    nameless = s.source.chat("")
    assert s.bench.listing()["items"][0]["name"] == "/work/app/src/main.py fails in"
    s.bench.move("/work/new app", source="/work/app")
    assert (nameless in s.target.sidebar(), s.source.sidebar()) == (True, [])


@pytest.mark.parametrize("mode", ["move", "copy"])
def test_the_agents_window_finds_a_chat_in_its_new_workspace(scene, mode):
    s = scene("EEE")
    [result] = getattr(s.bench, mode)("/work/new app", sessions=s.chats[:1])["results"]
    header = header_of(s.bench, result["new_session_id"] or s.chats[0])
    assert header["agentLocation"] == {
        "type": "local",
        "status": "active",
        "environment": s.target.identifier,
    }
    assert s.source.id not in json.dumps(header)


def test_an_agent_location_that_came_after_the_move_goes_back_with_the_chat(scene):
    s = scene("DDD")
    report = s.bench.move("/work/new app", sessions=s.chats[:1])
    location = json.dumps({"type": "local", "environment": s.target.identifier})
    added = (
        "UPDATE composerHeaders SET value = json_set(value, '$.agentLocation', json(?)) WHERE composerId = ?"
    )
    s.bench.db.sql(added, location, s.chats[0])
    s.bench.undo(report)
    assert header_of(s.bench, s.chats[0])["agentLocation"]["environment"] == s.source.identifier


def test_without_a_gate_the_table_is_the_list_once_cursor_has_filled_it(scene):
    s = scene("EEE")
    stale = [
        {"composerId": chat, "name": "Stale", "workspaceIdentifier": s.sibling.identifier}
        for chat in (s.chats[0], "long gone")
    ]
    s.bench.db.put(GLOBAL_LIST, {"allComposers": stale})
    unlisted = s.source.chat("unlisted", listed=False)
    assert (s.bench.ids("/work/app2"), s.bench.read(s.chats[0])["name"]) == ([s.other], "one")
    s.bench.move("/work/new app", sessions=[s.chats[0], unlisted])
    assert sorted(s.target.listed_globally()) == sorted([s.chats[0], unlisted])


def test_a_gate_that_is_off_makes_the_older_list_live_again(scene):
    s = scene("EEE")
    s.bench.db.put(GATE, "false")
    standing = {found["layout"]: found["standing"] for found in cursor.check(s.bench.store)["layouts"]}
    assert (standing["C"], standing["D"]) == ("live", "stale")


@pytest.mark.parametrize("transcript", [True, False])
def test_a_deleted_chat_is_not_listed_found_or_moved_and_an_archived_one_is(scene, transcript):
    s = scene("EEE")
    gone, archived, live = s.chats
    s.bench.db.put(GLOBAL_LIST, {"allComposers": [header_of(s.bench, gone)]})
    s.bench.delete(gone)
    s.bench.db.sql("UPDATE composerHeaders SET isArchived = 1 WHERE composerId = ?", archived)
    if transcript:
        s.source.transcript(f"{gone}/{gone}.jsonl", said("user", "Regretted"))
        read = s.bench.read(gone)
        assert read["messages"][0]["content"] == "Regretted"
        assert "was deleted" in read["problems"][0]["detail"]
    report = cursor.check(s.bench.store)
    assert (report["counts"]["deleted"], report["problems"]) == (1, [])
    assert s.bench.ids("/work/app") == [live, archived]
    assert cursor.search(s.bench.store, "Regretted")["items"] == []
    assert (
        s.bench.move("/work/new app", sessions=[gone])["results"][0]["error"]["code"] == "session_not_found"
    )
    assert len(s.bench.move("/work/new app", source="/work/app")["results"]) == 2
    assert s.source.sidebar() == [gone]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "new\n"),
        ("a\nb\n", "a\n```\n"),
        ("no end", "no end\nnor here"),
        ("a\r\n\x0cb\r\n", "a\r\n\x0cc\r\n"),
    ],
)
def test_an_edit_is_exported_as_a_diff_that_git_can_apply(scene, tmp_path, before, after):
    s = scene("EEE")
    edit(s.bench, s.chats[0], before, after)
    read = s.bench.read(s.chats[0])
    (tmp_path / "calc.py").write_bytes(before.encode())
    subprocess.run(["git", "apply", "-p0"], input=last_call(read)["diff"].encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "calc.py").read_bytes() == after.encode()
    page = cursor.to_markdown(read)
    assert ("```diff\n--- calc.py" in page, "composer.content." in page) == (True, False)


def test_a_search_finds_the_code_of_an_edit(scene):
    s = scene("EEE")
    edit(s.bench, s.chats[0], "", "def zebra(): ...\n")
    assert [item["session_id"] for item in cursor.search(s.bench.store, "ZEBRA")["items"]] == [s.chats[0]]


def test_an_edit_whose_texts_are_gone_uses_cursors_own_diff_or_is_reported(scene):
    s = scene("EEE")
    lines = [{"type": "removed", "content": "old"}, {"type": "added", "content": "new"}]
    edit(
        s.bench, s.chats[0], "old", "new", stored=False, additionalData={"precomputedDiff": {"lines": lines}}
    )
    edit(s.bench, s.chats[1], "old", "new", stored=False)
    assert last_call(s.bench.read(s.chats[0]))["diff"].endswith("\n-old\n+new\n")
    assert "no longer in Cursor's database" in s.bench.read(s.chats[1])["problems"][0]["detail"]


def test_a_replacement_in_a_transcript_is_a_diff(build):
    bench = build()
    use = {
        "type": "tool_use",
        "name": "StrReplace",
        "input": {"path": "a", "old_string": "x", "new_string": "y"},
    }
    line = json.dumps({"role": "assistant", "message": {"content": [use]}})
    bench.space("/work/app").transcript("t.jsonl", line + '\n{"type": "turn_ended", "status": "success"}\n')
    read = bench.read("t")
    assert (last_call(read)["diff"], read["problems"]) == ("--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n", [])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Thursday, Oct 1, 2026, 6:00 AM (UTC-4)", "2026-10-01T10:00:00.000Z"),
        ("Friday, January 1, 2027, 12:05\u202fAM (UTC+5:30)", "2026-12-31T18:35:00.000Z"),
        ("Thursday, Oct 1, 2026, 12:30 PM (UTC)", "2026-10-01T12:30:00.000Z"),
        ("Monday, Feb 30, 2026, 6:00 AM (UTC-4)", None),
    ],
)
def test_the_time_in_a_transcript_is_read(build, written, meant):
    bench = build()
    text = f"<timestamp>{written}</timestamp>\n<user_query>\nWhen?\n</user_query>"
    bench.space("/work/app").transcript("t.jsonl", said("user", text) + said("assistant", "Now."))
    read = bench.read("t")
    assert [(m["content"], m["timestamp"]) for m in read["messages"]] == [("When?", meant), ("Now.", None)]
    assert (read["name"], read["created_at"]) == ("When?", meant)


@pytest.mark.parametrize("name", ["{}.png", "image-{}.JPG", "{}-0e7f1b2c-0000-4000-8000-000000000000.webp"])
def test_a_pasted_image_is_exported_and_imported(scene, store, owner, tmp_path, name):
    s = scene("EEE")
    chat = s.chats[0]
    file = s.source.paste(chat, b"\x89picture", name)
    assert s.bench.read(chat)["images"] == [
        {"name": file.name, "content": base64.b64encode(b"\x89picture").decode()}
    ]

    [exported] = cursor.export(s.bench.store, tmp_path / "out", [chat])["items"]
    assert f"![Pasted image]({chat}.images/{file.name})" in Path(exported["path"]).read_text()
    assert (tmp_path / "out" / f"{chat}.images" / file.name).read_bytes() == b"\x89picture"

    into = cursor.Local(store, ensure_user(store, "owner"))
    [result] = cursor.import_sessions(s.bench.store, into, sessions=[chat])["results"]
    root = Agent(owner, owner.ok("GET", f"/v1/sessions/{result['carrel_session_id']}")).root
    assert f"(../artifacts/cursor-{chat}/images/{file.name})" in (root / result["note"]).read_text()
    assert (root / f"artifacts/cursor-{chat}/images" / file.name).read_bytes() == b"\x89picture"


@pytest.mark.parametrize("mode", ["move", "copy"])
def test_a_pasted_image_travels_and_undo_takes_only_the_copy_away(scene, mode):
    s = scene("EEE")
    file, other = s.source.paste(s.chats[0], b"mine"), s.source.paste(s.chats[1], b"another chat's")
    arrived, before = s.target.db.path.with_name("images") / file.name, s.bench.dump()
    report = getattr(s.bench, mode)("/work/new app", sessions=s.chats[:1])
    question = s.bench.db.get(f"bubbleId:{report['results'][0]['new_session_id'] or s.chats[0]}:z", KV)
    assert question["context"]["selectedImages"][0]["path"] == str(arrived)
    assert [(path, path.read_bytes()) for path in arrived.parent.iterdir()] == [(arrived, b"mine")]
    s.bench.undo(report)
    assert (arrived.exists(), file.exists(), other.exists(), s.bench.dump()) == (False, True, True, before)


def test_an_image_that_is_gone_is_reported_and_the_chat_goes_without_it(scene):
    s = scene("EEE")
    s.source.paste(s.chats[0], b"lost").unlink()
    read, report = s.bench.read(s.chats[0]), s.bench.move("/work/new app", sessions=s.chats[:1])
    assert ["image" in found["detail"] for found in read["problems"] + report["problems"]] == [True, True]
    assert report["results"][0]["ok"]


def test_state_in_the_agent_hosts_folder_is_said_to_stay(scene):
    s = scene("EEE")
    (s.bench.root / "globalStorage/anysphere.cursor-agent-host/sessions" / s.chats[0]).mkdir(parents=True)
    [found] = s.bench.copy("/work/new app", sessions=s.chats)["problems"]
    assert s.chats[0] in found["detail"]


def test_a_real_chat_exports_with_its_code_and_after_a_move_names_only_the_new_workspace(build):
    file = Path(os.environ.get("SAMPLES", ""), "cursor/toolpath-convo.json")
    if not file.exists():
        pytest.skip("SAMPLES names no folder with toolpath's convo.json as `cursor/toolpath-convo.json`")
    sample, bench = json.loads(file.read_text()), build("D")
    chat, old = sample["head"]["composerId"], sample["head"]["workspaceIdentifier"]
    source, target = bench.space(old["uri"]["path"]), bench.space("/work/new")
    source.id, source.identifier = old["id"], old
    source.enter(sample["head"])
    bench.db.put(f"composerData:{chat}", sample["data"], KV)
    for bubble in sample["bubbles"]:
        bench.db.put(f"bubbleId:{chat}:{bubble['bubbleId']}", bubble, KV)
    for digest, text in sample["content_blobs"].items():
        bench.db.put(f"composer.content.{digest}", text, KV)

    read = bench.read(chat)
    page, written = cursor.to_markdown(read), "".join(sample["content_blobs"].values()).splitlines()
    assert (read["problems"], page.count("```diff\n")) == ([], 3)
    assert [line for line in written if f"\n+{line}\n" not in page] == []

    assert bench.move("/work/new", source=source.path)["results"][0]["ok"]
    grouped_by = json.dumps([header_of(bench, chat), bench.db.get(f"composerData:{chat}", KV)])
    assert (old["id"] in grouped_by, source.path in grouped_by) == (False, False)
    assert target.sidebar() == [chat]
