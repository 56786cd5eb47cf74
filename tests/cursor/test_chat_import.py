"""Importing chats as Carrel sessions, locally and through a server."""

import json

import httpx
import pytest

from carrel import cursor
from carrel.accounts.users import ensure_user
from carrel.client import Client
from tests.cursor.refusals import refusal
from tests.cursor.stores import HOUR, START, TYPED, command, iso
from tests.support.api import Agent


@pytest.fixture(params=["local", "remote"])
def into(request, store, http, owner):
    if request.param == "local":
        yield cursor.Local(store, ensure_user(store, "owner"))
        return

    def to_the_app(sent):
        got = http.request(sent.method, str(sent.url), headers=dict(sent.headers), content=sent.read())
        return httpx.Response(got.status_code, headers=dict(got.headers), content=got.content)

    with Client("http://testserver", owner.token, transport=httpx.MockTransport(to_the_app)) as client:
        yield cursor.Remote(client)


def sessions_of(api):
    return [Agent(api, session) for session in api.ok("GET", "/v1/sessions")["items"]]


def messages_of(agent):
    return agent.api.ok("GET", f"{agent.url}/messages")["items"]


def test_importing_twice_gives_one_session_one_note_and_no_doubled_messages(scene, into, owner):
    s = scene("BBB")
    chat = s.chats[0]
    s.source.snapshot("src/a:b.py", START + HOUR, b"\xffbytes")
    [first] = cursor.import_sessions(s.bench.store, into, sessions=[chat])["results"]
    [agent] = sessions_of(owner)
    owner.ok("PATCH", agent.url, {"extra": {"mine": 1}})
    with s.source.db.edit("composer.composerData") as listed:
        listed["allComposers"][0]["name"] = "Renamed\nagain"
    with s.bench.db.edit(f"composerData:{chat}", "cursorDiskKV") as record:
        record["fullConversationHeadersOnly"].append({"bubbleId": "later"})
    s.bench.db.put(f"bubbleId:{chat}:later", '{"type": 1, "text": "Zebra \\u0000 \\ud83d"}', "cursorDiskKV")

    [second] = cursor.import_sessions(s.bench.store, into, sessions=[chat])["results"]

    [agent] = sessions_of(owner)
    assert second == first | {"messages": 5, "ok": True, "carrel_session_id": agent.id}
    assert (agent.session["name"], agent.session["extra"]["mine"]) == ("Renamed again", 1)
    messages = messages_of(agent)
    assert [message["role"] for message in messages] == ["user", *["assistant"] * 3, "user"]
    assert (messages[0]["created_at"], messages[4]["content"]) == (iso(START + HOUR), "Zebra \0 \ufffd")
    assert "Read it first." in messages[1]["content"]
    [note] = agent.call("list_files", path="Notes")["entries"]
    assert note["path"] == second["note"] == f"Notes/cursor-{chat}.md"
    assert note["description"] == "Cursor chat: Renamed again (/work/app/src/main.py fails in one)"
    for text in ("Fixed one", "Zebra"):
        assert [match["path"] for match in agent.call("search_files", pattern=text)["matches"]] == [
            note["path"]
        ]
    [artifact] = (path for path in (agent.root / "artifacts").rglob("*") if path.is_file())
    assert artifact == agent.root / f"artifacts/cursor-{chat}/2025-10-09T095320.000Z/src/a_b.py"
    assert artifact.read_bytes() == b"\xffbytes"


def test_a_workspace_goes_into_a_case_with_a_session_and_a_note_for_each_chat(scene, into, owner):
    s, case = scene(), owner.case()
    for _ in range(2):
        report = cursor.import_sessions(s.bench.store, into, workspace="/work/app", case_id=case["id"])
    agents = sessions_of(owner)
    assert [agent.session["case_id"] for agent in agents] == [case["id"]] * 3
    assert sorted(path.name for path in (agents[0].root / "Notes").glob("cursor-*")) == sorted(
        f"cursor-{chat}.md" for chat in s.chats
    )
    assert [(result["ok"], result["messages"]) for result in report["results"]] == [(True, 4)] * 3


def test_a_moved_chat_is_imported_with_its_artifacts_its_refusals_and_who_said_what(scene, into, owner):
    s = scene("EEE")
    chat = s.chats[0]
    s.source.snapshot("a.py", START + HOUR, b"kept")
    with s.bench.db.edit(f"bubbleId:{chat}:z", "cursorDiskKV") as first:
        first["isSimulatedMsg"] = True
    s.bench.add_message(chat, "typed", {"type": 1, "text": "Clean up", **TYPED})
    s.bench.add_message(chat, "run", command(additionalData={"status": "rejected"}))
    s.bench.move("/work/new app", sessions=[chat])

    cursor.import_sessions(s.bench.store, into, sessions=[chat])

    [agent] = sessions_of(owner)
    messages = messages_of(agent)
    assert [message["role"] for message in messages] == ["system", *["assistant"] * 3, "user", "assistant"]
    assert messages[-1]["metadata"]["tool_calls"][0]["status"] == "rejected"
    [note] = agent.call("list_files", path="Notes")["entries"]
    assert note["description"] == "Cursor chat: one (Clean up)"
    assert "`run_terminal_command_v2` (rejected)" in (agent.root / note["path"]).read_text()
    assert [file.read_bytes() for file in (agent.root / "artifacts").rglob("a.py")] == [b"kept"]


def test_an_import_that_cannot_start_makes_nothing(scene, into, owner):
    s = scene()
    for options, code in (
        ({"sessions": [1], "case_id": "case_0"}, "not_found"),
        ({"sessions": [1, "nothing"]}, "session_not_found"),
        ({"workspace": "/work/new app"}, "no_sessions"),
    ):
        assert refusal(cursor.import_sessions, s.bench.store, into, **options).code == code
    assert sessions_of(owner) == []


@pytest.mark.settings(max_workspace_bytes=20_000)
def test_a_chat_that_does_not_fit_does_not_stop_the_rest(scene, into):
    s = scene()
    s.source.snapshot("big", START + HOUR, b"x" * 30_000)
    results = cursor.import_sessions(s.bench.store, into, sessions=s.chats[:2])["results"]
    assert [result["error"] and result["error"]["code"] for result in results] == ["quota_exceeded", None]


def test_the_command_imports_into_a_case_as_its_owner(scene, owner, carrel):
    s, case = scene(), owner.case()
    done = carrel("cursor", "import", s.chats[0], "--case", case["id"], "--json", *s.bench.flags)
    assert done.returncode == 0, done.stderr
    [agent] = sessions_of(owner)
    assert json.loads(done.stdout)["results"][0]["carrel_session_id"] == agent.id


def test_artifacts_whose_names_look_alike_are_all_kept(scene, into, owner):
    s = scene("BBB")
    names = ["a - b", "a \u2013 b", "K\u00fc", "Ku\u0308"]
    for name in names:
        s.source.snapshot(f"{name}.kept", START + HOUR, name.encode())
    cursor.import_sessions(s.bench.store, into, sessions=[s.chats[0]])
    [agent] = sessions_of(owner)
    assert sorted(path.read_text() for path in agent.root.rglob("*.kept")) == sorted(names)
