"""The shipped nginx configuration, two replicas and PostgreSQL, as plain processes."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from checks.soak import soak
from tests.oauth.application import CALLBACK, Application
from tests.support.api import Api
from tests.support.needs import missing
from tests.support.postgres import Postgres, find_programs
from tests.support.replicas import NGINX, Replicas
from tests.support.server import wait_until
from tests.web.visitor import Visitor


@pytest.fixture(scope="module", autouse=True)
def programs():
    if not (NGINX and find_programs()):
        missing("nginx or PostgreSQL's server is not installed")


@pytest.fixture(scope="module")
def database():
    cluster = Postgres()
    yield cluster
    cluster.close()


@pytest.fixture(scope="module")
def service(database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    env = {"CARREL_DATA_DIR": str(folder / "data"), "CARREL_DATABASE_URL": database.new_database()}
    with Replicas(env, folder) as service:
        yield service


@pytest.fixture
def agent(service):
    with httpx.Client(base_url=service.url, timeout=60) as http:
        yield Api(http, (service.folder / "data/admin.token").read_text().strip()).session()


def test_replicas_that_start_together_have_one_first_run(service):
    printed = "".join(replica.log.read_text() for replica in service.replicas)
    assert (printed.count("Serving "), printed.count("first run")) == (2, 1)


def test_odd_names_long_paths_and_large_bodies_pass_through_nginx(agent):
    content = os.urandom(3 << 20)
    for path in ("100%.txt", "a%2Fb.txt", "#1 [draft].md", "/".join(["é" * 100] * 15)):
        assert agent.raw("PUT", path, content=iter([content])).status_code == 201
        assert agent.raw("GET", path).content == (agent.root / path).read_bytes() == content


def test_an_event_arrives_through_nginx_while_its_stream_is_open(agent):
    headers = {"Authorization": f"Bearer {agent.api.token}"}
    with agent.api.http.stream("GET", f"{agent.workspace}/events", headers=headers) as events:
        agent.write("live.txt", "now")
        assert next(line for line in events.iter_lines() if "live.txt" in line).startswith("data:")


def test_nginx_and_the_replica_log_one_request_id_and_no_query(service, agent):
    request_id = agent.api.request("GET", "/sign-in/link?code=one-time").headers["x-request-id"]
    wait_until(lambda: any(request_id in replica.log.read_text() for replica in service.replicas), 10)
    logged = (service.folder / "nginx.log").read_text()
    assert json.loads(logged.splitlines()[-1])["request_id"] == request_id
    assert "one-time" not in logged


def test_a_link_works_through_nginx_and_its_key_is_in_no_log(service, agent):
    http, content = agent.api.http, os.urandom(3 << 20)
    up = agent.api.ok("POST", f"{agent.workspace}/links", {"path": "a.bin", "method": "PUT"})["url"]
    assert up.startswith(service.url)
    assert http.put(up, content=content).status_code == 201
    down = agent.api.ok("POST", f"{agent.workspace}/links", {"path": "a.bin"})["url"]
    assert http.get(down).content == content
    last = http.get(down.replace("?", "%3F"), headers={"Referer": up}).headers["x-request-id"]
    wait_until(lambda: sum(last in log.read_text() for log in service.folder.glob("*.log")) == 2)
    logged = "".join(log.read_text() for log in service.folder.glob("*.log"))
    assert up[-43:] not in logged
    assert down[-43:] not in logged


def test_an_application_connects_by_oauth_through_nginx_and_no_secret_is_in_a_log(service, agent):
    app = Application(agent.api.http, redirect_uris=[CALLBACK, CALLBACK + "x" * 900])
    assert app.resource == f"{service.url}/mcp"
    with httpx.Client(base_url=service.url, follow_redirects=True, timeout=60) as http:
        person = Visitor(http)
        assert http.get(app.consent_url()).url.path == "/sign-in"
        person.sign_in(token=agent.api.token)
        code = app.code(person)
    tokens = app.refresh(app.redeem(code).json()).json()
    assert all(app.works(tokens) for _ in range(4))
    app.revoke(tokens["refresh_token"])
    assert not any(app.works(tokens) for _ in range(4))
    logged = "".join(log.read_text() for log in service.folder.glob("*.log"))
    assert not any(
        secret[-43:] in logged for secret in (code, tokens["access_token"], tokens["refresh_token"])
    )


def test_while_the_database_is_down_the_answer_is_503_and_service_resumes_by_itself(service, database, agent):
    agent.write("a.txt", "before")
    processes = [replica.process for replica in service.replicas]
    database.stop("immediate")
    try:
        for answer in (
            agent.post("read_file", path="a.txt"),
            agent.post("write_file", path="a.txt", content="during"),
            agent.raw("PUT", "a.txt", content=b"during"),
            *(agent.api.request("GET", url) for url in ("/v1/cases", "/readyz", f"{agent.workspace}/events")),
            agent.api.request("POST", f"{agent.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}),
        ):
            assert (answer.status_code, answer.json()["code"]) == (503, "unavailable"), answer.url
            assert answer.headers["retry-after"]
        assert agent.api.request("GET", "/healthz").status_code == 200
    finally:
        database.start()
    assert [agent.read("a.txt") for _ in range(10)] == ["before"] * 10
    assert [process.poll() for process in processes] == [None, None]


@pytest.mark.slow
def test_a_replica_that_hangs_is_given_up_and_then_left_alone(service, agent):
    agent.write("a.txt", "text")
    hung = service.replicas[0].process
    hung.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(4) as threads:  # so that some are sure to be sent to it
            assert list(threads.map(agent.read, ["a.txt"] * 8)) == ["text"] * 8
        for number in range(6):
            agent.write("a.txt", str(number))
    finally:
        hung.send_signal(signal.SIGCONT)


def test_one_replica_is_enough_and_with_none_nginx_answers_with_a_problem(service, agent):
    service.replicas[0].kill()
    for number in range(6):
        agent.write("a.txt", str(number))
    service.replicas[1].kill()
    answer = agent.raw("GET", "a.txt")
    assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
    assert answer.headers["content-type"] == "application/problem+json"


@pytest.mark.slow
def test_a_short_soak_loses_nothing(tmp_path):
    result = soak(tmp_path, seconds=8, clients=16, kills=2, restarts=1, seed=1, least_changes=101)
    assert result["faults"] == []
    assert result["acknowledged_changes"] > 100
    assert result["answers"]["503"] > 0
