"""Every route of the OpenAPI schema, with tokens that must not get through."""

import re

import pytest

from carrel.db.schema import metadata
from carrel.tools.registry import TOOLS
from tests.support.api import Api, snapshot

SECRET = "only-for-the-owner"
OPEN = {"/healthz", "/readyz", "/v1/link"}


@pytest.fixture
def scene(owner, user, store):
    case = owner.case(SECRET)
    user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = owner.session(case_id=case["id"], name=SECRET)
    agent.write("a.txt", SECRET)
    owner.ok("POST", f"{agent.url}/messages", {"role": "user", "content": SECRET})
    ids = {
        "case_id": case["id"],
        "session_id": agent.id,
        "workspace_id": case["workspace_id"],
        "checkpoint_id": owner.ok("POST", f"{agent.workspace}/checkpoints", {"name": SECRET})["id"],
        "token_id": owner.ok("POST", f"{agent.url}/tokens")["id"],
        "path": "a.txt",
        "change_id": "1",
    }
    agent.write("b.txt", SECRET)
    return agent, ids


def requests(http, ids):
    """Method, route, URL and a body that would be accepted."""
    bodies = {
        "cases": {"title": "x"},
        "messages": {"role": "user", "content": "x"},
        "delete_file": {"path": "a.txt"},
        "links": {"path": "a.txt", "method": "PUT"},
    }
    bodies["mcp"] = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "delete_file", "arguments": {"path": "a.txt"}},
    }
    routes = http.get("/openapi.json").json()["paths"]
    assert len(routes) > 20
    for route, operations in routes.items():
        values = {**ids, "name": "delete_file" if "/tools/" in route else "member"}
        url = re.sub(r"\{(\w+)\}", lambda found, values=values: values.get(found[1], "x"), route)
        for method in () if route in OPEN else operations:
            yield method.upper(), route, url, bodies.get(url.rpartition("/")[2], {})


def everything(store):
    with store.db.read() as connection:
        tables = {name: connection.execute(table.select()).all() for name, table in metadata.tables.items()}
    del tables["counters"]  # the hourly clean-up notes its round there, whenever it comes
    return tables, snapshot(store.data.workspaces), snapshot(store.data.trash)


def send(api, method, url, body):
    headers = {"Accept": "application/json, text/event-stream"}
    response = api.request(method, url, json=body, params={"name": "a"}, headers=headers)
    assert SECRET not in response.text
    return response


@pytest.mark.parametrize("token", [None, "carrel_wrong"])
def test_no_route_answers_without_a_valid_token(http, scene, store, token):
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        assert send(Api(http, token), method, url, body).status_code == 401, (method, route)
    assert everything(store) == before


@pytest.mark.parametrize("who", ["stranger", "admin", "another session"])
def test_what_is_anothers_answers_exactly_as_what_does_not_exist(http, scene, store, user, owner, who):
    api = owner.session().with_token().api if who == "another session" else user(who)
    before, absent = everything(store), requests(http, dict.fromkeys(scene[1], "absent"))
    for (method, route, url, body), (_, _, absent_url, _) in zip(
        requests(http, scene[1]), absent, strict=True
    ):
        if re.match(r"/v1/(cases|sessions|workspaces)/\{", route):
            response = send(api, method, url, body)
            assert (response.status_code, response.text) == (404, send(api, method, absent_url, body).text), (
                method,
                route,
            )
        elif who == "another session" or not re.match("/v1/(cases|sessions|uploads|trash)", route):
            if who != "admin" and route != "/v1/tools":
                assert send(api, method, url, body).status_code == 403, (method, route)
        elif method == "GET":
            assert send(api, method, url, body).json()["items"] == []
    assert everything(store) == before


def test_a_sibling_sessions_token_reaches_neither_the_session_nor_the_case(http, scene, store, owner):
    api = owner.session(case_id=scene[1]["case_id"]).with_token().api
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        if re.match("/v1/(cases|sessions)", route):
            assert send(api, method, url, body).status_code in (403, 404), (method, route)
    assert everything(store) == before


def test_a_read_only_token_changes_nothing(http, scene, store):
    reader = scene[0].with_token(read_only=True)
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        tool = TOOLS.get(url.rpartition("/")[2])
        if method not in ("GET", "HEAD") and not (tool and tool.read_only):
            assert send(reader.api, method, url, body).status_code == 403 or route.endswith("/mcp"), (
                method,
                route,
            )
    assert reader.refused("write_file", path="a.txt", content="x")["code"] == "read_only"
    assert reader.read("a.txt") == reader.raw("GET", "a.txt").text == SECRET
    assert everything(store) == before


def test_a_session_token_cannot_mint_tokens_or_change_its_session(agent):
    api = agent.with_token().api
    for method, url in (
        ("POST", f"{agent.url}/tokens"),
        ("GET", f"{agent.url}/tokens"),
        ("PATCH", agent.url),
        ("DELETE", agent.url),
    ):
        assert api.request(method, url).json()["code"] == "forbidden"
