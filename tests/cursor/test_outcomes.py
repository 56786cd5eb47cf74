"""What became of a tool call, and who wrote a turn. The rows follow `research/cursor.md` of doubleagent."""

import json

import pytest

from carrel import cursor
from tests.cursor.agent_stores import AgentChat, answered, asked
from tests.cursor.stores import NOTIFICATION, TYPED, command, id_of, said

SKIPPED = {"status": "Done", "selectedOption": "skip"}
PRESET = {"selectedOption": "rejectAndTellWhatToDoDifferently"}
ABORTED = "RUN_TERMINAL_COMMAND_ENDED_REASON_EXECUTION_ABORTED"


def roles(bench, chat):
    return [message["role"] for message in bench.read(chat)["messages"]]


@pytest.mark.parametrize(
    ("stored", "status"),
    [
        ({}, "completed"),
        ({"additionalData": {"status": "success"}, "result": '{"rejected": false}'}, "completed"),
        ({"additionalData": {"status": "loading"}, "result": '{"exitCodeV2": 0}'}, "completed"),
        ({"result": '{"accepted": 5, "rejected": 2}'}, "completed"),
        ({"additionalData": {"status": "rejected", "reviewData": SKIPPED}}, "rejected"),
        ({"additionalData": {"status": "rejected"}}, "rejected"),
        ({"additionalData": {"reviewData": SKIPPED}}, "rejected"),
        ({"userDecision": "rejected"}, "rejected"),
        ({"result": '{"rejected": true}'}, "rejected"),
        ({"additionalData": {"status": "rejected", "reviewData": PRESET | {"status": "None"}}}, "cancelled"),
        ({"status": "cancelled", "additionalData": {}}, "cancelled"),
        ({"additionalData": {"status": "cancelled"}}, "cancelled"),
        ({"result": json.dumps({"endedReason": ABORTED, "exitCodeV2": 130})}, "cancelled"),
        ({"additionalData": {"status": "error"}}, "error"),
        ({"status": "error", "additionalData": {"status": "success"}}, "error"),
        ({"result": '{"exitCodeV2": 128}'}, "error"),
        ({"error": '{"clientVisibleErrorMessage": "No such file"}'}, "error"),
        ({"status": "loading", "additionalData": {"status": "pending", "reviewData": PRESET}}, "pending"),
        ({"status": "loading"}, "loading"),
        ({"additionalData": {"status": "timedOut"}}, "timedOut"),
    ],
)
def test_a_tool_call_has_the_status_of_its_outcome(build, stored, status):
    bench = build("E")
    chat = bench.space("/work/app").chat("one")
    bench.add_message(chat, "run", command(**stored))
    read = bench.read(chat)
    assert read["messages"][-1]["metadata"]["tool_calls"][0]["status"] == status
    assert f"**Tool:** `run_terminal_command_v2` ({status})" in cursor.to_markdown(read)


@pytest.mark.parametrize("as_stored", [list, lambda blocks: dict(zip("xy", blocks, strict=True))])
def test_an_edit_that_was_rejected_in_review_says_so(build, as_stored):
    bench = build("B")
    reviewed = [{"bubbleId": key, "codeBlockIdx": 1, "status": "rejected"} for key in ("edit", "blocks")]
    kept = [{"bubbleId": "blocks", "codeBlockIdx": 0, "status": "accepted"}]
    by_file = {"file:///work/app/a.py": as_stored(reviewed), "file:///work/app/b.py": kept}
    chat = bench.space("/work/app").chat("one", codeBlockData=by_file)
    bench.add_message(chat, "edit", command(name="search_replace"))
    blocks = [{"content": "b = 1"}, {"content": "a = 9"}]
    bench.add_message(chat, "blocks", {"type": 2, "text": "Try a = 9", "codeBlocks": blocks})
    read = bench.read(chat)
    edit, shown = (message["metadata"] for message in read["messages"][-2:])
    assert edit["tool_calls"][0]["status"] == "rejected"
    assert [block.get("status") for block in shown["code_blocks"]] == [None, "rejected"]
    assert cursor.to_markdown(read).endswith("**Edit** (rejected)\n\n```\na = 9\n```\n")


@pytest.mark.parametrize("is_paired", [True, False])
@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        ({"isError": False, "output": {"success": {"stdout": ""}}}, "completed"),
        ({"isError": True, "output": {"rejected": {"command": "rm x", "reason": ""}}}, "rejected"),
        ({"isError": False, "output": {"failure": {"exitCode": 1}}}, "error"),
        ({"isError": True, "output": {"failure": {"aborted": True}}}, "cancelled"),
        ({"isError": True}, "error"),
    ],
)
def test_the_command_line_agents_calls_have_their_outcome(build, outcome, status, is_paired):
    bench = build()
    call = {"type": "tool-call", "toolCallId": "c1" if is_paired else "c0", "toolName": "Shell", "args": {}}
    result = {
        "role": "tool",
        "content": [{"type": "tool-result", "toolCallId": "c1", "toolName": "Shell", "result": "..."}],
        "providerOptions": {"cursor": {"highLevelToolCallResult": outcome}},
    }
    chat = AgentChat(bench.home, "/work/app", "Sums")
    chat.holding(asked("Go"), {"role": "assistant", "content": [call]}, result)
    assert bench.read(chat.id)["messages"][-1]["metadata"]["tool_calls"][0]["status"] == status


@pytest.mark.parametrize(
    "injected",
    [
        {"text": "The command printed zebra."},
        {"text": "The command printed zebra.", "isSimulatedMsg": True, **TYPED},
        {"text": NOTIFICATION},
    ],
)
def test_a_turn_that_the_agent_injected_is_not_the_users(build, injected):
    bench = build("E")
    chat = bench.space("/work/app").chat("begun in an older Cursor")
    bench.add_message(chat, "typed", {"type": 1, "text": "Run it", **TYPED})
    bench.add_message(chat, "injected", {"type": 1, **injected})
    bench.add_message(chat, "pasted", {"type": 1, "text": NOTIFICATION.replace("zebra", "this"), **TYPED})
    read = bench.read(chat)
    assert roles(bench, chat) == ["user", *["assistant"] * 3, "user", "system", "user"]
    assert read["messages"][5]["content"] == injected["text"]
    assert read["messages"][5]["metadata"]["injected"] is True
    assert cursor.to_markdown(read).count("## User") == 3
    assert [match["role"] for match in cursor.search(bench.store, "zebra")["items"]] == ["system"]


def test_the_order_alone_can_mark_a_turn_as_injected(build):
    bench = build("D")
    chat = bench.space("/work/app").chat("one")
    bench.add_message(chat, "injected", {"type": 1, "text": "Go on."})
    with bench.db.edit(f"composerData:{chat}", "cursorDiskKV") as record:
        record["fullConversationHeadersOnly"][-1]["grouping"] = {"isSimulatedMsg": True}
    assert roles(bench, chat)[-1] == "system"


def test_typed_turns_of_a_build_that_named_the_model_only_sometimes_stay_the_users(build):
    bench = build("B")
    chat = bench.space("/work/app").chat("one")
    bench.add_message(chat, "named", {"type": 1, "text": "A", "modelInfo": {"modelName": "gpt-5"}})
    bench.add_message(chat, "unnamed", {"type": 1, "text": "B", "richText": '{"root": {}}'})
    assert roles(bench, chat)[-2:] == ["user", "user"]


def test_a_chat_without_a_name_is_called_by_what_the_user_typed(build):
    bench = build("E")
    chat = bench.space("/work/app").chat("", chat_id=id_of("nameless"))
    with bench.db.edit(f"bubbleId:{chat}:z", "cursorDiskKV") as first:
        first["startedAtMs"] = bench.now
    bench.add_message(chat, "typed", {"type": 1, "text": "Add paging", **TYPED})
    assert bench.listing()["items"][0]["name"] == "Add paging"


@pytest.mark.parametrize(
    "injected",
    [
        NOTIFICATION,
        "<user_query>Briefly inform the user about the task result and perform any follow-up actions.</user_query>",
        "<system_reminder>Plan mode is on.</system_reminder>",
    ],
)
def test_injected_turns_of_transcripts_and_of_the_command_line_agent(build, injected):
    bench = build()
    typed = f"<system_reminder>Be brief.</system_reminder>\n<user_query>Explain {injected[:20]}</user_query>"
    turns = [("user", injected), ("assistant", "It ended."), ("user", typed)]
    space = bench.space("/work/app")
    space.transcript("lines.jsonl", "".join(said(*turn) for turn in turns))
    space.transcript("plain.txt", "".join(f"{role}:\n{text}\n" for role, text in turns))
    agent = AgentChat(bench.home, "/work/app", "Sums")
    agent.holding(*({"role": role, "content": text} for role, text in turns))
    for chat in ("lines", "plain", agent.id):
        assert roles(bench, chat) == ["system", "assistant", "user"]
        assert injected.endswith(bench.texts(chat)[0])
    assert bench.read("lines")["name"] == f"Explain {injected[:20]}".strip()


def test_a_summary_that_replaced_messages_is_not_the_users(build):
    bench = build()
    summary = {"role": "user", "content": "So far: sums.", "providerOptions": {"cursor": {"isSummary": True}}}
    chat = AgentChat(bench.home, "/work/app", "Sums").holding(summary, asked("Why?"), answered("Because."))
    assert roles(bench, chat.id) == ["system", "user", "assistant"]


def test_a_chat_that_the_agent_host_may_hold_more_of_says_so(build):
    bench = build("E")
    chat = bench.space("/work/app").chat("one")
    folder = bench.root / "globalStorage/anysphere.cursor-agent-host/sessions" / chat
    folder.mkdir(parents=True)
    assert bench.read(chat)["problems"] == []
    (folder / "session.sqlite").touch()
    [found] = bench.read(chat)["problems"]
    assert "agent host" in found["detail"]
