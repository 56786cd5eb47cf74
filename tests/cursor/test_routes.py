"""The routes under `/v1/cursor`."""

import pytest

from tests.cursor.stores import CANARY, said

MOVE = {"mode": "move", "source": "/work/app", "destination": "/work/new app"}
ROUTES = [
    ("GET", "workspaces", None),
    ("GET", "sessions", None),
    ("GET", "sessions/1", None),
    ("GET", "migrations", None),
    ("POST", "migrations", MOVE),
    ("POST", "migrations/migration_1_ab/undo", None),
    ("POST", "imports", {"sessions": [1]}),
]


@pytest.fixture
def s(scene, env):
    s = scene("DBD")
    env.update(CARREL_CURSOR_DIR=str(s.bench.root), CARREL_CURSOR_HOME=str(s.bench.home))
    return s


@pytest.fixture
def call(s, user, tmp_path):
    """As the admin. No reply may hold the sign-in token or a path of the server's."""
    admin = user("admin")

    def send(method, route, body=None, **query):
        response = admin.request(method, f"/v1/cursor/{route}", json=body, params=query)
        assert CANARY not in response.text
        assert str(tmp_path) not in response.text
        return response.json()

    return send


def test_an_admin_lists_reads_moves_undoes_and_imports(s, call):
    s.sibling.transcript("t.jsonl", said("user", "Hello"))
    before = s.bench.dump()
    assert [workspace["sessions"] for workspace in call("GET", "workspaces")["items"]] == [3, 2, 0]
    page = call("GET", "sessions", workspace="/work/app", page=2, page_size=2)
    assert ([item["id"] for item in page["items"]], page["total"], page["has_more"]) == (
        s.chats[:1],
        3,
        False,
    )
    assert call("GET", f"sessions/{s.chats[0]}") == s.bench.read(s.chats[0])
    assert call("POST", "migrations", MOVE | {"dry_run": True})["migration_id"] is None
    assert s.bench.dump() == before

    migration_id = call("POST", "migrations", MOVE)["migration_id"]
    assert sorted(s.target.sidebar()) == sorted(s.chats)
    assert [migration["id"] for migration in call("GET", "migrations")["items"]] == [migration_id]
    assert len(call("POST", f"migrations/{migration_id}/undo")["results"]) == 3
    assert s.bench.dump() == before
    assert call("POST", "imports", {"sessions": [s.other]})["results"][0]["messages"] == 4


def test_each_refusal_has_its_code(s, call):
    assert call("GET", "sessions/nothing")["code"] == "session_not_found"
    assert call("GET", "sessions", workspace="nowhere\0")["code"] == "workspace_not_found"
    assert call("POST", "migrations", MOVE | {"destination": "/work/app2"})["code"] == "destination_not_empty"
    assert call("POST", "migrations", MOVE | {"cursor_dir": "/etc"})["code"] == "invalid_argument"
    assert call("POST", "migrations", MOVE | {"sessions": [1]})["code"] == "invalid_argument"
    assert call("POST", "migrations/nothing/undo")["code"] == "not_found"
    s.bench.db.path.write_bytes(b"junk" * 2000)
    assert call("GET", "sessions")["code"] == "source_unavailable"


def test_only_an_admin_reaches_the_routes(s, owner, user):
    before = s.bench.dump()
    for api in (owner, user("admin").session().with_token().api):
        assert {
            api.request(m, f"/v1/cursor/{route}", json=body).status_code for m, route, body in ROUTES
        } == {403}
    assert s.bench.dump() == before


def test_a_server_whose_settings_name_no_cursor_folder_opens_none(user):
    admin = user("admin")
    codes = {admin.request(m, f"/v1/cursor/{route}", json=body).json()["code"] for m, route, body in ROUTES}
    assert codes == {"source_unavailable"}
