"""Request ids, metrics, the rate limit and readiness."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import event, func, select
from starlette.testclient import TestClient

from carrel.accounts import request_allowances
from carrel.db.schema import counters
from carrel.server import create_app
from tests.support.api import Api
from tests.support.server import wait_until


def scrape(admin):
    families = text_string_to_metric_families(admin.request("GET", "/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_each_answer_has_a_request_id_and_a_usable_one_is_kept(http):
    assert http.get("/healthz").headers["x-request-id"] != http.get("/nowhere").headers["x-request-id"]
    assert http.get("/healthz", headers={"X-Request-Id": "trace-7"}).headers["x-request-id"] == "trace-7"
    for unusable in ('a" b', "x" * 200):
        assert len(http.get("/healthz", headers={"X-Request-Id": unusable}).headers["x-request-id"]) == 32


def test_metrics_need_an_admin(http, owner, user):
    assert http.get("/metrics").status_code == 401
    assert owner.request("GET", "/metrics").status_code == 403
    assert user("admin").request("GET", "/metrics").headers["content-type"].startswith("text/plain")


def test_metrics_count_each_tool_and_no_caller_makes_up_a_label(agent, user, http):
    agent.write("a.txt", "12345")
    agent.read("a.txt")
    agent.read("a.txt")
    agent.post("read_file", path="missing")
    agent.post("made-up")
    http.request("PROPFIND", "/made-up")
    found, tools = scrape(user("admin")), "/v1/sessions/{session_id}/tools/"
    assert found["carrel_requests_total", "POST", tools + "read_file", "200"] == 2
    assert found["carrel_requests_total", "POST", tools + "read_file", "404"] == 1
    assert found["carrel_request_seconds_count", "POST", tools + "read_file"] == 3
    assert (found["carrel_workspaces",], found["carrel_workspace_bytes",]) == (1, 5)
    assert not any(made_up in str(found) for made_up in ("made-up", "PROPFIND", agent.id))


@pytest.mark.settings(rate_limit=3)
def test_a_token_past_its_limit_is_told_how_long_to_wait_and_others_go_on(owner, user, http):
    assert [owner.request("GET", "/v1/cases").status_code for _ in range(3)] == [200] * 3
    refused = owner.request("GET", "/v1/cases")
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert 50 < int(refused.headers["retry-after"]) <= 60
    assert user("member").request("GET", "/v1/cases").status_code == 200
    assert owner.request("GET", "/readyz").status_code == 200


@pytest.mark.settings(rate_limit=1)
def test_the_allowance_comes_back(owner, monkeypatch):
    monkeypatch.setattr(request_allowances, "WINDOW_SECONDS", 0.5)
    wait_until(lambda: owner.request("GET", "/v1/cases").status_code == 429, 10)
    wait_until(lambda: owner.request("GET", "/v1/cases").status_code == 200, 10)


@pytest.mark.slow
@pytest.mark.settings(rate_limit=300)
def test_replicas_share_one_allowance_without_a_commit_for_each_request(store, http, token_of):
    token, counts = token_of("owner"), []
    event.listen(store.db.engine, "before_execute", lambda _, query, *rest: counts.append(query.is_insert))
    with TestClient(create_app(store)) as second, ThreadPoolExecutor(8) as pool:
        replicas = [Api(http, token), Api(second, token)]
        statuses = list(
            pool.map(lambda at: replicas[at % 2].request("GET", "/v1/cases").status_code, range(340))
        )
    assert set(statuses) == {200, 429}
    assert 297 <= statuses.count(200) <= 300
    assert 100 <= sum(counts) < 110


@pytest.mark.settings(rate_limit=1)
def test_unknown_tokens_are_refused_as_such_and_write_nothing(store, http):
    assert [Api(http, "guess").request("GET", "/v1/cases").status_code for _ in range(3)] == [401] * 3
    with store.db.read() as connection:
        assert connection.scalar(select(func.count()).where(counters.c.name.startswith("requests"))) == 0


def test_readiness_fails_while_the_volume_is_gone_or_the_service_stops(store, http):
    assert http.get("/readyz").json() == {"status": "ok"}
    assert list(store.data.workspaces.iterdir()) == []
    shutil.rmtree(store.data.workspaces)
    gone = http.get("/readyz")
    assert (gone.status_code, gone.json()["code"]) == (503, "unavailable")
    assert str(store.data.root) not in gone.text
    assert http.get("/healthz").status_code == 200
    store.data.workspaces.mkdir()
    assert http.get("/readyz").status_code == 200
    http.app.state.stopping.set()
    assert http.get("/readyz").status_code == 503
