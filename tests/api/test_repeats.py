"""A change that is sent again with its `Idempotency-Key` is made once, through every interface."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from sqlalchemy import func, select

from carrel import disk
from carrel.change import idempotency
from carrel.change.recorder import Recorder
from carrel.db import schema
from tests.support.api import Api, snapshot
from tests.support.history import checkpoint, last_change

KEY = {"Idempotency-Key": "first"}
LARGE = b"x" * (disk.CHUNK + 1)
APPEND = {"path": "log.txt", "content": "more\n", "mode": "append"}
MCP_APPEND = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "write_file", "arguments": APPEND},
}


def post(url, body=None, **headers):
    return {"method": "POST", "url": url, "json": body, "headers": headers}


def put(url, content, **headers):
    return {"method": "PUT", "url": url, "content": content, "headers": headers}


def link(agent):
    return agent.api.ok("POST", f"{agent.workspace}/links", {"path": "new", "method": "PUT"})["url"]


def staged(agent):
    return [agent.api.ok("POST", "/v1/uploads?name=brief.txt", content=b"brief")["id"], "unknown"]


def restore(agent):
    mark = checkpoint(agent)
    agent.write("later.txt", "later")
    return post(f"{agent.workspace}/checkpoints/{mark}/restore")


def existing_session(agent):
    agent.api.session(external_id="chat")
    return post("/v1/sessions", {"external_id": "chat"})


CREATE_ONLY = {"If-None-Match": "*"}
CALLS = {
    "append": lambda agent: post(f"{agent.url}/tools/write_file", APPEND),
    "append as text": lambda agent: post(f"{agent.url}/tools/write_file", APPEND, Accept="text/plain"),
    "batch": lambda agent: post(
        f"{agent.url}/tools/change_files", {"changes": [{"action": "write", **APPEND}]}
    ),
    "move": lambda agent: post(f"{agent.url}/tools/move_file", {"source": "log.txt", "destination": "b"}),
    "restore_file": lambda agent: post(f"{agent.url}/tools/restore_file", {"path": "log.txt"}),
    "mcp": lambda agent: post(f"{agent.url}/mcp", MCP_APPEND),
    "small put": lambda agent: put(f"{agent.workspace}/files/new", b"x", **CREATE_ONLY),
    "streamed put": lambda agent: put(f"{agent.workspace}/files/new", LARGE, **CREATE_ONLY),
    "streamed put over a version": lambda agent: put(
        f"{agent.workspace}/files/log.txt", LARGE, **{"If-Match": agent.raw("GET", "log.txt").headers["etag"]}
    ),
    "link": lambda agent: put(link(agent), LARGE, **CREATE_ONLY),
    "delete": lambda agent: {"method": "DELETE", "url": f"{agent.workspace}/files/log.txt", "headers": {}},
    "undo": lambda agent: post(f"{agent.workspace}/history/{last_change(agent)}/undo"),
    "checkpoint": lambda agent: post(f"{agent.workspace}/checkpoints"),
    "restore": restore,
    "case": lambda agent: post("/v1/cases", {"title": "Lease"}),
    "session": lambda agent: post("/v1/sessions", {"name": "Chat"}),
    "session with an external id": lambda agent: post("/v1/sessions", {"external_id": "chat"}),
    "session that exists": existing_session,
    "session with files": lambda agent: post("/v1/sessions", {"default_files": staged(agent)}),
    "session in a case": lambda agent: post("/v1/sessions", {"case_id": agent.api.case()["id"]}),
    "session in a case with files": lambda agent: post(
        "/v1/sessions", {"case_id": agent.api.case()["id"], "default_files": staged(agent)}
    ),
    "fork": lambda agent: post(f"{agent.url}/fork"),
    "message": lambda agent: post(f"{agent.url}/messages", {"role": "user", "content": [{"text": "é"}]}),
}


@pytest.fixture
def agent(owner):
    agent = owner.session()
    agent.write("log.txt", "start\n")
    return agent


def send(api, call, key=KEY):
    return api.request(**call | {"headers": call["headers"] | key})


def count(store, table):
    with store.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def state_of(store):
    tables = (schema.changes, schema.checkpoints, schema.workspaces, schema.sessions, schema.messages)
    return snapshot(store.data.workspaces), [count(store, table) for table in tables]


def stored_answers(store):
    with store.db.read() as connection:
        return connection.scalars(select(schema.idempotency_keys.c.answer)).all()


def assert_key_refused(response):
    problem = response.json()
    assert (problem["code"], problem["argument"]) == ("invalid_argument", "Idempotency-Key")


@pytest.mark.parametrize("name", CALLS)
def test_a_repeat_gets_the_first_answer_and_changes_nothing(agent, store, name):
    call = CALLS[name](agent)
    first = send(agent.api, call)
    assert first.is_success, first.text
    assert "idempotent-replayed" not in first.headers
    after = state_of(store)
    repeat = send(agent.api, call)
    assert (repeat.status_code, repeat.content) == (first.status_code, first.content)
    assert repeat.headers.get("etag") == first.headers.get("etag")
    assert repeat.headers["idempotent-replayed"] == "true"
    assert state_of(store) == after


@pytest.mark.parametrize("name", CALLS)
def test_of_identical_requests_at_once_one_makes_the_change(agent, store, name):
    call, together = CALLS[name](agent), threading.Barrier(4)

    def send_with_the_others(_):
        together.wait()
        return send(agent.api, call)

    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(send_with_the_others, range(4)))
    assert len({(each.status_code, each.content) for each in responses}) == 1
    assert sum("idempotent-replayed" in each.headers for each in responses) == 3
    assert len(list(store.data.workspaces.iterdir())) == count(store, schema.workspaces)


@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("link", "append as text")])
def test_a_key_is_refused_on_another_route(agent, store, name):
    call = CALLS[name](agent)
    agent.api.session().raw("PUT", "other", content=b"other", headers=KEY)
    before = state_of(store)
    assert "used for another request" in send(agent.api, call).text
    assert state_of(store) == before


@pytest.mark.parametrize("content", [b"small", LARGE], ids=["small", "streamed"])
def test_a_key_is_refused_with_another_body_condition_or_method(agent, content):
    agent.raw("PUT", "a", content=content, headers=KEY)
    assert_key_refused(agent.raw("PUT", "a", content=content[:-1] + b"!", headers=KEY))
    assert_key_refused(agent.raw("PUT", "a", content=content, headers=KEY | {"If-Match": "*"}))
    assert_key_refused(agent.raw("DELETE", "a", headers=KEY))
    assert agent.raw("PUT", "a", content=iter([content]), headers=KEY).headers["idempotent-replayed"]
    assert (agent.root / "a").read_bytes() == content


def test_a_key_is_refused_with_other_arguments(agent):
    agent.post("write_file", KEY, **APPEND)
    assert_key_refused(agent.post("write_file", KEY, **APPEND | {"content": "other"}))
    second = {"Idempotency-Key": "second"}
    agent.raw("DELETE", "log.txt", headers=second)
    assert_key_refused(agent.raw("DELETE", "log.txt", headers=second, params={"recursive": True}))
    third = {"Idempotency-Key": "third"}
    send(agent.api, post("/v1/cases", {"title": "One"}), third)
    assert_key_refused(send(agent.api, post("/v1/cases", {"title": "Two"}), third))


def test_over_mcp_a_repeat_may_have_a_new_id_and_a_batch_takes_no_key(agent):
    url = f"{agent.url}/mcp"
    first = send(agent.api, post(url, MCP_APPEND)).json()
    assert send(agent.api, post(url, MCP_APPEND | {"id": 2})).json() == first | {"id": 2}
    other = MCP_APPEND | {"params": {"name": "write_file", "arguments": APPEND | {"content": "other"}}}
    assert send(agent.api, post(url, other)).json()["result"]["isError"]
    assert_key_refused(send(agent.api, post(url, [MCP_APPEND]), {"Idempotency-Key": "second"}))
    assert agent.read("log.txt") == "start\nmore\n"


@pytest.mark.settings(max_workspace_bytes=len(LARGE) + 100)
def test_an_upload_is_replayed_though_the_quota_has_no_room_for_it_now(agent):
    first = agent.raw("PUT", "a", content=LARGE, headers=KEY)
    agent.call("move_file", source="a", destination="b")
    assert agent.raw("PUT", "a", content=LARGE).json()["code"] == "quota_exceeded"
    assert agent.raw("PUT", "a", content=LARGE, headers=KEY).json() == first.json()
    assert not (agent.root / "a").exists()


@pytest.mark.parametrize("key", ["", '""', '" "', "a b", '"open', "k" * 256, "é".encode()])
def test_a_malformed_key_is_refused(agent, store, key):
    calls = [CALLS[name](agent) for name in ("append", "mcp", "link", "delete", "case")]
    before = state_of(store)
    for call in calls:
        assert_key_refused(send(agent.api, call, {"Idempotency-Key": key}))
    assert state_of(store) == before


def test_a_quoted_key_is_the_same_key(agent):
    agent.post("write_file", KEY, **APPEND)
    assert agent.post("write_file", {"Idempotency-Key": '"first"'}, **APPEND).headers["idempotent-replayed"]


def test_each_caller_has_keys_of_its_own(agent):
    for caller in (agent, agent.with_token(), agent.with_token()):
        caller.post("write_file", KEY, **APPEND)
    assert agent.read("log.txt") == "start\n" + "more\n" * 3
    assert send(Api(agent.api.http, None), put(link(agent), b"x")).status_code == 201


def test_a_key_lasts_a_day(agent, monkeypatch):
    agent.post("write_file", KEY, **APPEND)
    now = idempotency.now_ms()
    for hours, appends in ((23, 1), (25, 2), (26, 2)):
        monkeypatch.setattr(idempotency, "now_ms", lambda hours=hours: now + hours * 3_600_000)
        agent.post("write_file", KEY, **APPEND)
        assert agent.read("log.txt") == "start\n" + "more\n" * appends


def test_a_refused_call_leaves_its_key_unused(agent):
    edit = {"path": "a", "old_text": "old", "new_text": "new"}
    assert agent.post("edit_file", KEY, **edit).status_code == 404
    agent.write("a", "old")
    assert "idempotent-replayed" not in agent.post("edit_file", KEY, **edit).headers
    assert agent.read("a") == "new"


def test_a_caller_who_lost_access_gets_no_replay(owner, user):
    case, guest = owner.case(), user("guest")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/guest")
    visitor = guest.session(case_id=case["id"])
    calls = [CALLS[name](visitor) for name in ("append", "streamed put", "checkpoint", "message", "fork")]
    calls.append(post("/v1/sessions", {"case_id": case["id"]}))
    keyed = [(call, {"Idempotency-Key": str(number)}) for number, call in enumerate(calls)]
    assert all(send(guest, *each).is_success for each in keyed)
    owner.ok("DELETE", f"/v1/cases/{case['id']}/members/guest")
    assert {send(guest, *each).status_code for each in keyed} == {404}


@pytest.mark.parametrize("name", ["case", "session", "session in a case with files", "fork"])
def test_a_repeat_does_not_bring_back_what_was_deleted_since(agent, store, name):
    call = CALLS[name](agent)
    made = send(agent.api, call).json()
    agent.api.ok("DELETE", f"/v1/{'cases' if name == 'case' else 'sessions'}/{made['id']}")
    before = state_of(store)
    repeat = send(agent.api, call)
    assert repeat.status_code == 404
    assert "new key" in repeat.json()["hint"]
    assert state_of(store) == before


def test_erasing_a_session_or_its_case_erases_the_stored_answers(owner, store):
    case = owner.case()
    session = send(owner, post("/v1/sessions", {"case_id": case["id"], "name": "secret name"})).json()
    url = f"/v1/sessions/{session['id']}"
    send(owner, post(f"{url}/messages", {"role": "user", "content": "secret"}), {"Idempotency-Key": "2"})
    send(owner, post(f"{url}/tools/write_file", APPEND), {"Idempotency-Key": "3"})
    owner.ok("DELETE", url)
    assert "secret" not in json.dumps(stored_answers(store))
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    owner.ok("DELETE", f"/v1/trash/{case['id']}")
    assert stored_answers(store) == []


@pytest.mark.parametrize("erase", [True, False])
def test_removing_a_user_erases_their_answers_in_the_cases_of_others(owner, user, store, erase):
    case, guest = owner.case(), user("guest")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/guest")
    visitor = guest.session(case_id=case["id"])
    for caller in (visitor, visitor.with_token()):
        caller.post("write_file", KEY, **APPEND)
    assert len(stored_answers(store)) == 2
    user("admin").ok("DELETE", "/v1/users/guest", params={"erase": erase})
    assert stored_answers(store) == []


def test_openapi_names_the_header_on_the_calls_that_take_it(http):
    operations = [
        each for path in http.get("/openapi.json").json()["paths"].values() for each in path.values()
    ]
    keyed = {
        operation["operationId"]
        for operation in operations
        if any(each["name"] == "Idempotency-Key" for each in operation.get("parameters", ()))
    }
    assert keyed >= {"call_write_file", "put_file", "put_linked_file", "mcp", "create_session", "undo_change"}
    assert not keyed & {"call_read_file", "get_file", "create_token"}


def test_a_repeat_that_sees_the_first_uploads_file_waits_for_its_key(agent, monkeypatch):
    call = CALLS["streamed put"](agent)
    commit = Recorder.commit
    repeats = []

    def commit_late(recorder):
        if not repeats and (agent.root / "new").exists():
            repeats.append(pool.submit(send, agent.api, call))
            wait(repeats, timeout=0.5)
        commit(recorder)

    monkeypatch.setattr(Recorder, "commit", commit_late)
    with ThreadPoolExecutor(1) as pool:
        first = send(agent.api, call)
    assert (repeats[0].result().status_code, repeats[0].result().content) == (201, first.content)
