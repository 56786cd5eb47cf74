"""A change queues for its workspace and runs once, in its turn. Tests of order and outcome, on a real server."""

import itertools
import json
import os
import threading
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack
from functools import partial

import psutil
import pytest

from tests.mcp.wires import Pipes, Posts, request
from tests.support.api import snapshot
from tests.support.server import wait_until

pytestmark = pytest.mark.usefixtures("no_clean_up")


@pytest.fixture
def user(remote_user):
    """This also puts `owner` and `agent` on the real server."""
    return remote_user


@pytest.fixture
def agent(owner):
    """A session in a case."""
    return owner.session(case_id=owner.case()["id"])


def held(store, agent):
    """The workspace's lock, as a long change in another process would hold it."""
    return store.lock(agent.session["workspace_id"])


def until_one_waits(server, store, agent):
    lock_file = store.lock_path(agent.session["workspace_id"])
    wait_until(lambda: lock_file in {file.path for file in psutil.Process(server.process.pid).open_files()})


def all_but_one_queued(futures):
    """With one more call than the queue takes, its refusal shows that all the others wait."""
    (refused,), waiting = wait(futures, return_when=FIRST_COMPLETED)
    assert refused.result().status_code == 429
    return waiting


def start_with_upload(agent):
    upload = agent.api.ok("POST", "/v1/uploads?name=brief.txt", content=b"x")
    body = {"case_id": agent.session["case_id"], "default_files": [upload["id"]]}
    return lambda: agent.api.request("POST", "/v1/sessions", json=body)


def mcp_write(path, request_id):
    return request(
        "tools/call", {"name": "write_file", "arguments": {"path": path, "content": "x"}}, request_id
    )


def cancellation(request_id):
    message = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
    return json.dumps(message).encode()


@pytest.mark.settings(max_waiting=30, lock_seconds=30)
def test_a_write_and_30_sessions_with_default_files_all_land_after_a_long_change(
    server, store, agent, threads
):
    start = start_with_upload(agent)
    with held(store, agent):
        write = threads.submit(agent.post, "write_file", path="a.txt", content="x")
        until_one_waits(server, store, agent)
        starts = all_but_one_queued([threads.submit(start) for _ in range(31)])
        assert agent.api.ok("GET", "/v1/sessions")["total"] == 1
    assert write.result().status_code == 200
    assert [each.result().status_code for each in starts] == [201] * 30
    assert len({each.result().json()["files"][0] for each in starts}) == 30
    assert agent.api.ok("GET", f"{agent.workspace}/history?page_size=100")["items"][-1]["path"] == "a.txt"


@pytest.mark.parametrize("how", ["checkpoint", "restore_file"])
def test_a_restore_keeps_its_place_ahead_of_four_writers_and_a_growing_log(
    server, store, agent, threads, how
):
    agent.write("log.txt", "first\n")
    checkpoint = agent.api.ok("POST", f"{agent.workspace}/checkpoints")
    agent.write("a.txt", "to be taken back")
    done = threading.Event()

    def append_to_log():
        while not done.wait(0.002):
            with open(agent.root / "log.txt", "a") as log:
                log.write("line\n")

    def write_on(writer):
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            agent.write(f"later-{writer}-{number}.txt", "x")

    def restore():
        if how == "checkpoint":
            return agent.api.request("POST", f"{agent.workspace}/checkpoints/{checkpoint['id']}/restore")
        return agent.post("restore_file", path="log.txt", force=True)

    with ExitStack() as stack:
        stack.callback(done.set)
        threads.submit(append_to_log)
        wait_until(lambda: "line" in (agent.root / "log.txt").read_text())
        with held(store, agent):
            restoring = threads.submit(restore)
            until_one_waits(server, store, agent)
            writers = [threads.submit(write_on, writer) for writer in range(4)]
        assert restoring.result().status_code == 200, restoring.result().text
        wait_until(lambda: (agent.root / "later-0-0.txt").exists())
    for writer in writers:
        writer.result()
    newest_first = agent.api.ok("GET", f"{agent.workspace}/history?page_size=1000")["items"]
    before_it = itertools.dropwhile(lambda change: change["action"] != "restore", newest_first)
    paths = [change["path"] for change in before_it]
    assert paths
    assert not [path for path in paths if path.startswith("later")]


def changes_of(agent):
    """Every interface's way to change the workspace, by name."""
    api = agent.api
    agent.write("a.txt", "x")
    checkpoint = api.ok("POST", f"{agent.workspace}/checkpoints")
    link = api.ok("POST", f"{agent.workspace}/links", {"path": "linked.txt", "method": "PUT"})
    return {
        "tool": lambda: agent.post("write_file", path="b.txt", content="x"),
        "mcp": lambda: Posts(agent).post(mcp_write("c.txt", 1)),
        "put": lambda: agent.raw("PUT", "d.txt", content=b"x"),
        "large put": lambda: agent.raw("PUT", "e.txt", content=bytes(3 << 20)),
        "delete": lambda: agent.raw("DELETE", "a.txt"),
        "link": lambda: api.http.put(link["url"], content=b"x"),
        "undo": lambda: api.request("POST", f"{agent.workspace}/history/1/undo"),
        "checkpoint": lambda: api.request("POST", f"{agent.workspace}/checkpoints"),
        "restore": lambda: api.request("POST", f"{agent.workspace}/checkpoints/{checkpoint['id']}/restore"),
        "default_files": start_with_upload(agent),
        "fork": lambda: api.request("POST", f"{agent.url}/fork"),
        "delete case": lambda: api.request("DELETE", f"/v1/cases/{agent.session['case_id']}"),
    }


def state_of(owner, agent):
    lists = ("/v1/sessions", f"{agent.workspace}/checkpoints", f"{agent.workspace}/history")
    return snapshot(agent.root), [owner.ok("GET", url)["total"] for url in lists]


@pytest.mark.settings(lock_seconds=1)
def test_a_change_that_waits_too_long_changes_nothing_at_any_door(store, owner, agent, threads):
    changes = changes_of(agent)
    before = state_of(owner, agent)
    with held(store, agent):
        answers = dict(zip(changes, threads.map(lambda change: change(), changes.values()), strict=True))
    assert [name for name, answer in answers.items() if '"unavailable"' not in answer.text] == []
    assert state_of(owner, agent) == before


@pytest.mark.settings(max_waiting=10)
def test_a_member_who_is_removed_while_waiting_changes_nothing_at_any_door(
    store, owner, agent, user, threads
):
    member, members = user("member"), f"/v1/cases/{agent.session['case_id']}/members"
    owner.ok("PUT", f"{members}/member")
    changes = changes_of(member.session(case_id=agent.session["case_id"]))
    before = state_of(owner, agent)
    with held(store, agent):
        futures = [threads.submit(change) for change in changes.values()]
        _, waiting = wait(futures, return_when=FIRST_COMPLETED)  # one is refused, since the queue is full
        owner.ok("DELETE", f"{members}/member")
    assert {each.result().json().get("code", "mcp") for each in waiting} <= {
        "not_found",
        "unauthorized",
        "mcp",
    }
    assert state_of(owner, agent) == before
    assert member.ok("GET", "/v1/sessions")["total"] == 0


def test_what_needs_no_lock_does_not_wait_behind_a_change(server, store, owner, agent, threads):
    case = f"/v1/cases/{agent.session['case_id']}"
    with held(store, agent):
        write = threads.submit(agent.post, "write_file", path="a.txt", content="x")
        until_one_waits(server, store, agent)
        owner.ok("POST", f"{agent.url}/messages", {"role": "user", "content": "Hello"})
        owner.ok("PATCH", case, {"title": "Renamed"})
        owner.ok("DELETE", owner.session(case_id=agent.session["case_id"]).url)
        assert agent.post("write_file", path="a.txt").json()["code"] == "invalid_argument"
        assert agent.with_token(read_only=True).raw("DELETE", "a.txt").json()["code"] == "read_only"
        assert not write.done()
    assert write.result().status_code == 200


@pytest.mark.settings(max_waiting=100)
def test_changes_that_wait_hold_no_thread(server, store, agent, threads):
    with held(store, agent):
        writes = [threads.submit(agent.post, "write_file", path=f"{n}.txt", content="x") for n in range(102)]
        waiting = all_but_one_queued(writes)
        assert psutil.Process(server.process.pid).num_threads() < 70
    assert {each.result().status_code for each in waiting} == {200}


def test_calls_that_race_the_deletion_of_their_case_succeed_or_get_404(owner, threads):
    def until_refused(call, started):
        while (response := call()).is_success:
            started.set()
        started.set()
        return response.status_code, response.json()["code"]

    for _ in range(6):
        case_id = owner.case()["id"]
        agents = [owner.session(case_id=case_id) for _ in range(4)]
        message = {"role": "user", "content": "Hello"}
        calls = [partial(owner.request, "POST", f"{each.url}/messages", json=message) for each in agents]
        calls += [
            partial(agents[0].post, "write_file", path="a.txt", content="x"),
            partial(agents[1].post, "list_files"),
            partial(agents[2].post, "search_files", pattern="x"),
            partial(owner.request, "POST", "/v1/sessions", json={"case_id": case_id}),
        ]
        started = [threading.Event() for _ in calls]
        refusals = threads.map(until_refused, calls, started)
        for each in started:
            each.wait()
        owner.ok("DELETE", f"/v1/cases/{case_id}")
        assert set(refusals) == {(404, "not_found")}


def test_an_mcp_call_that_is_cancelled_while_it_waits_does_not_run_over_stdio(store, env, agent):
    with Pipes(env, "--session", agent.id) as pipes:
        with held(store, agent):
            for name in ("first", "second", "kept"):
                pipes.send(mcp_write(f"{name}.txt", name))
            pipes.call("list_files")
            pipes.send(cancellation("first"))
            pipes.send(cancellation("second"))
            pipes.call("list_files")
        assert pipes.receive()["id"] == "kept"
    assert [name for name in os.listdir(agent.root) if name.endswith(".txt")] == ["kept.txt"]


def test_an_mcp_call_over_http_is_cancelled_by_its_own_token_alone(server, store, agent, threads):
    mine, theirs = Posts(agent.with_token()), Posts(agent.with_token())
    with held(store, agent):
        kept = threads.submit(theirs.post, mcp_write("kept.txt", 7))
        until_one_waits(server, store, agent)
        cancelled = threads.submit(mine.post, mcp_write("cancelled.txt", 7))
        wait_until(lambda: mine.post(cancellation(7)).status_code == 202 and cancelled.done())
    assert (cancelled.result().json()["result"]["isError"], kept.result().json()["result"]["isError"]) == (
        True,
        False,
    )
    assert [name for name in os.listdir(agent.root) if name.endswith(".txt")] == ["kept.txt"]
