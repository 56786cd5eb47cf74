"""Nobody waits for a neighbour, and every wait ends. These are tests of order and outcome, on a real server."""

import json
import os
import socket
import sqlite3
import sys
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing, suppress

import httpx
import psutil
import pytest

from tests.documents.samples import pdf
from tests.support.api import Api
from tests.support.needs import missing
from tests.support.postgres import Postgres, find_programs
from tests.support.server import CARREL, Server, wait_until

MIB = 1 << 20
QUEUED = 60  # more than there are threads for writes


pytestmark = pytest.mark.usefixtures("no_clean_up")


@pytest.fixture
def user(remote_user):
    """This also puts `owner` and `agent` on the real server."""
    return remote_user


def fill_the_queue(threads, call, length):
    """One more call than the queue takes. Once that one is refused, all the others are known to wait."""
    futures = [threads.submit(call, number) for number in range(length + 1)]
    (refused,), waiting = wait(futures, return_when=FIRST_COMPLETED)
    assert (refused.result().status_code, refused.result().headers["retry-after"]) == (429, "1")
    return waiting


def send(server, line, token, length, start=b""):
    """A connection that has sent a request's head, and perhaps some of its body."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    head = f"{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + start)
    return connection


def status_of(connection):
    return int(connection.recv(65536).split()[1])


def is_closed(connection):
    with suppress(ConnectionResetError):
        while connection.recv(1 << 20):
            pass
    return True


INTERFACES = {
    "tool": lambda agent, n: agent.post("write_file", path=f"{n}.txt", content="x"),
    "put": lambda agent, n: agent.raw("PUT", f"{n}.txt", content=b"x"),
    "checkpoint": lambda agent, n: agent.api.request("POST", f"{agent.workspace}/checkpoints"),
}


@pytest.mark.settings(max_waiting=QUEUED)
@pytest.mark.parametrize("interface", INTERFACES)
def test_writers_who_wait_for_one_workspace_hold_nobody_else_up(
    store, owner, agent, user, threads, interface
):
    others = [user("other").session(), owner.session()]
    with store.lock(agent.session["workspace_id"]):
        waiting = fill_the_queue(threads, lambda number: INTERFACES[interface](agent, number), QUEUED + 1)
        for other in others:
            assert INTERFACES[interface](other, 0).is_success
        assert agent.call("list_files")["entries"][0]["path"] == "Notes"
        assert owner.request("GET", "/readyz").status_code == 200
        assert not any(future.done() for future in waiting)
    assert all(future.result().is_success for future in waiting)


@pytest.mark.settings(max_waiting=QUEUED)
def test_calls_that_meet_a_lock_on_their_way_hold_nobody_else_up(store, owner, agent, user, threads):
    """A stream of events starts by recording what other programs did, and only then finds that it needs the lock."""

    def listen(_):
        headers = {"Authorization": f"Bearer {owner.token}"}
        with owner.http.stream("GET", f"{agent.workspace}/events", headers=headers) as response:
            return response

    others = [user("other").session(), owner.session()]
    (agent.root / "outside.txt").write_text("x")
    with store.lock(agent.session["workspace_id"]):
        waiting = fill_the_queue(threads, listen, QUEUED)
        for other in others:
            assert INTERFACES["tool"](other, 0).is_success
        owner.ok("POST", f"{agent.url}/messages", {"role": "user", "content": "Hello"})
        assert not any(future.done() for future in waiting)
    assert {future.result().status_code for future in waiting} == {200}


@pytest.mark.slow
@pytest.mark.settings(lock_seconds=3)
def test_every_writers_deadline_runs_from_its_arrival(store, agent, threads):
    """In waves of threads, the first would be refused three times over before the last had even begun."""
    with store.lock(agent.session["workspace_id"]):
        futures = [threads.submit(INTERFACES["tool"], agent, number) for number in range(2 * QUEUED)]
        wait(futures, return_when=FIRST_COMPLETED)
        INTERFACES["tool"](agent, "a later call, which has a whole wait of its own")
        assert all(future.done() for future in futures)
    assert {(each.result().status_code, each.result().headers["retry-after"]) for each in futures} == {
        (503, "1")
    }
    assert os.listdir(agent.root) == ["Notes"]


@pytest.mark.settings(max_waiting=1)
@pytest.mark.parametrize("interface", [*INTERFACES, "mcp"])
def test_a_write_whose_token_was_revoked_while_it_waited_does_not_land(
    store, agent, owner, threads, interface
):
    token = owner.ok("POST", f"{agent.url}/tokens")
    helper = type(agent)(Api(owner.http, token["token"]), agent.session)
    message = {"name": "write_file", "arguments": {"path": "a.txt", "content": "x"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": message}
    with store.lock(agent.session["workspace_id"]):
        if interface == "mcp":
            futures = [
                threads.submit(helper.api.request, "POST", f"{agent.url}/mcp", json=message) for _ in range(3)
            ]
            _, waiting = wait(futures, return_when=FIRST_COMPLETED)
        else:
            waiting = fill_the_queue(threads, lambda number: INTERFACES[interface](helper, number), 2)
        owner.ok("DELETE", f"{agent.url}/tokens/{token['id']}")
    assert all("unauthorized" in future.result().text for future in waiting)
    assert (os.listdir(agent.root), owner.ok("GET", f"{agent.workspace}/checkpoints")["total"]) == (
        ["Notes"],
        0,
    )


@pytest.mark.settings(max_waiting=1)
def test_a_write_whose_client_hung_up_while_it_waited_does_not_land(store, server, agent):
    body = json.dumps({"path": "gone.txt", "content": "x"}).encode()
    with store.lock(agent.session["workspace_id"]):
        with ExitStack() as stack:
            line = f"POST {agent.url}/tools/write_file"
            for _ in range(3):
                stack.enter_context(send(server, line, agent.api.token, len(body), body))
            wait_until(lambda: '"status":429' in server.output())
        wait_until(lambda: server.output().count("/tools/write_file") == 3)
    agent.write("later.txt", "x")
    assert sorted(os.listdir(agent.root)) == ["Notes", "later.txt"]


@pytest.mark.parametrize("route", ["archive", "files/large"])
def test_a_download_ends_when_its_token_is_revoked(agent, owner, route):
    (agent.root / "large").write_bytes(os.urandom(60 * MIB))
    token = owner.ok("POST", f"{agent.url}/tokens")
    headers = {"Authorization": f"Bearer {token['token']}"}
    with owner.http.stream("GET", f"{agent.workspace}/{route}", headers=headers) as response:
        pieces = response.iter_raw()
        next(pieces)
        owner.ok("DELETE", f"{agent.url}/tokens/{token['id']}")
        with pytest.raises(httpx.RemoteProtocolError):
            list(pieces)


@pytest.mark.settings(document_seconds=100)
def test_one_users_documents_take_neither_every_thread_nor_every_parser(server, agent, user, threads):
    other = user("other").session()
    other.write("a.txt", "x")
    (other.root / "a.pdf").write_bytes(pdf("Theirs"))
    for number in range(40):
        (agent.root / f"{number}.pdf").write_bytes(pdf(f"Mine {number}"))
    agent.read("0.pdf")
    stuck = psutil.Process(server.process.pid).children()
    try:
        stuck[0].suspend()  # each parser that the user gets is stopped, as if its document were slow
        wait([threads.submit(agent.read, f"{number}.pdf") for number in (1, 2)], return_when=FIRST_COMPLETED)
        stuck = psutil.Process(server.process.pid).children()
        assert len(stuck) == 2
        for parser in stuck:
            parser.suspend()
        reads = [threads.submit(agent.read, f"{number}.pdf") for number in range(3, 40)]
        queued = {str(agent.root / f"{number}.pdf") for number in range(3, 40)}
        wait_until(lambda: queued <= {file.path for file in psutil.Process(server.process.pid).open_files()})
        assert (other.read("a.txt"), other.read("a.pdf").strip()) == ("x", "Theirs")
        assert not any(read.done() for read in reads)
    finally:
        for parser in stuck:
            parser.resume()
    assert [read.result().strip() for read in reads] == [f"Mine {number}" for number in range(3, 40)]


@pytest.mark.slow
@pytest.mark.parametrize("length", [100, 15 * MIB])
def test_a_body_with_an_invalid_token_is_refused_unread_and_its_connection_closed(server, agent, length):
    lines = [f"POST {agent.url}/{route}" for route in ("tools/write_file", "messages", "mcp")]
    with ExitStack() as stack:
        connections = [
            stack.enter_context(send(server, line, "invalid", length, b"{"))
            for line in (*lines, f"PUT {agent.workspace}/files/a", "POST /v1/uploads?name=a")
        ]
        assert list(map(status_of, connections)) == [401] * 5
        assert all(map(is_closed, connections))


@pytest.mark.settings(body_seconds=1)
def test_a_client_that_stalls_is_answered_and_let_go(server, agent):
    (agent.root / "large").write_bytes(bytes(60 * MIB))
    with ExitStack() as stack:
        bodies = [
            stack.enter_context(send(server, line, agent.api.token, 2 * MIB, b"{"))
            for line in (f"POST {agent.url}/tools/write_file", f"PUT {agent.workspace}/files/a")
        ]
        reader = stack.enter_context(send(server, f"GET {agent.workspace}/files/large", agent.api.token, 0))
        head = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=30))
        head.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        assert list(map(status_of, bodies)) == [503, 503]
        wait_until(lambda: "/files/large" in server.output())
        assert all(map(is_closed, [*bodies, reader, head]))
    assert sorted(os.listdir(agent.root)) == ["Notes", "large"]


@pytest.mark.settings(body_memory_bytes=4 * MIB, wait_seconds=1)
def test_one_users_stalled_bodies_leave_room_for_anothers(server, agent, user):
    large = {"path": "a.txt", "content": "x" * MIB}
    with send(server, f"POST {agent.url}/tools/write_file", agent.api.token, 3 * MIB, b"{"):
        wait_until(lambda: agent.post("write_file", **large).status_code == 503)
        agent.write("small.txt", "needs no budget")
        user("other").session().call("write_file", **large)
    agent.call("write_file", **large)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
@pytest.mark.slow
def test_64_writes_of_16_mib_under_a_cap_of_1_gb_all_get_an_answer(env, token_of, threads):
    capped = ["sh", "-c", 'ulimit -v 976562 && exec "$@"', "sh", *CARREL]
    with Server(env, command=capped) as server, httpx.Client(base_url=server.url, timeout=200) as http:
        agents = [Api(http, token_of(f"user {number}")).session() for number in range(8)]
        body = json.dumps({"path": "a.txt", "content": "x" * (16 * MIB - 100)}).encode()

        def write(agent):
            return agent.api.request("POST", f"{agent.url}/tools/write_file", content=body).status_code

        statuses = set(threads.map(write, agents * 8))
    assert {200} <= statuses <= {200, 429, 503}


@pytest.mark.sqlite
@pytest.mark.settings(database_seconds=2)
def test_with_sqlites_write_lock_held_elsewhere_writers_share_one_deadline_and_it_is_not_ready(
    env, owner, threads
):
    agents = [owner.session() for _ in range(4)]
    with closing(sqlite3.connect(f"{env['CARREL_DATA_DIR']}/carrel.db", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        futures = [threads.submit(INTERFACES["tool"], agent, 0) for agent in agents]
        assert owner.request("GET", "/readyz").status_code == 503  # which waits for twice as long
        assert [future.done() and future.result().status_code for future in futures] == [503] * 4
        assert [os.listdir(agent.root) for agent in agents] == [["Notes"]] * 4
    assert INTERFACES["tool"](agents[0], 0).is_success


@pytest.mark.slow
def test_with_postgresql_frozen_calls_end_and_service_resumes(env, request, threads):
    if not find_programs():
        missing("PostgreSQL's server is not installed")
    with closing(Postgres()) as cluster:  # noqa: SIM117
        with Server(
            {**env, "CARREL_DATABASE_URL": cluster.new_database(), "CARREL_DATABASE_SECONDS": "1"}
        ) as server:
            with open(f"{env['CARREL_DATA_DIR']}/admin.token") as file:
                token = file.read().strip()
            with httpx.Client(base_url=server.url, timeout=60) as http:
                agent = Api(http, token).session()
                agent.write("a.txt", "x")
                calls = [
                    lambda: agent.post("read_file", path="a.txt"),
                    lambda: agent.post("write_file", path="a.txt", content="y"),
                    *(lambda url=url: agent.api.request("GET", url) for url in ("/v1/cases", "/readyz")),
                ]
                with cluster.frozen():
                    answers = list(threads.map(lambda call: call(), calls))
                assert [(each.status_code, each.headers["retry-after"]) for each in answers] == [
                    (503, "1")
                ] * 4
                assert agent.read("a.txt") == "x"
