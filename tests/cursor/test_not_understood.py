"""Changes that a later Cursor might make. None may pass for a chat without messages."""

import json

import pytest

from carrel import cursor
from carrel.accounts.users import ensure_user
from tests.cursor.stores import id_of, said

KV = "cursorDiskKV"


def rename_keys(old, new):
    sql = f"UPDATE {KV} SET key = replace(key, ?, ?) WHERE instr(key, ?)"
    return lambda db, chat: db.sql(sql, old, new, chat)


def rename_field(old, new):
    sql = f"UPDATE {KV} SET value = replace(value, ?, ?) WHERE instr(key, ?) AND typeof(value) = 'text'"
    return lambda db, chat: db.sql(sql, f'"{old}"', f'"{new}"', chat)


def lose_last_chunk(db, chat):
    db.sql(f"DELETE FROM {KV} WHERE key = ?", f"composerConvHeaders:{chat}:000001")


def add_later_messages(db, chat):
    db.put(f"composerTurns:{chat}:0", {"turns": [{"role": "user", "text": "And then?"}]}, KV)


def add_messages_under_another_form_of_key(db, chat):
    db.put(f"composer.turns.{chat}.0", {"version": 2}, KV)
    db.put(f"composer.turns.{chat}.1", [{"role": "user", "content": "And then?"}], KV)


def pack_last_message(db, chat):
    db.sql(f"UPDATE {KV} SET key = 'packed' || key, value = x'1f8b' WHERE key = ?", f"bubbleId:{chat}:a")


CHANGES = {
    "the field of tool calls": ("E", rename_field("toolFormerData", "toolCall")),
    "the field of thinking": ("E", rename_field("thinking", "reasoning")),
    "the place of the id in a key": ("E", add_messages_under_another_form_of_key),
    "the key and form of the last message": ("E", pack_last_message),
    "the key of the order": ("E", rename_keys("composerConvHeaders:", "composerOrder:")),
    "the field of the order": ("D", rename_field("fullConversationHeadersOnly", "turns")),
    "the ids in the order": ("E", rename_field("bubbleId", "messageId")),
    "a part of the order": ("E", lose_last_chunk),
    "the key of the messages": ("E", rename_keys("bubbleId:", "message:")),
    "the key of the record": ("E", rename_keys("composerData:", "composerDataV2:")),
    "the field of the text": ("E", rename_field("text", "body")),
    "more messages elsewhere": ("E", add_later_messages),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_report_names_the_chat_and_it_is_neither_imported_nor_moved(scene, store, owner, change):
    layout, apply = CHANGES[change]
    s = scene(layout * 3)
    changed, *sound = s.chats
    apply(s.bench.db, changed)
    rows, source = s.bench.rows_of(changed), s.bench.store

    reports = [cursor.check(source), cursor.list_workspaces(source), s.bench.listing(), s.bench.read(changed)]
    for report in (*reports, cursor.search(source, "absent")):
        named = {
            (found["code"], found["session_id"]) for found in report["problems"] if "session_id" in found
        }
        assert named == {("unsupported_layout", changed)}
    into = cursor.Local(store, ensure_user(store, "owner"))
    for report in (
        cursor.import_sessions(source, into, workspace="/work/app"),
        s.bench.copy("/work/app2", sessions=s.chats),
        s.bench.move("/work/new app", source="/work/app"),
    ):
        failed = {r["session_id"]: r["error"]["code"] for r in report["results"] if not r["ok"]}
        assert failed == {changed: "unsupported_layout"}
    assert owner.ok("GET", "/v1/sessions")["total"] == 2
    assert (s.source.sidebar(), sorted(s.target.sidebar())) == ([changed], sorted(sound))
    assert s.bench.rows_of(changed) == rows


@pytest.mark.parametrize("name", ["Named", ""], ids=["named", "nameless"])
def test_with_the_orders_key_renamed_check_export_import_and_move_all_say_so(build, run, tmp_path, name):
    bench = build("E")
    chat, target = bench.space("/work/app").chat(name), bench.space("/work/new")
    rename_keys("composerConvHeaders:", "composerOrder:")(bench.db, chat)
    before, data = bench.dump(), ["--data-dir", bench.data_dir]

    status, out, _ = run("check", "--json", *bench.flags)
    report = json.loads(out)
    assert (report["counts"]["not_understood"], "composerOrder" in report["unknown_rows"]) == (1, True)
    assert "not known (composerOrder" in report["problems"][0]["detail"]
    for arguments in (
        ["export", chat],
        ["export", "--all", "--format", "json", "--out", tmp_path / "out"],
        ["import", "--workspace", "/work/app", *data],
        ["move", "--from", "/work/app", "--to", target.path, *data],
    ):
        status, out, errors = run(*arguments, *bench.flags)
        assert (status, f"does not understand the chat {chat}" in errors) == (1, True), arguments
    assert bench.dump() == before


def test_when_many_chats_are_not_understood_a_few_are_named_and_the_rest_counted(build, run):
    bench = build("E")
    space = bench.space("/work/app")
    for number in range(12):
        rename_keys("composerConvHeaders:", "composerOrder:")(bench.db, space.chat(f"chat {number}"))
    _, out, errors = run("sessions", "--json", *bench.flags)
    assert (len(json.loads(out)["problems"]), errors.count("Warning")) == (12, 4)
    assert "does not understand: 9." in errors


def test_the_export_of_such_a_chat_has_what_could_be_read_and_says_that_it_is_incomplete(scene):
    s = scene("EEE")
    rename_keys("composerConvHeaders:", "composerOrder:")(s.bench.db, s.chats[0])
    page = cursor.to_markdown(s.bench.read(s.chats[0]))
    assert all(part in page for part in ("**Incomplete.**", "_Order inferred._", "Fixed one."))


def test_a_transcript_does_not_hide_it_and_an_earlier_import_is_not_overwritten(scene, store, owner):
    s, into = scene("EEE"), cursor.Local(store, ensure_user(store, "owner"))
    chat = s.chats[0]
    s.source.transcript(f"{chat}.jsonl", said("user", "The shorter form"))
    [first] = cursor.import_sessions(s.bench.store, into, sessions=[chat])["results"]
    rename_keys("bubbleId:", "message:")(s.bench.db, chat)
    [second] = cursor.import_sessions(s.bench.store, into, sessions=[chat])["results"]
    assert (first["ok"], second["ok"], s.bench.texts(chat)) == (True, False, ["The shorter form"])
    assert owner.ok("GET", f"/v1/sessions/{first['carrel_session_id']}/messages")["total"] == 4


def test_a_transcript_in_a_new_form_is_not_taken_for_a_draft(build):
    bench = build()
    bench.space("/work/app").transcript("new.jsonl", '{"speaker": "user", "said": "Hello"}\n')
    listing = bench.listing()
    assert ([item["id"] for item in listing["items"]], listing["problems"][0]["session_id"]) == (
        ["new"],
        "new",
    )


def test_a_transcript_is_found_in_any_case_and_one_of_an_unknown_type_is_reported(build):
    bench = build()
    space = bench.space("/work/app")
    space.transcript("lines.JSONL", said("user", "In lines"))
    space.transcript("plain.TXT", "user:\nIn text\n")
    space.transcript(".DS_Store", "")
    assert (bench.texts("lines"), bench.texts("plain")) == (["In lines"], ["In text"])
    assert bench.listing()["problems"] == []
    space.transcript(f"{id_of('packed')}.jsonl.zst", b"\x28\xb5")
    assert [found["code"] for found in bench.listing()["problems"]] == ["unsupported_layout"]


def test_unknown_rows_beside_a_whole_conversation_are_in_every_report_and_travel(scene, store, run):
    s = scene("EEE")
    chat, source = s.chats[0], s.bench.store
    for number in range(10):
        s.sibling.chat(f"newer {number}")
    s.bench.db.put(f"composerScroll:{chat}:/home/private", b"\x00\xff", KV)
    status, _, errors = run("export", chat, *s.bench.flags)
    assert (status, "does not know (composerScroll)" in errors) == (0, True)
    assert "Incomplete" not in cursor.to_markdown(s.bench.read(chat))
    changes = [
        cursor.import_sessions(source, cursor.Local(store, ensure_user(store, "owner")), sessions=[chat]),
        s.bench.move("/work/new app", sessions=[chat]),
    ]
    reads = [cursor.check(source), cursor.list_workspaces(source), s.bench.listing(), s.bench.read(chat)]
    reads += [cursor.search(source, "Fixed", limit=1)]
    changes += [s.bench.copy("/work/app", sessions=[chat])]
    for report in reads + changes:
        assert [(found["code"], found["session_id"]) for found in report["problems"]] == [
            ("unknown_rows", chat)
        ]
    assert (reads[0]["unknown_rows"], "private" in json.dumps(reads[0])) == (["composerScroll"], False)
    assert all(report["results"][0]["ok"] for report in changes)
    copied = s.bench.rows_of(changes[-1]["results"][0]["new_session_id"])
    assert copied["composerScroll:<id>:/home/private"] == b"\x00\xff"


def test_a_list_names_an_old_chat_whose_order_is_under_an_unknown_key(scene):
    s = scene("EEE")
    for number in range(10):
        s.sibling.chat(f"newer {number}")
    rename_keys("composerConvHeaders:", "composerOrder:")(s.bench.db, s.chats[0])
    [found] = s.bench.listing()["problems"]
    assert (found["code"], found["session_id"]) == ("unsupported_layout", s.chats[0])


@pytest.mark.parametrize("later", [0, 5])
def test_a_long_chat_that_was_continued_in_a_new_form_is_not_moved(scene, later):
    s = scene("EEE")
    s.bench.add_message(s.chats[0], "new", {"type": 1, "body": "And then?"})
    for number in range(later):
        s.bench.add_message(s.chats[0], f"later {number}", {"type": 2, "text": "More."})
    before = s.bench.dump()
    [result] = s.bench.move("/work/new app", sessions=s.chats[:1])["results"]
    assert (result["error"]["code"], s.bench.dump()) == ("unsupported_layout", before)
    assert later or s.bench.listing()["problems"][0]["session_id"] == s.chats[0]


def test_drafts_and_placeholders_raise_no_alarm(scene):
    s = scene("EEE")
    s.source.enter({"composerId": "draft", "createdAt": 1, "lastUpdatedAt": 1})
    log = {"chunkSize": 3, "chunkCount": 0, "count": 0}
    record = {"fullConversationHeadersOnly": [], "headerLog": log, "status": "none", "conversationState": "~"}
    s.bench.db.put("composerData:draft", record, KV)
    s.bench.db.put("composerDraft:draft", {"text": "not sent yet"}, KV)
    s.bench.add_message(s.chats[0], "r/s:9", {"type": 2, "text": "", "grouping": {"hasText": True}})
    report = cursor.check(s.bench.store)
    assert (report["problems"], report["counts"]["empty_drafts"]) == ([], 1)
    assert s.bench.read(s.chats[0])["problems"] == []
