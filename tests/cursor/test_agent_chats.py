"""The chats of the command-line agent, with the editor and on a machine without it."""

import json

import pytest

from carrel import cursor
from carrel.accounts.users import ensure_user
from tests.cursor.agent_stores import PREAMBLE, AgentChat, answered, asked, field
from tests.cursor.refusals import refusal
from tests.cursor.stores import START, iso, said

EDIT = {"path": "/work/app/calc.py", "old_string": "a - b", "new_string": "a + b"}
FILES = {
    "beforeFullFileContent": "def add(a, b):\n  a - b\n",
    "afterFullFileContent": "def add(a, b):\n  a + b\n",
}
THOUGHT = {"type": "reasoning", "text": "A sign.", "providerOptions": {"cursor": {"modelName": "model-1"}}}
TALK = [
    asked("Why is the sum wrong?"),
    {
        "role": "assistant",
        "content": [
            THOUGHT,
            {"type": "tool-call", "toolCallId": "c\n1", "toolName": "StrReplace", "args": EDIT},
        ],
    },
    {
        "role": "tool",
        "content": [
            {"type": "tool-result", "toolCallId": "c\n1", "toolName": "StrReplace", "result": "Updated."}
        ],
        "providerOptions": {"cursor": {"highLevelToolCallResult": {"output": {"success": FILES}}}},
    },
    answered("Mended."),
]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The `~/.cursor` of an account that has no editor."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CONFIG_HOME", "CARREL_CURSOR_DIR", "CARREL_CURSOR_HOME", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home" / ".cursor"


def texts(chat):
    return [message["content"] for message in cursor.read_session(cursor.locate(), chat.id)["messages"]]


def test_a_machine_with_only_the_agent_lists_searches_and_exports_and_is_not_written_to(home, run):
    chat = AgentChat(home, "/work/app", "Sums").holding(*TALK)
    (chat.folder.with_name("unused")).mkdir()
    (chat.folder.with_name("unused") / "meta.json").write_text('{"hasConversation": false}')
    before = {path: path.read_bytes() for path in home.parent.rglob("*") if path.is_file()}

    def result(*arguments):
        status, out, errors = run(*arguments, "--json")
        assert (status, errors) == (0, "")
        assert "5ec2e7" not in out
        return json.loads(out)

    times = {"created_at": iso(START), "updated_at": iso(START + 5000)}
    listed = {"index": 1, "id": chat.id, "name": "Sums", "workspace": "/work/app"} | times
    assert result("sessions", "--workspace", "/work/app")["items"] == [listed]
    assert [(item["path"], item["sessions"]) for item in result("workspaces")["items"]] == [("/work/app", 1)]
    assert [item["text"] for item in result("search", "MENDED")["items"]] == ["Mended."]
    assert result("check")["counts"]["command_line_chats"] == 1
    question, work, reply = result("export", 1)["messages"]
    assert (question["content"], question["timestamp"]) == (
        "Why is the sum wrong?",
        "2026-10-01T10:00:00.000Z",
    )
    assert (work["metadata"]["thinking"], work["metadata"]["model"]) == ("A sign.", "model-1")
    [call] = work["metadata"]["tool_calls"]
    assert (call["name"], call["arguments"], call["result"]) == ("StrReplace", EDIT, "Updated.")
    assert call["diff"].endswith("@@ -1,2 +1,2 @@\n def add(a, b):\n-  a - b\n+  a + b\n")
    assert (reply["role"], reply["content"]) == ("assistant", "Mended.")
    assert {path: path.read_bytes() for path in home.parent.rglob("*") if path.is_file()} == before


def test_importing_a_continued_chat_adds_only_what_is_new(home, store, owner):
    chat, into = AgentChat(home, "/work/app", "Sums"), cursor.Local(store, ensure_user(store, "owner"))
    for messages in (TALK, [*TALK, asked("Again"), answered("Mended.")]):
        chat.holding(*messages)
        [result] = cursor.import_sessions(cursor.locate(), into, workspace="/work/app")["results"]
    imported = owner.ok("GET", f"/v1/sessions/{result['carrel_session_id']}/messages")["items"]
    assert [message["content"] for message in imported[2:]] == ["Mended.", "Again", "Mended."]


def test_messages_that_a_summary_replaced_are_still_read(home):
    chat = AgentChat(home, "/work/app", "Long")
    archive = chat.blob(chat.listing([asked("First"), answered("One")]))
    chat.set_root(chat.listing([*PREAMBLE, asked("Second")]) + field(13, archive))
    assert texts(chat) == ["First", "One", "Second"]


def test_a_chat_of_an_editor_integration_and_one_without_a_description_find_their_folder(home):
    AgentChat(home, "/work/app", "Through ACP", parent="acp-sessions").holding(asked("A"))
    AgentChat(home, "/work/app", "Early", described=False).holding(asked("B"))
    items = cursor.list_sessions(cursor.locate(), "/work/app")["items"]
    assert sorted(item["name"] for item in items) == ["Early", "Through ACP"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda chat: chat.set_root(chat.listing(TALK, number=7)),
        lambda chat: chat.set_root(b"\x0a\x7fshort"),
        lambda chat: chat.holding({"speaker": "user", "parts": ["Hello"]}),
        lambda chat: chat.set_root(chat.listing([b"\x01encrypted"])),
        lambda chat: chat.sql("DELETE FROM blobs"),
        lambda chat: chat.sql("UPDATE meta SET value = 'zz'"),
        lambda chat: chat.sql("ALTER TABLE blobs RENAME TO blobs2"),
        lambda chat: (chat.folder / "store.db").write_bytes(b"no database" * 100),
        lambda chat: (chat.folder / "store.db").unlink(),
    ],
    ids=["field", "root", "message", "encrypted", "blobs", "meta", "table", "corrupt", "gone"],
)
def test_a_chat_that_is_not_understood_is_named_and_not_imported_and_the_rest_is(home, store, spoil):
    sound, spoiled = (AgentChat(home, "/work/app", name).holding(*TALK) for name in ("Sound", "Spoiled"))
    spoil(spoiled)
    for report in (cursor.check(cursor.locate()), cursor.list_sessions(cursor.locate())):
        assert [found["session_id"] for found in report["problems"] if "session_id" in found] == [spoiled.id]
    into = cursor.Local(store, ensure_user(store, "owner"))
    results = cursor.import_sessions(cursor.locate(), into, workspace="/work/app")["results"]
    assert {result["session_id"]: result["ok"] for result in results} == {sound.id: True, spoiled.id: False}


def test_a_broken_description_is_named_and_the_chat_is_still_read(home):
    chat = AgentChat(home, "/work/app", "Sums").holding(*TALK)
    (chat.folder / "meta.json").write_text('{"cwd": ')
    [found] = cursor.list_sessions(cursor.locate())["problems"]
    assert (chat.id in found["detail"], texts(chat)[-1]) == (True, "Mended.")


def test_a_move_or_copy_is_refused_with_the_reason(home, tmp_path):
    AgentChat(home, "/work/app", "Sums").holding(*TALK)
    for mode in ("move", "copy"):
        error = refusal(cursor.migrate, cursor.locate(), mode, "/work/new", sessions=[1], data_dir=tmp_path)
        assert (error.code, "command-line agent" in error.detail) == ("unsupported_layout", True)


def test_beside_the_editor_a_chat_is_listed_once_and_stays_when_the_others_move(scene):
    s = scene("EEE")
    chat = AgentChat(s.bench.home, "/work/app", "Sums").holding(*TALK)
    s.source.transcript(f"{chat.id}/{chat.id}.jsonl", said("user", "The shorter form"))
    assert sorted(s.bench.ids("/work/app")) == sorted([*s.chats, chat.id])
    assert s.bench.texts(chat.id)[-1] == "Mended."
    results = s.bench.move("/work/new app", source="/work/app")["results"]
    [refused] = [result for result in results if not result["ok"]]
    assert "command-line agent" in refused["error"]["detail"]
    assert (s.bench.ids("/work/app"), sorted(s.target.sidebar())) == ([chat.id], sorted(s.chats))


def test_a_user_folder_that_was_named_and_is_missing_is_still_said(home, tmp_path):
    AgentChat(home, "/work/app", "Sums").holding(*TALK)
    listing = cursor.list_sessions(cursor.locate(tmp_path / "mistyped"))
    assert (len(listing["items"]), listing["problems"][0]["code"]) == (1, "source_unavailable")
