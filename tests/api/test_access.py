"""Every route of the OpenAPI schema, with tokens and links that must not get through."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest

from carrel.db.schema import metadata
from carrel.tools.registry import TOOLS
from tests.support.api import Api, snapshot

SECRET = "only-for-the-owner"
OPEN = {"/healthz", "/readyz"}
LINK = "/v1/link"
OWN_SESSION = "/mcp"  # it names nothing, and serves whichever session its token reaches
FOR_ANY_TOKEN = {"/v1/me", "/v1/tools"}
SESSION, WORKSPACE = "/v1/sessions/{session_id}", "/v1/workspaces/{workspace_id}"
LIMITS = f"{WORKSPACE}/limits"

ARGUMENTS = {
    "list_files": {"recursive": True},
    "read_file": {"path": "a.txt"},
    "write_file": {"path": "a.txt", "content": "x"},
    "edit_file": {"path": "a.txt", "old_text": "only", "new_text": "x"},
    "delete_file": {"path": "a.txt"},
    "move_file": {"source": "a.txt", "destination": "open/moved.txt"},
    "copy_file": {"source": "a.txt", "destination": "open/copy.txt"},
    "create_directory": {"path": "new"},
    "change_files": {"changes": [{"action": "delete", "path": "a.txt"}]},
    "search_files": {"pattern": "only"},
    "find_passages": {"query": "owner"},
    "compare_files": {"path": "a.txt", "other": "a.txt"},
    "file_history": {},
    "restore_file": {"path": "a.txt"},
    "run_script": {"code": "write_file('a.txt', read_text('a.txt') + 'x')"},
}
BODIES = {
    **ARGUMENTS,
    "cases": {"title": "x"},
    "users": {"name": "new"},
    "messages": {"role": "user", "content": "x"},
    "links": {"path": "a.txt", "method": "PUT"},
    "mcp": {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "delete_file", "arguments": {"path": "a.txt"}},
    },
}


@pytest.fixture
def scene(owner, user, store):
    case = owner.case(case_number=SECRET)
    user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = owner.session(case_id=case["id"])
    agent.write("a.txt", SECRET)
    owner.ok("POST", f"{agent.url}/messages", {"role": "user", "content": SECRET})
    lent = owner.session(name=SECRET)
    lent.write(f"{SECRET}/a.txt", SECRET)
    reference = {"workspace_id": lent.session["workspace_id"], "path": SECRET}
    owner.ok("PUT", f"{agent.workspace}/references/member", reference)  # the name that `requests` uses
    deleted = owner.session(name=SECRET)
    owner.ok("DELETE", deleted.url)
    ids = {
        "case_id": case["id"],
        "session_id": agent.id,
        "workspace_id": case["workspace_id"],
        "item_id": deleted.id,
        "checkpoint_id": owner.ok("POST", f"{agent.workspace}/checkpoints")["id"],
        "token_id": owner.ok("POST", f"{agent.url}/tokens")["id"],
        "path": "a.txt",
        "change_id": "1",
    }
    agent.write(f"{SECRET}.txt", SECRET)
    return agent, ids


def requests(http, ids):
    """Method, route, URL and a body that would be accepted. Each tool is a route of its own."""
    routes = http.get("/openapi.json").json()["paths"]
    assert routes.keys() >= {*OPEN, LINK, *FOR_ANY_TOKEN, *(f"{SESSION}/tools/{name}" for name in TOOLS)}
    assert ARGUMENTS.keys() == TOOLS.keys(), "Give each tool a sample call in ARGUMENTS."
    for route in sorted(routes.keys() - OPEN):
        values = {**ids, "name": "delete_file" if "/tools/" in route else "member"}
        url = re.sub(r"\{(\w+)\}", lambda found, values=values: values.get(found[1], "x"), route)
        for method in routes[route]:
            yield method.upper(), route, url, BODIES.get(url.rpartition("/")[2], {})


def everything(store):
    with store.db.read() as connection:
        tables = {name: connection.execute(table.select()).all() for name, table in metadata.tables.items()}
    del tables["counters"]  # the hourly clean-up notes its round there, whenever it comes
    return tables, snapshot(store.data.workspaces), snapshot(store.data.trash)


def send(api, method, url, body, **query):
    headers = {"Accept": "application/json, text/event-stream"}
    if url == "/v1/uploads":
        query["name"] = "a"
    response = api.request(method, url, json=body, params=query, headers=headers)
    assert SECRET not in response.text, (method, url)
    return response


def is_for_an_agent(method, route):
    """The few routes that a session's own token reaches. Any new one is taken to be none of them."""
    in_session = re.fullmatch(re.escape(SESSION) + "/(tools/.*|mcp|messages)", route)
    return (
        in_session
        or (route.startswith(WORKSPACE) and route != LIMITS)
        or route in (*FOR_ANY_TOKEN, OWN_SESSION)
        or (method, route) == ("GET", SESSION)
    )


@pytest.mark.parametrize("token", [None, "carrel_wrong"])
def test_no_route_answers_without_a_valid_token(http, scene, store, token):
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        assert send(Api(http, token), method, url, body).status_code == 401, (method, route)
    assert everything(store) == before


@pytest.mark.parametrize("made_for", ["GET", "PUT"])
def test_a_links_key_opens_no_other_route_and_no_token_is_a_key(http, scene, store, owner, made_for):
    link = owner.ok("POST", f"{scene[0].workspace}/links", {"path": "a.txt", "method": made_for})
    [key] = parse_qs(urlsplit(link["url"]).query)["key"]
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        if route != LINK:
            assert send(Api(http, key), method, url, body).status_code == 401, (method, route)
            assert send(Api(http, None), method, url, body, key=key).is_client_error, (method, route)
            continue
        assert send(owner, method, url, body, key=owner.token).status_code == 401, method
        if (method == "PUT") != (made_for == "PUT"):
            assert send(Api(http, None), method, url, body, key=key).status_code == 403, method
    assert everything(store) == before
    assert http.request(made_for, link["url"]).status_code == 200


@pytest.mark.parametrize("who", ["stranger", "admin", "another session"])
def test_what_is_anothers_answers_exactly_as_what_does_not_exist(http, scene, store, user, owner, who):
    api = owner.session().with_token().api if who == "another session" else user(who)
    before, absent = everything(store), requests(http, dict.fromkeys(scene[1], "absent"))
    for (method, route, url, body), (_, _, absent_url, _) in zip(
        requests(http, scene[1]), absent, strict=True
    ):
        is_for_users = who != "another session" and re.match(
            "/v1/(cases|sessions|uploads|imports|trash)", route
        )
        if route == LIMITS:
            response = send(api, method, url, body)
            assert response.status_code == (200 if who == "admin" else 403), method
            assert who == "admin" or response.text == send(api, method, absent_url, body).text
        elif re.match(r"/v1/(cases|sessions|workspaces)/\{", route) or (is_for_users and "{" in route):
            response = send(api, method, url, body)
            assert response.status_code == 404, (method, route)
            as_absent = response.text.replace(scene[1]["item_id"], "absent")
            assert as_absent == send(api, method, absent_url, body).text, (method, route)
        elif is_for_users:
            assert method != "GET" or send(api, method, url, body).json()["items"] == []
        elif route in FOR_ANY_TOKEN or (route, who) == (OWN_SESSION, "another session"):
            assert send(api, method, url, body).status_code == 200
        elif who != "admin" and route != LINK:
            assert send(api, method, url, body).status_code == 403, (method, route)
    assert everything(store) == before


def test_a_sibling_sessions_token_reaches_neither_the_session_nor_the_case(http, scene, store, owner):
    api = owner.session(case_id=scene[1]["case_id"]).with_token().api
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        if re.match("/v1/(cases|sessions)", route):
            assert send(api, method, url, body).status_code in (403, 404), (method, route)
    assert everything(store) == before


@pytest.mark.parametrize("rights", [{}, {"read": ["open"]}])
def test_an_agent_does_nothing_that_is_for_its_user_though_that_is_an_admin(http, scene, store, rights):
    with store.db.write() as connection:
        connection.execute(metadata.tables["users"].update().values(is_admin=True))
    api = scene[0].with_token(**rights).api
    before = everything(store)
    for method, route, url, body in requests(http, scene[1]):
        if route != LINK and not is_for_an_agent(method, route):
            assert send(api, method, url, body).status_code == 403, (method, route)
    assert everything(store) == before


def test_a_narrow_token_neither_learns_nor_changes_what_is_outside(http, scene, store):
    narrow = scene[0].with_token(read=["open"])
    files, messages = snapshot(narrow.root), everything(store)[0]["messages"]
    for method, route, url, body in requests(http, scene[1]):
        if is_for_an_agent(method, route) and not route.endswith("/events"):  # which would never end
            response = send(narrow.api, method, url, body)
            allowed = (422,) if route.endswith("/run_script") else (200, 201, 403, 404)
            assert response.status_code in allowed, (method, route)
            assert snapshot(narrow.root) == files, (method, route)
    assert everything(store)[0]["messages"] == messages
    assert everything(store)[0]["file_links"] == []
    assert len(everything(store)[0]["loans"]) == 1
    assert narrow.refused("read_file", path="member:a.txt")["code"] == "not_found"


def test_a_read_only_token_changes_nothing(http, scene, store):
    reader = scene[0].with_token(read_only=True)
    reading = tuple(f"/tools/{name}" for name, tool in TOOLS.items() if not tool.needs_write_access)
    before = everything(store)
    assert reader.refused("run_script", **ARGUMENTS["run_script"])["cause"] == "read_only"
    for method, route, url, body in requests(http, scene[1]):
        if method not in ("GET", "HEAD") and not route.endswith((*reading, LINK)):
            response = send(reader.api, method, url, body)
            assert response.status_code == 403 or route.endswith("/mcp"), (method, route)
    assert reader.refused("write_file", path="a.txt", content="x")["code"] == "read_only"
    assert reader.read("a.txt") == reader.raw("GET", "a.txt").text == SECRET
    assert everything(store) == before
