"""Finding a store, and listing, reading and searching its chats."""

import json
import shutil
import sys

import pytest

from carrel import cursor
from tests.cursor.refusals import refusal
from tests.cursor.stores import CHAT_DATA, GATE, GLOBAL_LIST, HOUR, START, WORKSPACE_LIST, iso, said


def put_chat(bench, bubbles, chat_id="chat"):
    order = [{"bubbleId": str(n)} for n in range(len(bubbles))]
    bench.db.put(f"composerData:{chat_id}", {"fullConversationHeadersOnly": order}, "cursorDiskKV")
    for n, bubble in enumerate(bubbles):
        bench.db.put(f"bubbleId:{chat_id}:{n}", bubble, "cursorDiskKV")


@pytest.mark.parametrize("layouts", ["AAA", "BBB", "CCC", "DDD", "CAB", "DBA"])
def test_every_layout_lists_the_same_and_reading_changes_no_byte(scene, layouts, tmp_path):
    s = scene(layouts)
    before = s.bench.files()
    assert s.bench.ids() == [s.other, *s.chats[::-1]]
    assert s.bench.listing("/work/app")["items"][-1] == {
        "index": 4,
        "id": s.chats[0],
        "name": "one",
        "workspace": "/work/app",
        "created_at": iso(START + HOUR),
        "updated_at": iso(START + HOUR + 9000),
    }
    assert cursor.list_workspaces(s.bench.store) == {
        "items": [
            {"id": space.id, "path": space.path, "uri": space.uri, "sessions": count}
            for space, count in ((s.source, 3), (s.sibling, 1), (s.target, 0))
        ],
        "problems": [],
    }
    assert s.bench.read(4) == s.bench.read("4") == s.bench.read(s.chats[0])
    assert len(cursor.search(s.bench.store, "fixed")["items"]) == 4
    assert cursor.check(s.bench.store)["counts"]["sessions"] == 4
    assert len(cursor.export(s.bench.store, tmp_path / "out", format="json")["items"]) == 4
    assert s.bench.files() == before


def test_messages_come_in_the_records_order_without_discarded_branches(scene):
    s = scene()
    question, thought, call, reply = s.bench.read(s.chats[0])["messages"]
    assert question == {
        "id": "z",
        "role": "user",
        "timestamp": iso(START + HOUR),
        "content": "/work/app/src/main.py fails in one",
        "metadata": {},
    }
    assert thought["metadata"] == {"thinking": "Read it first."}
    [tool] = call["metadata"]["tool_calls"]
    assert (tool["name"], tool["arguments"]["path"]) == ("read_file", "/work/app/src/main.py")
    assert tool["result"] == {"contents": "a = 1\nb = 2"}
    assert reply["metadata"]["code_blocks"] == [{"language": "python", "path": None, "content": "a = 2"}]


@pytest.mark.parametrize(
    "record",
    [
        {"conversation": [{"type": 1, "text": "Q"}, {"type": 2, "text": "A"}]},
        {
            "conversation": [
                {"bubbleId": "x", "type": 1, "text": "Q"},
                {"bubbleId": "x", "type": 2, "text": "A"},
            ]
        },
        {"conversationMap": {"q": {"type": 1, "text": "Q"}, "a": {"type": 2, "text": "A"}}},
        {
            "conversationMap": {"a": {"text": "A"}, "gone": {"text": "Discarded"}, "q": {"text": "Q"}},
            "fullConversationHeadersOnly": [{"bubbleId": "q", "type": 1}, {"bubbleId": "a", "type": 2}],
        },
    ],
)
def test_inline_messages_are_read_and_get_no_invented_time(build, record):
    bench = build()
    bench.db.put("composerData:old", record, "cursorDiskKV")
    chat = bench.read("old")
    assert [(m["role"], m["content"], m["timestamp"]) for m in chat["messages"]] == [
        ("user", "Q", None),
        ("assistant", "A", None),
    ]
    assert (chat["name"], chat["created_at"], chat["workspace"]) == ("Q", None, None)


LEXICAL = {"root": {"children": [{"type": "paragraph", "children": [{"text": "See "}, {"text": "@a.py"}]}]}}


@pytest.mark.parametrize(
    ("bubble", "text"),
    [
        ({"type": 1, "text": "", "richText": json.dumps(LEXICAL)}, "See @a.py"),
        ({"type": 1, "richText": {"type": "doc", "content": [{"type": "text", "text": "Hi"}]}}, "Hi"),
        (json.dumps({"text": "as a blob é"}, ensure_ascii=False).encode(), "as a blob é"),
        ('\ufeff{"text": "after a BOM"}', "after a BOM"),
        ('{"text": "half \\ud83d"}', "half \ufffd"),
        (b'{"text": "bad \xff"}', "bad \ufffd"),
        (
            {
                "text": "odd",
                "type": [],
                "thinking": 5,
                "toolFormerData": "x",
                "codeBlocks": 1,
                "createdAt": {},
            },
            "odd",
        ),
        (
            '{"text": "nan", "createdAt": NaN, "toolFormerData": {"name": "t", "result": "[NaN, 1e999]"}}',
            "nan",
        ),
    ],
)
def test_a_message_is_read_however_it_was_saved(build, bubble, text):
    bench = build()
    put_chat(bench, [bubble])
    assert bench.texts("chat") == [text]
    json.dumps(bench.read("chat"), allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "stored", [START, START // 1000, str(START), iso(START), "2025-10-09T10:53:20+02:00"]
)
def test_a_time_is_read_in_each_of_its_forms(build, stored):
    bench = build()
    put_chat(bench, [{"text": "Hi", "createdAt": stored}])
    assert bench.read("chat")["messages"][0]["timestamp"] == iso(START)


def test_a_broken_row_is_reported_and_the_rest_is_read(build):
    bench = build()
    put_chat(bench, [{"text": "first"}, "{broken", None, "[" * 100_000, {"text": "last"}])
    chat = bench.read("chat")
    assert [message["content"] for message in chat["messages"]] == ["first", "last"]
    assert [found["code"] for found in chat["problems"]] == ["broken_row"] * 3
    assert "bubbleId:chat:1" in chat["problems"][0]["detail"]


def test_the_messages_of_a_chat_with_a_broken_record_are_salvaged_and_marked(scene):
    s = scene()
    s.bench.db.put(f"composerData:{s.chats[0]}", "{broken", "cursorDiskKV")
    chat = s.bench.read(s.chats[0])
    assert [message["id"] for message in chat["messages"]] == ["discarded", "z", "m", "t", "a"]
    assert {message["metadata"]["inferred"] for message in chat["messages"]} == {"order"}
    assert chat["problems"][0]["code"] == "broken_row"


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda space: space.db.path.write_bytes(b"junk" * 2000), "source_unavailable"),
        (lambda space: space.db.put(WORKSPACE_LIST, "{broken"), "unsupported_layout"),
        (lambda space: space.db.put(WORKSPACE_LIST, {"chatsV9": []}), "unsupported_layout"),
        (lambda space: space.db.put(CHAT_DATA, 5), "unsupported_layout"),
        (lambda space: space.db.path.with_name("workspace.json").write_text("{"), "unsupported_layout"),
    ],
)
def test_reading_goes_on_past_a_broken_workspace(scene, damage, code):
    s = scene("BBB")
    damage(s.sibling)
    listing = s.bench.listing()
    assert [item["id"] for item in listing["items"]] == [s.other, *s.chats[::-1]]
    assert [item["workspace"] for item in listing["items"][1:]] == ["/work/app"] * 3
    [found] = listing["problems"]
    assert (found["code"], s.sibling.id in found["detail"]) == (code, True)


def test_a_missing_folder_and_a_corrupt_store_are_refused_without_a_path(build, tmp_path):
    bench = build()
    bench.db.path.write_bytes(b"junk" * 2000)
    for store in (cursor.locate(tmp_path / "nowhere"), cursor.locate(tmp_path), bench.store):
        error = refusal(cursor.list_sessions, store)
        assert (error.code, str(tmp_path) in str(error)) == ("source_unavailable", False)


def test_a_store_without_a_global_database_has_its_older_chats(build):
    bench = build("A")
    bench.space("/work/app", None).old_chat("tab", "Q", "A")
    bench.space("/work/new", None)
    shutil.rmtree(bench.db.path.parent)
    bench.move("/work/new", source="/work/app")
    assert bench.ids("/work/new") == ["tab"]
    assert not bench.db.path.parent.exists()


def test_the_table_outranks_the_stale_list_only_while_its_gate_is_on(scene):
    s = scene()
    stale = [
        {"composerId": c, "name": "Stale", "workspaceIdentifier": s.target.identifier}
        for c in (s.other, "gone")
    ]
    s.bench.db.put(GLOBAL_LIST, {"allComposers": stale})
    assert (s.bench.ids("/work/new app"), s.bench.read(s.other)["name"], len(s.bench.ids())) == (
        [],
        "other",
        4,
    )
    s.bench.db.put(GATE, "false")
    assert sorted(s.bench.ids("/work/new app")) == sorted([s.other, "gone"])
    assert len(s.bench.ids("/work/app")) == 3


def test_a_chat_of_an_empty_window_has_no_workspace(build):
    bench = build("C")
    window = bench.space("/unused")
    window.identifier = {"id": "1775744516184"}
    window.chat("loose")
    assert [item["workspace"] for item in bench.listing()["items"]] == [None]


@pytest.mark.parametrize(
    ("uri", "typed"),
    [
        ("file:///home/owner/My%20App", "~/My App/"),
        ("file:///home/owner/app/", "/home/owner/x/../app"),
        ("file:///a/100%25", "/a/100%"),
        ("file:///a/cafe%CC%81", "/a/café"),
        ("file:///a/x%23y", "file:///a/x%23y"),
        ("file:///c%3A/My%20App", "C:\\My App\\"),
        ("file:///C:/My%20App", "c:/My App"),
        ("file:///c%3A/My%20App", "/mnt/c/My App"),
        ("file://server/share/app", "\\\\Server\\share\\app"),
        ("vscode-remote://ssh-remote%2Bhost/srv/app", "/srv/app"),
        ("vscode-remote://ssh-remote%2Bhost/srv/app", "vscode-remote://ssh-remote+host/srv/app/"),
        ("vscode-remote://wsl%2Bubuntu/home/app", "\\\\wsl$\\Ubuntu\\home\\app"),
        ("file://wsl.localhost/Ubuntu/home/app", "/home/app"),
    ],
)
def test_a_workspace_is_found_by_each_spelling_of_its_path(build, monkeypatch, uri, typed):
    monkeypatch.setenv("HOME", "/home/owner")
    monkeypatch.setenv("WSL_DISTRO_NAME", "Ubuntu")
    bench = build("B")
    chat = bench.space("/x", uri=uri).chat("one")
    assert bench.ids(typed) == [chat]


def test_a_path_that_is_not_exact_finds_nothing_and_gets_a_hint(build, monkeypatch, tmp_path):
    bench = build("B")
    bench.space(str(tmp_path / "App"))
    for host in "ab":
        bench.space("/srv/app", uri=f"vscode-remote://ssh-remote%2B{host}/srv/api")
    assert "/App'?" in refusal(bench.listing, str(tmp_path / "app")).hint
    assert "Open the folder in Cursor once" in refusal(bench.listing, str(tmp_path)).hint
    assert "ssh-remote%2Bb/srv/api" in refusal(bench.listing, "/srv/api").hint
    monkeypatch.chdir(tmp_path)
    assert bench.ids("App") == []


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")],
)
def test_each_system_has_its_default_folder(monkeypatch, tmp_path, platform, folder):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("APPDATA", str(tmp_path / "AppData/Roaming"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(sys, "platform", platform)
    assert cursor.locate() == cursor.CursorStore(tmp_path / folder / "Cursor/User", tmp_path / ".cursor")


def test_wsl_finds_the_store_on_the_windows_side(monkeypatch, tmp_path):
    root = tmp_path / "Users/owner/AppData/Roaming/Cursor/User"
    (root / "globalStorage").mkdir(parents=True)
    monkeypatch.setattr("carrel.cursor.storage.store._WINDOWS_USERS", tmp_path / "Users")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("WSL_DISTRO_NAME", "Ubuntu")
    assert (
        cursor.locate()
        == cursor.locate(root.parent)
        == cursor.CursorStore(root, tmp_path / "Users/owner/.cursor")
    )


def test_a_store_in_a_folder_with_an_odd_name_is_read(build, tmp_path):
    build("B").space("/work/app").chat("one")
    odd = (tmp_path / "Cursor").rename(tmp_path / "100% é?#")
    assert len(cursor.list_sessions(cursor.locate(odd))["items"]) == 1


def test_search_finds_text_thinking_code_and_tools_in_any_case(scene):
    s = scene()
    put_chat(s.bench, [{"text": 'Ça "coûte" a/b (1+1)'}])
    s.source.transcript("t.jsonl", said("user", "in a transcript"))

    def found(text, **options):
        return [
            (m["session_id"], m["message_id"]) for m in cursor.search(s.bench.store, text, **options)["items"]
        ]

    assert found("FIXED two") == [(s.chats[1], "a")]
    assert [found(text, workspace="/work/app2") for text in ("it first", "1\nb =", "a = 2")] == [
        [(s.other, message)] for message in "mta"
    ]
    assert found('ça "COÛTE" a/b (1+') == found("ç") == [("chat", "0")]
    assert found("transcript") == [("t", "line-1")]
    assert found("discarded") == found("rawArgs") == found(".*") == []
    assert [cursor.search(s.bench.store, "fixed", limit=n)["truncated"] for n in (3, 4)] == [True, False]
    assert refusal(cursor.search, s.bench.store, " ").code == "invalid_argument"


def test_check_names_layouts_and_counts_but_no_text_or_path(scene):
    s = scene("DBA")
    s.bench.db.put("composer.seen:file:///work/app", 1)
    s.bench.db.put("file:///work/app:x", 1, "cursorDiskKV")
    s.bench.db.sql("CREATE TABLE future (id)")
    report = cursor.check(s.bench.store)
    layouts = {found["layout"]: (found["standing"], found["entries"]) for found in report["layouts"]}
    assert [layouts[name] for name in "ABCD"] == [("live", 0), ("live", 3), ("stale", 0), ("live", 1)]
    assert (report["rows"]["bubbleId"], report["rows"]["agentKv:blob"], report["unknown_tables"]) == (
        20,
        1,
        ["future"],
    )
    assert not any(
        private in json.dumps(report) for private in ("/work", "three", "fails", str(s.bench.root))
    )
