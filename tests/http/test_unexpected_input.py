"""No route passes over a part of a request, which might be a guard."""

import re

import pytest

from tests.support.api import snapshot
from tests.support.history import checkpoint


def operations_of(http):
    for route, operations in http.get("/openapi.json").json()["paths"].items():
        if route.startswith("/v1/"):
            for method, operation in operations.items():
                yield method.upper(), re.sub(r"\{\w+\}", "1", route), operation


@pytest.mark.parametrize("query", ["stray=true", "stray=", "stray"])
def test_every_route_refuses_an_unknown_query_parameter(http, owner, query):
    for method, url, _ in operations_of(http):
        response = owner.request(method, f"{url}?{query}")
        assert response.status_code == 422, (method, url)
        assert method == "HEAD" or response.json()["argument"] == "stray"


def test_every_change_that_takes_no_body_refuses_one(http, owner):
    for method, url, operation in operations_of(http):
        if method not in ("GET", "HEAD") and "requestBody" not in operation:
            for content in (b'{"dry_run": true}', iter([b'{"dry_run": true}'])):
                assert "takes no body" in owner.request(method, url, content=content).json()["detail"]


def test_a_body_that_says_nothing_is_no_body(agent):
    agent.write("a", "text")
    assert agent.raw("DELETE", "a", json={}).status_code == 204


@pytest.mark.parametrize("name", ["If-Match", "If-None-Match", "If-Unmodified-Since"])
def test_a_condition_is_refused_by_the_changes_that_would_ignore_it(agent, name):
    changes = [
        ("POST", f"{agent.url}/tools/write_file", {"path": "a", "content": "x"}),
        ("POST", f"{agent.url}/mcp", {}),
        ("POST", f"{agent.workspace}/checkpoints", {}),
        ("PATCH", agent.url, {"name": "x"}),
        ("DELETE", agent.url, None),
    ]
    for method, url, body in changes:
        problem = agent.api.request(method, url, json=body, headers={name: "*"}).json()
        assert problem["argument"] == name
        assert ("mode" if name == "If-None-Match" else "expected_version") in problem["hint"]
    assert snapshot(agent.root) == {"Notes": None}


def test_a_guard_in_the_query_stops_the_change(owner, agent):
    mark, kept, trashed = checkpoint(agent), owner.case()["id"], owner.case()["id"]
    owner.ok("DELETE", f"/v1/cases/{trashed}")
    agent.write("a", "old")
    owner.request("DELETE", f"/v1/trash/{trashed}?dry_run=true")
    owner.request("DELETE", f"/v1/cases/{kept}?dry_run=true")
    owner.request("POST", f"{agent.workspace}/checkpoints/{mark}/restore?session_id=other")
    owner.request("POST", f"{agent.url}/tools/write_file?mode=create", json={"path": "a", "content": "new"})
    assert agent.read("a") == "old"
    assert [item["id"] for item in owner.ok("GET", "/v1/trash")["items"]] == [trashed]
