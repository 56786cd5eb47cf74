"""The chat panel of older builds, its prompt log, and agent transcripts."""

import json

import pytest

from tests.cursor.stores import CHAT_DATA, iso, said


@pytest.fixture
def bench(build):
    return build("A")


@pytest.fixture
def space(bench):
    return bench.space("/work/my-app", None)


def test_tabs_and_threads_are_chats(bench, space):
    tab = {"tabId": "tab", "bubbles": [{"type": "user", "text": "Q"}, {"type": "ai", "rawText": "A"}]}
    thread = {
        "id": "thread",
        "messages": [{"role": "user", "content": "Hello", "timestamp": 1_700_000_000_000}],
    }
    space.db.put(CHAT_DATA, {"tabs": [tab, {"tabId": "empty", "bubbles": []}, None], "threads": [thread]})
    assert bench.ids("/work/my-app") == ["thread", "tab"]
    assert [(m["role"], m["content"]) for m in bench.read("tab")["messages"]] == [
        ("user", "Q"),
        ("assistant", "A"),
    ]
    assert bench.read("thread")["created_at"] == iso(1_700_000_000_000)


def test_a_lost_reply_is_recovered_once_and_marked(bench, space):
    space.old_chat("tab", "First?", "Kept.", "Second?", None, "Third?")
    space.log("First?", "Kept.")
    space.log("Second?", rawMessage={"content": "Recovered."})
    at = bench.now
    space.log("Third?")
    assert bench.ids() == ["tab"]
    assert [(m["content"], m["timestamp"], m["metadata"]) for m in bench.read("tab")["messages"]] == [
        ("First?", None, {}),
        ("Kept.", None, {}),
        ("Second?", None, {}),
        ("Recovered.", iso(at), {"inferred": "aiService.generations"}),
        ("Third?", None, {}),
    ]


def test_a_reply_is_matched_by_its_prompts_id(bench, space):
    bubbles = [{"id": key, "type": "user", "text": "continue"} for key in "ab"]
    space.db.put(CHAT_DATA, {"tabs": [{"tabId": "tab", "bubbles": bubbles}]})
    space.log("continue", "To the first.", promptUuid="a")
    assert bench.texts("tab") == ["continue", "To the first.", "continue"]


def test_a_reply_that_could_belong_to_two_chats_is_given_to_neither_and_not_lost(bench, space):
    space.old_chat("one", "continue")
    space.old_chat("two", "continue")
    space.log("continue", "Whose?")
    assert bench.texts("one") == bench.texts("two") == ["continue"]
    assert bench.texts(f"prompts-{space.id}") == ["continue", "Whose?"]


def test_prompts_without_chat_data_are_one_chat_without_inline_edits(bench, space):
    space.db.put("aiService.prompts", [{"text": "an inline edit", "commandType": 1}])
    space.log("Unanswered?")
    space.log("Answered?", "Yes.")
    assert bench.texts(1) == ["Unanswered?", "Answered?", "Yes."]


def test_the_prompts_of_newer_chats_are_not_listed_again(bench):
    space = bench.space("/work/app")
    chat = space.chat("one")
    space.log("/work/app/src/main.py fails in one", type="composer")
    assert bench.ids() == [chat]


TOOL = {"type": "tool_use", "name": "Read", "input": {"path": "/x/agent-tools/long.txt"}}
LINES = [
    said("user", "<attached>a.py</attached>\n<user_query>\nÉtat?\n</user_query>"),
    json.dumps({"role": "assistant", "message": {"content": [{"type": "text", "text": "Looking."}, TOOL]}})
    + "\n",
    '{"type": "error", "error": "Timed out"}\n',
]


@pytest.mark.parametrize(
    ("name", "encoding", "newline"),
    [("t.jsonl", "utf-8", "\n"), ("t/t.jsonl", "utf-8-sig", "\r\n"), ("t.jsonl", "utf-16", "\r\n\r\n")],
)
def test_a_chat_that_exists_only_as_a_transcript_is_listed_and_read(bench, space, name, encoding, newline):
    space.transcript(name, "".join(LINES).replace("\n", newline).encode(encoding))
    space.transcript("../agent-tools/long.txt", "the long output")
    [item] = bench.listing("/work/my-app")["items"]
    chat = bench.read("t")
    question, reply, error = chat["messages"]
    assert (item["name"], item["created_at"], chat["problems"]) == ("État?", None, [])
    assert (question["content"], question["metadata"]) == ("État?", {"context": "<attached>a.py</attached>"})
    assert (reply["content"], reply["metadata"]["tool_calls"][0]["result"]) == ("Looking.", "the long output")
    assert (error["role"], error["metadata"]) == ("system", {"error": "Timed out"})


@pytest.mark.parametrize(
    ("name", "text"), [("t.jsonl", said("user", "Café?")), ("t.txt", "user:\nCafé?\n")], ids=["jsonl", "txt"]
)
def test_a_transcript_with_a_bom_crlf_and_a_stray_byte_loses_only_that_byte(bench, space, name, text):
    saved = text.replace("\n", "\r\n").encode("utf-8-sig").replace(b"?", b"\xff?")
    space.transcript(name, saved)
    assert (bench.texts("t"), bench.read("t")["problems"]) == (["Café\ufffd?"], [])


def test_a_transcript_that_is_cut_off_is_read_up_to_there(bench, space):
    space.transcript("t.jsonl", said("user", "Whole") + said("assistant", "Cut")[:20])
    assert (bench.texts("t"), bench.read("t")["problems"][0]["code"]) == (["Whole"], "broken_row")


def test_a_text_transcript_has_turns_thinking_and_tool_calls(bench, space):
    text = "user:\n<user_query>\nWhy?\n</user_query>\n\n"
    text += "A:\n[Thinking] Hm.\n[Tool call] Read\n  path: a.py\n\nBecause.\n"
    space.transcript("t.txt", text)
    question, thought, call = bench.read("t")["messages"]
    assert (question["content"], thought["metadata"], call["content"]) == (
        "Why?",
        {"thinking": "Hm."},
        "Because.",
    )
    assert call["metadata"]["tool_calls"][0]["name"] == "Read"


def test_a_transcript_of_a_stored_chat_is_not_a_second_chat(bench):
    space = bench.space("/work/app")
    chat = space.chat("one")
    space.transcript(f"{chat}/{chat}.jsonl", said("user", "The poorer form"))
    space.transcript(f"{chat}/subagents/sub.jsonl", said("user", "Explore"))
    assert (bench.ids(), len(bench.texts(chat))) == ([chat], 4)
    assert [subagent["name"] for subagent in bench.read(chat)["subagents"]] == ["Explore"]


def test_a_transcript_that_two_folders_could_own_is_given_to_neither(bench, space):
    bench.space("/work/my/app")
    space.transcript("t.jsonl", said("user", "Hello"))
    assert bench.read("t")["workspace"] is None
