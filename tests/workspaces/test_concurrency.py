"""Many processes, through two real workers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.api import Api
from tests.support.server import Server

WRITERS, ROUNDS = 8, 200
WRITER = """
import http.client, json, sys
port, url, token, me, rounds = sys.argv[1:]
connection = http.client.HTTPConnection("127.0.0.1", int(port))
headers = {"Authorization": "Bearer " + token}
def call(tool, **arguments):
    connection.request("POST", f"{url}/tools/{tool}", json.dumps(arguments).encode(), headers)
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
for n in range(int(rounds)):
    call("write_file", path="shared.txt", content=f"{me}.{n}\\n", mode="append")
    call("edit_file", path="shared.txt", old_text=f"<{me}:{n}>", new_text=f"<{me}:{n + 1}>")
"""


@pytest.fixture
def replicas(env, token_of):
    """One session, as seen through each of two servers on one data directory."""
    with Server(env) as first, Server(env) as second:
        apis = [
            Api(httpx.Client(base_url=server.url, timeout=120), token_of("owner"))
            for server in (first, second)
        ]
        yield [api.session(external_id="shared") for api in apis]


@pytest.mark.slow
def test_no_append_edit_or_race_is_lost_between_workers(replicas):
    replicas[0].write("shared.txt", "".join(f"<{me}:0>\n" for me in range(WRITERS)))
    writers = []
    for me in range(WRITERS):
        agent = replicas[me % 2]
        arguments = (agent.api.http.base_url.port, agent.url, agent.api.token, me, ROUNDS)
        writers.append(subprocess.Popen([sys.executable, "-c", WRITER, *map(str, arguments)]))
    assert [writer.wait() for writer in writers] == [0] * WRITERS
    lines = (replicas[0].root / "shared.txt").read_text().splitlines()
    assert lines[:WRITERS] == [f"<{me}:{ROUNDS}>" for me in range(WRITERS)]
    assert sorted(lines[WRITERS:]) == sorted(f"{me}.{n}" for me in range(WRITERS) for n in range(ROUNDS))
    assert replicas[1].api.ok("GET", f"{replicas[1].workspace}/history")["total"] == 1 + 2 * WRITERS * ROUNDS


def test_of_eight_racing_writers_exactly_one_wins(replicas):
    def race(attempt):
        with ThreadPoolExecutor(WRITERS) as pool:
            statuses = list(pool.map(lambda me: attempt(replicas[me % 2], me).status_code, range(WRITERS)))
        assert statuses.count(200) == 1
        assert set(statuses) <= {200, 409, 412}
        return str(statuses.index(200))

    first = replicas[0]
    for round_ in range(5):
        version = first.write("a", "start")["version"]
        winner = race(
            lambda agent, me, v=version: agent.post(
                "write_file", path="a", content=str(me), expected_version=v
            )
        )
        assert first.read("a") == winner
        etag = first.raw("PUT", "a", content=b"start").headers["etag"]
        winner = race(
            lambda agent, me, e=etag: agent.raw("PUT", "a", content=str(me), headers={"If-Match": e})
        )
        assert first.read("a") == winner
        for me in range(WRITERS):
            first.write(f"from{me}", str(me))
        winner = race(
            lambda agent, me, r=round_: agent.post("move_file", source=f"from{me}", destination=f"to{r}")
        )
        assert first.read(f"to{round_}") == winner


def test_a_revoked_token_fails_on_the_next_call_on_every_worker(replicas):
    first = replicas[0]
    issued = first.api.ok("POST", f"{first.url}/tokens")

    def statuses():
        return [
            Api(agent.api.http, issued["token"]).request("POST", f"{first.url}/tools/list_files").status_code
            for agent in replicas
        ]

    assert statuses() == [200, 200]
    first.api.ok("DELETE", f"{first.url}/tokens/{issued['id']}")
    assert statuses() == [401, 401]
