import json
from urllib.parse import quote

import pytest

from carrel.accounts import tokens
from carrel.clock import now_ms
from tests.support.api import Api


@pytest.fixture
def admin(user):
    return user("admin")


@pytest.mark.parametrize("name", ["acme", "acme/eu/tokens", "Zoë & co?"])
def test_a_users_life(admin, http, name):
    url = f"/v1/users/{quote(name, safe='')}"
    added = admin.request("POST", "/v1/users", json={"name": name})
    assert (added.status_code, sorted(added.json())) == (201, ["id", "name", "token"])
    first = Api(http, added.json()["token"])
    case = first.case()
    second = Api(http, admin.ok("POST", f"{url}/tokens")["token"])
    assert second.ok("GET", "/v1/cases")["items"] == [case]
    assert second.request("GET", "/v1/users").status_code == 403

    who = {"id": added.json()["id"], "name": name}
    assert admin.ok("POST", f"{url}/revoke") == {**who, "revoked": 2}
    assert first.request("GET", "/v1/cases").status_code == 401
    assert admin.ok("DELETE", url) == {**who, "passed_to": "admin"}
    assert admin.ok("GET", f"/v1/cases/{case['id']}")["title"] == case["title"]
    assert admin.request("DELETE", url).status_code == 404


def test_users_are_listed_as_the_command_lists_them(admin, carrel):
    admin.ok("POST", "/v1/users", {"name": "second", "admin": True})
    listed = admin.ok("GET", "/v1/users")["items"]
    assert listed == json.loads(carrel("users", "list", "--json").stdout)["items"]
    assert [user["is_admin"] for user in listed] == [True, True]
    assert admin.ok("GET", "/v1/users?page=2&page_size=1")["items"] == listed[1:]


def test_a_users_token_expires(admin, owner, http, monkeypatch):
    brief = Api(http, admin.ok("POST", "/v1/users/owner/tokens", {"expires_in": 60})["token"])
    assert brief.request("GET", "/v1/cases").status_code == 200
    monkeypatch.setattr(tokens, "now_ms", lambda: now_ms() + 61_000)
    assert [api.request("GET", "/v1/cases").status_code for api in (brief, owner)] == [401, 200]


def test_a_refusal_changes_nothing(admin, owner):
    case, before = owner.case(), admin.ok("GET", "/v1/users")
    for method, url, body, code in (
        ("POST", "", {"name": "owner"}, "already_exists"),
        ("POST", "", {"name": "Owner"}, "already_exists"),
        ("POST", "", {"name": " "}, "invalid_argument"),
        ("POST", "", {"name": "a\nb"}, "invalid_argument"),
        ("POST", "/owner/tokens", {"expires_in": 0}, "invalid_argument"),
        ("POST", "/nobody/tokens", {}, "not_found"),
        ("POST", "/admin/revoke", None, "forbidden"),
        ("DELETE", "/admin", None, "forbidden"),
        ("DELETE", "/admin?erase=true", None, "forbidden"),
        ("DELETE", "/owner?to=nobody", None, "not_found"),
        ("DELETE", "/owner?to=owner", None, "invalid_argument"),
        ("DELETE", "/owner?to=admin&erase=true", None, "invalid_argument"),
        ("DELETE", "/%00", None, "invalid_argument"),
    ):
        problem = admin.request(method, f"/v1/users{url}", json=body).json()
        assert (problem["code"], "carrel " in problem["hint"]) == (code, False), url
    assert admin.ok("GET", "/v1/users") == before
    assert owner.ok("GET", "/v1/cases")["items"] == [case]


def test_an_heir_keeps_their_own_external_ids(admin, owner):
    theirs, own = owner.case(external_id="m1"), admin.case(external_id="m1")
    admin.ok("DELETE", "/v1/users/owner?to=admin")
    assert admin.case(external_id="m1") == own
    assert admin.case(external_id=f"{theirs['owner_id']}/m1")["id"] == theirs["id"]


def test_erasing_passes_nothing_on(admin, agent):
    assert admin.ok("DELETE", "/v1/users/owner?erase=true")["erased"]
    assert [admin.ok("GET", f"/v1/{what}")["total"] for what in ("users", "sessions", "trash")] == [1, 0, 0]
    assert not agent.root.exists()


def test_me_says_what_the_token_may_do_not_what_its_user_may(admin):
    own = admin.ok("GET", "/v1/me")
    assert (own["name"], own["is_admin"], own["session_id"], own["write"]) == ("admin", True, None, None)
    agent = admin.session()
    made = admin.ok("POST", f"{agent.url}/tokens", {"name": "drafter", "write": ["drafts"], "expires_in": 60})
    assert Api(admin.http, made["token"]).ok("GET", "/v1/me") == {
        "id": own["id"],
        "name": "admin",
        "is_admin": False,
        "token_id": made["id"],
        "token_name": "drafter",
        "session_id": agent.id,
        "workspace_id": agent.session["workspace_id"],
        "read_only": False,
        "read": None,
        "write": ["drafts"],
        "messages": False,
        "expires_at": made["expires_at"],
    }


@pytest.mark.parametrize(("query", "body"), [("?purge=true", None), ("", {"erase": True})])
def test_a_misplaced_erase_passes_nothing_on(admin, user, query, body):
    customer = user("customer")
    case = customer.case()
    assert admin.request("DELETE", f"/v1/users/customer{query}", json=body).status_code == 422
    assert customer.ok("GET", "/v1/cases")["items"] == [case]
