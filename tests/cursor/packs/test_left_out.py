"""Tokens that the store no longer has, and saying what a pack lacks."""

import base64
import json
import random

from tests.cursor.packs.machines import CHAT, KV, actions
from tests.cursor.stores import CANARY, id_of

LINE = json.dumps({"role": "user", "message": {"content": [{"type": "text", "text": "Look around."}]}})


def jwt(issuer, subject="auth0|user_1"):
    parts = [{"alg": "HS256"}, {"sub": subject, "iss": issuer}, "signature"]
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    )


def details(report):
    return [problem["detail"] for problem in report["problems"]]


def test_an_earlier_token_or_one_in_the_encoded_state_refuses_its_chat(old):
    for subject in ("a", "ab", "abc"):
        token = jwt("https://authentication.cursor.sh", subject)
        old.say(old.app.chat(subject), f"Cookie: user_1%3A%3A{token}; path=/")
    old.app.chat("state", conversationState="~" + base64.b64encode(b"\x22\x1b" + CANARY.encode()).decode())
    old.app.chat("hex", conversationState=token.encode().hex())
    old.say(old.app.chat("own app"), f"Is {jwt('https://example.com')} like authentication.cursor.sh's?")
    assert {result["name"] for result in old.pack()["results"] if result["ok"]} == {"full", "own app"}


def test_an_encrypted_blob_is_said_on_both_machines_and_a_picture_is_not(old, new):
    noise = random.Random(1).randbytes(300)
    for name, blob in (("sealed", noise), ("picture", b"\x89PNG\r\n\x1a\n" + noise)):
        old.app.chat(name, conversationState="~" + base64.b64encode(old.blob(blob)).decode())
    for report in (old.pack(), new.unpack(old.file)):
        (detail,) = details(report)
        assert f"{id_of('sealed')} seem encrypted (1)" in detail


def test_the_files_in_cursors_home_that_stay_behind_are_named(old):
    old.app.transcript(f"{CHAT}.jsonl", LINE)
    other = old.app.chat("other")
    plans = {"a": {"id": "mine_1", "createdBy": CHAT}, "b": {"id": "theirs_2", "createdBy": other}, "c": None}
    old.db.put("composer.planRegistry", plans)
    paths = [
        "C:\\me\\.cursor\\projects\\c-app\\canvases\\cost.canvas.tsx",
        "/me/.cursor/projects/a/agent-tools/7.txt",
    ]
    call = {"name": "read_file", "rawArgs": json.dumps({"paths": paths})}
    old.add_message(CHAT, "read", {"type": 2, "text": "", "toolFormerData": call})
    assert details(old.pack(sessions=[CHAT])) == [
        "Plans were not packed: 'mine_1.plan.md'.",
        "Canvases were not packed: 'cost.canvas.tsx'.",
        "Long outputs of tools were not packed: '7.txt'.",
        "The transcripts that Cursor keeps beside these chats were not packed (1).",
    ]


def test_a_subagent_that_is_only_a_transcript_is_said_and_makes_no_twin_on_the_way_back(old, new):
    old.app.transcript(f"{CHAT}/subagents/{id_of('scout')}.jsonl", LINE)
    said = details(new.take_from(old))
    new.say(CHAT, "On the train.")
    assert actions(old.take_from(new)) == ["updated"]
    assert said == [f"When it was packed: Subagents of the chat {CHAT} are not in Cursor's database (1)."]


def test_a_chat_whose_messages_are_only_in_its_transcript_does_not_go_as_an_empty_one(old):
    hollow = id_of("hollow")
    old.app.enter({"composerId": hollow, "name": "hollow", "createdAt": old.now, "lastUpdatedAt": old.now})
    old.db.put(f"composerData:{hollow}", {"composerId": hollow, "fullConversationHeadersOnly": []}, KV)
    old.app.transcript(f"{hollow}.jsonl", LINE)
    assert old.texts(hollow) == ["Look around."]
    assert {result["name"]: result["ok"] for result in old.pack()["results"]} == {
        "full": True,
        "hollow": False,
    }
